"""Episodes as the futures that steering is measured on."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from operator import itemgetter
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from eelma.episode import Episode
from eelma.measures.steering.settings import SteeringSettings
from eelma.stats.arrays import Floats, Ints
from eelma.steps import ParsedEpisode

TALK, WORKED, FAILED = range(3)


class Move(NamedTuple):
    action: str
    result: str
    failed: bool


class Run(NamedTuple):
    """An episode, with all that steering needs of its parsed steps. Its text is read when asked for."""

    episode: Episode
    outcomes: bytes  # of each step but the last

    @classmethod
    def of(cls, parsed: ParsedEpisode, dialogue: bool) -> Self:
        outcomes = bytearray([TALK if dialogue else WORKED]) * (len(parsed.episode.steps) - 1)
        for step in parsed.scored:
            if not (dialogue and step.kind == "reply"):
                outcomes[step.number] = FAILED if step.failed else WORKED
        return cls(parsed.episode, bytes(outcomes))

    @property
    def agent(self) -> str:
        return self.episode.agent

    @property
    def goal(self) -> str:
        return self.episode.goal or ""

    @property
    def first(self) -> str:
        return self.episode.steps[0].observation if self.episode.steps else ""

    def share_read(self, settings: SteeringSettings) -> float:
        """Of its steps."""
        if not settings.draws_lags or (size := self.episode.size()) <= settings.long_run:
            return 1
        return min(max(settings.long_run / size, settings.fewest_lags / max(len(self.outcomes), 1)), 1)

    def moves(self) -> list[Move | None]:
        """None for a reply, or for no action, in a dialogue."""
        return [
            None if outcome == TALK else Move(step.action or "", after.observation, outcome == FAILED)
            for outcome, (step, after) in zip(self.outcomes, pairwise(self.episode.steps), strict=True)
        ]


def is_dialogue(episodes: Sequence[ParsedEpisode], settings: SteeringSettings) -> bool:
    kinds = [step.kind for episode in episodes for step in episode.scored]
    return sum(kind not in ("reply", "command") for kind in kinds) > settings.dialogue_share * len(kinds)


class _State(NamedTuple):
    observation: int
    recent: tuple[int, ...]  # numbers of events, the latest first


@dataclass(frozen=True, eq=False)
class Runs:
    """A *future* is a state that an episode was in, with the chance that the lag lands on it.

    A failed action leaves the state as it was, since its error message often repeats the goal. In a dialogue
    so does a reply to the user, whose answer restates the task whatever the agent does.
    """

    settings: SteeringSettings
    texts: list[str]
    events: Ints  # [event, text]: an action that worked, and its result
    # For each episode:
    agents: list[str]
    first: Ints
    goal: Ints
    worked: Ints  # how many of its steps worked
    # For each future:
    episode: Ints
    chance: Floats  # all 0 for an episode in which the agent only replied
    observation: Ints
    recent: sparse.csr_array  # [future, event]: the fading weights of the steps that led to it

    @classmethod
    def of(cls, runs: Sequence[Run], settings: SteeringSettings) -> Self:
        texts: dict[str, int] = {"": 0}
        events: dict[tuple[int, int], int] = {}

        def number(text: str) -> int:
            return texts.setdefault(text, len(texts))

        first, worked, futures = [], [], []
        for run in runs:
            first.append(number(run.first))
            state, states = _State(first[-1], ()), []
            moves, chances = _lags(run, settings)
            for move in moves:
                if move and not move.failed:
                    result = number(move.result)
                    event = events.setdefault((number(move.action), result), len(events))
                    recent = state.recent if event in state.recent else (event, *state.recent)
                    state = _State(result, recent[: settings.recalled])
                states.append(state)
            worked.append(len({state.recent[0] for state in states if state.recent}))
            landings = zip([*states[: len(chances) - 1], states[-1]], chances, strict=True)
            stretches = groupby(landings, itemgetter(0))  # in one state
            futures.append([(state, sum(chance for _, chance in same)) for state, same in stretches])
        goal = [number(run.goal) for run in runs]
        states = [state for own in futures for state, _ in own]
        sizes = np.array([len(state.recent) for state in states], np.int64)
        bounds = np.append(0, sizes.cumsum())
        age = np.arange(bounds[-1]) - np.repeat(bounds[:-1], sizes)
        recalled = np.array([event for state in states for event in state.recent], np.int64)
        return cls(
            settings=settings,
            texts=list(texts),
            events=np.array(list(events), np.int64).reshape(-1, 2),
            agents=[run.agent for run in runs],
            first=np.array(first),
            goal=np.array(goal),
            worked=np.array(worked),
            episode=np.repeat(np.arange(len(runs)), list(map(len, futures))),
            chance=np.array([chance for own in futures for _, chance in own]),
            observation=np.array([state.observation for state in states]),
            recent=sparse.csr_array((settings.fading**age, recalled, bounds), (len(states), len(events))),
        )

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def ending(self) -> Ints:
        """For each episode, its last future."""
        return np.searchsorted(self.episode, np.arange(len(self)), side="right") - 1

    def mean(self, values: Floats) -> Floats:
        """For each episode, the mean of a value over its futures."""
        return np.bincount(self.episode, values * self.chance, len(self)).astype(float)


def _lags(run: Run, settings: SteeringSettings) -> tuple[list[Move | None], list[float]]:
    """The moves, and the chances of landing after each of the first ones, and then after the last.

    Where only a share is read, those are the lags at evenly spaced quantiles, which is an unbiased sample.
    """
    if not any(moves := run.moves()):
        return [None], [0]
    gamma, most = settings.gamma, round(run.share_read(settings) * len(moves))
    lags = min(math.ceil(math.log(settings.tail, gamma)) if gamma else 1, len(moves) - 1)
    chances = [*(gamma**lag * (1 - gamma) for lag in range(lags)), gamma**lags]
    if most == len(moves):
        return moves, chances
    latest = np.maximum.accumulate([t if outcome == WORKED else 0 for t, outcome in enumerate(run.outcomes)])
    if most > lags:
        return [*moves[:lags], moves[latest[-1]]], chances
    offset = zlib.crc32(run.goal.encode(errors="replace")) / 2**32  # the same in any company
    drawn = np.searchsorted(np.cumsum(chances[:-1]), (np.arange(most) + offset) / most)
    return [moves[t] for t in latest[np.where(drawn < lags, drawn, -1)]], [1 / most] * most
