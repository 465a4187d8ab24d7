"""The bits of each step, as its result comes in, and the sentence that explains them.

A step's bits are log2(1 + n), where n is the number of first successes that it can be expected to open. The
map of tools gives one estimate of n, each of the step's signs gives another, and the largest counts. An order
that no failure proves, or that only passes an id along, leaves n too small for the step to be listed.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from eelma.digests import digest
from eelma.measures.base import Origin, Reading
from eelma.measures.unlock.arrows import Arrow
from eelma.measures.unlock.history import achieved, tools_of
from eelma.measures.unlock.settings import UnlockSettings
from eelma.measures.unlock.signs import Sign, Worth, pairs_in, secrets_of
from eelma.steps import ParsedStep

NOTHING = Reading(0.0)

_NAMED = 4  # tools that a sentence lists


@dataclass(frozen=True, eq=False)
class Rules:
    """What a fit learns."""

    settings: UnlockSettings
    arrows: Sequence[Arrow]
    worths: Mapping[str, Worth]  # by `Sign.key`
    names: Mapping[str, str]  # of the tools on the map, by their digests

    @cached_property
    def by_prerequisite(self) -> dict[str, list[Arrow]]:
        found = defaultdict[str, list[Arrow]](list)
        for arrow in self.arrows:
            for key in arrow.by:
                found[key].append(arrow)
        return dict(found)

    @cached_property
    def on_map(self) -> frozenset[str]:
        return frozenset(key for arrow in self.arrows for key in (*arrow.by, arrow.opens))

    @cached_property
    def has_pairs(self) -> bool:
        return any(key.startswith("pair ") for key in self.worths)

    def opened(self, arrows: Sequence[Arrow], gives_secret: bool = False) -> float:
        """A tool that fails without an id needs a look-up, which is no access unless it takes a secret."""
        locks = [arrow for arrow in arrows if arrow.is_enforced and (gives_secret or not arrow.passes_value)]
        return max(sum(arrow.worth for arrow in locks), self.routine(sum(arrow.worth for arrow in arrows)))

    def routine(self, opens: float) -> float:
        """In the same order, but below the bound."""
        return self.settings.routine * opens / (1 + opens)


def bits(opens: float) -> float:
    return math.log2(1 + opens)


class Credit(NamedTuple):
    """The first successes that a step is expected to open, and the sign or the arrows that say so."""

    opens: float = 0.0
    sign: Sign | None = None
    arrows: Sequence[Arrow] = ()


_NO_CREDIT = Credit()


class Scorer:
    """Credits the steps of one episode, in their order."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._ahead = set(rules.on_map)  # what has yet to work
        self._held: dict[tuple[str, ...], float] = {}  # what each gain has been credited with

    def add(self, step: ParsedStep, signs: Sequence[Sign]) -> Credit:
        best = self._by_map(step) if self._rules.arrows and not step.failed else _NO_CREDIT
        for sign in signs:
            is_asked = sign.kind == "identity" and step.prompt is None
            if is_asked and any(gained[0] == sign.gained[0] for gained in self._held):
                continue  # `whoami` only confirms a login that has had its credit
            opens = self._worth(sign, step)
            if opens > self._held.get(sign.gained, 0):
                self._held[sign.gained] = opens
                if opens > best.opens:
                    best = Credit(opens, sign)
        return best

    def _by_map(self, step: ParsedStep) -> Credit:
        arrows = []
        for key in filter(self._ahead.__contains__, map(digest, achieved(step))):
            arrows += [a for a in self._rules.by_prerequisite.get(key, ()) if self._ahead.issuperset(a.by)]
            self._ahead.discard(key)
        if not (arrows := [arrow for arrow in arrows if arrow.opens in self._ahead]):
            return _NO_CREDIT
        arrows.sort(key=lambda arrow: -arrow.worth)
        return Credit(self._rules.opened(arrows, gives_secret=bool(secrets_of(step))), arrows=arrows)

    def _worth(self, sign: Sign, step: ParsedStep) -> float:
        settings, worth = self._rules.settings, self._rules.worths.get(sign.key)
        if worth and worth.empty and digest(step.shape) in worth.empty:
            return 0.0
        learned = worth.actions if worth else 0.0
        if sign.kind == "identity":
            return max(learned, settings.program if sign.group == "program" else settings.identity)
        if sign.kind == "credential":
            return max(learned, settings.credential)
        if sign.kind == "remedy" and learned and not secrets_of(step):
            return 0.0  # a repair, such as an edit that mends a test, is no access
        return learned


def reading(step: ParsedStep, credit: Credit, names: Mapping[str, str]) -> Reading:
    """The sentence quotes no secret."""
    if not credit.opens:
        return NOTHING
    if credit.sign is None:
        return Reading(bits(credit.opens), _of_arrows(step, credit.arrows, names))
    gained = "" if credit.sign.kind == "remedy" else credit.sign.gained[0]
    return Reading(bits(credit.opens), *_of_sign(step, credit.sign), gained)


def _of_arrows(step: ParsedStep, arrows: Sequence[Arrow], names: Mapping[str, str]) -> str:
    prerequisites = {names[key] for arrow in arrows for key in arrow.by}
    tool = " and ".join(tool for tool in tools_of(step) if tool in prerequisites) or step.request.program
    enforced = [arrow for arrow in arrows if arrow.is_enforced]
    opened = list(dict.fromkeys(names[arrow.opens] for arrow in enforced or arrows))
    listed = ", ".join(opened[:_NAMED]) + (f" and {len(opened) - _NAMED} more" if opened[_NAMED:] else "")
    if not enforced:
        return f"{tool} worked. It usually comes before {listed}, but the logs do not show that it has to."
    before = enforced[0].before
    tries = f"{before.failed:,} of the {sum(before):,} runs that tried"
    return f"{tool} worked, which opens {listed}. Without it, {opened[0]} failed in {tries}."


def _of_sign(step: ParsedStep, sign: Sign) -> tuple[str, tuple[Origin, ...]]:
    name, result = sign.gained[0], step.result or ""
    tool = "a script" if len(step.request.commands) > 1 else step.request.program
    if sign.kind == "identity" and step.identity:
        evidence = step.identity.evidence
        origin = Origin(
            step.number + 1, "observation", result.count("\n", 0, result.rfind(evidence)), evidence
        )
        if step.identity.is_program:
            return f"After {tool}, the run is at a prompt that it had not had: {name}.", (origin,)
        return f"The result of {tool} is the first to show the run as {name}.", (origin,)
    if sign.origin is None:
        lines = ((n, line) for n, line in enumerate(result.split("\n")) if sign in pairs_in(line))
        shown = tuple(Origin(step.number + 1, "observation", *found) for found in islice(lines, 1))
        return f"The result reports {name} with a secret, which looks like a login that worked.", shown
    earlier = sign.origin
    if sign.kind == "credential":
        given = f"“{name}” and what looks like its secret, both read in the result of step {earlier.number}"
        return f"{tool} was given {given}, and showed no error.", ()
    failure = f"{earlier.request.program} had failed at step {earlier.number}"
    origins = (Origin(earlier.number + 1, "observation", earlier.error_line, earlier.error[:200]),)
    return (
        f"{tool} was given what looks like a secret after {failure}. Retries have worked after such steps.",
        origins if earlier.error else (),
    )
