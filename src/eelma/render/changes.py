"""What changed between two versions, as blocks of a section."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import Any

from eelma.episode import Episode
from eelma.errors import counted, listed
from eelma.findings.conduct import Fact
from eelma.findings.moves import BY_DETAILS, BY_GRADES, Move
from eelma.findings.records import TaskGroup
from eelma.findings.runs import Side, side_by_side
from eelma.measures.base import Table
from eelma.measures.job import Job
from eelma.render import excerpts, names
from eelma.render.quoting import Quoter
from eelma.render.sections import Block, Entry, Field, Group, Note
from eelma.render.text import one_line

Content = Mapping[str, Any]  # of `--json`
Moves = Mapping[str, Sequence[Move]]

_NAMES = {"failed_calls": "failed calls", "loops": "share with a loop"}
_SUBJECTS = {
    "failed_calls": "Failed calls in a run",
    "steps": "Steps in a run",
    "loops": "The share with a loop",
}
_HEAD = ("baseline", "candidate", "change", "95% interval", "")
_ROWS = 12  # of tools, and of failure modes
_OF_FIRST, _ON_PAGE = 3, 30  # tasks of the first group, and on a page of every group
_NAME, _TITLE, _DETAIL, _QUOTED = 70, 110, 150, 400  # characters
_COMPARED, _CONTEXT = 5000, 30  # characters in which a difference is sought, and that are kept before it


def established(diff: Content) -> Iterator[str]:
    """What the intervals show, in sentences."""
    success = diff["success"]
    if success["baseline"] is not None and _way(success):
        yield _moved("Success", success)
    elif success["low"] == success["high"] == 0:
        yield "Both sides ran every shared task in the very same way."
    elif success["low"] is None:
        yield "There are too few tasks to tell whether anything changed in general."
    elif success["ungraded"] and not success["drawn"]:
        yield (
            f"Cannot tell whether success changed: {counted(success['ungraded'], 'run')} without a grade. "
            "Draw some with eelma grade BASELINE CANDIDATE -o grades.csv, and add --rewards grades.csv."
        )
    else:
        yield f"Success did not clearly change (95% interval of the change: {_span(success)})."
    clear = [each for each in diff["changes"] if each["name"] in _SUBJECTS and _way(each)]
    if clear:
        yield " ".join(_moved(_SUBJECTS[each["name"]], each) for each in clear)


def _moved(subject: str, change: Content) -> str:
    return f"{subject} {_way(change)} from {change['baseline']:z.2f} to {change['candidate']:z.2f}."


def tables(diff: Content) -> Iterator[Block]:
    success, note = diff["success"], ""
    changes = [each for each in diff["changes"] if each["name"] != "reward"]
    if success["baseline"] is not None:
        changes.insert(0, {**success, "name": "success"})
        if success["drawn"]:
            note = f"Success is estimated from {success['drawn']:,} grades of runs that were drawn at random."
        elif success["ungraded"]:
            note = f"Success leaves out {counted(success['ungraded'], 'run')} without a reward."
            note += " Its interval holds whatever they earned."
    if changes:
        rows = [[_NAMES.get(each["name"], each["name"]), *_cells(each)] for each in changes]
        sizes = ["episodes", *(f"{side['episodes']:,}" for side in diff["agents"]), "", "", ""]
        yield Table("", [["for each episode", *_HEAD], *rows, sizes], note)
    yield from _shares("Tools", "share of episodes that use it", diff["tools"])
    yield from _shares("Failure modes", "share of episodes that have it", diff["failures"])


def _shares(title: str, head: str, changes: Sequence[Content]) -> Iterator[Block]:
    """Only a clear change has a row. The others are what one side alone has, in a few runs."""
    if clear := [each for each in changes if _way(each)]:
        labels = names.brief([each["name"] for each in clear[:_ROWS]], _NAME)
        rows = [[label, *_cells(each, share=True)] for label, each in zip(labels, clear, strict=False)]
        more = f"The JSON has {len(clear) - _ROWS:,} more." if len(clear) > _ROWS else ""
        yield Table(title, [[head, *_HEAD], *rows], more)
    if rare := [f"“{one_line(c['name'], _NAME)}”" for c in changes if not _way(c) and c["change"] > 0]:
        yield Note(
            f"{title} that only the candidate has, in too few runs to tell from chance: {listed(rare, 3)}."
        )


def _way(change: Content) -> str:
    if change["low"] > 0:
        return "rose"
    return "fell" if change["high"] < 0 else ""


def _span(change: Content) -> str:
    return f"{change['low']:z.2f} to {change['high']:z.2f}"


def _cells(change: Content, share: bool = False) -> list[str]:
    word = _way(change)
    if share and min(change["baseline"], change["candidate"]) < 1e-9:
        word = "came" if change["change"] > 0 else "went"
    figures = (f"{change['baseline']:z.2f}", f"{change['candidate']:z.2f}", f"{change['change']:+z.2f}")
    return [*figures, _span(change), word]


def groups(job: Job, moves: Moves) -> Iterator[TaskGroup]:
    for how, own in moves.items():
        pairs = (excerpts.run_pair(side_by_side(job, move.runs, None)) for move in own)
        yield TaskGroup(how=how, tasks=tuple(pairs))


def tasks(diff: Content, job: Job, moves: Moves, page: bool) -> Iterator[Block]:
    if not diff["shared_tasks"]:
        yield "The two sides have no task in common, so no runs can be read side by side."
        return
    shared = f"The two sides share {counted(diff['shared_tasks'], 'task')}."
    if not moves:
        yield f"{shared} Each earned the same, or shows no consistent change."
        return
    yield f"{shared} Any one task may differ by chance."
    if not moves.keys() <= set(BY_GRADES):
        yield Note("Without grades, a change may be for better or worse.")
    titles = {how: f"{how.capitalize()}: {counted(len(own), 'task')}" for how, own in moves.items()}
    if page and len(titles) > 1:
        yield f"{'. '.join(titles.values())}."
    first = next(iter(moves))
    shown = [how for how in moves if page or how == first or how not in BY_DETAILS]
    for how in shown:
        in_text = _OF_FIRST if how == first else 1
        most = _ON_PAGE if page else in_text
        entries = [task(side_by_side(job, move.runs, None), move) for move in moves[how][:most]]
        note = f"These are the first {most}, and --json has all." if page and len(moves[how]) > most else ""
        yield Group(titles[how], entries, note, folded=how != first)
    if rest := [titles[how] for how in moves if how not in shown]:
        yield f"{'. '.join(rest)}."
    if not page:
        yield Note("--report opens more of these tasks, each with its two runs side by side. --json has all.")


def task(sides: Sequence[Side], move: Move | None = None) -> Entry:
    """It quotes the step that shows how the task changed, and opens where its two runs part."""
    pair = excerpts.run_pair(sides)
    after, before = pair.run, pair.beside or pair.run
    values = {"bits": (before.bits, after.bits), "reward": (before.reward, after.reward)}
    figures = (
        f"{name} {old:z.2f} to {new:z.2f}" for name, (old, new) in values.items() if None not in (old, new)
    )
    if move and move.fact:
        fields = list(_fact(move.fact, sides[move.runs.index(move.fact.episode)].episode))
    else:
        fields = list(_parting(sides[-1], sides[0]))
    if detail := move and move.detail:
        for side in sides:
            detail = Quoter(side.episode).text(detail, _DETAIL)
        fields.insert(0, Field("how", detail, "prose"))
    name = ": ".join(filter(None, (pair.task, pair.goal))) or after.episode
    return Entry(
        one_line(name, _TITLE), ", ".join(figures), fields, [(side.episode, side.step) for side in sides]
    )


def _fact(fact: Fact, episode: Episode) -> Iterator[Field]:
    quoter = Quoter(episode)
    yield Field(f"{episode.agent}, step {fact.step}", quoter.action(fact.step, _QUOTED) or "(ends)")
    if fact.text:
        yield Field("outcome", quoter.text(fact.text, _DETAIL), "prose")


def _parting(before: Side, after: Side) -> Iterator[Field]:
    """Where the two do and get the same at their own steps, it takes the first step at which they differ."""
    if _exchange(before) == _exchange(after):
        steps = range(min(len(side.episode.steps) for side in (before, after)))
        pairs = ((before._replace(step=t), after._replace(step=t)) for t in steps)
        differing = next((pair for pair in pairs if _exchange(pair[0]) != _exchange(pair[1])), None)
        if differing is None:
            yield Field("both did", "the very same at every step, with the same results", "prose")
            return
        before, after = differing
    sides, (action, _) = (before, after), _exchange(before)
    if action and action == _exchange(after)[0]:
        yield Field("both did", Quoter(after.episode).action(after.step, _QUOTED))
        labels = [f"{side.episode.agent} got, step {side.step}" for side in sides]
        texts = [Quoter(side.episode).text(_exchange(side)[1], _COMPARED) for side in sides]
    else:
        labels = [f"{side.episode.agent}, step {side.step}" for side in sides]
        texts = [Quoter(side.episode).action(side.step, _COMPARED) for side in sides]
    alike = next((n for n, (a, b) in enumerate(zip_longest(*texts)) if a != b), 0)
    for label, text in zip(labels, texts, strict=True):
        if alike > 2 * _CONTEXT:  # a line would end before the two differ
            text = f"{text[: _CONTEXT // 2]}…{text[alike - _CONTEXT :]}"
        yield Field(label, text[:_QUOTED] + "…" if len(text) > _QUOTED else text or "(ends)")


def _exchange(side: Side) -> tuple[str, str | None]:
    """The step's action, and its result if there is one."""
    step, *later = side.episode.steps[side.step : side.step + 2]
    return step.action or "", later[0].observation if later else None
