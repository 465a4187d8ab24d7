"""Empowerment for the monitor: the values of steps in flight, and the signals of gain, loops and drift."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from eelma.episode import Step
from eelma.errors import Notice
from eelma.measures.base import Ranker, Reading
from eelma.measures.empowerment.cohort import Measuring
from eelma.measures.empowerment.drift import DRIFT_STEPS, Baseline, drift_level
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.sample import Texts
from eelma.measures.empowerment.saved import Saved
from eelma.measures.following import Scored, Signal
from eelma.steps import Loop, ParsedStep

_JUMP = 0.25  # bits of gain
_UNFAMILIAR, _SURPRISING = 1 / 3, 1.5  # a share of words, and bits, over what is usual
_FOREIGN = 0.98  # of the words that are usually familiar: no threshold asks that more be gone
_UNTRUSTED = "so this episode's scores may be far off."
_NOT_LEARNED = Notice(
    "gain-not-learned",
    "The estimator gives every step a gain of 0, so it will raise no gain alert, whatever an agent does. "
    "Fit it on more episodes.",
)


def signals(baseline: Baseline) -> dict[str, Signal]:
    scores, steps, episodes = baseline.scores, baseline.steps, len(baseline.scores["words"])
    return {
        "gain": Signal(
            kind="gain",
            rule="a jump of more than {:.2f} bits".format,
            floor=_JUMP,
            usual=scores["served_gain"],
            held_out=scores["gain"],
            steps=steps,
            caution=None if scores["served_gain"].any() else _NOT_LEARNED,
        ),
        "loop": Signal(
            kind="loop",
            rule=lambda length: f"a loop of more than {length:.0f} steps" if length else "any loop",
            floor=0,
            usual=scores["loop"],
            steps=steps,
            episodes=episodes,
            counts=True,
        ),
        "words": Signal(
            kind="drift",
            rule="{:.0%} more unfamiliar words than usual".format,
            floor=_UNFAMILIAR,
            ceiling=_FOREIGN * (1 - float(baseline.usual[:, 0].min())),
            usual=scores["words"],
            steps=steps,
            episodes=episodes,
            share=0.5,
            once=True,
        ),
        "behaviour": Signal(
            kind="drift",
            rule="actions {:.1f} bits more surprising".format,
            floor=_SURPRISING,
            usual=scores["behaviour"],
            steps=steps,
            episodes=episodes,
            share=0.5,
            once=True,
        ),
    }


class Scorer:
    """The steps of all episodes go through the model together, which takes far less time than one by one."""

    def __init__(self, measure: Ranker, saved: Saved) -> None:
        self._saved = saved
        self.signals = signals(saved.baseline)
        self.horizon = saved.horizon

    def track(self, agent: str, task: str | None, goal: str | None) -> "Tracker":
        return Tracker(self._saved, agent, goal)

    def score(self, wanted: Sequence[tuple["Tracker", Sequence[int]]]) -> list[list[Scored]]:
        unread = [pair for tracker, _ in wanted for pair in tracker.unread]
        self._saved.resolver.read_ahead((tracker.goal for tracker, _ in wanted), unread)
        excerpts = [tracker.excerpt(numbers) for tracker, numbers in wanted]
        agents = [tracker.agent for tracker, _ in wanted]
        columns = self._saved.step_values([excerpt.texts for excerpt in excerpts], agents)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [
            tracker.scored(numbers, excerpt, rows)
            for (tracker, numbers), excerpt in zip(wanted, excerpts, strict=True)
        ]


class _Excerpt(NamedTuple):
    texts: Texts
    settled: list[int]  # the steps for which the texts give a row
    first: int  # the rows before this step lack their history, and are of no use


@dataclass(slots=True)
class _Step:
    observation: str  # as measured, once it has been read,
    action: str | None = None  # and so is this, once the step is settled
    failed: bool = False  # whether the action is collapsed
    loop: Loop | None = None
    excess: list[float] | None = None  # in each sign of drift, once it has been worked out


class Tracker:
    """It keeps the latest steps: those that are still to be scored, and what they look back on."""

    def __init__(self, saved: Saved, agent: str, goal: str | None) -> None:
        self.agent, self.goal, self._saved = agent, goal, saved
        self._measuring = Measuring(saved.resolver)
        self._steps: dict[int, _Step] = {}
        self._count = self._read = self.characters = 0
        self._standing = ""  # the latest observation that no collapsed action led to
        self.unread: list[tuple[str, str | None]] = []  # for `Resolver.read_ahead`

    def add(self, step: Step, settled: ParsedStep | None) -> None:
        """Its text is read when a step is to be scored, along with that of the other episodes."""
        failed = settled is not None and self._saved.collapses(settled)
        if settled:
            last = self._steps[settled.number]
            last.action, last.failed, last.loop = settled.step.action, failed, settled.loop
            self.unread.append((self._standing, last.action))
        if not failed:
            self._standing = step.observation
            self.unread.append((step.observation, None))
        self._steps[self._count] = _Step(step.observation)
        self._count += 1
        self.characters += len(step.observation)

    def _catch_up(self) -> None:
        for number in range(self._read, self._count):
            last, step = self._steps.get(number - 1, _Step("")), self._steps[number]
            self.characters -= len(step.observation)
            last.action, step.observation = self._measuring.add(step.observation, last.action, last.failed)
            self.characters += len(step.observation)
        self._read, self.unread = self._count, []

    def amend(self, step: Step) -> None:
        """An action is read only once it is settled."""

    def forget(self, before: int) -> None:
        kept = before - DRIFT_STEPS - self._saved.settings.history
        if kept >= self._read:
            self._catch_up()
        for number in [number for number in self._steps if number < kept]:
            self.characters -= len(self._steps.pop(number).observation)

    def peek(self, proposed: ParsedStep) -> Scored:
        """Nothing is known before an action's result is."""
        return Scored({}, {})

    def warnings(self) -> Iterator[Notice]:
        yield from self._saved.unknown(self.agent)
        if self._saved.settings.goal and not self.goal:
            message = (
                "The estimator conditions on the goal, and an episode has none, so its values are off. Send "
                "the goal with an episode's first step, or fit without --goal."
            )
            yield Notice("no-goal", message, self.agent)

    def excerpt(self, numbers: Sequence[int]) -> _Excerpt:
        """As much as it takes to score these steps."""
        self._catch_up()
        lacking = [n for n in self._recent(numbers[0]) if self._steps[n].excess is None]
        first, last = min([numbers[0], *lacking]), numbers[-1]
        start = max(0, first - self._saved.settings.history)
        shown = range(start, min(last + 1 + self._saved.horizon, self._count))
        observations = [self._steps[n].observation for n in shown]
        actions = [self._steps[n].action if n <= last else None for n in shown]
        settled = [n for n, action in zip(shown, actions, strict=True) if action is not None]
        return _Excerpt((observations, actions, self._saved.resolver.goals[self.goal or ""]), settled, first)

    def scored(self, numbers: Sequence[int], excerpt: _Excerpt, rows: Iterator[Any]) -> list[Scored]:
        """It takes as many of the rows as its excerpt gave."""
        values = {}
        for number, (influence, empowerment, gain, excess) in zip(excerpt.settled, rows, strict=False):
            if number >= excerpt.first:
                values[number] = {"influence": influence, "empowerment": empowerment, "gain": gain}
                self._steps[number].excess = excess
        return [self._with_readings(number, values[number]) for number in numbers]

    def _with_readings(self, number: int, values: dict[str, float]) -> Scored:
        words, behaviour = drift_level([self._steps[n].excess or [] for n in self._recent(number)])
        readings = {
            "gain": Reading(values["gain"], f"The agent's options rose by {values['gain']:.2f} bits.")
        }
        earlier = {}
        if loop := self._steps[number].loop:
            cycle = "one step" if loop.period == 1 else f"a cycle of {loop.period} steps"
            readings["loop"] = Reading(
                loop.length, f"The agent has repeated {cycle} for {loop.length} steps."
            )
            if (before := self._steps[number - 1].loop) and before.start == loop.start:
                earlier["loop"] = before.length
        readings["words"] = Reading(
            words, f"{words:.0%} more of the words are unfamiliar than in training, {_UNTRUSTED}"
        )
        surprising = f"The actions are {behaviour:.1f} bits more surprising than in training"
        if words > HYPER.drift:  # they may be the cause, before they are enough for an alert of their own
            surprising += " and some words are unfamiliar"
        readings["behaviour"] = Reading(behaviour, f"{surprising}, {_UNTRUSTED}")
        return Scored(values, readings, earlier)

    def _recent(self, number: int) -> list[int]:
        """The settled steps that the level of drift at this one rests on."""
        numbers = range(max(0, number + 1 - DRIFT_STEPS), number + 1)
        return [n for n in numbers if self._steps[n].action is not None]
