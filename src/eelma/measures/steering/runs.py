"""Episodes as the futures that steering is measured on.

Saved estimators depend on these rules. A change here needs a new format in storage.py.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from eelma.episode import Episode
from eelma.stats.arrays import Floats, Ints
from eelma.text import actions, failures

_CALLS = 0.2  # with this share of tool calls in a log, its other actions are talk with a user
_TAIL = 0.002  # the chance of all lags that are too long to tell apart, which land on the last observation
_FADING = 0.6  # a step's weight in the recent past, as a share of the next step's
_RECALLED = 10  # steps of the recent past. An older one would weigh less than 1%.

Event = tuple[int, int]  # an action that worked and its result, as numbers of texts


class _State(NamedTuple):
    observation: int
    recent: tuple[int, ...]  # numbers of events, the latest first


def is_dialogue(episodes: Sequence[Episode]) -> bool:
    """Whether the agents both call tools and talk. A few thousand steps are enough to tell."""
    some = episodes[:: len(episodes) // 1000 + 1]
    types = [actions.parse(e.steps[t].action or "").type for e in some for t in e.scored()[:100]]
    return sum(kind in ("tool call", "several calls") for kind in types) > _CALLS * len(types)


@dataclass(frozen=True, eq=False)
class Runs:
    """A *future* is a state that an episode was in, with the chance that the lag lands on it.

    A failed action leaves the state as it was, since its error message often repeats the goal. In a dialogue
    so does a reply to the user, whose answer restates the task whatever the agent does.
    """

    texts: list[str]
    events: Ints  # [event, action or result]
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
    def of(cls, episodes: Sequence[Episode], gamma: float, dialogue: bool) -> Self:
        texts: dict[str, int] = {"": 0}
        events: dict[Event, int] = {}
        lags = math.ceil(math.log(_TAIL, gamma)) if gamma else 1
        first, worked, number, chance, futures = [], [], [], list[float](), list[_State]()
        for episode in episodes:
            first.append(texts.setdefault(episode.steps[0].observation if episode.steps else "", len(texts)))
            start = _State(first[-1], ())
            states = list(_states(episode, start, texts, events, dialogue))
            acted = any(state is not None for state in states)
            state, merged = start, list[tuple[_State, float]]()
            for k, reached in enumerate(states or [None]):
                state, last = reached or state, k >= len(states) - 1
                if k < lags or last:
                    lands = acted * gamma ** min(k, lags) * (1 if last else 1 - gamma)
                    merged.append(
                        (state, lands + (merged.pop()[1] if merged[-1:] and merged[-1][0] == state else 0))
                    )
            worked.append(len({state.recent[0] for state in states if state and state.recent}))
            number += [len(first) - 1] * len(merged)
            futures += (state for state, _ in merged)
            chance += (lands for _, lands in merged)
        goal = [texts.setdefault(episode.goal or "", len(texts)) for episode in episodes]
        sizes = np.array([len(state.recent) for state in futures], np.int64)
        bounds = np.append(0, sizes.cumsum())
        age = np.arange(bounds[-1]) - np.repeat(bounds[:-1], sizes)
        recalled = np.array([event for state in futures for event in state.recent], np.int64)
        return cls(
            texts=list(texts),
            events=np.array(list(events), np.int64).reshape(-1, 2),
            agents=[episode.agent for episode in episodes],
            first=np.array(first),
            goal=np.array(goal),
            worked=np.array(worked),
            episode=np.array(number),
            chance=np.array(chance),
            observation=np.array([state.observation for state in futures]),
            recent=sparse.csr_array((_FADING**age, recalled, bounds), (len(futures), len(events))),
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


def _states(
    episode: Episode, state: _State, texts: dict[str, int], events: dict[Event, int], dialogue: bool
) -> Iterator[_State | None]:
    """The state after each step, or None after a reply."""
    for t in range(len(episode.steps) - 1):
        action = episode.steps[t].action or ""
        if dialogue and (not action or actions.parse(action).type == "message"):
            yield None
            continue
        if not failures.failed(episode, t):
            result = texts.setdefault(episode.steps[t + 1].observation, len(texts))
            event = events.setdefault((texts.setdefault(action, len(texts)), result), len(events))
            state = _State(
                result, state.recent if event in state.recent else (event, *state.recent)[:_RECALLED]
            )
        yield state
