"""The map: for each tool, what must work before it does, and the evidence for that."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from eelma.digests import digest
from eelma.measures.unlock.history import Choice, History, tool_of
from eelma.measures.unlock.order import OrderSearch

# These bound the work for one tool.
_MOST_ERRORS = 10
_MOST_REMEDIES = 10
_EXAMPLES = 3
_DEPTH = 4  # arrows along which worth goes back

Order = Literal["enforced", "partly enforced", "unproven", "habit"]

_NEEDED = 0.2  # of the runs that tried a tool early must have failed


class Tries(NamedTuple):
    """The runs that tried a tool on one side of its prerequisite, by whether it came to work on that side."""

    worked: int
    failed: int


class Example(NamedTuple):
    run: int
    failed_step: int | None  # the tool's last failure before the prerequisite
    key_step: int
    opened_step: int


@dataclass(frozen=True, kw_only=True)
class Arrow:
    """It knows tools by their digests, so it holds no text of the log."""

    by: Choice
    opens: str
    worth: float  # the first successes that the prerequisite can be expected to open by way of this tool
    bits: float  # of the ratio that was tested
    order: Order
    passes_value: bool  # whether the tool takes a value that the prerequisite returned
    before: Tries
    after: Tries
    examples: tuple[Example, ...] = ()

    @property
    def is_enforced(self) -> bool:
        """A tool that nearly always works without its prerequisite is not locked."""
        is_needed = self.before.failed >= _NEEDED * sum(self.before)
        return is_needed and self.order in ("enforced", "partly enforced")


def find(history: History) -> list[Arrow]:
    search, arrows = OrderSearch(history), []
    for tool in history.tools:
        by_refusal = _by_refusal(history, tool)
        if found := search.best(tool):
            ordered = set(map(tool_of, found.choice))
            others = {key: ratio for key, ratio in by_refusal.items() if tool_of(key) not in ordered}
            arrows.append(_arrow(history, found.choice, tool, found.ratio, len(others) < len(by_refusal)))
            by_refusal = others
        arrows += [_arrow(history, (key,), tool, ratio, True) for key, ratio in by_refusal.items()]
    return _with_onward_worth(arrows)


def _with_onward_worth(arrows: list[Arrow]) -> list[Arrow]:
    """A value that is passed on also opens what the tool that takes it opens in turn."""
    found = arrows
    for _ in range(_DEPTH):
        onward = defaultdict[str, float](float)
        for arrow in found:
            for key in arrow.by:
                onward[key] += arrow.worth
        found = [replace(a, worth=a.worth * (1 + onward[a.opens])) if a.passes_value else a for a in arrows]
    return found


def order_of(before: Tries, is_refused: bool) -> Order:
    """`is_refused` says that the failures before the prerequisite are no accident."""
    if is_refused:
        return "partly enforced" if before.worked else "enforced"
    return "habit" if before.worked >= max(2, before.failed) else "unproven"


def rate_falls(hits: int, misses: int, later_hits: int, later_misses: int) -> float:
    """The G-test, in bits: how much better two rates fit than one. 0 unless the later is lower."""
    if hits * later_misses <= later_hits * misses:
        return 0.0
    pooled = _cost(hits + later_hits, misses + later_misses)
    return pooled - _cost(hits, misses) - _cost(later_hits, later_misses)


def _cost(*counts: int) -> float:
    total = sum(counts)
    return -sum(count * math.log2(count / total) for count in counts if count)


def _by_refusal(history: History, tool: str) -> dict[str, float]:
    """The prerequisites after which one error of a tool stops for good, with the ratio of that error's odds.

    This also finds one that only some runs need, and each of several that are needed together.
    """
    settings = history.settings
    latest = defaultdict[str, dict[int, int]](dict)  # by error and run, its last step
    for number in history.refused.get(tool, ()):
        for step in history.runs[number].refused[tool]:
            latest[step.shape][number] = step.number
    errors = [error for error, runs in latest.items() if len(runs) >= settings.fewest_runs - 1]
    found = dict[str, float]()
    for error in sorted(errors, key=lambda error: -len(latest[error]))[:_MOST_ERRORS]:
        most, best = settings.evidence + settings.fewest_runs, {}
        for key, retries in _remedies(history, tool, latest[error]).items():
            met, spared, met_after, spared_after = _errors(history, key, tool, error)
            evidence = rate_falls(met, spared, met_after, spared_after)
            stops = met_after <= settings.recurs * met and evidence >= settings.evidence / 2
            if stops and evidence + retries > most:  # each retry that it precedes counts as one more bit
                most = evidence + retries
                best = {key: (met + 0.5) * (spared_after + 0.5) / ((spared + 0.5) * (met_after + 0.5))}
        found |= best
    return found


def _remedies(history: History, tool: str, failures: Mapping[int, int]) -> dict[str, int]:
    """What mostly first works between an error's last step in a run and the next try, and how often."""
    spans = []
    for number, failure in failures.items():
        run = history.runs[number]
        retry = next(
            (step.number for step in run.refused[tool] if step.number > failure), run.first.get(tool)
        )
        if retry is not None:
            spans.append(run.between(failure, retry))
    counts = Counter(key for span in spans for key in span if tool_of(key) != tool)
    least = max(history.settings.fewest_runs - 1, history.settings.between * len(spans))
    return {key: count for key, count in counts.most_common(_MOST_REMEDIES) if count >= least}


def _errors(history: History, key: str, tool: str, error: str) -> list[int]:
    """The runs that met an error and those that did not, when they tried before `key` and then after it."""
    counts, openings = Counter[tuple[bool, bool]](), history.opened((key,)).tolist()
    for tried in history.tried(tool):
        run, opened = history.runs[tried], openings[tried]
        tries = [(step.number, step.shape == error) for step in run.refused.get(tool, ())]
        if tool in run.first:
            tries.append((run.first[tool], False))
        for after in (False, True):
            if met := [is_same for number, is_same in tries if (number > opened) == after]:
                counts[after, any(met)] += 1
    return [counts[after, met] for after in (False, True) for met in (True, False)]


def _arrow(history: History, choice: Choice, tool: str, ratio: float, is_refused: bool) -> Arrow:
    worked_early = failed_early = failed_late = 0
    opened_in, openings = [], history.opened(choice)
    for number in history.tried(tool):
        run = history.runs[number]
        opened, first = int(openings[number]), run.first.get(tool)
        if first is not None and first < opened:
            worked_early += 1
            continue
        failures = [step.number for step in run.refused.get(tool, ())]
        early = [failure for failure in failures if failure < opened]
        failed_early += bool(early)
        if first is None:
            failed_late += len(early) < len(failures)
        elif first > opened:
            opened_in.append(Example(number, max(early, default=None), opened, first))
    before, after = Tries(worked_early, failed_early), Tries(len(opened_in), failed_late)
    if before.failed > max(2 * before.worked, 2):
        evidence = rate_falls(before.failed, before.worked, after.failed, after.worked)
        is_refused |= evidence >= history.settings.evidence
    ratio = max(ratio, 1)
    return Arrow(
        by=tuple(map(digest, choice)),
        opens=digest(tool),
        worth=after.worked / int((openings < history.lengths).sum()) * (1 - 1 / ratio),
        bits=math.log2(ratio),
        order=order_of(before, is_refused),
        passes_value=history.supplies(choice, tool),
        before=before,
        after=after,
        examples=tuple(sorted(opened_in, key=lambda example: example.failed_step is None)[:_EXAMPLES]),
    )
