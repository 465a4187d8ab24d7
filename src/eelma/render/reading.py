"""What to read, in words: the runs, the steps, and how well marked steps were found."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from eelma.errors import counted
from eelma.findings import signals, tables
from eelma.findings.marks import Cut, Marks
from eelma.findings.records import NotableStep, Run, RunPair
from eelma.findings.runs import Listed
from eelma.findings.selection import Shortlist
from eelma.findings.signals import Signal
from eelma.measures.base import Answer, Table
from eelma.render import excerpts
from eelma.render.sections import Block, Card, Entry, Field, Group, Note
from eelma.render.text import one_line
from eelma.render.view import View

_RUNS, _SUSPECTS = 5, 1  # outside a page
_FEW_MARKS = 30


def _who(agent: str, episode: str) -> str:
    """Each name is masked by itself, so that names which differ only in a secret stay apart."""
    return f"{one_line(agent, 200)}, episode {one_line(episode, 200)}"


def first_runs(view: View, explain: bool) -> list[Block]:
    """Each agent's first run, and then its second, and so on. Of those that would read the same, one."""
    turns, seen = {}, defaultdict[str, set[object]](set)
    for number, listed in enumerate(view.runs):
        episode = listed.sides[0].episode
        told = (episode.goal, *listed.reasons) if listed.reasons else number
        if told not in seen[episode.agent]:
            turns[number] = len(seen[episode.agent])
            seen[episode.agent].add(told)
    chosen = sorted(sorted(turns, key=turns.__getitem__)[:_RUNS])
    return [_run(view, view.runs[number], explain) for number in chosen]


def runs_by_agent(view: View) -> Iterator[Block]:
    if view.runs:
        yield Note(
            f"Each agent’s runs {_order(view)}. Where a task has a sounder run, the two open side by side, "
            "and the step that is quoted is where they part. A run can be unusual, and still be right."
        )
    for agent in view.analysis.in_order:
        if own := [listed for listed in view.runs if listed.sides[0].episode.agent == agent.name]:
            yield Group(agent.name, [_run(view, each) for each in own], folded=own[0] is not view.runs[0])


def _order(view: View) -> str:
    if not (risks := view.analysis.risks):
        return "that fall furthest below the other runs of their task"
    if risks.is_chance:
        return "that are likeliest to have failed, as predicted without their own grades"
    return "with the most risk, which without grades is only a hint of failure"


def runs_title(view: View) -> str:
    return f"Runs to read first: those {_order(view)}"


def suspect_runs(view: View, page: bool, explain: bool) -> Iterator[Block]:
    if page and view.suspect_runs:
        yield Note("These earned the full reward, yet look like failures. Check their grades, or the grader.")
    shown = view.suspect_runs[: None if page else _RUNS if explain else _SUSPECTS]
    yield from (_run(view, listed, page or explain) for listed in shown)


def _run(view: View, listed: Listed, in_full: bool = True) -> Entry:
    """In brief, its reasons stand in for its steps."""
    pair = excerpts.listed_run(listed)
    run, other = pair.run, pair.beside
    fields = [Field("why", "; ".join(pair.reasons), "prose", lines=3)] if pair.reasons else []
    if pair.goal:
        fields.append(Field("goal", pair.goal, "prose"))
    if in_full or len(fields) < 2 or not pair.reasons:
        fields.append(Field(f"step {run.step}", run.action or "(ends)"))
    if other and (in_full or not pair.reasons):
        if run.action and run.action == other.action:
            fields += [Field("got", run.result), Field("and not", other.result)]
        else:
            fields.append(Field("instead", other.action or "(ends)"))
        facts = f" ({_facts(other)})" if _facts(other) else ""
        fields.append(
            Field("as in", f"step {other.step} of {_who(other.agent, other.episode)}{facts}", "source")
        )
    at = [(side.episode, side.step) for side in listed.sides]
    return Entry(_who(run.agent, run.episode), _facts(run, _risk(view, pair)), fields, at)


def _risk(view: View, pair: RunPair) -> str:
    if pair.chance is not None:
        return f"risk {min(pair.chance, 0.99):.0%}"
    return f"risk rank {pair.rank:,} of {len(view.analysis.job.episodes):,}" if pair.rank else ""


def _facts(run: Run, risk: str = "") -> str:
    bits = "" if run.bits is None else f"{run.bits:z.1f} bits"
    reward = "" if run.reward is None else f"reward {run.reward:.2g}"
    return ", ".join(filter(None, [risk or bits, reward]))


def first_run(view: View) -> Card:
    pair, side = excerpts.listed_run(view.runs[0]), view.runs[0].sides[0]
    if pair.reasons:
        why = f"Why: {'; '.join(pair.reasons)} ({_risk(view, pair)})."
    else:
        typical = f", and the run beside it {pair.beside.bits:z.1f}" if pair.beside else ""
        why = f"It scores {pair.run.bits:z.1f} bits{typical}."
    task = one_line(pair.goal or pair.task or pair.run.episode, 70).rstrip(".")
    answer = Answer(
        "Which runs stand out?",
        f"Start with the run of {one_line(pair.run.agent, 200)} on “{task}”.",
        f"{why} The list has {counted(len(view.runs), 'run')}.",
    )
    return Card(answer, "runs", (side.episode, side.step))


def highest_step(view: View, signal: Signal) -> Card | None:
    listed = Shortlist(view.analysis, signal, replace(view.selection, top=1))
    if not listed.groups:
        return None
    top = excerpts.step(view.analysis, signal, listed.groups[0], brief=True)
    among = " within the filters" if view.selection.filters else ""
    row, about = listed.groups[0][0], f"kind-{signal.kind}"
    failed = view.analysis.rows[row].failed
    if signal.pivotal and (failed or not top.duplicates):
        why = "failed" if failed else "is like no other"
        detail = f"The step with the largest {signal.kind}{among} {why}, so its value may be noise."
        return Card(Answer(signal.question, "Cannot tell.", detail), about)
    which = f"{signal.kind} to read first" if signal.before_action else f"largest {signal.kind}"
    answer = f"The {which}{among}, {top.bits:.2f} bits, came from “{one_line(top.action, 50)}”."
    detail = f"See {_place(top)}. {one_line(top.reason, 240)}".strip()
    if not signal.pivotal and listed.found > 1:
        detail += f" {counted(listed.found - 1, 'other step')} may be worth reading too."
    return Card(Answer(signal.question, answer, detail), about, excerpts.at(view.analysis.job, row))


def _plural(kind: str) -> str:
    return f"{kind[:-1]}ies" if kind.endswith("y") else f"{kind}s"


def _joined(parts: Sequence[str], word: str) -> str:
    return f"{', '.join(parts[:-1])} {word} {parts[-1]}" if len(parts) > 1 else "".join(parts)


def steps(view: View, on_page: bool) -> Iterator[Block]:
    yield _found(view)
    for name, why in signals.untold(view.analysis.found).items():
        yield Note(f"Cannot tell {_plural(name)}: {why}")
    for name in ("agent", "tool", "pattern"):
        if on_page and (wanted := getattr(view.selection, name)) is not None:
            yield Note(f"Only steps with the {name} {one_line(wanted, 200)}.")
    for listed in view.lists:
        signal = listed.signal
        if view.brief and signal.unit != signals.BITS and len(view.analysis.job.episodes) > 1:
            continue  # the failure modes tell of recoveries and loops
        if not (shown := sum(map(len, listed.groups))):
            continue
        if signal.pivotal:
            title = f"Top steps by {signal.kind}"
            note = f"{signal.meaning} One step’s value is noisy: trust most those with many like them."
        else:
            some = f" ({shown:,} of {listed.found:,} steps)" if shown < listed.found else ""
            title, note = _plural(signal.kind).capitalize() + some, signal.meaning
        yield Group(title, list(_entries(view, listed, on_page)), note, f"kind-{signal.kind}")


def _found(view: View) -> str:
    """What was found and what was not. It names only the kinds that could be looked for."""
    counts = {listed.signal.kind: listed.found for listed in view.lists if not listed.signal.pivotal}
    found = [f"{n:,} {kind if n == 1 else _plural(kind)}" for kind, n in counts.items() if n]
    missing = _joined([kind for kind, n in counts.items() if not n], "or")
    within = " within the filters" if view.selection.filters else ""
    if found:
        return f"Found {_joined(found, 'and')}{within}{f', and no {missing}' if missing else ''}."
    if any(listed.groups for listed in view.lists):
        return f"Found no {missing}{within}."
    failures = int(tables.failures(view.analysis.job).sum())
    failed = f" {counted(failures, 'step')} failed." if failures and not within else ""
    return f"No step stands out{within}: found no {missing}.{failed}"


def _place(step: NotableStep, named: bool = True) -> str:
    where = f"{_who(step.agent, step.episode)}, step {step.step}" if named else f"Step {step.step}"
    return f"{where}, and {step.duplicates:,} like it" if step.duplicates else where


def _entries(view: View, listed: Shortlist, on_page: bool) -> Iterator[Entry]:
    job, signal = view.analysis.job, listed.signal
    named = on_page or len(job.episodes) > 1
    for group, step in zip(listed.groups, view.steps(listed), strict=True):
        fields = list(_pivotal_fields(step) if signal.pivotal else _fields(step, named, on_page))
        if step.source:
            fields.append(Field("at", str(step.source), "source"))
        figure = f"{step.count:,}" if step.bits is None else f"{step.bits:.{2 if signal.pivotal else 1}f}"
        if view.brief:
            fields = [field._replace(lines=1) for field in fields if field.label in ("why", "action")]
        at, *others = (excerpts.at(job, row) for row in group[: 1 + excerpts.OTHERS])
        preview = figure, signal.unit, step.action, " ".join(step.added) or step.next_observation
        facts = "" if step.bits is None else f"{figure} {signal.unit}"
        yield Entry(_place(step, named), facts, fields, [at], None if view.brief else preview, others)


def _fields(step: NotableStep, named: bool, on_page: bool) -> Iterator[Field]:
    if step.reason:
        yield Field("why", step.reason, "prose", lines=3)
    if named and step.goal:
        yield Field("task", step.goal, "panel")
    elif on_page:
        yield Field("before", step.observation, "panel")
    for (t, side), same in groupby(step.origins, lambda origin: (origin.step, origin.side)):
        lines = sorted(same, key=lambda origin: origin.line)
        text = lines[0].text
        for above, below in pairwise(lines):
            text += ("\n" if below.line == above.line + 1 else "\n…\n") + below.text
        where = f"step {t}, line {lines[0].line:,}" if lines[0].line > 1 else f"step {t}"
        values = [value for origin in lines for value in origin.values]
        yield Field("did" if side == "action" else "saw", text, "quote", 3 if values else 1, where, values)
    yield Field("action", step.action, "panel", lines=2)
    yield Field("result", step.next_observation, "panel")
    if step.others and not named:
        numbers = ", ".join(map(str, sorted(other.step for other in step.others)))
        more = "…" if step.duplicates > len(step.others) else ""
        yield Field("also", f"{'steps' if step.duplicates > 1 else 'step'} {numbers}{more}", "prose")


def _pivotal_fields(step: NotableStep) -> Iterator[Field]:
    yield Field("before", step.observation, "panel")
    yield Field("action", step.action, "panel")
    if change := [*(f"+ {piece}" for piece in step.added), *(f"- {piece}" for piece in step.removed)]:
        yield Field("change", "\n".join(change), "change", lines=2)
    else:
        same = step.observation == step.next_observation
        yield Field("after", "(no change)" if same else step.next_observation, "panel")
    others = [
        f"{other.share:.0%} ({other.steps:,}), {step.kind} {other.bits:+z.2f}"
        f"{', as here' if other.same else ''}: {one_line(other.action, 200)}"
        for other in step.alternatives
    ]
    yield Field("elsewhere", "\n".join(others) or "(no similar situation)", "list")


def marks(found: Marks) -> list[Block]:
    def figures(cut: Cut) -> str:
        return f"{cut.precision or 0:.0%} / {cut.recall:4.0%}"

    def listed(cut: Cut | None) -> str:
        return "-" if cut is None else f"{cut.steps:,}: {figures(cut)}" if cut.steps else "none"

    head = ("steps ranked by", "AUC", *(f"top {cut.steps:,}" for cut in found.scores[0].top), "worth reading")
    rows = [
        (score.by.replace("_", " "), f"{score.auc:.2f}", *map(figures, score.top), listed(score.notable))
        for score in found.scores
    ]
    note = (
        f"{found.marked:,} of {counted(found.steps, 'step')} {'is' if found.marked == 1 else 'are'} marked. "
        "AUC is the chance that a marked step ranks above an unmarked one. A cell holds precision / recall. "
        "The last three rows are baselines."
    )
    if found.marked < _FEW_MARKS:
        note += " With so few marks, the figures are rough."
    return [Table("", [head, *rows], note)]
