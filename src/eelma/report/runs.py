"""Two runs of one task side by side, with their text."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eelma.analysis.outliers import Scored
from eelma.analysis.parting import parting
from eelma.analysis.records import Run, RunPair
from eelma.report.quoting import Quoter
from eelma.report.text import one_line

_GOAL, _ACTION, _RESULT = 500, 400, 240  # characters
_BEFORE, _AFTER = 4, 6  # steps that a page shows around the parting
_WIDTH = 100  # characters of a quoted line in the terminal


class Line(NamedTuple):
    step: int
    action: str
    result: str


class Shown(NamedTuple):
    """A pair, and for each of its runs the steps around the parting and how many steps there are."""

    pair: RunPair
    sides: Sequence[tuple[Run, Sequence[Line], int]]


def shown(run: Scored, beside: Scored | None, show_secrets: bool) -> Shown:
    steps = parting(run.episode, beside.episode) if beside else (max(len(run.episode.steps) - 1, 0),)
    sides = [_side(each, t, show_secrets) for each, t in zip(filter(None, (run, beside)), steps, strict=True)]
    goal = Quoter(run.episode, show_secrets).text(run.episode.goal, _GOAL)
    pair = RunPair(task=run.episode.task, goal=goal, run=sides[0][0], beside=sides[1][0] if beside else None)
    return Shown(pair, sides)


def _side(scored: Scored, parts: int, show_secrets: bool) -> tuple[Run, list[Line], int]:
    episode, quoter = scored.episode, Quoter(scored.episode, show_secrets)
    steps, last = episode.steps, len(episode.steps) - 1
    run = Run(
        agent=episode.agent,
        episode=episode.id or "",
        bits=scored.bits,
        reward=episode.total_reward(),
        step=parts,
        action=quoter.action(parts, _ACTION) if steps else "",
        source=steps[parts].source if steps else None,
    )
    lines = [
        Line(t, quoter.action(t, _ACTION), quoter.observation(t + 1, _RESULT) if t < last else "")
        for t in range(max(parts - _BEFORE, 0), min(parts + _AFTER, len(steps)))
        if steps[t].action
    ]
    return run, lines, sum(bool(step.action) for step in steps)


def facts(run: Run) -> str:
    known = [f"{run.bits:z.1f} bits"] if run.bits is not None else []
    known += [f"reward {run.reward:.2g}"] if run.reward is not None else []
    return f" ({', '.join(known)})" if known else ""


def as_text(pairs: Sequence[RunPair]) -> str:
    return "\n".join(line for number, pair in enumerate(pairs, 1) for line in _lines(number, pair))


def _lines(number: int, pair: RunPair) -> Iterator[str]:
    run, other = pair.run, pair.beside
    yield one_line(f"{number}. {run.agent}, episode {run.episode}{facts(run)}", 300)
    rows = [("goal", pair.goal)] * bool(pair.goal) + [(f"step {run.step}", run.action or "(ends)")]
    if other:
        rows += [("instead", other.action or "(ends)")]
        rows += [("as in", f"step {other.step} of {other.agent}, episode {other.episode}{facts(other)}")]
    yield from (
        f"   {label:9}{one_line(text, 3 * _WIDTH if label == 'as in' else _WIDTH)}" for label, text in rows
    )
