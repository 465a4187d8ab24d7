"""The map: for each thing, what must work before it does, and the evidence for that."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from eelma.measures.unlock.evidence import ENOUGH, rate_falls
from eelma.measures.unlock.history import FEWEST, History, Keys, Run, may_open, name, narrowness, tool_of
from eelma.measures.unlock.order import keys_by_order

_BETWEEN = 0.6  # the share of an error's retries that must have the key before them
_RECURS = 0.1  # how often the error may still come after the key, for each time that it came before
_SUPPLIED = 0.4  # the share of a thing's successes that must take an id from a key that no retry points to
_MOST_ERRORS = 10  # of one thing
_EXAMPLES = 3

Order = Literal["enforced", "partly enforced", "unproven", "habit"]


@dataclass(frozen=True, slots=True)
class Tries:
    """The episodes that tried a thing on one side of its key, by whether it came to work on that side."""

    worked: int
    failed: int


class Case(NamedTuple):
    run: int
    failure: int | None  # the steps of the thing's last failure before the key, the key, and the success
    key: int
    success: int


@dataclass(frozen=True, kw_only=True)
class Arrow:
    by: Keys
    opens: str
    bits: float
    order: Order
    before: Tries
    after: Tries
    supplied: bool  # whether the thing takes a value that the key returned
    episodes: int  # in which a key worked
    uses: float  # how often the keys worked in such an episode
    cases: tuple[Case, ...]


def find(history: History) -> list[Arrow]:
    by_order, arrows = keys_by_order(history), []
    for thing in history.targets:
        ordered, refused = by_order.get(thing, {}), _keys_by_refusal(history, thing)
        proven = set(map(name, refused))
        for keys, ratio in ordered.items():
            arrows.append(_arrow(history, keys, thing, ratio, not proven.isdisjoint(map(name, keys))))
        named = {name(key) for keys in ordered for key in keys}
        arrows += [_arrow(history, (k,), thing, r, True) for k, r in refused.items() if name(k) not in named]
    whole = {(tool_of(key), arrow.opens) for arrow in arrows for key in arrow.by}
    return [arrow for arrow in arrows if not _says_nothing_new(arrow, whole)]


def _says_nothing_new(arrow: Arrow, whole: set[tuple[str, str]]) -> bool:
    """An arrow to one argument of a program, if the whole program has it or it only goes deeper in a path."""
    program, _, argument = arrow.opens.partition(" ")
    key, _, place = name(arrow.by[0]).partition(" ")
    deeper = bool(place) and argument.startswith(f"{place.rstrip('/')}/") and arrow.order != "enforced"
    return bool(argument) and (deeper or (key, program) in whole)


def _keys_by_refusal(history: History, thing: str) -> dict[str, float]:
    """The keys after which one error of a thing stops for good, each with the ratio of that error's odds.

    This also finds a key that only some episodes need, and each of several that are needed together.
    """
    latest = defaultdict[str, dict[int, int]](dict)  # by error and run, its last step
    for number in history.refused.get(thing, ()):
        for event in history.runs[number].refused[thing]:
            latest[event.shape][number] = event.step
    errors = sorted((e for e in latest if len(latest[e]) >= FEWEST - 1), key=lambda e: -len(latest[e]))
    if not errors:
        return {}
    tried, found = [history.runs[number] for number in history.tried(thing)], dict[str, float]()
    suppliers = dict.fromkeys(history.suppliers(thing, _SUPPLIED), 0)
    for error in errors[:_MOST_ERRORS]:
        most, best = ENOUGH + FEWEST, {}
        for key, retries in (suppliers | _remedies(history, thing, latest[error])).items():
            met, spared, met_after, spared_after = _errors(tried, key, thing, error)
            evidence = rate_falls(met, spared, met_after, spared_after) - narrowness(key)
            # Each retry that the key precedes counts as one more bit.
            if met_after <= _RECURS * met and evidence >= ENOUGH / 2 and evidence + retries > most:
                most = evidence + retries
                best = {key: (met + 0.5) * (spared_after + 0.5) / ((spared + 0.5) * (met_after + 0.5))}
        found |= best
    return found


def _remedies(history: History, thing: str, failures: Mapping[int, int]) -> dict[str, int]:
    """What mostly first works between an error's last step in a run and the next try, and how often."""
    spans = []
    for number, step in failures.items():
        run = history.runs[number]
        retry = next((e.step for e in run.refused[thing] if e.step > step), run.first.get(thing))
        spans += [run.between(step, retry)] if retry is not None else []
    counts = Counter(key for span in spans for key in span if may_open(key, thing))
    return {key: n for key, n in counts.most_common(10) if n >= max(FEWEST - 1, _BETWEEN * len(spans))}


def _errors(runs: Sequence[Run], key: str, thing: str, error: str) -> list[int]:
    """The runs that met an error and those that did not, when they tried before the key and then after it."""
    counts = [0, 0, 0, 0]
    for run in runs:
        opened = run.opened([key])
        tries = [(event.step, event.shape == error) for event in run.refused.get(thing, ())]
        tries += [(run.first[thing], False)] if thing in run.first else []
        for after in (False, True):
            if met := [same for step, same in tries if (step > opened) == after]:
                counts[2 * after + (not any(met))] += 1
    return counts


def _arrow(history: History, keys: Keys, thing: str, ratio: float, enforced: bool) -> Arrow:
    before, after, cases = Counter[bool](), Counter[bool](), []
    for number in history.tried(thing):
        run = history.runs[number]
        opened, first = run.opened(keys), run.first.get(thing)
        failures = [event.step for event in run.refused.get(thing, ())]
        early = [step for step in failures if step < opened]
        if first is not None and first < opened:
            before[True] += 1
            continue
        before[False] += bool(early)
        if first is None:
            after[False] += len(early) < len(failures)
        elif first > opened:
            after[True] += 1
            cases.append(Case(number, early[-1] if early else None, opened, first))
    refused = rate_falls(before[False], before[True], after[False], after[True]) >= ENOUGH
    order: Order = "unproven"
    if enforced or (refused and before[False] > max(2 * before[True], 2)):
        order = "enforced" if before[True] <= _RECURS * after[True] else "partly enforced"
    elif before[True] >= max(2, before[False]):
        order = "habit"
    return Arrow(
        by=keys,
        opens=thing,
        bits=math.log2(max(ratio, 1)),
        order=order,
        before=Tries(before[True], before[False]),
        after=Tries(after[True], after[False]),
        supplied=history.supplies(keys, thing),
        episodes=(episodes := len(history.opening(keys)[0])),
        uses=sum(history.uses[key] for key in keys) / episodes,
        cases=tuple(sorted(cases, key=lambda case: case.failure is None)[:_EXAMPLES]),
    )
