"""What each kind of claim opens, by what came after its claims in the log."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from eelma.measures.unlock.claims import PATIENCE, Claim, Claims, Sign
from eelma.measures.unlock.events import Event, step_of

_BORNE_OUT = 0.2  # the share of a kind's claims that must have opened something
_TRANSIENT = 0.15  # the share of retries that must work unaided for a failure to be a passing one
# Among a retry's possible remedies, these are added to the rate of each one's kind. They break near ties.
_HAS_SECRET, _RELATED = 0.3, 0.1
_MOST = 30  # actions that are counted for one claim
_LOOK_BACK = 50  # steps in which the origin of a secret is sought
_NEXT = 2  # new actions that are put down to a name and its secret, if the name does not come again
_MOST_VALUES = 8  # of an action that gives a name and its secret
_NAME = re.compile(r"[^\W\d][\w.-]+")
_TOKEN = re.compile(r"""[^\s"'`=:,;@%|/\\()\[\]{}<>]+""")

Kind = tuple[Sign, str]


@dataclass(slots=True)
class Outcome:
    """A claim, and the later steps that bear it out: actions that had not worked before it."""

    event: Event
    claim: Claim
    opened: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Worth:
    actions: float  # that a claim of this kind opens, on average
    empty: frozenset[str] = frozenset()  # the shapes of result after which it opens nothing


class _Retry(NamedTuple):
    """An action that worked after it had failed."""

    event: Event
    error: str  # the shape of the failure
    between: list[Outcome]  # the steps that may have been its remedy


def _outcomes(episodes: Sequence[Sequence[Event]]) -> list[Outcome]:
    judged = [_Episode(events) for events in episodes]
    # A failure that often passes with nothing new in between needs no remedy.
    retried = Counter(retry.error for episode in judged for retry in episode.retries)
    passing = Counter(retry.error for episode in judged for retry in episode.retries if not retry.between)
    retries = [
        r for e in judged for r in e.retries if passing[r.error] < _TRANSIENT * retried[r.error] and r.between
    ]
    # A retry that works may follow several steps. The likeliest is of a kind that such retries often follow.
    made = Counter(outcome.claim.kind for episode in judged for outcome in episode.remedies)
    followed = Counter(kind for retry in retries for kind in {o.claim.kind for o in retry.between})
    rate = {kind: count / (made[kind] + 2) for kind, count in followed.items()}
    for retry in retries:
        named = set(_TOKEN.findall(retry.event.call.text)) - set(retry.event.call.tools)
        max(retry.between, key=partial(_likelihood, rate=rate, named=named)).opened.append(retry.event.step)
    return [outcome for episode in judged for outcome in episode.outcomes]


def _likelihood(outcome: Outcome, rate: dict[str, float], named: set[str]) -> tuple[bool, float, int]:
    """Ranks the remedies of one retry: a new prompt first, and among equals the latest."""
    event = outcome.event
    secret = any(value not in event.result for value in event.call.opaque)
    related = not named.isdisjoint(_TOKEN.findall(event.call.text))
    return event.entered, rate[outcome.claim.kind] + _HAS_SECRET * secret + _RELATED * related, event.step


def worths(episodes: Sequence[Sequence[Event]]) -> dict[Kind, Worth]:
    by_kind = defaultdict[Kind, list[Outcome]](list)
    for outcome in _outcomes(episodes):
        by_kind[outcome.claim.sign, outcome.claim.kind].append(outcome)
    found = {kind: _worth(kind[0], outcomes) for kind, outcomes in by_kind.items()}
    return {kind: worth for kind, worth in found.items() if worth}


def _worth(sign: Sign, outcomes: Sequence[Outcome]) -> Worth | None:
    earned = [outcome for outcome in outcomes if outcome.opened]
    if not earned:
        return None
    empty, count = Counter[str](), len(outcomes)
    if sign in ("account", "secret", "remedy"):
        empty.update(outcome.event.shape for outcome in outcomes)
        for outcome in earned:
            del empty[outcome.event.shape]
        count -= max(empty.values(), default=0)  # wrong guesses may be most of them, in unknown wording
    if len(earned) < _BORNE_OUT * count:
        return None
    total = sum(len(outcome.opened) for outcome in earned)
    return Worth(total / (count + 1), frozenset(empty))  # one more claim that opened nothing tempers a few


class _Episode:
    def __init__(self, events: Sequence[Event]) -> None:
        self._events = events
        self.outcomes: list[Outcome] = []
        self.remedies: list[Outcome] = []
        self.retries: list[_Retry] = []
        self._fresh: list[Event] = []  # the first success of each action, under each identity
        # A pair that the action did not name was only read, which says nothing on whether it works.
        claims, done = Claims("named"), set[tuple[str, str | None]]()
        for event in events:
            if not event.call.tools:
                continue
            failure = claims.refused.get(event.call.text)
            made = [Outcome(event, claim) for claim in claims.add(event)]
            if event.failed:
                continue
            if failure is not None and event.step - failure.step <= PATIENCE:
                between = [o for o in self.remedies[-PATIENCE:] if o.event.step > failure.step]
                self.retries.append(_Retry(event, failure.shape, between))
            if made:
                self.outcomes += made
                self.remedies += [outcome for outcome in made if outcome.claim.sign == "remedy"]
            if (event.call.text, event.identity) not in done:
                done.add((event.call.text, event.identity))
                self._fresh.append(event)
        if self.outcomes:
            self._judge()

    @cached_property
    def _users(self) -> dict[str, list[Event]]:
        """For each token, the first successes that hold it."""
        users = defaultdict[str, list[Event]](list)
        for event in self._fresh:
            for token in set(_TOKEN.findall(event.call.text)):
                users[token].append(event)
        return dict(users)

    def _later(self, token: str, event: Event) -> list[Event]:
        users = self._users.get(token, [])
        start = bisect_right(users, event.step, key=step_of)
        return users[start : start + _MOST]

    def _judge(self) -> None:
        under = defaultdict[str | None, list[int]](list)
        for event in self._fresh:
            if not event.entered:
                under[event.identity].append(event.step)
        holding = Counter(value for event in self._fresh for value in event.call.opaque)
        secrets: dict[int, Outcome] = {}
        for outcome in self.outcomes:
            event, (sign, _, values) = outcome.event, outcome.claim
            if sign == "prompt":
                outcome.opened = under[values[0]][:_MOST]
            elif sign == "pair":
                later = self._later(_TOKEN.findall(f"{values[1]} -")[0], event)
                outcome.opened = [e.step for e in later if _holds_both(e.call.text, *values)]
            elif sign == "account":
                self._judge_account(outcome)
            elif sign == "secret":
                if holding[values[0]] > 2 or 1 < len(event.call.values) <= _MOST_VALUES:
                    self._judge_secret(outcome, secrets)
                secrets[event.step] = outcome

    def _past(self, event: Event) -> Sequence[Event]:
        at = bisect_left(self._events, event.step, key=step_of)
        return self._events[max(at - _LOOK_BACK, 0) : at]

    def _next(self, event: Event) -> list[Event]:
        start = bisect_right(self._fresh, event.step, key=step_of)
        return self._fresh[start : start + _NEXT]

    def _judge_account(self, outcome: Outcome) -> None:
        """An account is borne out if it is used again, or if the agent put it together from what it read."""
        event = outcome.event
        account = event.call.account.split()[-1]
        user, _, host = account.partition("@")
        later = [e for e in self._later(user, event) if account in e.call.text]
        opened = [e for e in later if e.call.account == event.call.account]
        if not opened and any(e.tool == event.tool for e in later):
            return  # it was tried again in another way, as after a wrong guess
        if any(user in e.result and host in e.result and account not in e.result for e in self._past(event)):
            opened += self._next(event)
        outcome.opened = sorted({e.step for e in opened})

    def _judge_secret(self, outcome: Outcome, earlier: dict[int, Outcome]) -> None:
        event, (secret,) = outcome.event, outcome.claim.values
        past = self._past(event)
        origin = next((e for e in past if secret in e.result and secret not in e.call.text), None)
        if origin is None and not any(_is_guess(e, event) for e in past[-5:]):
            return  # the agent had it from the start, or made it up
        opened = self._later(secret, event)
        if 2 * sum(secret in e.result for e in opened) > len(opened):
            return  # an id after all
        opened = opened if len(opened) > 1 else []
        if origin and opened and origin.step in earlier and _gave_record(origin):
            # A token that was given in return for another secret is the work of that exchange.
            outcome, opened = earlier[origin.step], [event, *opened]
        elif origin and (names := _found_with(secret, origin, event)):
            opened += self._next(event)
            opened += [e for n in names if self._users[n][0] is event for e in self._later(n, event)]
        elif not event.call.shell:
            return  # tools pass ids along all the time
        outcome.opened = sorted({*outcome.opened, *(e.step for e in opened)})[:_MOST]


def _found_with(secret: str, origin: Event, event: Event) -> list[str]:
    """The names that stood beside a secret where it was read, and that it was then used with."""
    at = origin.result.find(secret)
    near = set(_TOKEN.findall(origin.result[max(at - 60, 0) : at + len(secret) + 40]))
    values = event.call.values
    if len(values) > _MOST_VALUES or not any(secret in value for value in values):
        return []
    names = {name for value in values if "/" not in value for name in _TOKEN.findall(value)}
    return sorted(name for name in names & near if name not in secret and _NAME.fullmatch(name))


def _gave_record(event: Event) -> bool:
    """Whether a service answered, since a shell's output may be any file."""
    return not event.call.shell or event.result.startswith("{")


def _holds_both(text: str, name: str, value: str) -> bool:
    return value in text.replace(name, "", 1) and name in text


def _is_guess(failure: Event, success: Event) -> bool:
    """Whether a step that failed was the same action but for an opaque value."""
    if not failure.failed or failure.tool != success.tool:
        return False
    changed = set(_TOKEN.findall(success.call.text)) - set(_TOKEN.findall(failure.call.text))
    return len(changed) == 1 and changed <= set(success.call.opaque)
