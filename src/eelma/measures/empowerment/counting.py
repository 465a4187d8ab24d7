"""Direct counting of exact texts: the paper's baseline.

It runs high when there are few steps for each pair of texts, and finds nothing when texts do not recur.
"""

import numpy as np

from eelma.measures.empowerment.base import Measurement, Question, Scores, numbered
from eelma.measures.empowerment.folds import dealt
from eelma.measures.empowerment.lags import Lags
from eelma.stats.arrays import Floats
from eelma.text.sample import Ints, Sample

_BIAS = 5  # the lower score is this many times what halving the sample adds below the count


def measure(sample: Sample, question: Question, rng: np.random.Generator) -> Measurement:
    situation = question.situations(sample)
    half = dealt(sample, rng) % 2
    scored = sample.scored

    def scores(lags: Lags) -> Scores:
        whole = _influence(sample, situation, lags)
        halved = _influence(sample, numbered(situation, half), lags)
        return Scores(whole, whole - _BIAS * (halved - whole), whole)

    def expected(influence: Floats) -> Floats:
        """For each position, the mean influence in its situation, or 0 if no action was taken there."""
        size = situation.max() + 1
        steps = np.bincount(situation[scored], minlength=size)
        return np.asarray(np.bincount(situation[scored], influence, size) / np.maximum(steps, 1))[situation]

    influence = scores(Lags.geometric(question.gamma))
    options = expected(_influence(sample, situation, Lags.fixed(1)))
    # A situation that occurs once scores 0 whatever was done there.
    alone = np.bincount(situation[scored])[situation[scored]] == 1
    agent = sample.agent[sample.episode[scored]]
    unknown = alone * np.log2(len(np.unique(sample.action[scored])))
    return Measurement(
        influence,
        empowerment=expected(influence.value)[scored],
        gain=options[scored + 1] - options[scored],
        by_lag={lag: scores(Lags.fixed(lag)) for lag in question.lags},
        undetected=np.bincount(agent, unknown) / np.maximum(np.bincount(agent), 1),
    )


def _influence(sample: Sample, situation: Ints, lags: Lags) -> Floats:
    row, future, chance = lags.futures(sample, sample.scored)
    here, action = situation[sample.scored][row], sample.action[sample.scored][row]
    later = sample.observation[future]

    def log_count(*columns: Ints) -> Floats:
        cell = numbered(*columns)
        return np.log2(np.bincount(cell, chance))[cell]

    ratio = (
        log_count(here, action, later) - log_count(here, action) - log_count(here, later) + log_count(here)
    )
    return np.asarray(np.bincount(row, chance * ratio), np.float64)
