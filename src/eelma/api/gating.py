"""`gate`: whether a release made an agent worse, and what else it changed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from inspect import signature
from numbers import Real
from typing import Any

from eelma.api import reading
from eelma.api.comparing import Diff, described, joined, read_sides
from eelma.api.expecting import Shown
from eelma.api.running import estimate, options_of, run
from eelma.episode import source_of
from eelma.errors import EelmaError, nearest_hint
from eelma.findings import gate as rules
from eelma.findings.changes import Changes
from eelma.findings.gate import SIDES
from eelma.findings.records import RunPair
from eelma.findings.runs import Side, side_by_side
from eelma.measures import chosen
from eelma.measures.base import Measure
from eelma.progress import shown
from eelma.readers import Log
from eelma.render import changes as changed
from eelma.render import excerpts
from eelma.render import gate as words
from eelma.render.plain import plain
from eelma.render.sections import Section

_TASKS = 5  # that are shown as having moved most
_SUCCESS = "success"


@dataclass(frozen=True, kw_only=True, repr=False)
class Gate(Diff):
    """`change` is the candidate's success or bits less the baseline's, with a 95% interval.

    If several things were judged, these figures are of the one with the worst verdict.
    """

    verdict: rules.Verdict
    reason: str
    judged: tuple[str, ...]  # "success", or the measures that were named
    max_drop: float
    margin: float | None
    fail_on: str
    change: float | None = None
    low: float | None = None
    high: float | None = None
    detectable: float | None = None  # the smallest change that this sample would find four times in five
    success: rules.SuccessVerdict
    measures: tuple[rules.MeasureVerdict, ...] = ()
    _moved: tuple[Sequence[Side], ...] = field(compare=False)
    _by_bits: bool = field(compare=False)  # whether those are the tasks whose bits moved most

    @property
    def tasks(self) -> tuple[RunPair, ...]:
        """Those that moved most: the candidate's run of each, beside the baseline's."""
        with self.result.masking():
            return tuple(map(excerpts.run_pair, self._moved))

    def to_dict(self) -> dict[str, Any]:
        """What `eelma gate --json` prints."""
        with self.result.masking():
            return {**super().to_dict(), "tasks": plain(self.tasks)}

    def _title(self) -> str:
        return f"{' and '.join(self.judged).capitalize()} gate: {self.verdict}"

    def _section(self, page: bool = False) -> Section:
        content, job = self._content(), self.result.analysis.job
        blocks = [
            *words.verdict(content, self._moved if self._by_bits else ()),
            *changed.tables(content),
            *changed.tasks(content, job, self._moves, page),
        ]
        return Section("gate", f"Verdict: {self.verdict}" if page else self._title(), blocks)

    def __bool__(self) -> bool:
        """Whether it passed, so that `assert eelma.gate(...)` can fail."""
        return self.verdict == "pass"

    __repr__ = Diff.to_markdown


def gate(
    baseline: Any,
    candidate: Any,
    *,
    max_drop: float = 0.1,
    measures: str | Sequence[str] | None = None,
    margin: float | None = None,
    fail_on: str | None = None,
    rewards: Any = None,
    **settings: Any,
) -> Gate:
    """Judge the change between two versions of an agent: in success, or in the bits of some measures.

    Args:
        baseline, candidate: The logs of one agent each: anything that `eelma.load` takes or returns.
        max_drop: How far the mean reward may fall, as a share of the range of rewards.
        measures: What to judge: "success" (the default), "steering", "empowerment", "detour" or "unlock".
        margin: The change in bits that is still acceptable. Every measure but success needs it.
        fail_on: Which change beyond the margin is a regression: a "drop", a "rise" or "both". By default
            it is a drop for a measure that ranks agents, and a rise for a measure of steps.
        rewards: As for `eelma.compare`.
        settings: As for `eelma.estimate`.

    Raises:
        EelmaError: If the input or a setting is bad, or if a side holds no episode or several agents.
    """
    judged = list(dict.fromkeys([measures] if isinstance(measures, str) else measures or [_SUCCESS]))
    in_bits = [name for name in judged if name != _SUCCESS]
    wanted = chosen(in_bits) if in_bits else []
    _check(wanted, max_drop, margin, fail_on, settings)
    reference, progress = settings.pop("reference", None), settings.pop("progress", True)
    options = options_of(**settings)
    with shown(progress):
        sides = read_sides(baseline, candidate, rewards)
        # Copies in the reference are known by their agent's name, so seek them before the sides are renamed.
        others = reading.reference(reference, [*sides[0], *sides[1]], wanted)
        # If the candidate had a say in what is usual, a fault in all of its runs would pass for usual.
        result = run(joined(sides), others, wanted, options, teacher=SIDES[0], shows=Shown(changes=True))
    analysis = result.analysis

    changes = Changes(analysis.job)
    success = rules.on_success(changes, float(max_drop))
    verdicts = tuple(
        rules.on_measure(each, analysis, changes, success, margin or 0, fail_on) for each in wanted
    )
    counted: list[rules.MeasureVerdict | rules.SuccessVerdict] = [*verdicts]
    if _SUCCESS in judged or success.verdict == "regression":
        counted.append(success)
    worst = min(counted, key=lambda each: rules.WORST_FIRST.index(each.verdict))
    verdict, reasons = worst.verdict, [each.reason for each in counted if each.verdict == worst.verdict]
    losses = [_losses(side, log, changes) for side, log in enumerate(sides)]
    if verdict != "regression" and (doubts := rules.doubts(changes, losses, success, _SUCCESS in judged)):
        reasons = doubts if verdict == "pass" else [*doubts, *reasons]
        verdict = "cannot tell"

    if isinstance(worst, rules.MeasureVerdict):
        fail_on, bits = worst.fail_on, analysis.found[worst.measure].episodes
    else:
        fail_on, bits = "drop", None
    diff = described(result, changes)
    diff["success"] = success
    moved = [move.runs for group in diff["_moves"].values() for move in group]
    if bits is not None:
        moved = changes.moved(bits, {"drop": -1, "rise": 1, "both": 0}[fail_on])
    return Gate(
        verdict=verdict,
        reason=" ".join(dict.fromkeys(reasons)),
        judged=tuple(judged),
        max_drop=float(max_drop),
        margin=None if margin is None else float(margin),
        fail_on=fail_on,
        **{name: getattr(worst, name) for name in ("change", "low", "high", "detectable")},
        **diff,
        measures=verdicts,
        _moved=tuple(side_by_side(analysis.job, runs, bits) for runs in moved[:_TASKS]),
        _by_bits=bits is not None,
    )


def _check(
    measures: Sequence[Measure], max_drop: Any, margin: Any, fail_on: str | None, settings: dict[str, Any]
) -> None:
    for name in settings.keys() - (known := list(signature(estimate).parameters)[1:]):
        raise EelmaError(f"There is no setting {name!r}.{nearest_hint(name, known)}")
    if not isinstance(max_drop, Real) or not 0 <= float(max_drop) < 1:
        raise EelmaError(f"--max-drop is a share, at least 0 and below 1, not {max_drop!r}. Try 0.1.")
    if fail_on is not None and fail_on not in rules.DIRECTIONS:
        raise EelmaError(f"fail_on cannot be {fail_on!r}. Choose from: {', '.join(rules.DIRECTIONS)}.")
    if not measures:
        if margin is not None:
            raise EelmaError(
                "--margin is in bits, and needs --measure. Add --measure empowerment for the verdict that it "
                'gave by itself in release 0.2 (in Python, measures="empowerment"). Or leave it out, to '
                "judge success against --max-drop."
            )
        if fail_on not in (None, "drop"):
            raise EelmaError(f"--fail-on {fail_on} is about bits, and needs --measure and --margin.")
        if settings.get("reference") is not None:
            raise EelmaError(
                "--reference teaches a measure in bits. Add --measure steering, or leave it out."
            )
    elif margin is None:
        raise EelmaError(f"A gate on {measures[0].name} needs a margin in bits. Try --margin 0.2.")
    elif not isinstance(margin, Real) or not 0 <= float(margin) < math.inf:
        raise EelmaError(f"The margin must be a number of bits, 0 or more, not {margin!r}. Try 0.2.")


def _losses(side: int, log: Log, changes: Changes) -> rules.Losses:
    unread = sum(skipped.count for skipped in log.skipped if skipped.cause != "aside")
    return rules.Losses(
        SIDES[side], unread + rules.crashed(changes, side), unread + len(log), _lost_untold(log)
    )


def _lost_untold(log: Log) -> bool:
    """Where files hold one episode each, a damaged one is one lost run. Otherwise it may be most of them."""
    files = {source.file for episode in log if (source := source_of(episode.steps))}
    damaged = len(files) < len(log) and any(notice.code == "bad-file" for notice in log.warnings)
    return damaged or any(skipped.cause == "cut" for skipped in log.skipped)
