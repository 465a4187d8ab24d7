"""The fitted model, and the bits that it gives each step as the step's result comes in.

A step's bits are log2(1 + n), where n is the number of first successes that it can be expected to open. The
map of tools gives one estimate of n, each of the step's claims gives another, and the largest counts.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import NamedTuple

from eelma.measures.unlock import refusals
from eelma.measures.unlock.claims import Claim, Claims, prompt_claims
from eelma.measures.unlock.events import Event
from eelma.measures.unlock.hindsight import Worth
from eelma.measures.unlock.history import achieved

_NEW_PROMPT = {"account": 3.0, "other": 1.0}  # first successes under a new prompt, unless a log shows more


@lru_cache(maxsize=65_536)
def digest(*parts: str) -> str:
    """Stands for text of the log, which a saved model must not hold."""
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=8).hexdigest()


def kind_of(sign: str, kind: str) -> str:
    return f"{sign} {digest(kind)}"


def bits(opens: float) -> float:
    return math.log2(1 + opens)


class Link(NamedTuple):
    """An arrow as scoring needs it, between the digests of things."""

    by: tuple[str, ...]
    opens: str
    worth: float  # first successes that it opens, with a share of those further on


@dataclass(frozen=True, eq=False)
class Rules:
    refusals: frozenset[str]  # by the digest of a tool and a shape
    links: Sequence[Link] = ()
    worths: Mapping[str, Worth] = field(default_factory=dict)  # by `kind_of`

    @cached_property
    def by_key(self) -> dict[str, list[Link]]:
        by_key = defaultdict[str, list[Link]](list)
        for link in self.links:
            for key in link.by:
                by_key[key].append(link)
        return dict(by_key)

    @cached_property
    def has_pairs(self) -> bool:
        return any(kind.startswith("pair ") for kind in self.worths)

    def failed(self, event: Event) -> bool:
        if event.failed or not self.refusals or not event.call.tools:
            return event.failed
        if event.entered or len(event.result) > refusals.LONGEST:
            return False
        shape = event.shape
        return digest(event.tool, shape) in self.refusals or digest(refusals.ANY_TOOL, shape) in self.refusals


class Credit(NamedTuple):
    """The first successes that a step is expected to open, and the claim or the links that say so."""

    opens: float = 0.0
    claim: Claim | None = None
    links: Sequence[Link] = ()
    refused: Event | None = None  # the latest failure that waited for a remedy


_NOTHING = Credit()


class Scorer:
    """Credits the events of one episode, in their order."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._claims = rules, Claims("all" if rules.has_pairs else "none")
        self._done: set[str] = set()
        self._held: dict[str, float] = {}  # what each value has been credited with

    def add(self, event: Event) -> Credit:
        if not event.call.tools:
            return _NOTHING
        event.failed = self._rules.failed(event)
        claims = self._claims.add(event) if self._rules.worths else prompt_claims(event)
        if event.failed:
            return _NOTHING
        best = self._by_map(event) if self._rules.links else _NOTHING
        for claim in claims:
            opens, held = self._worth(claim, event), "\0".join(claim.values)
            if opens > self._held.get(held, 0):
                self._held[held] = opens
                if opens > best.opens:
                    best = Credit(opens, claim, refused=self._claims.latest_refused)
        return best

    def _by_map(self, event: Event) -> Credit:
        done, by_key = self._done, self._rules.by_key
        new = [thing for thing in map(digest, achieved(event)) if thing not in done]
        links = {link for thing in new for link in by_key.get(thing, ()) if done.isdisjoint(link.by)}
        done.update(new)
        if not links:
            return _NOTHING
        opened = sorted((link for link in links if link.opens not in done), key=lambda k: (-k.worth, k))
        return Credit(sum(link.worth for link in opened), links=opened)

    def _worth(self, claim: Claim, event: Event) -> float:
        least = _NEW_PROMPT[claim.kind] if claim.sign == "prompt" else 0.0
        worth = self._rules.worths.get(kind_of(claim.sign, claim.kind))
        if worth is None or (worth.empty and digest(event.shape) in worth.empty):
            return least
        return max(least, worth.actions)
