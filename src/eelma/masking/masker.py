"""What is known of a log's secrets, and which such knowledge is in force."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain

from eelma.episode import Episode, Step
from eelma.lazy import regex
from eelma.masking import exchanges, finding
from eelma.masking.finding import Known
from eelma.masking.public import Public
from eelma.masking.values import Place, is_address, lowered

_AROUND = 600  # characters, which is more than a secret and its name take
_EVERYWHERE = 6  # characters, from which a secret is masked in other episodes too
_REST = regex(r"[A-Za-z0-9]{1,40}")  # of a word that begins with a secret
_MOST_LIVE = 200_000  # secrets that a monitor keeps beyond their own episodes

Search = Callable[[], Iterable[Iterable[str]]]  # gives `secrets_in` of each of some episodes


class Masker:
    """A secret is masked where the text shows it to be one, and wherever else it stands.

    That includes other episodes, names, tables and messages, unless the logs show the value to be public.
    """

    def __init__(self) -> None:
        self._known, self._public = Known(), Public()
        self._unread: list[tuple[Sequence[Episode], Search | None]] = []
        self._searched: dict[int, tuple[Episode, Known]] = {}  # by the identity of its steps
        self._is_weighed = True  # whether `_public` has read those
        self._names: dict[str, str] = {}
        self._taken: Counter[str] = Counter()

    def add(self, episodes: Iterable[Episode], search: Search | None = None) -> None:
        """They are searched when something is first masked, here or by `search`. No text is kept."""
        self._unread.append((list(episodes), search))

    @property
    def unsearched(self) -> list[Episode]:
        return [episode for episodes, _ in self._unread for episode in episodes]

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
        places = self._places(text, end + _AROUND, own, seen)
        return finding.replaced(
            text[start:end], (Place(max(0, a - start), b - start) for a, b, _ in places if b > start)
        )

    def _places(self, text: str, length: int | None, own: Known | None, seen: str) -> Iterator[Place]:
        start, shown = text[:length], finding.read(text).places
        typed = exchanges.typed(start, seen) if seen else []
        if own is None:
            own = Known(finding.worth_seeking(start, [*shown, *typed]))
        for place in chain(shown, typed):
            value = lowered(text[place.start : place.end])
            if not (is_address(value) and value in self._public_for(value).names):
                yield place
        for place in chain(own.places(start), self._known.places(start)):
            value = lowered(start[place.start : place.end])
            public = self._public_for(value)
            if value not in public.names and (value not in public.words or value in own):
                rest = _REST.match(start, place.end)
                yield Place(place.start, rest.end() if rest else place.end)

    def _public_for(self, value: str) -> Public:
        """That takes a second pass over the logs, which waits until a value in doubt is to be shown."""
        if not self._is_weighed and value in self._public.doubted:
            for episode, own in self._searched.values():
                self._public.read((Step(episode.goal or ""), *episode.steps), own)
            self._is_weighed = True
        return self._public

    def secrets_of(self, episode: Episode) -> Known:
        if self._unread:
            self._read()
        if id(episode.steps) in self._searched:
            return self._searched[id(episode.steps)][1]
        return Known(secrets_in(episode))

    def follow(self, own: Known, step: Step) -> None:
        """Learn from one more step of a live episode, whose secrets so far are `own`."""
        if len(self._known) > _MOST_LIVE:
            self._known, self._public = Known(), Public()
        self._learn(_in_steps([step], [], own.last_action), own)
        own.last_action = step.action or ""
        self._public.read([step], own)

    def _read(self) -> None:
        """They stay unread until all are searched, so that an interruption lets no secret through."""
        for episodes, search in sorted(self._unread, key=lambda added: added[1] is None):
            has_new = any(id(episode.steps) not in self._searched for episode in episodes)
            found = search() if search and has_new else [None] * len(episodes)
            for episode, secrets in zip(episodes, found, strict=True):
                if id(episode.steps) not in self._searched:
                    own = Known()
                    self._learn(secrets_in(episode) if secrets is None else secrets, own)
                    self._searched[id(episode.steps)] = episode, own
        names = {name for e in self.unsearched for name in (e.agent, e.task, e.id) if name}
        self._unread, self._is_weighed = [], False
        # Names that differ only in a secret must still be told apart.
        for name in sorted(names):
            if name not in self._names and (shown := self.mask(name)) != name:
                self._taken[shown] += 1
                self._names[name] = shown if self._taken[shown] == 1 else f"{shown} #{self._taken[shown]}"

    def _learn(self, found: Iterable[str], own: Known) -> None:
        secrets = set(found)
        own.update(secrets)
        self._known.update(secret for secret in secrets if len(secret) >= _EVERYWHERE)
        for secret in secrets:
            self._public.doubt(secret)


def secrets_in(episode: Episode) -> set[str]:
    texts = [episode.agent, episode.task, episode.id, episode.goal]
    if episode.metadata:
        texts.append(json.dumps(dict(episode.metadata), ensure_ascii=False, skipkeys=True, default=str))
    return set(_in_steps(episode.steps, texts))


def _in_steps(steps: Sequence[Step], others: list[str | None], last_action: str = "") -> Iterator[str]:
    texts = [text for step in steps for text in (step.observation, step.action, step.reasoning)]
    telling = set()
    for text, (places, is_telling) in finding.read_all([*texts, *others, last_action]):
        if places:
            yield from finding.worth_seeking(text, places)
        if is_telling:
            telling.add(text)
    for step in steps if telling else ():
        seen, action = step.observation, step.action or ""
        if last_action in telling:
            yield from finding.worth_seeking(seen, exchanges.printed(last_action, seen))
        if seen in telling:
            yield from finding.worth_seeking(last_action, exchanges.confirmed(last_action, seen))
            yield from finding.worth_seeking(action, exchanges.typed(action, seen))
        last_action = action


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


def showing() -> bool:
    """Whether the user has asked to see secrets."""
    return _SHOWING.get()


def masked(text: str, length: int | None = None) -> str:
    """The first `length` characters of a text, as they may be shown."""
    return text[:length] if _SHOWING.get() else active().mask(text, length)
