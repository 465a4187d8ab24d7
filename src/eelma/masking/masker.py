"""What is known of a log's secrets, and which such knowledge is in force."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain

from eelma.episode import Episode, Step
from eelma.masking import finding, typed
from eelma.masking.finding import Known
from eelma.masking.forms import Span

_AROUND = 600  # characters, which is more than a secret and its name take
_MOST_LIVE = 200_000  # secrets that a monitor keeps beyond their own episodes


class Masker:
    """A secret is masked where the text shows it to be one, and wherever its episode repeats it.

    One that is unlike ordinary text is also masked in other episodes, and in names, tables and messages.
    """

    def __init__(self) -> None:
        self._known = Known()
        self._unread: list[Episode] = []
        self._searched: dict[int, Episode] = {}  # by the identity of its steps
        self._spans: dict[str, tuple[Span, ...]] = {}  # of every text of the logs
        self._names: dict[str, str] = {}
        self._taken: Counter[str] = Counter()

    def add(self, episodes: Iterable[Episode]) -> None:
        """They are searched when something is first masked."""
        self._unread += episodes

    def mask(self, text: str, length: int | None = None, own: Known | None = None, seen: str = "") -> str:
        """The first `length` characters of a text, with each likely secret replaced by `[masked]`.

        `own` holds the secrets of the text's episode. For an action, `seen` is the observation before it.
        """
        if self._unread:
            self._read()
        if text in self._names:
            return self._names[text]
        return finding.replaced(text[:length], self._places(text, length, own, seen))

    def mask_part(self, text: str, start: int, end: int, own: Known, seen: str = "") -> str:
        """A part of a text, whose ends may cut through a secret or part it from its name."""
        first = max(0, start - _AROUND)
        places = self._places(text[first : end + _AROUND], None, own, seen)
        shift = start - first
        return finding.replaced(
            text[start:end], ((max(0, a - shift), b - shift) for a, b in places if b > shift)
        )

    def _places(self, text: str, length: int | None, own: Known | None, seen: str) -> Iterator[Span]:
        start = text[:length]
        shown = self._spans[text] if text in self._spans else finding.spans(start)
        places = [*shown, *(typed.spans(start, seen) if seen else ())]
        if own is None and places:
            own = Known(finding.worth_seeking(start, places))
        return chain(places, self._known.spans(start), own.spans(start) if own else ())

    def secrets_of(self, episode: Episode) -> Known:
        if self._unread:
            self._read()
        return Known(secret for secret, _ in self._in_episode(episode, keep=False))

    def follow(self, own: Known, step: Step) -> None:
        """Learn from one more step of a live episode, whose secrets so far are `own`. No text is kept."""
        if len(self._known) > _MOST_LIVE:
            self._known = Known()
        found = list(self._in_step(step, keep=False))
        own.update(secret for secret, _ in found)
        self._learn(found)

    def _read(self) -> None:
        episodes, self._unread = self._unread, []
        for episode in episodes:
            if id(episode.steps) not in self._searched:
                self._searched[id(episode.steps)] = episode
                self._learn(self._in_episode(episode, keep=True))
        # Names that differ only in a secret must still be told apart.
        for name in sorted({name for e in episodes for name in (e.agent, e.task, e.id) if name}):
            if name not in self._names and (shown := self.mask(name)) != name:
                self._taken[shown] += 1
                self._names[name] = shown if self._taken[shown] == 1 else f"{shown} #{self._taken[shown]}"

    def _learn(self, found: Iterable[tuple[str, bool]]) -> None:
        self._known.update(each[0] for each in found if finding.is_distinctive(*each))

    def _in_episode(self, episode: Episode, keep: bool) -> Iterator[tuple[str, bool]]:
        """Each secret, and whether it was typed as a password."""
        for text in (episode.agent, episode.task, episode.id, episode.goal):
            yield from self._in_text(text, keep)
        if episode.metadata:
            metadata = json.dumps(dict(episode.metadata), ensure_ascii=False, skipkeys=True, default=str)
            yield from self._in_text(metadata, keep)
        for step in episode.steps:
            yield from self._in_step(step, keep)

    def _in_step(self, step: Step, keep: bool) -> Iterator[tuple[str, bool]]:
        for text in (step.observation, step.action, step.reasoning):
            yield from self._in_text(text, keep)
        if step.action and (places := typed.spans(step.action, step.observation)):
            yield from ((secret, True) for secret in finding.worth_seeking(step.action, places, True))

    def _in_text(self, text: str | None, keep: bool) -> Iterable[tuple[str, bool]]:
        if not text:
            return ()
        if (places := self._spans.get(text)) is None:
            places = finding.spans(text)
            if keep:
                self._spans[text] = places
        return [(secret, False) for secret in finding.worth_seeking(text, places)] if places else ()


_MASKER: ContextVar[Masker | None] = ContextVar("masker", default=None)
_SHOWING = ContextVar("showing", default=False)


def active() -> Masker:
    """The masker in force, or else a new one that knows no log."""
    return _MASKER.get() or Masker()


@contextmanager
def applied(masker: Masker, show_secrets: bool = False) -> Iterator[None]:
    """Put a masker in force for all text that leaves within the block."""
    before = _MASKER.set(masker), _SHOWING.set(show_secrets)
    try:
        yield
    finally:
        _MASKER.reset(before[0])
        _SHOWING.reset(before[1])


def masked(text: str, length: int | None = None) -> str:
    """The first `length` characters of a text, as they may be shown."""
    return text[:length] if _SHOWING.get() else active().mask(text, length)
