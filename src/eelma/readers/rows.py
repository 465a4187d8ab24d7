"""Steps that were logged one at a time, in any order, to episodes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

from eelma.episode import Step
from eelma.errors import EelmaError
from eelma.readers.chat.fold import START
from eelma.readers.draft import Draft, Piece
from eelma.readers.notes import Notes
from eelma.readers.options import apply_fields
from eelma.readers.paths import natural


class Row(NamedTuple):
    """One step, its number, and what its line says of the episode as a whole."""

    episode: Draft
    number: float
    step: Step


class _Run(NamedTuple):
    """What one file holds of an episode."""

    draft: Draft
    agent: str | None  # that its first row names
    numbers: list[float]  # of the draft's steps


_Key = tuple[str | None, ...]  # agent, id and task; the agent and the task only where they tell runs apart


def as_pieces(found: Iterable[dict[_Key, list[Row]]], notes: Notes) -> list[Piece]:
    runs = {}
    for key, rows in (item for some in found for item in some.items()):
        draft = rows[0].episode
        runs[key] = _Run(draft, draft.agent, [row.number for row in rows])
        for row in rows[1:]:
            fill(draft, row.episode)
        draft.steps = [row.step for row in rows]
        notes.keep(draft)
    return [Piece(runs[key], _join_runs, across_files=True) for key in sorted(runs, key=_in_order)]


def _in_order(key: _Key) -> list[Any]:
    """So that the order of the rows makes no difference."""
    return [natural(part or "") for part in key]


def shifted(steps: list[Step]) -> list[Step]:
    """From steps that hold the result of their action to steps that hold what came before it."""
    if not steps:
        return []
    seen = START
    if steps[0].action is None:  # the opening observation
        seen, last, steps = steps[0].observation, steps[0], steps[1:]
    result = []
    for last in steps:
        result.append(replace(last, observation=seen))
        seen = last.observation
    return [*result, Step(seen, source=last.source)]


def warn_of_alignment(notes: Notes, file: str) -> None:
    notes.warn(
        "alignment",
        "every step has an action, so the log does not show which comes first. The observation is taken "
        "to come before the action; say so with --observation before, or give --observation after.",
        file,
    )


def runs_of(rows: list[Row], notes: Notes) -> dict[_Key, list[Row]]:
    """Rows of one file, as one ordered run of rows for each episode."""
    for row in rows:
        apply_fields(row.episode, notes.options)
    # A line may leave out what an earlier line of its episode has said.
    owners: dict[str | None, set[tuple[str | None, str | None]]] = {}
    for episode, _, _ in rows:
        owners.setdefault(episode.id, set()).add((episode.agent, episode.task))
    runs: dict[_Key, dict[float, Row]] = {}
    named = {key: [{pair[n] for pair in pairs} - {None} for n in (0, 1)] for key, pairs in owners.items()}
    for row in rows:
        episode, (agents, tasks) = row.episode, named[row.episode.id]
        key = episode.agent if len(agents) > 1 else None, episode.id, episode.task if len(tasks) > 1 else None
        run = runs.setdefault(key, {})
        earlier = run.setdefault(row.number, row)
        fill(earlier.episode, row.episode)
        if earlier.step == row.step:
            continue
        if earlier.step.observation == row.step.observation and None in (
            earlier.step.action,
            row.step.action,
        ):
            run[row.number] = (
                earlier if row.step.action is None else earlier._replace(step=row.step)
            )  # written again once it had acted
            continue
        raise EelmaError(
            f"{row.step.source}: step {row.number:g} of episode {episode.id!r} differs from the same step at "
            f"{earlier.episode.source.position}. Give each run its own episode id, or name the field that "
            "tells them apart with --field episode=NAME or --agent-by NAME."
        )
    return {key: [runs[key][number] for number in sorted(runs[key])] for key in sorted(runs, key=_in_order)}


def _join_runs(runs: list[_Run], notes: Notes) -> Iterator[Draft]:
    """Episodes, of which a rotated log may hold the start in one file and the rest in the next."""
    ends: dict[tuple[str | None, str | None, float], list[list[_Run]]] = {}
    parts: dict[int, list[_Run]] = {}  # of each episode, by its first
    for run in sorted(runs, key=lambda run: run.numbers[0]):
        before = ends.get((run.agent, run.draft.id, run.numbers[0] - 1), [])
        goes_on = run.draft.id is not None and run.numbers[0] > 0 and len(before) == 1
        own = before.pop() if goes_on else parts.setdefault(id(run), [])
        own.append(run)
        ends.setdefault((run.agent, run.draft.id, run.numbers[-1]), []).append(own)
    return (_episode(parts[id(run)], notes) for run in runs if id(run) in parts)


def fill(draft: Draft, later: Draft) -> None:
    """Add what a later row says of the episode."""
    draft.agent = draft.agent or later.agent
    draft.task = draft.task or later.task
    draft.goal = draft.goal or later.goal
    draft.metadata = later.metadata | draft.metadata
    draft.reward = draft.reward if later.reward is None else later.reward


def _episode(parts: list[_Run], notes: Notes) -> Draft:
    draft = parts[0].draft
    for part in parts[1:]:
        fill(draft, part.draft)
    strides = [later - number for number, later in pairwise(n for part in parts for n in part.numbers)]
    # Without a stride of 1, the numbers only give an order, as times do.
    gaps = [t for t, stride in enumerate(strides) if stride > 1] if 1 in strides else []
    if gaps or len(parts) > 1:
        draft.steps = steps = [step for part in parts for step in part.draft.steps]
    for t in gaps:
        notes.warn("missing-steps", "the next step is missing, so this action is left out.", steps[t].source)
        steps[t] = replace(steps[t], action=None)
    return draft
