"""Signs that a step gained access, which can be seen as soon as its result is.

In a shell, access belongs to an identity and not to a program, so the map of tools cannot hold it. A *claim*
says that a step may have gained some. Its *kind* holds no value of the log, and `hindsight` learns which
kinds are borne out by what the agent does next.
"""

import re
from typing import Literal, NamedTuple

from eelma.measures.unlock.events import Event

PATIENCE = 30  # steps for which a refused action may still be retried

_JOINED = re.compile(r"""(?<=\w):([^\s:/\\"',][^\s:/\\"',]{2,79})(?![^\s\\"])""")
_NAME = re.compile(r"(?:^|(\S*)\s+)(\S*[\\/])?([^\W\d][\w.$-]{1,39})\Z")
_NEXT = re.compile(r"[ \t]*([^\s\\\"]*)")
_VARIABLE = re.compile(r"\S*\d\S*")
_SLOT = re.compile(r"(?<![\w-])(--?[a-zA-Z][\w-]{0,20})[ =]['\":]*\Z|([^\W\d]{1,20})['\"]?[=:] ?['\"]?\Z")
_MOST_PAIRS = 500  # in one result

Sign = Literal["prompt", "pair", "account", "secret", "remedy"]


class Claim(NamedTuple):
    sign: Sign
    kind: str
    values: tuple[str, ...]  # what was gained


class Claims:
    """Makes the claims of one episode. Each is made once."""

    def __init__(self) -> None:
        self._made: set[Claim] = set()
        self._used: set[str] = set()  # the actions and opaque values that have worked
        self.refused: dict[str, Event] = {}  # the actions that wait for a retry, with their last failures

    @property
    def latest_refused(self) -> Event | None:
        return next(reversed(self.refused.values()), None)

    def add(self, event: Event) -> list[Claim]:
        call = event.call
        if not call.tools:
            return []
        if event.failed:
            if call.text not in self._used:
                self.refused.pop(call.text, None)
                self.refused[call.text] = event
            return []
        claims = []
        if event.entered and event.identity:
            claims.append(Claim("prompt", "account" if "@" in event.identity else "other", (event.identity,)))
        if call.shell and ":" in event.result:
            claims += [claim for claim in dict.fromkeys(_pairs(event.result)) if claim not in self._made]
            self._made.update(claims)
        if call.account and call.account not in self._used and call.account.split()[-1] not in event.result:
            claims.append(Claim("account", event.tool, (call.account,)))
        for value in () if call.several else call.opaque:
            # A result repeats an id, and keeps quiet about a secret.
            if value not in self._used and value not in event.result:
                claims.append(Claim("secret", f"{event.tool} {_slot(call.text, value)}", (value,)))
        retry = self.refused.pop(call.text, None) is not None
        waiting = (latest := self.latest_refused) and event.step - latest.step <= PATIENCE
        if waiting and not retry and call.text not in self._used:
            claims.append(Claim("remedy", event.tool, (call.text,)))
        self._used.update(call.opaque, (call.account, call.text))
        return claims


def _pairs(result: str) -> list[Claim]:
    """Each name that a result joins to a value with a colon. Its kind is the wording around the two."""
    claims = []
    for found, _ in zip(_JOINED.finditer(result), range(_MOST_PAIRS), strict=False):
        line = result[max(found.start() - 120, 0) : found.start()].rpartition("\n")[2]
        if not found[1].isdigit() and (named := _NAME.search(" ".join(line.rsplit(None, 2)[-2:]))):
            following = _NEXT.match(result, found.end())
            kind = f"{named[1] or ''} {bool(named[2])} {following[1] if following else ''}"
            claims.append(Claim("pair", _VARIABLE.sub("0", kind), (named[3], found[1])))
    return claims


def _slot(text: str, value: str) -> str:
    """The flag or the field that a value is given under."""
    at = text.find(value)
    found = _SLOT.search(text, max(at - 30, 0), at)
    return (found[1] or found[2]) if found else ""
