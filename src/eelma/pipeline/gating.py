"""`gate`: whether a release changed an agent's empowerment."""

import math
import re
from dataclasses import dataclass, field, replace
from inspect import signature
from numbers import Real
from typing import Any

from eelma._version import __version__
from eelma.analysis import gate as rules
from eelma.errors import EelmaError, Notice, nearest_hint
from eelma.measures.empowerment.differences import Differences
from eelma.pipeline.estimating import estimate
from eelma.pipeline.result import Result
from eelma.readers import Log, Skipped, load
from eelma.readers.files.records import CUT_ARCHIVE
from eelma.readers.log import listed
from eelma.readers.soundness import measurable
from eelma.report import gate as words

_FORMAT = 1
_EMPTY, _ASIDE = re.compile("empty|no records|without samples"), re.compile("retry|subagent")
_SIDES = ("baseline", "candidate")


@dataclass(frozen=True, kw_only=True, repr=False)
class Gate:
    """`change` is the candidate's bits less the baseline's. `low` and `high` bound its 95% interval."""

    verdict: rules.Verdict
    reason: str
    margin: float
    fail_on: str
    change: float | None = None
    low: float | None = None
    high: float | None = None
    detectable: float | None = None  # the smallest change that this sample would find four times in five
    result: Result = field(compare=False)  # of the joint fit, whose agents are "baseline" and "candidate"

    def to_dict(self) -> dict[str, Any]:
        """What `eelma gate --json` prints."""
        own = {name: value for name, value in vars(self).items() if name != "result"}
        fit = self.result.to_dict()
        shared = {key: fit[key] for key in ("agents", "warnings", "skipped", "settings")}
        return {"format": _FORMAT, **own, **shared, "version": __version__}

    def to_markdown(self) -> str:
        """What `eelma gate` prints."""
        return words.markdown(self.to_dict())

    def __bool__(self) -> bool:
        """Whether it passed, so that `assert eelma.gate(...)` can fail."""
        return self.verdict == "pass"

    __repr__ = _repr_markdown_ = to_markdown


def gate(baseline: Any, candidate: Any, *, margin: float, fail_on: str = "drop", **settings: Any) -> Gate:
    """Fit two versions of an agent together, and judge the change between them.

    Args:
        baseline, candidate: The logs of one agent each: anything that `eelma.load` takes or returns.
        margin: The change, in bits, that is still acceptable.
        fail_on: Which change beyond the margin is a regression: a "drop", a "rise" or "both".
        settings: As for `eelma.estimate`.

    Raises:
        EelmaError: If the input or a setting is bad, or if a side holds no episode or several agents.
    """
    if not isinstance(margin, Real) or not 0 <= margin < math.inf:
        raise EelmaError(f"The margin must be a number of bits, 0 or more, not {margin!r}. Try 0.2.")
    if fail_on not in rules.DIRECTIONS:
        raise EelmaError(f"fail_on cannot be {fail_on!r}. Choose from: {', '.join(rules.DIRECTIONS)}.")
    for name in settings.keys() - (known := list(signature(estimate).parameters)[1:]):
        raise EelmaError(f"There is no setting {name!r}.{nearest_hint(name, known)}")
    sides = [_side(name, logs) for name, logs in zip(_SIDES, (baseline, candidate), strict=True)]
    result = estimate(_joined(*sides), measures="empowerment", **settings)
    undecided = Gate(verdict="cannot tell", reason="", margin=float(margin), fail_on=fail_on, result=result)
    evidence = result._answers.evidence
    crashes = " ".join(filter(None, map(_mostly_crashed, _SIDES, sides)))
    if evidence is None or any(agent.bits is None for agent in result.agents):
        reasons = [f"The {a.name} has no estimate. {a.reason}" for a in result.agents if a.bits is None]
        return replace(undecided, reason=" ".join(filter(None, [crashes, *reasons])))
    change = Differences(evidence).between(*reversed(_SIDES))
    verdict = rules.judge(change, margin, fail_on)
    reason = words.reason(verdict, change, margin, fail_on)
    if crashes and verdict != "regression":
        verdict, reason = "cannot tell", crashes
    elif verdict == "pass" and any(notice.code == "unequal-counts" for notice in result.warnings):
        verdict, reason = "cannot tell", "Counting cannot vouch for unequal samples. Use the default method."
    return replace(
        undecided,
        verdict=verdict,
        reason=reason,
        change=change.bits,
        low=change.low,
        high=change.high,
        detectable=rules.detectable(change),
    )


def _side(name: str, logs: Any) -> Log:
    """One side's episodes under its own name. Files that name no agent all count as the same one."""
    try:
        log = measurable(load(logs))
    except EelmaError as error:
        raise EelmaError(f"The {name}: {error}") from error
    agents = dict.fromkeys(episode.agent for episode in log)
    notices = [notice for notice in log.warnings if notice.code != "agents-by-path"]
    if len(agents) > 1 and len(notices) == len(log.warnings):
        raise EelmaError(
            f"The {name} holds {len(agents)} agents: {listed(agents)}. "
            "Give the logs of one, or pool them with --agent-name."
        )
    return Log(
        (replace(e, agent=name, id=f"{e.agent}/{e.id}" if len(agents) > 1 else e.id) for e in log),
        (replace(notice, agent=name) for notice in notices),
        (replace(skipped, agent=name) for skipped in log.skipped),
    )


def _joined(baseline: Log, candidate: Log) -> Log:
    notices = [*baseline.warnings, *candidate.warnings]
    if [list(e.steps) for e in baseline] == [list(e.steps) for e in candidate]:
        notices.append(Notice("same-logs", "Both sides hold the very same episodes. Check the two paths."))
    return Log([*baseline, *candidate], notices, [*baseline.skipped, *candidate.skipped])


def _mostly_crashed(name: str, log: Log) -> str:
    """The episodes that survive a crash are no fair sample, so they cannot vouch for a release."""
    if _lost_untold(log):
        return (
            f"A file of the {name} is damaged, and may have held any number of episodes. Mend it, or keep "
            "its good records with --skip-bad."
        )
    lost = sum(skipped.count for skipped in log.skipped if _is_loss(skipped))
    broken = lost + rules.crashed(log, any(notice.code == "crashed" for notice in log.warnings))
    if 2 * broken < lost + len(log):
        return ""
    return (
        f"{broken:,} of the {name}'s {lost + len(log):,} episodes crashed, took no step or could not be "
        "read. Mend the run, and gate again."
    )


def _lost_untold(log: Log) -> bool:
    """Where files hold one episode each, a damaged one is one lost run. Otherwise it may be most of them."""
    files = {source.file for episode in log if (source := episode.steps[0].source)}
    damaged = len(files) < len(log) and any(notice.code == "bad-file" for notice in log.warnings)
    return damaged or any(skipped.reason == CUT_ARCHIVE for skipped in log.skipped)


def _is_loss(skipped: Skipped) -> bool:
    """A damaged or empty file is a lost run. A README, a retry or a subagent's run is not."""
    if skipped.kind == "file":
        return skipped.where in skipped.reason or bool(_EMPTY.search(skipped.reason))
    return not _ASIDE.search(skipped.reason)
