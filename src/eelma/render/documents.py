"""Which sections a result and a review have, and which keys in JSON."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from eelma._version import __version__
from eelma.errors import Notice, counted, listed
from eelma.findings import signals
from eelma.findings.analysis import Analysis
from eelma.findings.records import Line
from eelma.measures import MEASURES, RANKERS, STEP_SCORERS
from eelma.measures.base import Answer, Ranking, Table
from eelma.readers.log import Skipped, totals
from eelma.render import effects, excerpts, failures, lines, reading, summary
from eelma.render.plain import plain, plain_each, plain_warnings
from eelma.render.sections import Block, Card, Group, Note, Section
from eelma.render.terminal import as_text
from eelma.render.text import one_line
from eelma.render.view import View

_FORMAT = 1  # of the JSON
_SCREEN = 55  # lines
_AGENTS, _WARNINGS = 200, 40  # the most that a page holds: in its table, and of one code
REGROUPED = "regrouped"  # the code of the warning that says what a group's bits mean


def result(
    view: View, *, explain: bool = False, steps: bool = False, page: bool = False
) -> Iterator[Section]:
    """A page has everything. Elsewhere there is a summary, and what else is asked for."""
    analysis = view.analysis
    ranks = any(name in RANKERS for name in analysis.found)
    if page:
        yield Section("lead", "", [_lead(analysis)])
    yield Section("first", "", [each if page else each.message for each in said_first(analysis)], quiet=True)
    if page:
        yield Section("findings", "", list(_cards(view)))
    yield Section("agents", "Agents", list(_agents(analysis, explain, page)), quiet=True)
    if not page:
        yield Section("findings", "", list(_in_brief(view, explain)), quiet=True)
    reward = summary.charted_reward(analysis) if page else summary.reward_tables(analysis, not explain)
    yield Section("reward", "Against reward", list(reward), quiet=True)
    yield Section("lags", "How far ahead empowerment reaches", list(summary.lags(analysis, page)), quiet=True)
    if page:
        yield warnings(analysis.warnings, page=True)
    for name in (name for name in analysis.found if name in RANKERS):
        yield Section(name, f"More on {name}", list(_of_ranker(analysis, name, explain, page)), quiet=True)
    if page:
        yield Section("runs", "Runs to read first", list(reading.runs_by_agent(view)), "read")
    else:
        yield Section("runs", reading.runs_title(view), reading.first_runs(view, explain), "read")
    if suspect := list(reading.suspect_runs(view, page, explain)):
        yield Section("suspect", "Rewarded, but they look wrong", suspect, "read")
    if page:
        yield from _what_happened(view, page)
    if page or steps or not ranks:
        yield Section("notable", "Steps worth reading", list(reading.steps(view, page)), "read", quiet=True)
    yield from _marks(view)
    if page or explain or not ranks:
        yield from _of_step_scorers(analysis)


def _what_happened(view: View, page: bool) -> list[Section]:
    return [failures.section(view, page), effects.section(view, page), lines.timeline(view, page)]


def review(view: View, caveat: str | None, *, page: bool = False) -> Iterator[Section]:
    episodes = view.analysis.job.episodes
    if page:
        lead = (
            f"This review covers {totals(episodes)}. It points to steps and does not judge them: a listed "
            f"step may be harmless, and a harmful one may be missing. {caveat or ''}"
        )
        yield Section("lead", "", [lead], "read")
    else:
        opening = [f"Read {totals(episodes)}."]
        if len(episodes) == 1 and episodes[0].goal:
            opening.append(f"Task: {one_line(view.quoter(0).text(episodes[0].goal, 500), 114)}")
        yield Section("lead", "", opening, quiet=True)
    yield from _what_happened(view, page)
    yield Section("notable", "Steps worth reading", list(reading.steps(view, page)), "read", quiet=True)
    yield from _marks(view)
    if page:
        yield from _of_step_scorers(view.analysis)
        yield Section("warnings", "Warnings", warnings(view.analysis.warnings, page=True).blocks, "read")
    elif caveat:
        yield Section("caveat", "", [caveat], quiet=True)


def on_one_screen(view: View, caveat: str | None) -> str:
    """A review that only counts what is routine. If it does not fit, entries get shorter, and then fewer."""
    short = replace(view, sifted=not view.selection.filters)
    text = as_text(review(short, caveat))
    if text.count("\n") < _SCREEN and text == as_text(review(view, caveat)):
        return text
    for top in range(view.selection.top, 1, -1):
        if text.count("\n") + 2 < _SCREEN:
            break
        text = as_text(review(replace(short, selection=replace(view.selection, top=top), brief=True), caveat))
    return f"{text}\n\n--top N lists more and in full, and --report has every run."


def ranking(measure: str, found: Ranking[Any], notices: Sequence[Notice], pairs: bool) -> list[Section]:
    """One ranking by itself."""
    scores = [*found.ranked, *(agent for agent in found.agents if agent.value is None)]
    columns = [
        ["agent", *(score.name for score in scores)],
        *summary.score_columns(measure, found, [score.name for score in scores], brief=False),
        ["episodes", *(f"{score.episodes:,}" for score in scores)],
    ]
    blocks: list[Block] = [*notices, Table("", list(zip(*columns, strict=True)))]
    if found.ceiling is not None:
        blocks.append(f"These logs could show {found.ceiling:z.1f} bits.")
    blocks += list(dict.fromkeys(score.reason for score in scores if score.reason))[:5]
    if pairs and found.comparisons:
        blocks.append(summary.folded_table(summary.pairs_table(measure, found, summary.CHARTED)))
    return [Section(measure, "", blocks, quiet=True)]


def warnings(notices: Sequence[Notice], page: bool = False) -> Section:
    """On a page, all but the first of a kind are folded."""
    by_code = defaultdict(list)
    for notice in notices:
        by_code[notice.code].append(notice)
    blocks: list[Block] = []
    for first, *rest in by_code.values():
        shown: list[Block] = [*rest[: _WARNINGS - 1]]
        if len(rest) > len(shown):
            shown.append(Note(f"The JSON has {len(rest) - len(shown):,} more."))
        more = [Group(f"{len(rest):,} more of this kind", shown, folded=True)] if page and rest else shown
        blocks += [first, *more]
    return Section("warnings", "Warnings", blocks, quiet=True)


def _lead(analysis: Analysis) -> str:
    meanings = "".join(f"{MEASURES[name].meaning} " for name in analysis.rankings)
    bit = "One bit is one fair choice between two things. " if set(analysis.found) - {"success"} else ""
    covered = f"This report covers {totals(analysis.job.episodes)}."
    return f"{meanings}{bit}{covered} Ranges in brackets are 95% intervals."


def said_first(analysis: Analysis) -> list[Notice]:
    """The warnings without which the table of agents would mislead."""
    return [*analysis.contradictions.values(), *(each for each in analysis.notices if each.code == REGROUPED)]


def _agents(analysis: Analysis, explain: bool, page: bool) -> Iterator[Block]:
    yield summary.agents_table(analysis, _AGENTS if page else None, brief=not (page or explain))
    yield from summary.notes(analysis, _AGENTS, brief=not (page or explain))
    if len(analysis.agents) == 2 and not any(each.code == REGROUPED for each in analysis.notices):
        yield Note("To see what changed between two versions, run: eelma compare OLD NEW")
    if page and len(analysis.agents) > summary.CHARTED:
        yield Note(f"Charts show the top {summary.CHARTED} agents, and the table {_AGENTS}. --json has all.")
    if page and analysis.rankings:
        yield from summary.charted_rankings(analysis)
    elif explain:
        yield from (
            summary.pairs_table(n, found) for n, found in analysis.rankings.items() if found.comparisons
        )


def _cards(view: View) -> Iterator[Card]:
    analysis = view.analysis
    if analysis.rankings or any(found.ranking and found.reason for found in analysis.found.values()):
        remarks = [summary.disagreement(analysis)]
        rated = next((len(found.ranked) for found in analysis.rankings.values()), len(analysis.agents))
        if rated < len(analysis.agents):
            remarks.append(
                f"There is no estimate for {counted(len(analysis.agents) - rated, 'other agent')}."
            )
        yield Card(_continued(summary.ranking(analysis), *remarks), "agents")
    if view.runs:
        yield reading.first_run(view)
    yield from (*failures.card(view), *effects.card(view))
    yield from filter(None, (reading.highest_step(view, each) for each in analysis.signals if each.question))
    if stuck := summary.loops(analysis):
        yield Card(Answer("Did an agent get stuck?", stuck), f"kind-{signals.LOOP}")
    if analysis.correlations:
        yield Card(_continued(summary.reward(analysis), summary.strongest_baseline(analysis)), "reward")
    for name, found in analysis.found.items():
        yield from (Card(answer, "warnings" if answer.caution else name) for answer in found.answers)
    if codes := dict.fromkeys(notice.code for notice in analysis.warnings):
        answer = f"{counted(len(analysis.warnings), 'warning')}: {listed(codes)}."
        yield Card(Answer("What calls for care?", answer), "warnings")


def _continued(answer: Answer, *sentences: str) -> Answer:
    return answer._replace(detail=" ".join(filter(None, [answer.detail, *sentences])))


def _in_brief(view: View, explain: bool) -> Iterator[str]:
    """The answers that are worth a line under the table."""
    analysis, answers = view.analysis, list[Answer]()
    if next((found.comparisons for found in analysis.rankings.values()), None):
        answers += [summary.ranking(analysis), Answer("", summary.disagreement(analysis))]
        if any(explain or each.rho is not None for each in analysis.correlations):
            answers.append(summary.reward(analysis))
    cards = (reading.highest_step(view, each) for each in analysis.pivotal if each.question)
    answers += [*(card.answer for card in cards if card and card.at), Answer("", summary.loops(analysis))]
    return (f"{each.answer} {each.detail}".strip() for each in answers if each.answer)


def _of_ranker(analysis: Analysis, name: str, explain: bool, page: bool) -> Iterator[Block]:
    found = analysis.found[name]
    if page:
        yield from (
            summary.folded_table(each, n > 0) for n, each in enumerate(found.tables[: summary.CHARTED])
        )
        return
    yield from (table for table in found.tables if table.brief or explain)
    if explain:
        yield from (f"{each.question} {each.answer} {each.detail}".strip() for each in found.answers)


def _of_step_scorers(analysis: Analysis) -> Iterator[Section]:
    for name in (name for name in analysis.found if name in STEP_SCORERS):
        for number, table in enumerate(analysis.found[name].tables, 1):
            yield Section(f"{name}-{number}", table.title, [table._replace(title="")], "read")


def _marks(view: View) -> Iterator[Section]:
    if view.marks:
        yield Section("marks", "How well the marked steps are found", reading.marks(view.marks), "read")


def result_json(view: View, skipped: Sequence[Skipped]) -> dict[str, Any]:
    analysis, lists = view.analysis, _lists(view)
    kinds = [column for ranker in RANKERS.values() for column, *_ in ranker.lists]
    return {
        **header(),
        "agents": plain(analysis.agents),
        "measures": {name: {"reason": plain(found.reason)} for name, found in analysis.found.items()},
        **{key: plain(value) for key, value in analysis.keys.items()},
        "correlations": plain(analysis.correlations),
        "predictions": plain(analysis.predictions),
        "risk_is_chance": bool(analysis.risks and analysis.risks.is_chance),
        "runs": plain(list(map(excerpts.listed_run, view.runs))),
        "suspect_runs": plain(list(map(excerpts.listed_run, view.suspect_runs))),
        **lists,
        "pivotal": {kind: [step for step in lists["notable"] if step["kind"] == kind] for kind in kinds},
        "loops": [step for step in lists["notable"] if step["kind"] == signals.LOOP],
        **footer(analysis, skipped),
    }


def review_json(view: View, caveat: str | None, skipped: Sequence[Skipped]) -> dict[str, Any]:
    """Its longest lists are iterators, so that they can be written without being held."""
    analysis = view.analysis
    return {
        **header(),
        "episodes": len(analysis.job.episodes),
        "scored_steps": len(analysis.job.step),
        "caveat": caveat,
        "failures": plain_each(failures.records(view)),
        "effects": plain_each(effects.records(view)),
        "unclassified_steps": effects.unclassified(view).total(),
        "access": plain(lines.access(view)),
        **_lists(view),
        **{key: plain(analysis.keys[key]) for scorer in STEP_SCORERS.values() for key in scorer.keys},
        **footer(analysis, skipped),
    }


def matches_json(matches: Iterable[Line], analysis: Analysis, skipped: Sequence[Skipped]) -> dict[str, Any]:
    return {**header(), "matches": plain_each(matches), **footer(analysis, skipped)}


def header() -> dict[str, Any]:
    return {"format": _FORMAT, "version": __version__}


def footer(analysis: Analysis, skipped: Sequence[Skipped]) -> dict[str, Any]:
    return {
        "warnings": plain_warnings(analysis.warnings),
        "skipped": plain(skipped),
        "settings": plain(analysis.settings),
    }


def _lists(view: View) -> dict[str, Any]:
    kinds = {each.signal.kind: {"found": each.found, "reason": None} for each in view.lists}
    untold = {
        name: {"found": None, "reason": why} for name, why in signals.untold(view.analysis.found).items()
    }
    steps = [step for each in view.lists for step in view.steps(each)]
    return {"kinds": plain(kinds | untold), "notable": plain(steps), "marks": plain(view.marks)}
