"""The classifier for a few runs of each task: is the agent where the task's other runs ended?

A state is the TF-IDF vector of the last few steps that worked. A task's centroid is the mean of the states in
which its other runs ended. The classifier takes a softmax of the cosines, and is cautious: the less a state
resembles any centroid, the more it keeps to the prior. Without that, a run that has merely opened the right
file would already score all that there is, and runs that finish could not be told from runs that stop.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from eelma.measures.steering import classifier
from eelma.measures.steering.classifier import Choices, Fitted, Scores, TaskGroup, of_truth
from eelma.measures.steering.runs import Runs
from eelma.measures.steering.settings import SteeringSettings
from eelma.measures.steering.text import Phrases, Vocabulary, normalised
from eelma.stats.arrays import Floats, Ints, numbered, summing


class _Match(NamedTuple):
    """For each future."""

    ratios: Floats  # [future, sharpness]
    own: Floats  # its cosine with its task's centroid,
    best: Floats  # and with the nearest centroid


@dataclass(frozen=True, eq=False)
class Agreement:
    vocabulary: Vocabulary
    opening_vocabulary: Vocabulary
    openings: sparse.csr_array  # [task, phrase]: the mean first observation
    endings: sparse.csr_array  # [fold and task, word]: each fold's share of each centroid
    prior: Floats
    folds: Mapping[str, int] = field(default_factory=dict)  # the one that is left out for each agent's runs
    opening_weight: float = 0
    sharpness: float = 0
    close: float = 1
    most_trust: float = 1

    def scores(self, runs: Runs, task: Ints) -> Scores:
        events = _events(runs, self.vocabulary.vectors(Phrases(runs.texts, 1, runs.settings)))
        phrases, first = _openings(runs)
        opening = _cosines(self.opening_vocabulary.vectors(phrases)[first], self.openings)
        prior = self.informed(opening, runs.settings)
        fold = np.array([self.folds.get(agent, -1) for agent in runs.agents])
        match = self.match(runs, events, task, fold, prior, (self.sharpness,))
        bits = classifier.bits(match.ratios[:, 0], self.trust(match.best, runs.settings))
        return self.with_ceiling(runs.mean(bits), task, prior)

    def informed(self, opening: Floats, settings: SteeringSettings) -> Floats:
        log_prior = np.log(self.prior, dtype=np.float32)[None]
        logits = self.opening_weight * settings.cosine_scale * opening
        return classifier.informed(log_prior, logits, settings.doubt)

    def trust(self, best: Floats, settings: SteeringSettings) -> Floats:
        return (1 - settings.doubt) * self.most_trust * np.clip(best / self.close, 0, 1) ** settings.caution

    def centroids(self, without: int) -> sparse.csr_array:
        fold, task = np.divmod(np.arange(self.endings.shape[0]), len(self.prior))
        return normalised(summing(task, len(self.prior), fold != without) @ self.endings)

    def match(
        self,
        runs: Runs,
        events: sparse.csr_array,
        task: Ints,
        fold: Ints,
        prior: Floats,
        tried: tuple[float, ...],
    ) -> _Match:
        """Each episode is matched without its `fold`, or with all if that is -1."""
        found = _Match(np.zeros((len(runs.episode), len(tried))), *np.zeros((2, len(runs.episode))))
        for number in np.unique(fold).tolist():
            centroids = self.centroids(number)
            for some in classifier.chunks(np.flatnonzero(fold[runs.episode] == number), 4 * len(self.prior)):
                cosines = _cosines(_states(runs, events, some), centroids)
                truth, log_prior = task[runs.episode[some]], prior[runs.episode[some]]
                for place, sharpness in enumerate(tried):
                    found.ratios[some, place] = classifier.ratio(sharpness * cosines, log_prior, truth)
                found.own[some], found.best[some] = of_truth(cosines, truth), cosines.max(1)
        return found

    def with_ceiling(self, bits: Floats, task: Ints, prior: Floats) -> Scores:
        return Scores(bits, -of_truth(prior, task) / np.log(2), -np.log2(self.prior[task]))


def fit(group: TaskGroup) -> Fitted:
    runs, task, settings = group.runs, group.task, group.runs.settings
    fold = group.fold % settings.agreement_folds
    votes = summing(group.vote, group.vote.max() + 1, group.weight)
    phrases = Phrases(runs.texts, 1, settings)
    vocabulary, present = Vocabulary.fit(
        phrases, votes.tocsr() @ _uses(runs), runs.observation, settings.words
    )
    events = _events(runs, vocabulary.unit(present))
    phrases, at = _openings(runs)
    opening_vocabulary, present = Vocabulary.fit(
        phrases, votes @ summing(at, at.max() + 1).T, at, settings.words
    )
    first, last = opening_vocabulary.unit(present)[at], _states(runs, events, runs.ending)

    def openings(weight: Floats) -> sparse.csr_array:
        return normalised(summing(task, group.tasks, weight) @ first)

    def endings(weight: Floats) -> sparse.csr_array:
        return summing(fold * group.tasks + task, (fold.max() + 1) * group.tasks, weight).tocsr() @ last

    weight = group.weight * np.minimum(runs.worked, settings.full_run)
    model = Agreement(vocabulary, opening_vocabulary, openings(group.weight), endings(weight), group.prior)
    opening, closing = np.zeros((len(runs), group.tasks)), np.zeros(len(runs))
    for number in np.unique(fold).tolist():
        held = fold == number
        opening[held] = _cosines(first[held], openings(group.weight * ~held))
        closing[held] = (last[held] * model.centroids(number)[task[held]]).sum(1)
    model = replace(
        model,
        endings=endings(weight * _credit(group, closing)),
        opening_weight=_opening_weight(group, opening),
    )
    prior = model.informed(opening, settings)
    match = model.match(runs, events, task, fold, prior, settings.sharpnesses)
    model = _calibrated(model, group, match)
    ratios = match.ratios[:, settings.sharpnesses.index(model.sharpness)]
    bits = classifier.bits(ratios, model.trust(match.best, settings))
    held_out = model.with_ceiling(runs.mean(bits), task, prior)

    # What it may miss is what the same centroids would give with no caution, and with each run in its own.
    # They know only how most runs end, so counting an agent's own futures may show more still.
    seen = model.match(runs, events, task, np.full(len(runs), -1), prior, settings.sharpnesses).ratios
    seen = classifier.bits(seen, 1 - settings.doubt)
    in_sample, counted = runs.mean(seen[:, (runs.chance @ seen).argmax()]), _counted(group)
    most = np.where((np.bincount(group.source, counted - in_sample) > 0)[group.source], counted, in_sample)
    # An agent that has a fold to itself gets no vote on its later runs either.
    folds = set(zip(runs.agents, fold.tolist(), strict=True))
    model = replace(model, folds=dict(sorted(folds)) if len(folds) == len(set(runs.agents)) else {})
    return Fitted(held_out, most - held_out.bits, model)


def _calibrated(model: Agreement, group: TaskGroup, match: _Match) -> Agreement:
    """With the sharpness and the trust that give the held-out runs the most bits."""
    runs, settings = group.runs, group.runs.settings
    if (weight := group.weight * (runs.worked > 0)).any():
        closing = match.own[runs.ending]
        close = np.quantile(closing, settings.sure_quantile, weights=weight, method="inverted_cdf")
        model = replace(model, close=max(float(close), 1e-3))
    chance, trust = runs.chance * group.weight[runs.episode], model.trust(match.best, settings)
    place, most = max(
        product(range(len(settings.sharpnesses)), settings.most_trusts),
        key=lambda tried: chance @ classifier.bits(match.ratios[:, tried[0]], tried[1] * trust),
    )
    return replace(model, sharpness=settings.sharpnesses[place], most_trust=most)


def _credit(group: TaskGroup, closing: Floats) -> Floats:
    """For each episode, a weight by how closely its source agrees with the others, task for task.

    This is one round of the reweighting by which Dawid and Skene (1979) find the reliable raters in a crowd.
    """

    def mean(values: Floats, by: Ints) -> Floats:
        return np.asarray(np.bincount(by, group.weight * values) / np.bincount(by, group.weight))[by]

    excess = mean(closing - mean(closing, group.task), group.source)
    relative = 1 + excess / max(float(np.average(closing, weights=group.weight)), 1e-9)
    return np.asarray(relative.clip(0.1) ** group.runs.settings.credit_power)


def _counted(group: TaskGroup) -> Floats:
    """Each episode's bits by the plug-in estimate on exact texts, which errs upwards (Paninski, 2003)."""
    runs = group.runs

    def mass(*keys: Ints) -> Floats:
        cell = numbered(group.source[runs.episode], runs.first[runs.episode], *keys)
        return np.bincount(cell, runs.chance + 1e-12).astype(float)[cell]

    own, seen = group.task[runs.episode], runs.observation
    return runs.mean(np.log2(mass(own, seen) * mass() / (mass(own) * mass(seen))))


def _opening_weight(group: TaskGroup, opening: Floats) -> float:
    if not np.ptp(group.runs.first):
        return 0
    log_prior = np.broadcast_to(np.log(group.prior, dtype=np.float32), opening.shape)
    scores = group.runs.settings.cosine_scale * opening[:, :, None]
    choices = Choices(scores, log_prior, group.task, group.weight)
    return float(classifier.fit_weights(choices, np.zeros(1), 1e-4)[0])


def _openings(runs: Runs) -> tuple[Phrases, Ints]:
    """The distinct first observations, and each episode's."""
    distinct, first = np.unique(runs.first, return_inverse=True)
    texts = [runs.texts[number] for number in distinct.tolist()]
    return Phrases(texts, runs.settings.opening_phrase, runs.settings), first


def _events(runs: Runs, texts: sparse.csr_array) -> sparse.csr_array:
    return normalised(texts[runs.events[:, 0]] + texts[runs.events[:, 1]])


def _states(runs: Runs, events: sparse.csr_array, futures: Ints) -> sparse.csr_array:
    return normalised(runs.recent[futures].astype(np.float32) @ events)


def _uses(runs: Runs) -> sparse.csr_array:
    """[episode, text]"""
    events = summing(runs.episode, len(runs)) @ runs.recent
    actions, results = (summing(at, len(runs.texts)).T for at in runs.events.T)
    return sparse.csr_array(events @ (actions + results))


def _cosines(vectors: sparse.csr_array, centroids: sparse.csr_array) -> Floats:
    return np.asarray((vectors @ centroids.T).toarray())
