"""Resolving references: `click [4821]` means nothing until it is put in terms of what the agent saw.

An identifier is rewritten in one of two ways, using the past alone.

- As what its line says, `button Sign in`. That suits the elements of a page, which nothing mentions again.
- As its place among those that the episode has shown, `orders_3`. That suits records, which later
  observations mention, so those are rewritten to match.

How an observation is rewritten never depends on the actions. If it did, the future would tell which
action was taken even in a world that ignores them. Saved estimators depend on these rules: a change is a
new format.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate, chain
from typing import Any, NamedTuple, Self, TypeVar

from eelma.digests import Digests, Words, digests
from eelma.encoders.characters import tally
from eelma.encoders.tokens import MASK, TOKEN
from eelma.episode import Episode
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.identifiers import Coded, Identifier, Reading, Vocabulary, arranged, read

T = TypeVar("T")

_KEYS = ("codes_digests", "tokens_digests", "record_commands_digests")
_PLACES_SHOWN = 32  # new identifiers of one observation that are written with their place
_SHORT_ACTION = 8  # in a longer action, a small number is not taken for the label of a menu item
_KEPT = 1 << 20  # characters of texts that are kept in case they recur, where each counts for 200 more


class _Ahead(dict[str, T]):
    """What has been worked out for some texts. That is far faster for many at once than one by one."""

    def __init__(self, work: Callable[[list[str]], Iterable[T]]) -> None:
        self._work, self._added = work, 0

    def prepare(self, texts: Iterable[str]) -> None:
        if self._added > _KEPT:
            self._added = 0
            self.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self]:
            self._added += sum(map(len, new)) + 200 * len(new)
            self.update(zip(new, self._work(new), strict=True))

    def __missing__(self, text: str) -> T:
        (found,) = self._work([text])
        return found


class Resolver:
    """What was learned from a log about its identifiers. `follow()` applies it to one episode."""

    def __init__(self, vocabulary: Vocabulary, record_commands: Words = frozenset()) -> None:
        self.vocabulary = vocabulary
        self.record_commands = record_commands
        self.goals = _Ahead(vocabulary.mask)
        self.pages = _Ahead(partial(_pages, vocabulary))
        self.actions = _Ahead(lambda actions: read(Coded(actions), vocabulary))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.vocabulary, self.record_commands)

    @classmethod
    def fit(cls, clusters: list[list[Episode]]) -> Self:
        episodes = list(chain.from_iterable(clusters))
        steps = [step for episode in episodes for step in episode.steps]
        pages = {text: arranged(text) for text in dict.fromkeys(step.observation for step in steps)}
        texts, held = tally(_texts(episodes, pages) for episodes in clusters)
        coded = Coded(texts)
        trial = cls(Vocabulary.fit(coded, held))
        readings = dict(zip(texts, read(coded, trial.vocabulary), strict=True))
        trial.actions.update(readings)
        trial.pages.update((seen, _Page.of(readings[text], labels)) for seen, (text, labels) in pages.items())
        used: Counter[str] = Counter()
        mentioned: Counter[str] = Counter()
        for episode in episodes:
            memory = trial.follow()
            command, referents = "", list[str]()
            for step in episode.steps:
                memory.note(step.observation)
                if referents:
                    used[command] += len(referents)
                    mentioned[command] += sum(value in memory.moved for value in referents)
                if referents := memory.referents(step.action or ""):
                    command = _command(step.action or "")
        trial.record_commands = frozenset(
            name for name, count in mentioned.items() if count > HYPER.records * used[name]
        )
        return trial  # with the texts that it has read

    def read_ahead(self, goals: Iterable[str | None], steps: Sequence[tuple[str, str | None]]) -> None:
        """Get ready for these goals, and for these observations, each with an action taken at it."""
        self.goals.prepare(goal or "" for goal in goals)
        self.pages.prepare(observation for observation, _ in steps)
        self.actions.prepare(
            self.with_offers(action, self.pages[seen]) for seen, action in steps if action is not None
        )

    def forget(self) -> None:
        """Let go of the texts that it has read."""
        for texts in (self.goals, self.pages, self.actions):
            texts.clear()

    def follow(self) -> "Memory":
        return Memory(self)

    def with_offers(self, action: str, page: "_Page") -> str:
        """The action with what the page offers under each label that it names."""
        if not page.offers:
            return action
        return "\n".join(
            line if self.by_place(line) else self._offered(line, page) for line in action.split("\n")
        )

    def _offered(self, line: str, page: "_Page") -> str:
        tokens, offers = TOKEN.findall(line), page.offers
        if page.labels:
            wanted = [token for token in tokens if token in page.labels][:1]  # the rest is text to be typed
        else:
            wanted = [token for token in tokens if len(tokens) <= _SHORT_ACTION or len(token) > 2]
        is_rare = self.vocabulary.is_rare  # the line itself resolves such a label
        meanings = {
            label: offers[label]
            for label in wanted
            if label in offers and not (page.lasting and is_rare(label))
        }
        return TOKEN.sub(lambda token: meanings.pop(token[0], token[0]), line) if meanings else line

    def by_place(self, line: str) -> bool:
        """Whether this line of an action refers to records."""
        return _command(line) in self.record_commands

    def to_json(self) -> dict[str, Any]:
        vocabulary = self.vocabulary
        words = vocabulary.codes, vocabulary.tokens, self.record_commands
        return {key: digests(some) for key, some in zip(_KEYS, words, strict=True)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        codes, tokens, record_commands = (Digests(frozenset(stored[key])) for key in _KEYS)
        return cls(Vocabulary(codes, tokens), record_commands)


class _Page(NamedTuple):
    """An observation, with what stays the same wherever it is seen."""

    template: str = ""
    identifiers: Sequence[Identifier] = ()
    abouts: Sequence[str] = ()  # of those, with equal ones numbered
    labels: Collection[str] = ()  # if it is a page whose labels are arbitrary
    offers: Mapping[str, str] = {}  # what each label stands for,
    lasting: bool = False  # and whether that includes the label itself

    @classmethod
    def of(cls, reading: Reading, labels: list[str]) -> Self:
        template, identifiers, offers = reading
        abouts = _numbered([about for _, _, about, _ in identifiers]) if identifiers else ()
        if not offers and not labels:
            return cls(template, identifiers, abouts)
        texts = [offer for label, offer in offers if bool(label) != bool(labels)]
        names = labels or [label for label, _ in offers if label]
        # Where lasting labels stand by equal offers, as on a row of switches, they say more than the offers.
        lasting = not labels and len(set(texts)) < len(texts)
        meanings = map(" ".join, zip(names, texts, strict=True)) if lasting else _numbered(texts)
        return cls(
            template,
            identifiers,
            abouts,
            frozenset(labels),
            dict(zip(names, meanings, strict=False)),
            lasting,
        )


def _pages(vocabulary: Vocabulary, observations: list[str]) -> Iterable[_Page]:
    texts, labels = zip(*map(arranged, observations), strict=True)
    return map(_Page.of, read(Coded(texts), vocabulary), labels)


class Memory:
    """What one episode has shown so far. Give it each observation and action in order."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._abouts: dict[str, str] = {}  # of each identifier, where it was last seen
        self._places: dict[str, str] = {}
        self._families: dict[str, int] = {}
        self._page = _Page()
        self.moved: dict[str, int] = {}  # identifiers that the last observation showed in a new setting

    def note(self, observation: str) -> None:
        """Take in what an observation says about its identifiers."""
        self._page = page = self._resolver.pages[observation]
        self.moved, abouts = {}, self._abouts
        for number, ((value, _, _, _), about) in enumerate(zip(page.identifiers, page.abouts, strict=True)):
            if abouts.setdefault(value, about) != about:
                abouts[value] = about
                self.moved.setdefault(value, number)

    def observe(self, observation: str) -> str:
        """The observation as it is measured."""
        self.note(observation)
        template, identifiers = self._page[:2]
        if not identifiers or not self._resolver.record_commands:
            return _filled(template, [shown for _, shown, _, _ in identifiers])
        places, families, written = self._places, self._families, []
        most = len(places) + _PLACES_SHOWN
        for number, (value, shown, _, family) in enumerate(identifiers):
            if value not in places:
                families[family] = count = families.get(family, 0) + 1
                places[value] = f"{family}_{count}"
            if len(places) <= most or self.moved.get(value, len(identifiers)) <= number:
                shown = f"{'' if shown == MASK else shown} {places[value]} "
            written.append(shown)
        return _filled(template, written)

    def act(self, action: str) -> str:
        """The action as it is measured."""
        resolver = self._resolver
        template, identifiers, _ = resolver.actions[resolver.with_offers(action, self._page)]
        if not identifiers:
            return template
        lines, by_place, written = action.split("\n"), dict[int, bool](), []
        numbers = accumulate(piece.count("\n") for piece in template.split(MASK))
        for (value, shown, _, _), line in zip(identifiers, numbers, strict=False):
            if value in self._abouts:
                if line not in by_place:
                    by_place[line] = resolver.by_place(lines[line])
                shown = f" {(self._places if by_place[line] else self._abouts)[value]} "
            written.append(shown)
        return _filled(template, written)

    def referents(self, action: str) -> list[str]:
        """The identifiers in an action that the episode had shown."""
        return [
            value for value, _, _, _ in self._resolver.actions[action].identifiers if value in self._abouts
        ]


def _texts(episodes: list[Episode], pages: dict[str, tuple[str, list[str]]]) -> list[str]:
    steps = [step for episode in episodes for step in episode.steps]
    return [
        *(pages[step.observation][0] for step in steps),
        *(step.action or "" for step in steps),
        *(episode.goal or "" for episode in episodes),
    ]


def _command(action: str) -> str:
    """The first token of a line, by which its references are known to be records or not."""
    found = TOKEN.search(action)
    return found[0].lower() if found else ""


def _numbered(texts: list[str]) -> list[str]:
    """With a number after each text that has come before."""
    repeats, numbered = dict[str, int](), []
    for text in texts:
        repeats[text] = repeat = repeats.get(text, 0) + 1
        numbered.append(text if repeat == 1 else f"{text} no_{repeat}")
    return numbered


def _filled(template: str, written: list[str]) -> str:
    if not written:
        return template
    parts = [""] * (2 * len(written) + 1)
    parts[::2], parts[1::2] = template.split(MASK), written
    return "".join(parts)
