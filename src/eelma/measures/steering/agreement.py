"""The judge for a few runs of each task: is the agent where the task's other runs ended?

A state is the TF-IDF vector of the last few steps that worked. A task's profile is the mean of the states in
which its other runs ended. The judge takes a softmax of the cosines, and is cautious: the less a state
resembles any profile, the more it keeps to the prior. Without that, a run that has merely opened the right
file would already score all that there is, and runs that finish could not be told from runs that stop.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import sparse

from eelma.measures.steering import softmax
from eelma.measures.steering.judging import Fitted, Panel, Verdicts, chunks
from eelma.measures.steering.phrases import Phrases, Vocabulary, indicator, normalised
from eelma.measures.steering.runs import Runs
from eelma.stats.arrays import Flags, Floats, Ints

_FOLDS = 16
_WORDS, _OPENING_PHRASE = 200_000, 4
_SHARPNESS = (0, 2, 4, 8, 16, 32, 64, 128)  # inverse temperatures, of which held-out likelihood picks one
_MOST_TRUST = (1, 0.97, 0.9, 0.7, 0.4)  # and likewise, the share of runs that end at no other task's profile
_FULL_RUN = 5  # a run counts in a profile by its steps that worked, up to so many: early stops count less
_CREDIT = 4  # and by its agent's agreement with the others, relative to the mean, to this power
_CLOSE = 0.9  # the quantile of the runs' closing cosines at which the judge is sure
_CAUTION = 5  # its trust is a cosine's share of that one, to this power


def _openings(runs: Runs) -> tuple[Phrases, Ints]:
    """The distinct first observations, and each episode's.

    They are read in phrases, since whatever is missed of the task here would be credited to the agent.
    """
    distinct, first = np.unique(runs.first, return_inverse=True)
    return Phrases([runs.texts[number] for number in distinct.tolist()], _OPENING_PHRASE), first


class _Vectors(NamedTuple):
    events: sparse.csr_array  # [event, word]

    @classmethod
    def of(cls, runs: Runs, phrases: Phrases, vocabulary: Vocabulary) -> "_Vectors":
        texts = vocabulary.vectors(phrases)
        return cls(normalised(texts[runs.events[:, 0]] + texts[runs.events[:, 1]]))

    def states(self, runs: Runs, futures: Ints) -> sparse.csr_array:
        return normalised(runs.recent[futures].astype(np.float32) @ self.events)


class _Match(NamedTuple):
    """For each future."""

    ratios: Floats  # [future, sharpness]
    own: Floats  # its cosine with its task's profile,
    best: Floats  # and with the nearest profile


@dataclass(frozen=True, eq=False)
class Agreement:
    vocabulary: Vocabulary
    opening_vocabulary: Vocabulary
    openings: sparse.csr_array  # [task, phrase]: the mean first observation
    endings: sparse.csr_array  # [task, word]: the profile
    prior: Floats
    opening_weight: float = 0
    sharpness: float = 0
    close: float = 1
    most_trust: float = 1

    def bits(self, runs: Runs, task: Ints) -> Verdicts:
        vectors = _Vectors.of(runs, Phrases(runs.texts, 1), self.vocabulary)
        phrases, first = _openings(runs)
        prior = self.informed(_cosines(self.opening_vocabulary.vectors(phrases)[first], self.openings))
        match = self.match(runs, vectors, np.arange(len(runs.episode)), task, prior, (self.sharpness,))
        return self.verdicts(runs.mean(softmax.bits(match.ratios[:, 0], self.trust(match.best))), task, prior)

    def informed(self, opening: Floats) -> Floats:
        log_prior = np.log(self.prior, dtype=np.float32)[None]
        return softmax.informed(log_prior, self.opening_weight * softmax.COSINE * opening).astype(np.float32)

    def trust(self, best: Floats) -> Floats:
        return self.most_trust * np.clip(best / self.close, 0, 1) ** _CAUTION

    def match(
        self,
        runs: Runs,
        vectors: _Vectors,
        futures: Ints,
        task: Ints,
        prior: Floats,
        tried: tuple[float, ...],
    ) -> _Match:
        parts = []
        for some in chunks(futures, 4 * len(self.prior)):
            cosines = _cosines(vectors.states(runs, some), self.endings)
            truth, log_prior = task[runs.episode[some]], prior[runs.episode[some]]
            ratios = [softmax.ratio(sharpness * cosines, log_prior, truth) for sharpness in tried]
            parts.append((np.stack(ratios, 1), softmax.of_truth(cosines, truth), cosines.max(1)))
        return _Match(*map(np.concatenate, zip(*parts, strict=True)))

    def verdicts(self, bits: Floats, task: Ints, prior: Floats) -> Verdicts:
        return Verdicts(bits, -softmax.of_truth(prior, task) / np.log(2), -np.log2(self.prior[task]))


def fit(panel: Panel) -> Fitted:
    runs, task, fold = panel.runs, panel.task, panel.folds(_FOLDS)
    phrases = Phrases(runs.texts, 1)
    vocabulary = Vocabulary.fit(phrases, _uses(runs), runs.observation, _WORDS)
    vectors = _Vectors.of(runs, phrases, vocabulary)
    endings, (phrases, at) = vectors.states(runs, runs.ending), _openings(runs)
    opening_vocabulary = Vocabulary.fit(phrases, indicator(at, at.max() + 1).T.tocsr(), at, _WORDS)
    first = opening_vocabulary.vectors(phrases)[at]
    weight = np.minimum(runs.worked, _FULL_RUN).astype(float)
    weight *= _credit(panel, endings, weight, fold)

    def taught(by: Flags) -> Agreement:
        opened = normalised(indicator(task, panel.tasks, by.astype(float)) @ first)
        return Agreement(
            vocabulary,
            opening_vocabulary,
            opened,
            normalised(indicator(task, panel.tasks, by * weight) @ endings),
            panel.prior,
        )

    judges = {number: taught(fold != number) for number in np.unique(fold).tolist()}
    opening = np.zeros((len(runs), panel.tasks))
    for number, judge in judges.items():
        opening[fold == number] = _cosines(first[fold == number], judge.openings)
    whole = replace(taught(np.ones(len(runs), bool)), opening_weight=_opening_weight(panel, opening))
    prior = whole.informed(opening)

    futures = [np.flatnonzero(fold[runs.episode] == number) for number in judges]
    matches = (
        judge.match(runs, vectors, some, task, prior, _SHARPNESS)
        for judge, some in zip(judges.values(), futures, strict=True)
    )
    order = np.argsort(np.concatenate(futures))
    ratios, own, best = (np.concatenate(parts)[order] for parts in zip(*matches, strict=True))
    closing = own[runs.ending][runs.worked > 0]
    whole = replace(whole, close=max(float(np.quantile(closing, _CLOSE)) if len(closing) else 1, 1e-3))
    settings = list(product(range(len(_SHARPNESS)), _MOST_TRUST))
    tried = [softmax.bits(ratios[:, place], most * whole.trust(best)) for place, most in settings]
    pick = int(np.argmax([runs.chance @ bits for bits in tried]))
    whole = replace(whole, sharpness=_SHARPNESS[settings[pick][0]], most_trust=settings[pick][1])

    # What it may miss is what the same profiles would give with no caution, and with each run in its own.
    # They know only how most runs end, so counting an agent's own futures may show more still.
    seen = softmax.bits(whole.match(runs, vectors, np.arange(len(order)), task, prior, _SHARPNESS).ratios)
    held_out, agent = (
        whole.verdicts(runs.mean(tried[pick]), task, prior),
        np.unique(runs.agents, return_inverse=True)[1],
    )
    profiled, counted = runs.mean(seen[:, (runs.chance @ seen).argmax()]), _counted(runs, task, agent)
    most = np.where((np.bincount(agent, counted - profiled) > 0)[agent], counted, profiled)
    return Fitted(held_out, most - held_out.bits, whole)


def _counted(runs: Runs, task: Ints, agent: Ints) -> Floats:
    """Each episode's bits by the plug-in estimate on exact texts, which errs upwards (Paninski, 2003)."""

    def mass(*keys: Ints) -> Floats:
        cell = np.unique([agent[runs.episode], runs.first[runs.episode], *keys], axis=1, return_inverse=True)[
            1
        ].ravel()
        return np.bincount(cell, runs.chance + 1e-12).astype(float)[cell]

    own, seen = task[runs.episode], runs.observation
    return runs.mean(np.log2(mass(own, seen) * mass() / (mass(own) * mass(seen))))


def _credit(panel: Panel, endings: sparse.csr_array, weight: Floats, fold: Ints) -> Floats:
    """For each episode, a weight by how closely its agent agrees with the others, task for task.

    This is one round of the reweighting by which Dawid and Skene (1979) find the reliable raters in a crowd.
    """
    task, closing = panel.task, np.zeros(len(fold))
    for number in np.unique(fold).tolist():
        held, profiles = (
            fold == number,
            normalised(indicator(task, panel.tasks, weight * (fold != number)) @ endings),
        )
        closing[held] = (endings[held] * profiles[task[held]]).sum(1)
    agent = np.unique(panel.runs.agents, return_inverse=True)[1]
    excess = closing - (np.bincount(task, closing) / np.bincount(task))[task]
    relative = 1 + np.bincount(agent, excess) / np.bincount(agent) / max(closing.mean(), 1e-9)
    return np.asarray(relative.clip(0.1) ** _CREDIT)[agent]


def _uses(runs: Runs) -> sparse.csr_array:
    """[episode, text]"""
    events = indicator(runs.episode, len(runs)) @ runs.recent
    actions, results = (indicator(at, len(runs.texts)).T for at in runs.events.T)
    return sparse.csr_array(events @ (actions + results))


def _cosines(vectors: sparse.csr_array, profiles: sparse.csr_array) -> Floats:
    return np.asarray((vectors @ profiles.T).toarray())


def _opening_weight(panel: Panel, opening: Floats) -> float:
    if not np.ptp(panel.runs.first):
        return 0
    log_prior = np.broadcast_to(np.log(panel.prior, dtype=np.float32), opening.shape)
    choices = softmax.Choices(
        softmax.COSINE * opening[:, :, None], log_prior, panel.task, np.ones(len(opening))
    )
    return float(softmax.fit_weights(choices, np.zeros(1), 1e-4)[0])
