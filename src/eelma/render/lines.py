"""Two lists with one line for each step: the identities that runs gained, and the matches of a search."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from eelma.errors import counted
from eelma.findings.records import Access, Line
from eelma.findings.search import Match, search
from eelma.findings.signals import Signal
from eelma.render.sections import Block, Entry, Field, Section
from eelma.render.view import ON_PAGE, View

_NAME = 80  # characters
_GAINS = 3  # that a brief review lists of a run


class _Gain(NamedTuple):
    episode: int
    step: int
    signal: Signal
    row: int


def _gains(view: View) -> list[_Gain]:
    """The first of each identity in each run, in the order of the episodes and their steps."""
    job, found = view.analysis.job, dict[tuple[int, str], _Gain]()
    for signal, row, identity in view.analysis.gains:
        gain = _Gain(int(job.episode[row]), int(job.step[row]), signal, row)
        if view.admits(gain.episode, gain.step):
            found.setdefault((gain.episode, identity.lower()), gain)
    return list(found.values())


def _access(view: View, gain: _Gain) -> Access:
    assert gain.signal.reading
    reading, quoter = gain.signal.reading(gain.row), view.quoter(gain.episode)
    quoted = quoter.reading(gain.step, reading)
    return Access(
        **view.place(gain.episode, gain.step),
        identity=quoter.text(reading.gained, _NAME),
        evidence=quoted.origins[0].text if quoted.origins else quoted.why,
    )


def access(view: View) -> list[Access]:
    return [_access(view, gain) for gain in _gains(view)]


def timeline(view: View, page: bool) -> Section:
    """The runs that gained most come first."""
    runs = [list(own) for _, own in groupby(_gains(view), lambda gain: gain.episode)]
    most = max(view.selection.top, ON_PAGE) if page else view.few
    blocks: list[Block] = []
    for gains in sorted(runs, key=len, reverse=True)[:most]:
        number, step = gains[0].episode, gains[0].step
        shown = (_access(view, gain) for gain in gains[: _GAINS if view.brief else None])
        fields = [Field(f"step {each.step}", f"{each.identity}: {each.evidence}") for each in shown]
        title, facts = view.who(number) or "This run", counted(len(gains), "identity").replace("tys", "ties")
        blocks.append(Entry(title, facts, fields, [view.at(number, step)]))
    some = f" ({most:,} of {len(runs):,} runs)" if most < len(runs) else ""
    return Section("access", f"Access gained{some}", blocks, "read")


def _found(view: View, pattern: str) -> list[Match]:
    every = (match for own in search(pattern).of(view.analysis.job) for match in own)
    return [match for match in every if view.admits(match.episode, match.step)]


def _line(view: View, match: Match) -> str:
    """From shortly before the match, in its line."""
    at, t = match.start, match.step + (not match.in_action)
    step = view.analysis.job.episodes[match.episode].steps[t]
    text = step.action or "" if match.in_action else step.observation
    start = max(text.rfind("\n", 0, at) + 1, text.rfind(" ", 0, max(at - 30, 0)) + 1, at - 200)
    line = text[start : at + 300].partition("\n")[0]
    return view.line(match.episode, t, "action" if match.in_action else "observation", line)


def matches(view: View, pattern: str) -> Iterator[Line]:
    for match in _found(view, pattern):
        yield Line(**view.place(match.episode, match.step), text=_line(view, match))


def matching(view: View, pattern: str) -> Section:
    found = _found(view, pattern)
    blocks: list[Block] = []
    for match in found[: view.selection.top]:
        number, step = match.episode, match.step
        fields = [Field("action" if match.in_action else "result", _line(view, match))]
        if not match.in_action:
            fields.insert(0, Field("action", view.quoter(number).action(step, 300)))
        blocks.append(Entry(view.where(number, step), "", fields, [view.at(number, step)]))
    runs = counted(len({match.episode for match in found}), "run")
    more = f" These are the first {len(blocks):,}, and --top lists more." if len(blocks) < len(found) else ""
    title = f"Found {counted(len(found), 'matching step')} in {runs}.{more}"
    return Section("matches", title, blocks, "read") if blocks else Section("matches", "", [title], "read")
