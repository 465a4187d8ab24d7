"""Risk for the monitor: an episode that has ended gets the value that scoring it alone gives."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from eelma.digests import alias
from eelma.episode import Episode, Step
from eelma.errors import Notice
from eelma.measures.base import Ranker, Reading
from eelma.measures.following import Scored, Signal
from eelma.measures.job import task_of
from eelma.measures.success.measure import Model, scored
from eelma.measures.success.prior import Prior
from eelma.measures.success.signals import Run
from eelma.measures.success.survey import Held
from eelma.steps import ParsedEpisode, ParsedStep

_STANDING_OUT = 0.5  # above the usual risk without grades: about what one signal adds
_NOTHING = Scored({}, {})


def _chance_above(limit: float) -> str:
    if limit >= 1:
        return "none, since the budget leaves no room even for an episode that is sure to fail"
    return f"an episode that ends with a chance of failure above {min(limit, 0.999):.1%}"


class Scorer:
    horizon = 0

    def __init__(self, measure: Ranker, model: Model) -> None:
        self._model = model
        signal = Signal(
            kind="risk",
            rule=_chance_above
            if model.regression
            else "an episode that ends with a risk above {:.2f}".format,
            floor=0.5 if model.regression else float(np.median(model.alone)) + _STANDING_OUT,
            usual=model.alone,
            steps=model.steps,
            episodes=len(model.alone),
        )
        self.signals = {"risk": signal}

    def track(self, agent: str, task: str | None, goal: str | None) -> "Tracker":
        return Tracker(self._model, Episode([], agent=agent, task=task, goal=goal))

    def score(self, wanted: Sequence[tuple["Tracker", Sequence[int]]]) -> list[list[Scored]]:
        return [[_NOTHING] * len(numbers) for _, numbers in wanted]


class Tracker:
    """It keeps every step, and has nothing to say until the end."""

    def __init__(self, model: Model, episode: Episode) -> None:
        self._model, self._episode = model, episode
        self._steps: list[Step] = []  # they may show a word of the goal to be a secret
        self._settled: list[ParsedStep] = []
        self.characters = 0

    def add(self, step: Step, settled: ParsedStep | None) -> None:
        self._steps.append(step)
        if settled:
            self._settled.append(settled)
        self.characters += len(step.observation)

    def amend(self, step: Step) -> None:
        self._steps[-1] = step

    def forget(self, before: int) -> None:
        """The end needs them all."""

    def peek(self, proposed: ParsedStep) -> Scored:
        return _NOTHING

    def warnings(self) -> Iterator[Notice]:
        return iter(())

    def end(self, last: ParsedStep | None) -> Scored:
        model, episode = self._model, replace(self._episode, steps=self._steps)
        limit = model.limits.get(episode.agent) or model.limits.get(alias(episode.agent))
        run = Run(ParsedEpisode(episode, self._settled, last), limit, model.talk)
        held = Held(
            [run], np.array([0 if task_of(episode) else -1]), lambda _, bags: np.ones(len(bags.words))
        )
        prior = Prior(held.notes(model.weights.signals), model.weights, lambda _: run)
        words = [(np.arange(1), held.words(np.ones(1, bool)))] if model.regression else []
        found = scored(prior, words, held.task, np.array([np.nan]), model)
        risk = float(found.risk[0])
        if model.regression:
            outlook = f"with a {risk:.0%} chance that it failed"
        else:
            outlook = f"and looks riskier than {(model.alone < risk).mean():.0%} of training"
        reasons = "; ".join(found.reasons(0)) or "no one sign stands out"
        return Scored({}, {"risk": Reading(risk, f"The episode has ended, {outlook}: {reasons}.")})
