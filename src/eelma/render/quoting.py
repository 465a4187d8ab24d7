"""Quoting the steps of one episode: masked, cut to length, and with what each action changed."""

import re
from collections import Counter
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from eelma import masking
from eelma.episode import Episode
from eelma.lazy import regex
from eelma.render.text import escaped

if TYPE_CHECKING:  # `show` needs no measure, and no NumPy
    from eelma.measures.base import Origin, Reading

_READ = 50_000  # characters of a text that are looked at
_OVERRUN = 600  # read past a cut, so that a secret across it is still known for one
_PIECES, _PIECE = 8, 200  # pieces of a change that are quoted each way, and the characters of each
_ORIGINS, _ORIGIN = 6, 600  # lines of a reading that are quoted, and the characters of each
_KEPT = 0.3  # of an observation's pieces: with fewer left over from the one before, it is wholly new
_SENTENCES = regex(r"(?<=[.!?]) +")


class Change(NamedTuple):
    """Both are empty if nothing changed, or everything did."""

    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    fresh: bool = False  # everything did


class Quoter:
    """A secret that the goal or any step gives away is masked wherever else the episode repeats it.

    Of a live episode only some steps are at hand, so the secrets that are `known` from all are given.
    """

    def __init__(self, episode: Episode, read: int = _READ, known: masking.Known | None = None) -> None:
        self._episode, self._masking, self._read, self._known = episode, not masking.showing(), read, known

    @property
    def is_plain(self) -> bool:
        """Whether it quotes a text as the quoter of any other such episode does."""
        return not (self._masking and self._secrets)

    def text(self, text: str | None, length: int) -> str:
        return _cut(self._masked(text or "", length + _OVERRUN), length, text or "")

    def observation(self, t: int, length: int) -> str:
        return self.text(self._episode.steps[t].observation, length)

    def action(self, t: int, length: int) -> str:
        step = self._episode.steps[t]
        shown = self._masked(step.action or "", length + _OVERRUN, step.observation)
        return _cut(shown, length, step.action or "")

    def tool(self, t: int, name: str) -> str:
        """A typed password has no tool but itself."""
        return self.action(t, _PIECE) if name == masking.MASKED else self.text(name, _PIECE)

    def change(self, t: int) -> Change:
        """The lines or sentences that the observation gained and lost through the action of step `t`."""
        return changed(self.observation(t, self._read), self.observation(t + 1, self._read))

    def reading(self, t: int, reading: "Reading") -> "Reading":
        """What a measure says of step `t`, with its texts masked and cut."""
        hidden = sorted(self._secret_values(t, reading), key=len, reverse=True) if self._masking else []

        def quoted(text: str) -> str:
            for value in hidden:
                text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", masking.MASKED, text)
            return self.text(text, _ORIGIN)

        def line(origin: "Origin") -> str:
            step, part = self._episode.steps[origin.step], origin.text[: _ORIGIN + _OVERRUN + 1]
            whole, seen = (
                (step.action or "", step.observation) if origin.side == "action" else (step.observation, "")
            )
            if not self._masking or (at := whole.find(part)) < 0:
                return self._masked(part, len(part), seen)
            return masking.active().mask_part(whole, at, at + len(part), self._secrets, seen)

        origins = (
            replace(origin, text=quoted(line(origin)), values=tuple(map(quoted, origin.values)))
            for origin in reading.origins[:_ORIGINS]
        )
        return replace(reading, why=quoted(reading.why), origins=tuple(origins), gained="")

    def _secret_values(self, t: int, reading: "Reading") -> set[str]:
        """A value that is quoted alone has lost the context that shows it to be a secret, so look at that."""
        values = {value for origin in reading.origins for value in origin.values}
        if not values:
            return set()
        steps, read = self._episode.steps, self._read
        contexts = [(origin.text, self.text(origin.text, read)) for origin in reading.origins]
        contexts += [
            (steps[at].observation, self.observation(at, read)) for at in {o.step for o in reading.origins}
        ]
        contexts.append((steps[t].action or "", self.action(t, read)))
        return {
            value
            for raw, shown in contexts
            for value in values
            if masking.MASKED in shown and value in raw[:read] and self.text(value, read) not in shown
        }

    def _masked(self, text: str, length: int, seen: str = "") -> str:
        return masking.active().mask(text, length, self._secrets, seen) if self._masking else text[:length]

    @cached_property
    def _secrets(self) -> masking.Known:
        return masking.active().secrets_of(self._episode) if self._known is None else self._known


def changed(first: str, second: str, of_calls: bool = False) -> Change:
    """The results of two tool calls are mostly unrelated, so they must share more to be compared."""
    before, after = _pieces(first), _pieces(second)
    if (before & after).total() < _KEPT * (max if of_calls else min)(before.total(), after.total()):
        return Change(fresh=True)
    return Change(_some(after - before), _some(before - after))


def _cut(shown: str, length: int, whole: str) -> str:
    shown = shown.replace("\r\n", "\n")
    cut = len(shown) > length or len(whole) > length + _OVERRUN
    return escaped(shown[:length]) + ("…" if cut else "")


@lru_cache(maxsize=1024)
def _pieces(text: str) -> Counter[str]:
    sentences = (sentence for line in text.split("\n") for sentence in _SENTENCES.split(line))
    parts = (part for s in sentences for part in (s.split(", ") if len(s) > _PIECE else [s]))
    return Counter(filter(None, map(str.strip, parts)))


def _some(pieces: Counter[str]) -> tuple[str, ...]:
    shown = [piece if len(piece) <= _PIECE else f"{piece[:_PIECE]}…" for piece in list(pieces)[:_PIECES]]
    if len(pieces) > _PIECES:
        shown.append(f"… and {len(pieces) - _PIECES:,} more")
    return tuple(shown)
