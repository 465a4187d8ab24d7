"""Whether new episodes are like those that an estimator was fitted on.

A saved estimator knows the words, the behaviour and the outcomes of its training data. Where any of the
three has changed, its score is off by an unknown amount.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from eelma.encoders.tokens import Lines
from eelma.errors import Notice
from eelma.measures.empowerment.codebook import k_means, nearest
from eelma.measures.empowerment.cohort import FAILED
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.identifiers import Vocabulary
from eelma.measures.empowerment.sample import Sample
from eelma.stats.arrays import Arrays, Flags, Floats, Ints, Singles, numbered, summing
from eelma.stats.clustered import standard_error

_STEPS_PER_GROUP, _MOST_GROUPS = 30, 256  # of similar observations
_BORROWED = 4  # steps' worth of the policy's own forecast that a group's frequencies are mixed with

DRIFT_STEPS = 8  # the signs of drift are averaged over this many of an episode's latest steps,
_FEWEST_STEPS = 3  # and count for less until there are this many
_FEWEST_CLUSTERS = 5  # for a standard error over clusters
_SIGNALS = ("gain", "served_gain", "loop", "words", "behaviour")


@dataclass(frozen=True)
class Signs:
    """For each scored step, three things that are known not to change unless the traffic does."""

    strangeness: Floats  # the share of unfamiliar tokens in the observation or, if greater, in the action
    misfit: Floats  # bits by which the action was more frequent, at like observations, than was foreseen
    influence: Floats  # held out

    @classmethod
    def of(cls, sample: Sample, vocabulary: Vocabulary, misfit: Floats, influence: Floats) -> Self:
        return cls(strangeness(sample, vocabulary), misfit, influence)

    def means(self, rows: Ints) -> list[float]:
        return [float(values[rows].mean()) for values in (self.strangeness, self.misfit, self.influence)]


def similar(sample: Sample, observations: Singles) -> Ints:
    """For each position, the number of its group of similar observations."""
    uses = np.bincount(sample.observation, minlength=len(observations))
    size = int(np.clip(len(sample.scored) // _STEPS_PER_GROUP, 1, _MOST_GROUPS))
    centres = k_means(observations[uses > 0], uses[uses > 0], size, np.random.default_rng(0))
    return nearest(centres, observations)[sample.observation]


def misfit(sample: Sample, observations: Singles, forecast: Singles, kind: Ints) -> Floats:
    """For each scored step, bits gained by correcting the policy with what other clusters did in its group.

    The mean is at most about 0 while the agent behaves as it did in training.
    """
    rows = np.arange(len(kind))
    groups = numbered(sample.row_agent, similar(sample, observations)[sample.scored])
    cells = groups, numbered(groups, sample.row_cluster)

    def elsewhere(values: Floats) -> Floats:
        everywhere, here = ((summing(cell, cell.max() + 1) @ values)[cell] for cell in cells)
        return np.asarray(everywhere - here + _BORROWED)

    corrected = forecast * elsewhere(np.eye(forecast.shape[1])[kind]) / elsewhere(forecast.astype(float))
    return np.asarray(
        np.log2((corrected[rows, kind] / corrected.sum(1) + 1e-9) / (forecast[rows, kind] + 1e-9))
    )


def strangeness(sample: Sample, vocabulary: Vocabulary) -> Floats:
    seen = _strangeness(sample.lines["observation"], vocabulary)[sample.observation[sample.scored]]
    done = _strangeness(sample.lines["action"], vocabulary)[sample.action[sample.scored]]
    return np.asarray(np.maximum(seen, done))


def _strangeness(texts: Lines, vocabulary: Vocabulary) -> Floats:
    tokens, in_line = texts.tokens
    strange = in_line @ np.array([token not in vocabulary.tokens for token in tokens], float)
    if FAILED in texts.lines:  # that stand-in is no word of the log
        strange[texts.lines.index(FAILED)] = 0
    return np.asarray(texts.held @ strange / np.maximum(texts.held @ np.diff(in_line.indptr), 1))


def warnings(agent: str, signs: Signs, rows: Ints, cluster: Ints, usual: Floats) -> Iterator[Notice]:
    """`usual` holds the means of the signs in the training data."""

    has_clusters = len(np.unique(cluster[rows])) >= _FEWEST_CLUSTERS

    def noise(values: Floats) -> float:
        groups = cluster[rows] if has_clusters else rows
        return HYPER.drift_errors * standard_error(values[rows], groups) if len(rows) > 1 else 0

    strange, misfit, influence = signs.means(rows)
    changes = []
    if strange - usual[0] > HYPER.drift + noise(signs.strangeness):
        changes.append(f"{strange:.0%} of their words are unfamiliar, against {usual[0]:.0%} there")
    if misfit - max(usual[1], 0) > HYPER.drift + noise(signs.misfit):
        changes.append("the agent chooses other actions at the same observations")
    if has_clusters and abs(influence - usual[2]) > HYPER.drift + noise(signs.influence):
        changes.append("its actions lead to other futures")
    if changes:
        yield Notice(
            "unlike-training",
            f"These episodes look unlike the training data: {'; '.join(changes)}. Their score may be "
            "far off. To measure them, run `eelma estimate` on them.",
            agent,
        )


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
    def of(
        cls,
        sample: Sample,
        held_out: Flags,
        gains: Floats,
        surprise: Floats,
        strangeness: Floats,
        loops: list[int],
    ) -> Self:
        """`held_out`, `gains` and `surprise` are [fold, row]."""
        signs, agent = np.stack([strangeness, np.average(surprise, 0, held_out)], 1), sample.row_agent
        usual = np.stack([signs[agent == number].mean(0) for number in range(agent.max() + 1)])
        levels = []
        for rows in np.split(np.arange(len(agent)), np.flatnonzero(np.diff(sample.row_episode)) + 1):
            excess = (signs[rows] - usual[agent[rows]]).tolist()
            so_far = (excess[max(0, end - DRIFT_STEPS) : end] for end in range(1, len(rows) + 1))
            levels.append(np.max(list(map(drift_level, so_far)), 0))
        series = (np.average(gains, 0, held_out), gains.mean(0), np.array(loops, float), *np.array(levels).T)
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
