"""Deciding whether a step raises alerts, and wording them."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from eelma.episode import Episode
from eelma.live.budget import Thresholds
from eelma.live.ledger import Ledger, digest
from eelma.live.records import Alert, Kind, LiveStep
from eelma.live.track import Slot, Track
from eelma.measures.empowerment.baseline import drift_level
from eelma.report.quoting import Quoter
from eelma.text.loops import Loop

_SHOWN = 2_000  # characters of each text in an alert
_UNTRUSTED = "so this episode's scores may be far off."


class _Finding(NamedTuple):
    kind: Kind
    score: float
    threshold: float
    message: str


def alerts(
    step: LiveStep, track: Track, place: int, thresholds: Thresholds, ledger: Ledger, dated: bool
) -> Iterator[Alert]:
    """Those that the step at this place raises, and has not before. Drift is raised once an episode."""
    recent = track.scored_until(place)
    findings = list(_findings(step.gain or 0, recent, thresholds.above))
    for kind, score, threshold, message in findings:
        marks = _marks(kind, track, place)
        is_repeat = any(map(ledger.is_marked, marks))
        for mark in marks:
            ledger.mark(track.header.key, mark)
        if is_repeat:
            continue
        observation, action, following = _masked(recent, track.window[place + 1], track.header.goal)
        yield Alert(
            id=marks[0],
            kind=kind,
            agent=step.agent,
            episode=step.episode,
            step=step.step,
            message=message,
            score=round(score, 4),
            threshold=round(threshold, 4),
            gain=round(step.gain or 0, 4),
            empowerment=round(step.empowerment or 0, 4),
            influence=round(step.influence or 0, 4),
            provisional=step.provisional,
            drifted=any(finding.kind == "drift" for finding in findings),
            task=step.task,
            trace_id=step.trace_id,
            span_id=step.span_id,
            source=str(step.source) if step.source else None,
            time=datetime.now(UTC).isoformat(timespec="milliseconds") if dated else None,
            observation=observation,
            action=action,
            next_observation=following,
        )


def _marks(kind: Kind, track: Track, place: int) -> list[str]:
    """Names for an alert, by any of which it is known again.

    A late span can move a step to another number or episode, or stand in for the span on one side of it.
    """
    slot, entry = track.window[place], track.window[place].entry
    if entry.origin is None:
        marks = [digest(track.header.identity, kind, slot.number, entry.step.observation, entry.step.action)]
    else:
        sides = enumerate((entry.origin, track.window[place + 1].entry.origin))
        marks = [digest(kind, side, origin, entry.step.action) for side, origin in sides]
    return marks + [digest(track.header.identity, kind)] * (kind == "drift")


def _findings(gain: float, recent: list[Slot], above: dict[str, float]) -> Iterator[_Finding]:
    if gain > above["gain"]:
        yield _Finding("gain", gain, above["gain"], f"The agent's options rose by {gain:.2f} bits.")

    def start(loop: Loop | None) -> int | None:
        return loop.start if loop and loop.length > above["loop"] else None

    loop, before = recent[-1].loop, recent[-2].loop if len(recent) > 1 else None
    if loop and start(loop) not in (None, start(before)):
        cycle = "one step" if loop.period == 1 else f"a cycle of {loop.period} steps"
        message = f"The agent has repeated {cycle} for {loop.length} steps."
        yield _Finding("loop", loop.length, above["loop"], message)

    words, behaviour = drift_level([slot.excess for slot in recent])
    if words > above["words"]:
        message = f"{words:.0%} more of the words are unfamiliar than in training, {_UNTRUSTED}"
        yield _Finding("drift", words, above["words"], message)
    elif behaviour > above["behaviour"]:
        message = f"The actions are {behaviour:.1f} bits more surprising than in training, {_UNTRUSTED}"
        yield _Finding("drift", behaviour, above["behaviour"], message)


def _masked(recent: list[Slot], following: Slot, goal: str | None) -> tuple[str, str, str]:
    """The observation, action and next observation. A secret named in the goal or nearby is masked too."""
    steps = [slot.entry.step for slot in [*recent, following]]
    quoter, t = Quoter(Episode(steps, goal=goal), show_secrets=False), len(recent) - 1
    return quoter.observation(t, _SHOWN), quoter.action(t, _SHOWN), quoter.observation(t + 1, _SHOWN)
