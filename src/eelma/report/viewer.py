"""The episodes that a page carries, chosen to fit a fixed size."""

from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from eelma.measures.empowerment.evidence import Evidence
from eelma.report.listing import Listing
from eelma.report.text import one_line

OBSERVATION, ACTION = 3000, 1500  # characters

_BYTES, _EPISODE_BYTES = 5_000_000, 120_000
_EPISODES, _STEPS = 400, 300  # in all, and in one episode

Place = tuple[str, str, int]  # agent, episode and step


def _size(value: Any) -> int:
    return len(htmlsafe_json_dumps(value))


class Viewer:
    """The episodes of the `pinned` steps come first. Others follow, from each agent in turn.

    Of a long episode, only a window around the pinned step is kept. Each distinct text is stored once.
    """

    def __init__(self, evidence: Evidence, listing: Listing, pinned: Iterable[Place]) -> None:
        self._evidence, self._listing = evidence, listing
        self._texts: dict[str, int] = {}
        self._windows: list[dict[str, Any]] = []
        self._used = 0
        self._bounds = np.searchsorted(evidence.episode, np.arange(len(evidence.episodes) + 1)).tolist()
        self._stuck = {
            row for loop in listing.answers.loops for row in range(loop.start, loop.start + loop.length)
        }
        self._homes: dict[int, int] = {}  # the window of each row
        self.links: dict[Place, int] = {}  # the window of each pinned step
        numbers = {(episode.agent, episode.id or ""): n for n, episode in enumerate(evidence.episodes)}
        for agent, name, step in pinned:
            number = numbers[agent, name]
            row = self._bounds[number] + evidence.episodes[number].scored().index(step)
            if row not in self._homes:
                self._add(number, row)
            self.links[agent, name, step] = self._homes[row]
        shown = {window["number"] for window in self._windows}
        for number in (number for number in self._in_turn() if number not in shown):
            if self._used > _BYTES or len(self._windows) >= _EPISODES:
                break
            self._add(number, self._bounds[number])
        self.episodes, self.steps = len({window["number"] for window in self._windows}), len(self._homes)

    def data(self) -> dict[str, Any]:
        return {"texts": list(self._texts), "windows": self._windows}

    def _in_turn(self) -> Iterator[int]:
        agent, rng = self._evidence.sample.agent, np.random.default_rng(0)
        own = [
            rng.permutation(np.flatnonzero(agent == n)).tolist() for n in range(len(self._evidence.agents))
        ]
        return (number for number in chain.from_iterable(zip_longest(*own)) if number is not None)

    def _add(self, number: int, centre: int) -> None:
        episode, before = self._evidence.episodes[number], self._used
        start, end = self._bounds[number : number + 2]
        steps = {}
        near = range(max(start, centre - _STEPS), min(end, centre + _STEPS))
        for row in sorted(near, key=lambda row: abs(row - centre))[:_STEPS]:
            steps[row] = self._step(number, row)
            self._used += _size(steps[row])
            self._homes.setdefault(row, len(self._windows))
            if self._used - before > _EPISODE_BYTES:
                break
        window = {
            "number": number,
            "agent": one_line(episode.agent, 200),
            "agentNumber": int(self._evidence.sample.agent[number]),
            "id": one_line(episode.id or "", 200),
            "goal": self._text(self._listing.quoter(self._evidence, number).text(episode.goal, ACTION)),
            "reward": episode.total_reward(),
            "length": end - start,
        }
        self._used += _size(window)
        self._windows.append(window | {"steps": [steps[row] for row in sorted(steps)]})

    def _step(self, number: int, row: int) -> dict[str, Any]:
        evidence, quoter = self._evidence, self._listing.quoter(self._evidence, number)
        episode, t = evidence.places[row]
        step, change = episode.steps[t], quoter.change(t)
        return {
            "step": t,
            "influence": round(float(evidence.influence[row]), 3),
            "empowerment": round(float(evidence.measurement.empowerment[row]), 3),
            "gain": round(float(evidence.measurement.gain[row]), 3),
            "failed": bool(evidence.failed[row]),
            "loop": row in self._stuck,
            "same": step.observation == episode.steps[t + 1].observation,
            "fresh": change.fresh,
            "before": self._text(quoter.observation(t, OBSERVATION)),
            "action": self._text(quoter.action(t, ACTION)),
            "reasoning": self._text(quoter.text(step.reasoning, ACTION)),
            "after": self._text(quoter.observation(t + 1, OBSERVATION)),
            "added": list(map(self._text, change.added)),
            "removed": list(map(self._text, change.removed)),
            "file": self._text(one_line(step.source.file, 1000) if step.source else ""),
            "position": self._text(one_line(step.source.position, 200) if step.source else ""),
        }

    def _text(self, text: str) -> int:
        if text not in self._texts:
            self._texts[text] = len(self._texts)
            self._used += _size(text) + 2
        return self._texts[text]
