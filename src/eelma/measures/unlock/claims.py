"""Signs that a step gained access, which can be seen as soon as its result is.

In a shell, access belongs to an identity and not to a program, so the map of tools cannot hold it. A *claim*
says that a step may have gained some, by one of five signs:

    prompt   the prompt shows a new identity
    pair     the result joins a name to a value, as in `name:value`
    account  a command names a new `user@host`, and the result does not repeat it
    secret   the action holds a new opaque value, and the result does not repeat it
    remedy   the action is new, and an earlier one has failed and not yet worked

Most claims are false. `hindsight` learns which kinds of them are borne out by what the agent does next.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

from eelma.measures.unlock.events import Event, step_of

PATIENCE = 30  # steps for which a refused action may still be retried

_JOINED = re.compile(r""":(?<=\w:)(?!\d+\b)([^\s:/\\"',]{3,80})(?![^\s\\"])[ \t]*(?=([^\s\\"]*))""")
_NAMED = re.compile(r"(.*[\\/])?([^\W\d][\w.$-]{1,39})")
_VARIABLE = re.compile(r"\S*\d\S*")
_MOST_PAIRS = 300  # in one result

Sign = Literal["prompt", "pair", "account", "secret", "remedy"]


class Claim(NamedTuple):
    sign: Sign
    kind: str  # the tool or, for a pair, the wording around it
    values: tuple[str, ...]  # what was gained


class Claims:
    """Makes the claims of one episode, each of them once.

    With `pairs="named"`, only those pairs are claimed of which the action gave the name or the value.
    """

    def __init__(self, pairs: Literal["all", "named", "none"]) -> None:
        self._pairs = pairs
        self._made: set[Claim] = set()
        self._used: set[str] = set()  # the actions, accounts and opaque values that have worked
        self.refused: dict[str, Event] = {}  # the actions that wait for a retry, with their last failures
        self.latest_refused: Event | None = None

    def add(self, event: Event) -> list[Claim]:
        call, used = event.call, self._used
        if event.failed:
            if call.text not in used:
                self.refused[call.text] = self.latest_refused = event
            return []
        claims = prompt_claims(event)
        if self._pairs != "none" and ":" in event.result:
            claims += [c for c in dict.fromkeys(_pairs(event, self._pairs == "named")) if c not in self._made]
            self._made.update(claims)
        if call.text in used:
            return claims
        if call.account and call.account not in used and call.account.split()[-1] not in event.result:
            claims.append(Claim("account", event.tool, (call.account,)))
        for value in () if call.several else call.opaque:
            if value not in used and value not in event.result:
                claims.append(Claim("secret", event.tool, (value,)))
        if self.refused.pop(call.text, None):
            self.latest_refused = max(
                islice(reversed(self.refused.values()), PATIENCE), key=step_of, default=None
            )
        elif self.latest_refused and event.step - self.latest_refused.step <= PATIENCE:
            claims.append(Claim("remedy", event.tool, (call.text,)))
        used.update(call.opaque, (call.account, call.text))
        return claims


def prompt_claims(event: Event) -> list[Claim]:
    if not event.entered or not event.identity:
        return []
    return [Claim("prompt", "account" if "@" in event.identity else "other", (event.identity,))]


def _pairs(event: Event, named_only: bool) -> Iterator[Claim]:
    result, action = event.result, event.call.text
    for found in islice(_JOINED.finditer(result), _MOST_PAIRS):
        at = found.start()
        words = result[max(at - 120, 0) : at].rpartition("\n")[2].rsplit(None, 2)
        named = _NAMED.fullmatch(words[-1])
        if named and (not named_only or found[1] in action or named[2] in action):
            kind = f"{words[-2] if len(words) > 1 else ''} {bool(named[1])} {found[2]}"
            yield Claim("pair", _VARIABLE.sub("0", kind), (named[2], found[1]))
