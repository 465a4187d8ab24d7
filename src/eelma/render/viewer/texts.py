"""The text of a page's steps, masked, with the reasons for their values."""

from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from typing import Any

from eelma.findings.analysis import Analysis
from eelma.findings.signals import BITS
from eelma.render.quoting import Change, changed
from eelma.render.text import one_line
from eelma.render.viewer.catalogue import Catalogue
from eelma.render.viewer.rows import Noted

LONGEST = 50_000  # characters of one text

_EXPLAINED = 1 / 3  # of the value at which a step is worth reading: from there on, it gives its reason


class Texts:
    """A text is written out where it first occurs. Later it is the number of distinct texts before that."""

    def __init__(self, analysis: Analysis, catalogue: Catalogue, notes: Callable[[int], Noted]) -> None:
        self._analysis, self._catalogue, self._notes = analysis, catalogue, lru_cache(64)(notes)
        self._numbers: dict[int, int] = {}  # by a text's hash
        self._begun: set[int] = set()
        self._path = cache(lambda file: one_line(file, 1000))

    def step(self, number: int, t: int) -> list[Any]:
        """In the order in which scripts/data.js reads it. The goal comes with an episode's first record."""
        episode, quoter = self._catalogue.episodes[number], self._catalogue.quoters[number]
        step, quoted = episode.steps[t], partial(self._catalogue.quoted, number, length=LONGEST)
        seen = quoted(step.observation)
        after = quoted(episode.steps[t + 1].observation) if t + 1 < len(episode.steps) else ""
        is_call = step.action is not None and self._notes(number)[t].kind == "call"
        change = changed(seen, after, is_call) if seen and after else Change()
        texts = (
            "" if number in self._begun else quoted(episode.goal),
            seen,
            None if step.action is None else quoter.action(t, LONGEST),
            step.reasoning and quoted(step.reasoning),
            after,
            "\n".join(change.added),
            "\n".join(change.removed),
            step.source and self._path(step.source.file),
            step.source and one_line(step.source.position, 200),
        )
        self._begun.add(number)
        return [number, t, list(map(self._once, texts)), list(self._reasons(number, t))]

    def _once(self, text: Any) -> str | int | None:
        if text is None:
            return None
        if hash(text) in self._numbers:
            return self._numbers[hash(text)]
        self._numbers[hash(text)] = len(self._numbers)
        return str(text)

    def _reasons(self, number: int, t: int) -> Iterator[dict[str, Any]]:
        job, run = self._analysis.job, self._catalogue.runs[number]
        if run >= len(job.episodes):
            return
        row = job.row(run, t)
        if row == job.starts[run + 1] or job.step[row] != t:
            return
        for signal in self._analysis.signals:
            least = signal.notable * (_EXPLAINED if signal.unit == BITS else 1)
            if signal.reading and signal.values[row] >= least:
                reading = self._catalogue.quoters[number].reading(t, signal.reading(row))
                origins = [
                    {"step": o.step, "side": o.side, "line": o.line, "text": o.text, "values": o.values}
                    for o in reading.origins
                ]
                yield {"kind": signal.kind, "why": reading.why, "origins": origins}
