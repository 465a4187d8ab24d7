"""The data behind a page's grid, table of episodes, runs and map. `render/scripts` draws them from it.

It has three parts. The episodes' rows come first. The values of the steps and then their text follow for as
long as there is room.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

from eelma.errors import counted
from eelma.findings.analysis import Analysis
from eelma.render.sections import At
from eelma.render.viewer import packing
from eelma.render.viewer.catalogue import Catalogue
from eelma.render.viewer.rows import Rows
from eelma.render.viewer.texts import LONGEST, Texts

ROOM = 13_000_000  # bytes, which leaves 2 MB of a 15 MB page for its tables and charts

_UNPACKED = 100_000_000  # bytes that a browser is asked to unpack for one part
_STEPS = 200_000  # with more, the page would be slow to write and to open
_AROUND = 20  # steps on each side of a listed one that get their text first
_OPENING = 300  # steps of every episode that get their text before any episode gets more


class Viewer:
    """The steps that the page has `listed` get their text first. Reference runs get theirs last."""

    def __init__(self, analysis: Analysis, listed: Sequence[At]) -> None:
        self.agents = [agent.name for agent in analysis.in_order]
        self.catalogue = catalogue = Catalogue(analysis.job, self.agents, [episode for episode, _ in listed])
        rows = Rows(analysis, catalogue)
        texts = Texts(analysis, catalogue, rows.notes)
        first = dict.fromkeys(catalogue.number(episode) for episode, _ in listed)
        by_task = sorted(catalogue.by_task(), key=lambda number: number >= catalogue.measured)
        order = list(first | dict.fromkeys(by_task))
        steps_before = accumulate((len(catalogue.episodes[number].steps) for number in order), initial=0)
        order = order[: max(len(first), bisect_left(list(steps_before), _STEPS))]
        index = rows.index()
        self.has_grid = any(len(numbers) > 1 for numbers in catalogue.tasks.values())
        self.has_map = bool(index["arrows"])
        self.parts = {"index": packing.pack([index])[0]}
        self.parts["steps"], held = packing.pack(map(rows.steps, order), self._room() // 2, _UNPACKED)
        records = (texts.step(*place) for place in islice(self._places(listed, order[:held]), _STEPS))
        self.parts["text"], quoted = packing.pack(records, self._room(), _UNPACKED)
        self._without_text = sum(len(episode.steps) for episode in catalogue.episodes) - quoted

    def carried(self) -> Iterator[str]:
        """What the page holds of the logs' text."""
        measured, left_out = self.catalogue.measured, self.catalogue.left_out
        references, episodes = len(self.catalogue.episodes) - measured, counted(measured, "episode")
        if left_out:
            yield (
                f"The table, the grid and the runs leave out {counted(left_out, 'episode')}. They have the "
                "listed runs, and tasks that were drawn at random. All figures and lists rest on every "
                "episode, and --episodes writes a row for each."
            )
        if self._without_text:
            yield (
                f"The page has a row for each of {episodes}, but no room for the text of "
                f"{counted(self._without_text, 'step')}. The table says so at each row. The measures use "
                "every step."
            )
        else:
            yield f"The page holds the text of {episodes}{'' if left_out else ', which is all of them'}."
        if references:
            yield f"It also holds {counted(references, 'reference run')} of the same tasks, to compare with."
        yield f"A text is cut after {LONGEST:,} characters."

    def _room(self) -> int:
        return ROOM - sum(map(len, self.parts.values()))

    def _places(self, listed: Sequence[At], numbers: list[int]) -> Iterator[tuple[int, int]]:
        """Each step of these episodes once, the most wanted first."""
        episodes, held = self.catalogue.episodes, set(numbers)
        near = dict.fromkeys(
            (number, t)
            for episode, step in listed
            if (number := self.catalogue.number(episode)) in held
            for t in sorted(range(step - _AROUND, step + _AROUND + 1), key=lambda t: abs(t - step))
            if 0 <= t < len(episode.steps)
        )
        yield from near
        for part in (slice(_OPENING), slice(_OPENING, None)):
            for number in numbers:
                steps = range(len(episodes[number].steps))[part]
                yield from ((number, t) for t in steps if (number, t) not in near)
