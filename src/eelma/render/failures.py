"""Failure modes as records, and as a section."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from eelma.errors import counted, listed
from eelma.findings.failures import Hit, Mode
from eelma.findings.records import FailureMode, Place
from eelma.measures.base import Answer
from eelma.render.excerpts import OTHERS
from eelma.render.sections import Block, Card, Entry, Field, Note, Section
from eelma.render.text import one_line
from eelma.render.view import ON_PAGE, View

_TEXT = 300  # characters
_EXAMPLES, _AGENTS = 3, 4


def modes(view: View) -> list[Mode]:
    """With only the steps that the filters admit."""
    found = view.analysis.failures
    if not view.selection.filters:
        return found
    kept = (
        replace(mode, hits=[hit for hit in mode.hits if view.admits(hit.episode, hit.step)]) for mode in found
    )
    return sorted((mode for mode in kept if mode.hits), key=lambda mode: -len(mode.runs))


def records(view: View, chosen: Sequence[Mode] | None = None) -> Iterator[FailureMode]:
    job = view.analysis.job
    totals = Counter(episode.agent for episode in job.episodes)
    for mode in modes(view) if chosen is None else chosen:
        firsts, quoter = _firsts(mode), view.quoter(mode.hits[0].episode)
        by_agent = Counter(job.episodes[number].agent for number in mode.runs)
        shares = sorted(((count / totals[agent], agent) for agent, count in by_agent.items()), reverse=True)
        grades = view.analysis.grading.of(mode.runs)
        yield FailureMode(
            message=quoter.text(mode.message, _TEXT),
            ending=mode.ending or None,
            tools=tuple(quoter.text(tool, _TEXT) for tool in mode.tools),
            runs=len(mode.runs),
            steps=len(mode.hits),
            got_past=None if mode.ending else mode.got_past,
            agents={agent: share for share, agent in shares},
            failed=grades and grades.failed,
            others_failed=grades and grades.others,
            goes_with_failure=grades and grades.goes_with_failure,
            examples=tuple(_example(view, hit) for hit in firsts[:_EXAMPLES]),
            episodes=tuple(Place(**view.place(hit.episode, hit.step)) for hit in firsts),
        )


def _firsts(mode: Mode) -> list[Hit]:
    return sorted({hit.episode: hit for hit in reversed(mode.hits)}.values(), key=lambda hit: hit.episode)


def _example(view: View, hit: Hit) -> str:
    """The error or, where there is none, the action."""
    if hit.error:
        return view.line(hit.episode, hit.step + 1, "observation", hit.error)
    return view.quoter(hit.episode).action(hit.step, _TEXT)


def section(view: View, page: bool) -> Section:
    found, most = modes(view), max(view.selection.top, ON_PAGE) if page else view.selection.top
    shown = list(islice(_telling(view, found) if view.sifted else found, most))
    pairs = zip(shown, records(view, shown), strict=True)
    blocks: list[Block] = [_entry(view, mode, record, page) for mode, record in pairs]
    if page and blocks:
        note = "Failed steps are grouped by their message, in which <*> stands for what varies."
        blocks.insert(0, Note(note))
    if view.sifted and found and not shown:
        blocks.append(
            Note(f"Only slips, or code that was mended: --top N lists {counted(len(found), 'mode')}.")
        )
    some = f" ({len(shown):,} of {len(found):,})" if 0 < len(shown) < len(found) else ""
    return Section("failures", f"Failure modes{some}", blocks, "read")


def _telling(view: View, found: Sequence[Mode]) -> Iterator[Mode]:
    """Those that are not routine, or whose runs fail more often."""
    for mode in found:
        grades = view.analysis.grading.of(mode.runs)
        if (grades and grades.goes_with_failure) or not mode.is_routine:
            yield mode


def card(view: View) -> Iterator[Card]:
    for mode in [mode for mode in modes(view) if not mode.ending and len(mode.runs) > 1][:1]:
        message = one_line(view.quoter(mode.hits[0].episode).text(mode.message, _TEXT), 90)
        answer = Answer("What keeps going wrong?", f"“{message}”, in {len(mode.runs):,} runs.")
        yield Card(answer, "failures", view.at(*mode.hits[0][:2]))


def _entry(view: View, mode: Mode, record: FailureMode, page: bool) -> Entry:
    job, (first, *others) = view.analysis.job, _firsts(mode)
    alone, at = len(job.episodes) == 1, [view.at(first.episode, first.step)]
    facts = [] if alone else [counted(record.runs, "run")]
    if not mode.ending and (alone or not view.brief):
        facts.append(counted(record.steps, "step"))
    if record.got_past is not None:
        runs = f" in {record.got_past:,}" if others else ""
        facts.append(f"a retry worked{runs}" if record.got_past else "no retry is seen to work")
    if alone:
        facts.insert(0, f"from step {first.step}")
    fields = [] if view.brief or alone else [Field("first", view.where(first.episode, first.step), "source")]
    if not view.brief and record.examples[0] != record.message:
        fields.append(Field("as in", record.examples[0]))
    if record.goes_with_failure:
        shares = f"{record.failed:.0%} of these runs failed, and {record.others_failed:.0%} of the others."
        fields.append(Field("grades", shares, "prose"))
    if not view.brief and not mode.ending:
        fields.append(Field("tools", listed(record.tools, _AGENTS), "quote"))
    if not view.brief and len(job.agents) > 1 and others:
        own = [f"{one_line(agent, 60)} {share:.0%}" for agent, share in record.agents.items()]
        fields.append(Field("agents", listed(own, len(own) if page else _AGENTS), "quote"))
    if not page:
        title = one_line(record.message, 72 if view.brief else _TEXT)
        tools = f"from {listed(record.tools, 2)}; "
        has_room = view.brief and not mode.ending and len(title + tools) < 80 and record.tools[0] not in title
        return Entry(title, (tools if has_room else "") + ", ".join(facts), fields, at)
    if not mode.ending:
        fields.append(Field("action", view.quoter(first.episode).action(first.step, _TEXT)))
    preview = f"{record.runs:,}", "runs" if others else "run", record.message, ""
    like_it = [view.at(hit.episode, hit.step) for hit in (mode.hits[1:] if alone else others)[:OTHERS]]
    return Entry(", ".join(facts) or record.message, "", fields, at, preview, like_it)
