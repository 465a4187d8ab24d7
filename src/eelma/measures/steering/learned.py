"""The judge for many runs of each task, or for goal text: it learns which observations go with which task.

Regressions on the phrases of an observation estimate p(task | observation) / p(task): one from all runs, one
from the agent's own, and one from first observations. A few weights for each agent, fitted on held-out
episodes, combine them. Goal text enters through the directions in which it predicts the futures of its runs,
so a word that the goal and a future merely share earns nothing unless other tasks bear it out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from eelma.measures.steering import softmax
from eelma.measures.steering.judging import MANY_TRIALS, Fitted, Panel, Verdicts, chunks, trials
from eelma.measures.steering.phrases import Phrases, Vocabulary, indicator
from eelma.measures.steering.predictors import KINDS, OPENING, Predictors, Teacher, Texts
from eelma.measures.steering.runs import Runs
from eelma.measures.steering.softmax import Choices
from eelma.stats.arrays import Floats, Ints

FOLDS = 5

_LONGEST = 6  # words in a phrase: enough to tie a thing to its place in most sentences
_PHRASES = 20_000
_CALIBRATION_CELLS = 400_000  # futures times candidates
# Shares of the information that a judge of this form may miss, however much data it has. They were set on
# grids, towers and towns with exact values, and benchmarks/steering.py checks them on others.
_MISFIT = 0.03  # always
_NOVEL = 0.12  # where observations do not recur, and are added up from their phrases
_VARIED = 0.25  # where starts vary: it knows how a future depends on the start only through the progress made
_THROUGH_GOALS = 0.08  # in reducing goals to coordinates
_PRECISION = {"opening": 0.01, "pooled": 1.0, "agent": 4.0}  # of the Gaussian priors on the weights
# In the scores of a judge that saw the episodes, these stay held out: they could only add memorising.
_HELD = [place for place, kind in enumerate(KINDS) if kind not in ("future", "own", "logistic")]


@dataclass(frozen=True, eq=False)
class Weights:
    opening: Floats
    pooled: Floats
    by_agent: Mapping[str, Floats]

    def informed(self, choices: Choices) -> Choices:
        logits = choices.scores[:, :, :OPENING] @ self.opening.astype(np.float32)
        return choices._replace(log_prior=softmax.informed(choices.log_prior, logits).astype(np.float32))

    def verdicts(self, choices: Choices, agents: Ints, names: list[str]) -> Floats:
        """[row, field of `Verdicts`]"""
        scores, log_prior, truth, _ = self.informed(choices)
        weights = np.array([self.by_agent.get(name, self.pooled) for name in names], np.float32)[agents]
        ratios = softmax.ratio((scores @ weights[:, :, None])[:, :, 0], log_prior, truth)
        surprises = (-softmax.of_truth(each, truth) / np.log(2) for each in (log_prior, choices.log_prior))
        return np.stack([softmax.bits(ratios), *surprises], 1)


class _Reader:
    """The choices that some runs put to a judge."""

    def __init__(self, runs: Runs, texts: Texts) -> None:
        self.runs, self.texts = runs, texts
        self.names = sorted(set(runs.agents))
        self.agent = np.searchsorted(self.names, runs.agents)[runs.episode]  # for each future

    def choices(self, by: Predictors, futures: Ints, goals: Texts, log_prior: Floats, truth: Ints) -> Choices:
        first, future = self.runs.first[self.runs.episode[futures]], self.runs.observation[futures]
        scores = by.scores(
            self.texts.rows(first), self.texts.rows(future), self.agent[futures], self.names, goals
        )
        return Choices(scores, log_prior.astype(np.float32), truth, self.runs.chance[futures])

    def summed(self, rows: Floats) -> Verdicts:
        return Verdicts(self.runs.mean(rows[:, 0]), *rows[self.runs.ending, 1:].T)


@dataclass(frozen=True, eq=False)
class Learned:
    vocabulary: Vocabulary
    predictors: Predictors
    weights: Weights
    prior: Floats
    own_priors: Mapping[str, Floats]  # of the agents that have many trials of their tasks
    goals: sparse.csr_array  # [candidate, phrase]: those that a new goal is told from

    def bits(self, runs: Runs, task: Ints) -> Verdicts:
        reader = _Reader(runs, Texts.of(Phrases(runs.texts, _LONGEST), self.vocabulary))
        priors, parts = _log_priors(self.prior, self.own_priors, reader.names), []
        for futures in chunks(np.arange(len(runs.episode)), 2 * len(KINDS) * max(len(self.prior), 512)):
            agents, episodes = reader.agent[futures], runs.episode[futures]
            goals, log_prior, truth = self.goals, priors[agents], task[episodes]
            if self.predictors.basis:  # each new goal joins the candidates of its own episode alone
                new, place = np.unique(runs.goal[episodes], return_inverse=True)
                goals, truth = (
                    sparse.vstack([goals, reader.texts.present[new]], "csr"),
                    len(self.prior) + place,
                )
                joined = np.where(
                    place[:, None] == np.arange(len(new)), -np.log(len(self.prior)), softmax.NEVER
                )
                log_prior = softmax.log_softmax(np.hstack([log_prior, joined]))
            candidates = Texts(goals, self.vocabulary.unit(goals))
            choices = reader.choices(self.predictors, futures, candidates, log_prior, truth)
            parts.append(self.weights.verdicts(choices, agents, reader.names))
        return reader.summed(np.concatenate(parts))


def fit(panel: Panel, by_goal: bool) -> Fitted:
    """`by_goal` holds out whole tasks, and reads their goals. Otherwise it holds out runs of every task."""
    runs, task, rng = panel.runs, panel.task, np.random.default_rng(panel.seed)
    phrases, size = Phrases(runs.texts, _LONGEST), len(runs.texts)
    mixture = sparse.csr_array(
        ((runs.chance + 1e-12).astype(np.float32), (runs.episode, runs.observation)), (len(runs), size)
    )
    uses = sum((indicator(at, size).T for at in (runs.first, runs.goal)[: 1 + by_goal]), mixture)
    vocabulary = Vocabulary.fit(phrases, sparse.csr_array(uses), runs.observation, _PHRASES)
    reader = _Reader(runs, Texts.of(phrases, vocabulary))
    teacher = Teacher(panel, reader.texts, mixture, by_goal)
    own_priors = {} if by_goal else _own_priors(panel)
    priors = _log_priors(panel.prior, own_priors, reader.names)
    goal = runs.goal[np.unique(task, return_index=True)[1]]  # of each task

    # A future's candidates are all named tasks, or else the tasks that were held out together with its own.
    group = rng.permutation(panel.tasks) % FOLDS if by_goal else np.zeros(panel.tasks, np.int64)
    fold = group[task] if by_goal else panel.folds(FOLDS)
    width = int(np.bincount(group).max())

    def choices(by: Predictors, futures: Ints) -> Choices:
        truth = task[runs.episode[futures]]
        members = np.flatnonzero(group == group[truth[0]])
        padded, log_prior = np.resize(members, width), np.full((len(futures), width), softmax.NEVER)
        log_prior[:, : len(members)] = softmax.log_softmax(priors[:, members])[reader.agent[futures]]
        return reader.choices(
            by, futures, reader.texts.rows(goal[padded]), log_prior, np.searchsorted(members, truth)
        )

    futures = {n: np.flatnonzero(fold[runs.episode] == n) for n in np.unique(fold).tolist()}
    taught = {number: teacher.taught(fold != number) for number in futures}
    sampled = (rng.random(len(runs)) < _CALIBRATION_CELLS / (len(runs.episode) * width))[runs.episode]
    some = {n: rows[sampled[rows]] if sampled[rows].any() else rows[:1] for n, rows in futures.items()}
    rows = np.concatenate(list(some.values()))

    def sample(by: Mapping[int, Predictors]) -> Choices:
        return Choices(*map(np.concatenate, zip(*(choices(by[n], some[n]) for n in some), strict=True)))

    held, agents = sample(taught), reader.agent[rows]
    weights, whole = _calibrated(held, agents, reader.names), teacher.taught(np.ones(len(runs), bool))
    # A judge loses about as much on episodes that it has not seen as it gains on those that it has (Akaike,
    # 1974), so the truth lies near the midpoint of the two.
    in_sample = sample(dict.fromkeys(some, whole))
    in_sample.scores[:, :, _HELD] = held.scores[:, :, _HELD]
    literal = Weights(weights.opening, np.eye(len(KINDS))[OPENING], {})  # the regression, taken at its word
    optimism = [each.verdicts(in_sample, agents, reader.names)[:, 0] for each in (weights, literal)]

    found = np.zeros((len(runs.episode), len(Verdicts._fields)))
    for number, own in futures.items():
        others = np.flatnonzero(fold[runs.episode[rows]] != number)
        fair = _calibrated(held.where(others), agents[others], reader.names, weights)
        for part in chunks(own, len(KINDS) * width):
            found[part] = fair.verdicts(choices(taught[number], part), reader.agent[part], reader.names)
    held_out, count = reader.summed(found), len(reader.names)
    gaps = np.max([np.bincount(agents, (some - found[rows, 0]) * held.weight, count) for some in optimism], 0)
    gaps /= np.bincount(agents, held.weight, count).clip(1e-9)
    members = np.flatnonzero(group == 0)
    prior, goals = (
        panel.prior[members] / panel.prior[members].sum(),
        reader.texts.present[goal[members] * by_goal],
    )
    judge = Learned(vocabulary, whole, weights, prior, own_priors, goals)
    varied = _varied_starts(held, fold[runs.episode[rows]] if by_goal else held.truth)
    share = _MISFIT + max(_NOVEL * _novelty(runs, reader.texts), _VARIED * varied) + _THROUGH_GOALS * by_goal
    missed = gaps[reader.agent[runs.ending]] / 2 + share * held_out.bits
    return Fitted(held_out, missed, judge)


def _varied_starts(choices: Choices, group: Ints) -> float:
    """How much the first observations of a group differ in what they point to, relative to the futures."""
    members = indicator(group, group.max() + 1)

    def variance(kind: str) -> float:
        scores = choices.scores[:, :, KINDS.index(kind)]
        return float(np.mean((scores - (members @ scores / members.sum(1).clip(1)[:, None])[group]) ** 2))

    return min(variance("start") / max(variance("future"), 1e-9), 1)


def _novelty(runs: Runs, texts: Texts) -> float:
    """The share of the futures that no other episode shows in the same phrases."""
    signature = texts.present @ np.random.default_rng(0).random(texts.present.shape[1])
    seen = np.unique(signature.round(9), return_inverse=True)[1][runs.observation]
    episodes = np.bincount(np.unique(seen * len(runs) + runs.episode) // len(runs))
    return float(runs.chance @ (episodes[seen] == 1) / len(runs))


def _calibrated(choices: Choices, agents: Ints, names: list[str], start: Weights | None = None) -> Weights:
    """Each agent's weights are drawn towards the pooled ones, as far as it has few episodes."""
    zeros = Weights(np.zeros(OPENING), np.zeros(len(KINDS)), {})
    start, first = (
        start or zeros,
        choices._replace(scores=np.ascontiguousarray(choices.scores[:, :, :OPENING])),
    )
    opening = softmax.fit_weights(first, zeros.opening, _PRECISION["opening"], start.opening)
    informed = replace(zeros, opening=opening).informed(choices)
    pooled, by_agent = softmax.fit_weights(informed, zeros.pooled, _PRECISION["pooled"], start.pooled), {}
    for number in np.unique(agents).tolist() if len(names) > 1 else ():
        name, own = names[number], informed.where(np.flatnonzero(agents == number))
        by_agent[name] = softmax.fit_weights(own, pooled, _PRECISION["agent"], start.by_agent.get(name))
    return Weights(opening, pooled, by_agent)


def _own_priors(panel: Panel) -> dict[str, Floats]:
    """With many trials an agent's tasks are known. Others are held to the tasks of all, to be comparable."""
    agents, repeats = np.array(panel.runs.agents), trials(panel.runs.agents, panel.task)
    own = {name: agents == name for name in dict.fromkeys(panel.runs.agents)}
    return {
        name: np.bincount(panel.task[rows], minlength=panel.tasks) / rows.sum()
        for name, rows in own.items()
        if np.median(repeats[rows]) >= MANY_TRIALS
    }


def _log_priors(prior: Floats, own: Mapping[str, Floats], names: list[str]) -> Floats:
    """[agent, candidate]"""
    return np.log(np.array([own.get(name, prior) for name in names]) + 1e-6 * prior)
