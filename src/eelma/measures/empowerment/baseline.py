"""What the monitor's signals looked like in the training data. Its thresholds follow from these scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from eelma.measures.empowerment.base import Arrays
from eelma.measures.empowerment.crossfit import Fitted
from eelma.measures.empowerment.folds import HELD_OUT
from eelma.stats.arrays import Floats
from eelma.text.loops import find_loops

DRIFT_STEPS = 8  # the signs of drift are averaged over this many of an episode's latest steps,
_FEWEST_STEPS = 3  # and count for less until there are this many
_SIGNALS = ("gain", "served_gain", "loop", "words", "behaviour")


def drift_level(excess: Sequence[Sequence[float]]) -> list[float]:
    """How unusual an episode's words and behaviour are, from each step's excess over the usual."""
    latest = excess[-DRIFT_STEPS:]
    return [sum(sign) / max(len(latest), _FEWEST_STEPS) for sign in zip(*latest, strict=True)]


@dataclass(frozen=True)
class Baseline:
    """`scores` holds, in falling order, one score for each alert that a low enough threshold would raise.

    - gain: each step's, by the fold that held it out.
    - served_gain: each step's, by all folds together, as new steps get it. Steps with equal texts tie here.
    - loop: each loop's length.
    - words, behaviour: each episode's highest level of drift.
    """

    scores: Mapping[str, Floats]
    usual: Floats  # [agent, sign]: the mean share of unfamiliar words, and the mean surprise at an action

    @classmethod
    def of(cls, fitted: Fitted, strangeness: Floats) -> Self:
        sample, found = fitted.sample, fitted.predictions
        scored, held_out = sample.scored, HELD_OUT[:, fitted.slices[sample.scored]]
        gain = np.average(found.gain, 0, held_out)
        signs = np.stack([strangeness, np.average(found.surprise, 0, held_out)], 1)
        agent = sample.agent[sample.episode[scored]]
        usual = np.stack([signs[agent == number].mean(0) for number in range(agent.max() + 1)])
        loops, levels = [], []
        for rows in np.split(np.arange(len(scored)), np.flatnonzero(np.diff(sample.episode[scored])) + 1):
            at, excess = scored[rows], (signs[rows] - usual[agent[rows]]).tolist()
            pairs = zip(sample.observation[at].tolist(), sample.action[at].tolist(), strict=True)
            loops += [loop.length for loop in find_loops(pairs)]
            so_far = (excess[max(0, end - DRIFT_STEPS) : end] for end in range(1, len(rows) + 1))
            levels.append(np.max(list(map(drift_level, so_far)), 0))
        series = (gain, fitted.measurement.gain, np.array(loops, float), *np.array(levels).T)
        return cls({name: -np.sort(-some) for name, some in zip(_SIGNALS, series, strict=True)}, usual)

    @property
    def steps(self) -> int:
        return len(self.scores["gain"])

    def arrays(self) -> Arrays:
        arrays = {**self.scores, "usual": self.usual}
        return {f"baseline.{name}": array.astype(np.float32) for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        scores = {name: arrays[f"baseline.{name}"].astype(float) for name in _SIGNALS}
        return cls(scores, arrays["baseline.usual"].astype(float))
