"""The classifier for many runs of each task, or for goal text: it learns which futures go with which task.

Regressions on the phrases of an observation estimate p(task | observation) / p(task): one from all runs, one
from the agent's own, and one from first observations. A few weights for each agent, fitted on held-out
episodes, combine them. Goal text enters through the directions in which it predicts the futures of its runs,
so a word that the goal and a future merely share earns nothing unless other tasks bear it out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.special import log_softmax

from eelma.measures.steering import classifier
from eelma.measures.steering.classifier import NEVER, Choices, Fitted, Scores, TaskGroup, chunks, fit_weights
from eelma.measures.steering.predictors import KINDS, OPENING, Predictors, Texts, Trainer
from eelma.measures.steering.runs import Runs
from eelma.measures.steering.text import Phrases, Vocabulary
from eelma.stats.arrays import Floats, Ints, summing

# When a classifier scores episodes that it saw, these stay held out: they could only add memorising.
_HELD = [place for place, kind in enumerate(KINDS) if kind not in ("future", "own", "logistic")]


@dataclass(frozen=True, eq=False)
class Weights:
    opening: Floats
    pooled: Floats
    by_agent: Mapping[str, Floats]

    def informed(self, choices: Choices, doubt: float) -> Choices:
        logits = choices.scores[:, :, :OPENING] @ self.opening.astype(np.float32)
        return choices._replace(log_prior=classifier.informed(choices.log_prior, logits, doubt))

    def rows(self, choices: Choices, agents: Ints, reader: "_Reader") -> Floats:
        """[row, field of `Scores`]"""
        doubt, names = reader.runs.settings.doubt, reader.names
        scores, log_prior, truth, _ = self.informed(choices, doubt)
        weights = np.array([self.by_agent.get(name, self.pooled) for name in names], np.float32)[agents]
        ratios = classifier.ratio((scores @ weights[:, :, None])[:, :, 0], log_prior, truth)
        surprises = (-classifier.of_truth(each, truth) / np.log(2) for each in (log_prior, choices.log_prior))
        return np.stack([classifier.bits(ratios, 1 - doubt), *surprises], 1)


class _Reader:
    """The choices that some runs put to a classifier."""

    def __init__(self, runs: Runs, texts: Texts) -> None:
        self.runs, self.texts = runs, texts
        self.names = sorted(set(runs.agents))
        self.agent = np.searchsorted(self.names, runs.agents)[runs.episode]  # for each future

    def choices(self, by: Predictors, futures: Ints, goals: Texts, log_prior: Floats, truth: Ints) -> Choices:
        first, future = self.runs.first[self.runs.episode[futures]], self.runs.observation[futures]
        agents = np.array(self.names)[self.agent[futures]]
        scores = by.scores(self.texts.rows(first), self.texts.rows(future), agents, goals, self.runs.settings)
        return Choices(scores, log_prior.astype(np.float32), truth, self.runs.chance[futures])

    def summed(self, rows: Floats) -> Scores:
        return Scores(self.runs.mean(rows[:, 0]), *rows[self.runs.ending, 1:].T)


@dataclass(frozen=True, eq=False)
class Learned:
    vocabulary: Vocabulary
    predictors: Predictors
    weights: Weights
    prior: Floats
    own_priors: Mapping[str, Floats]  # of the agents that have many trials of their tasks
    goals: sparse.csr_array  # [candidate, phrase]: those that a new goal is told from

    def scores(self, runs: Runs, task: Ints) -> Scores:
        reader = _Reader(runs, Texts.of(_phrases(runs).present(self.vocabulary.hashes), self.vocabulary))
        priors, parts = _log_priors(self.prior, self.own_priors, reader.names), []
        for futures in chunks(np.arange(len(runs.episode)), 2 * len(KINDS) * max(len(self.prior), 512)):
            agents, episodes = reader.agent[futures], runs.episode[futures]
            goals, log_prior, truth = self.goals, priors[agents], task[episodes]
            if self.predictors.basis:  # each new goal joins the candidates of its own episode alone
                new, place = np.unique(runs.goal[episodes], return_inverse=True)
                goals = sparse.vstack([goals, reader.texts.present[new]], "csr")
                truth = len(self.prior) + place
                joined = np.where(place[:, None] == np.arange(len(new)), -np.log(len(self.prior)), NEVER)
                log_prior = log_softmax(np.hstack([log_prior, joined]), 1)
            candidates = Texts.of(goals, self.vocabulary)
            choices = reader.choices(self.predictors, futures, candidates, log_prior, truth)
            parts.append(self.weights.rows(choices, agents, reader))
        return reader.summed(np.concatenate(parts))


def fit(group: TaskGroup, by_goal: bool) -> Fitted:
    """`by_goal` holds out whole tasks, and reads their goals. Otherwise it holds out runs of every task."""
    runs, task, settings = group.runs, group.task, group.runs.settings
    rng, folds = np.random.default_rng(settings.seed), settings.learned_folds
    size, landings = len(runs.texts), summing(runs.episode, len(runs), runs.chance + 1e-12).tocsr()
    mixture = landings @ summing(runs.observation, size).T
    uses = mixture + summing(runs.first, size).T
    if by_goal:
        uses += summing(runs.goal, size).T
    vocabulary, present = Vocabulary.fit(
        _phrases(runs), uses[group.teaches], runs.observation, settings.phrases
    )
    reader = _Reader(runs, Texts.of(present, vocabulary))
    trainer = Trainer(group, reader.texts, mixture, by_goal)
    own_priors = _own_priors(group) if group.many_trials else {}
    priors = _log_priors(group.prior, own_priors, reader.names)
    goal = runs.goal[np.unique(task, return_index=True)[1]]  # of each task

    # A future's slate of candidates is all named tasks, or else those that were held out with its own.
    slate = rng.permutation(group.tasks) % folds if by_goal else np.zeros(group.tasks, np.int64)
    fold = slate[task] if by_goal else group.fold % folds
    width = int(np.bincount(slate).max())

    def choices(by: Predictors, futures: Ints) -> Choices:
        truth = task[runs.episode[futures]]
        members = np.flatnonzero(slate == slate[truth[0]])
        padded, log_prior = np.resize(members, width), np.full((len(futures), width), NEVER)
        log_prior[:, : len(members)] = log_softmax(priors[:, members], 1)[reader.agent[futures]]
        goals = reader.texts.rows(goal[padded])
        return reader.choices(by, futures, goals, log_prior, np.searchsorted(members, truth))

    futures = {n: np.flatnonzero(fold[runs.episode] == n) for n in np.unique(fold).tolist()}
    taught = {number: trainer.fit(group.teaches & (fold != number)) for number in futures}
    affordable = settings.calibration_cells / (group.teaches[runs.episode].sum() * width)
    sampled = (group.teaches & (rng.random(len(runs)) < affordable))[runs.episode]
    some = {n: rows[sampled[rows]] if sampled[rows].any() else rows[:1] for n, rows in futures.items()}
    rows = np.concatenate(list(some.values()))

    def sample(by: Mapping[int, Predictors]) -> Choices:
        return Choices(*map(np.concatenate, zip(*(choices(by[n], some[n]) for n in some), strict=True)))

    held, agents = sample(taught), reader.agent[rows]
    weights, whole = _calibrated(held, agents, reader), trainer.fit(group.teaches)
    # A classifier loses about as much on episodes that it has not seen as it gains on those that it has
    # (Akaike, 1974), so the truth lies near the midpoint of the two.
    in_sample = sample(dict.fromkeys(some, whole))
    in_sample.scores[:, :, _HELD] = held.scores[:, :, _HELD]
    literal = Weights(weights.opening, np.eye(len(KINDS))[OPENING], {})  # the regression, taken at its word
    optimism = [each.rows(in_sample, agents, reader)[:, 0] for each in (weights, literal)]

    found = np.zeros((len(runs.episode), len(Scores._fields)))
    for number, own in futures.items():
        others = np.flatnonzero(fold[runs.episode[rows]] != number)
        fair = _calibrated(held.where(others), agents[others], reader, weights)
        for part in chunks(own, len(KINDS) * width):
            found[part] = fair.rows(choices(taught[number], part), reader.agent[part], reader)
    held_out, count = reader.summed(found), len(reader.names)
    gaps = np.max([np.bincount(agents, (some - found[rows, 0]) * held.weight, count) for some in optimism], 0)
    gaps /= np.bincount(agents, held.weight, count).clip(1e-9)
    members = np.flatnonzero(slate == 0)
    prior = group.prior[members] / group.prior[members].sum()
    goals = reader.texts.present[goal[members] if by_goal else np.zeros_like(members)]
    varied = _varied_starts(held, fold[runs.episode[rows]] if by_goal else held.truth)
    share = settings.misfit + (settings.misfit_goals if by_goal else 0)
    share += max(settings.misfit_novel * _novelty(runs, reader.texts), settings.misfit_starts * varied)
    missed = gaps[reader.agent[runs.ending]] / 2 + share * held_out.bits
    return Fitted(held_out, missed, Learned(vocabulary, whole, weights, prior, own_priors, goals))


def _phrases(runs: Runs) -> Phrases:
    """It reads no action, and no result on which no lag lands."""
    read = {*runs.observation.tolist(), *runs.first.tolist(), *runs.goal.tolist()}
    texts = [text if number in read else "" for number, text in enumerate(runs.texts)]
    return Phrases(texts, runs.settings.longest_phrase, runs.settings)


def _varied_starts(choices: Choices, group: Ints) -> float:
    """How much the first observations of a group differ in what they point to, relative to the futures."""
    members = summing(group, group.max() + 1)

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


def _calibrated(choices: Choices, agents: Ints, reader: _Reader, start: Weights | None = None) -> Weights:
    """Each agent's weights are drawn towards the pooled ones, as far as it has few episodes."""
    settings, zeros = reader.runs.settings, Weights(np.zeros(OPENING), np.zeros(len(KINDS)), {})
    start = start or zeros
    first = choices._replace(scores=choices.scores[:, :, :OPENING])
    opening = fit_weights(first, zeros.opening, settings.opening_precision, start.opening)
    informed = replace(zeros, opening=opening).informed(choices, settings.doubt)
    pooled, by_agent = fit_weights(informed, zeros.pooled, settings.pooled_precision, start.pooled), {}
    for number in np.unique(agents).tolist() if len(reader.names) > 1 else ():
        name, own = reader.names[number], informed.where(np.flatnonzero(agents == number))
        by_agent[name] = fit_weights(own, pooled, settings.agent_precision, start.by_agent.get(name))
    return Weights(opening, pooled, by_agent)


def _own_priors(group: TaskGroup) -> dict[str, Floats]:
    """With many trials, each agent's tasks are known, and its style earns nothing by giving them away."""
    agents = np.array(group.runs.agents)
    tasks = {name: group.task[agents == name] for name in sorted(set(group.runs.agents))}
    return {name: np.bincount(own, minlength=group.tasks) / len(own) for name, own in tasks.items()}


def _log_priors(prior: Floats, own: Mapping[str, Floats], names: list[str]) -> Floats:
    """[agent, candidate]"""
    return np.log(np.array([own.get(name, prior) for name in names]) + 1e-6 * prior)
