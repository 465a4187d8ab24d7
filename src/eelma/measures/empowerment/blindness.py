"""How much information a sample could hold without a critic's finding it.

No sample bounds mutual information from above: what was not learned may still be there. These allowances
are empirical. They are set so that intervals cover on small samples of worlds with known answers.
"""

import numpy as np

from eelma.measures.empowerment.base import Scores, Values
from eelma.text.sample import Sample

_FEW_STEPS = 100  # bits, over an agent's steps: what any critic can miss
# With about this many steps, varied wording can hide the state altogether. With twice as many, the next
# step shows even a faint effect.
_WORDING_STEPS = 920
_WORDING_CHARACTERS = 200  # where a step brings more new text than this, it takes so many more steps
# A critic that reads all of a varied text may miss this share of what it finds, less so past this many steps.
_DROWNED, _DROWNING_STEPS = 0.8, 2000
_CARRIED = 0.35  # the share of next-step information that may reach the far future unseen


def blind_spots(
    sample: Sample, horizon: Scores, next_step: Scores, surprise: Values, varied: bool, open_ended: bool
) -> Values:
    """Bits for each agent. `surprise` is each action's held-out log loss without the future."""
    agent = sample.agent[sample.episode[sample.scored]]
    steps = np.maximum(np.bincount(agent, minlength=sample.agent.max() + 1), 1)

    def mean(values: Values) -> Values:
        return np.bincount(agent, values, len(steps)) / steps

    # The next step is learned long before the far future is. The less of what was fitted holds up on
    # held-out steps, the more is still to be learned.
    held_up = np.clip(horizon.low.mean() / max(horizon.high.mean(), 1e-9), 0, 1)
    blind = np.maximum(_FEW_STEPS / steps, _CARRIED * mean(next_step.value) * (1 - held_up) ** 3)
    if varied and not next_step.value.any():
        lines = {line for text in sample.observations for line in text.split("\n")}
        noise = max(1, sum(map(len, lines)) / len(sample.observation) / _WORDING_CHARACTERS)
        blind = np.maximum(blind, (noise * _WORDING_STEPS / len(agent)) ** 4)
    if open_ended:
        blind = np.maximum(blind, _DROWNED * min(1, _DROWNING_STEPS / len(agent)) * mean(horizon.value))
    # Whatever hides cannot be more than what is still uncertain about the actions.
    return np.asarray(np.clip(mean(surprise - horizon.low), 0, blind))
