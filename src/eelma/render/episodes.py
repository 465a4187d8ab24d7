"""What was read from logs, as text for the terminal."""

import shutil
import sys
from collections.abc import Iterator

from eelma.errors import counted
from eelma.readers.log import Log, agent_rows
from eelma.readers.log import totals as totals
from eelma.render.quoting import Quoter
from eelma.render.table import columns
from eelma.render.text import one_line, printable, shortened
from eelma.steps import ParsedEpisode

_STEPS_SHOWN = 12
_SKIPS_SHOWN = 20
_READ = 50_000  # characters of a text that its one line is made from
_LABEL = 15  # the width of the column that says what each line of a transcript is


def overview(log: Log) -> str:
    """A row for each agent, and a line for each kind of thing that was skipped."""
    header, *rows = agent_rows(log)
    lines = [f"Read {totals(log)}.", "", columns(header, rows)]
    if log.skipped:
        lines += ["", "Skipped:"]
    for skipped in log.skipped[:_SKIPS_SHOWN]:
        owner = f" of {skipped.agent}" if skipped.agent else ""
        first = "first: " if skipped.count > 1 else ""
        place = "" if skipped.where in skipped.reason else f" ({first}{skipped.where})"
        line = f"{counted(skipped.count, skipped.kind)}{owner}: {skipped.reason}{place}"
        lines.append("  " + one_line(line, 500))
    if len(log.skipped) > _SKIPS_SHOWN:
        lines.append(f"  and {sum(skipped.count for skipped in log.skipped[_SKIPS_SHOWN:]):,} more")
    return "\n".join(lines)


def transcript(parsed: ParsedEpisode, *, full: bool = False) -> str:
    """One episode as observation and action pairs."""
    return "\n".join(_transcript(parsed, full, Quoter(parsed.episode)))


def _remarks(parsed: ParsedEpisode, t: int, quoter: Quoter) -> Iterator[str]:
    """What eelma makes of a step."""
    step = parsed.episode.steps[t]
    if step.action is not None:
        own = parsed.at(t)
        yield "reply" if own.kind == "reply" else f"tool {quoter.tool(t, own.tool)}"
        if own.failed:
            yield "failed"
        if any(loop.start <= t <= loop.end for loop in parsed.loops):
            yield "in a loop"
        if own.result is None:
            yield "not scored"
    if step.reward is not None:
        yield f"reward {step.reward:g}"


def _transcript(parsed: ParsedEpisode, full: bool, quoter: Quoter) -> Iterator[str]:
    episode = parsed.episode
    width = max(shutil.get_terminal_size((120, 24)).columns, 60) - _LABEL
    length = sys.maxsize // 2 if full else _READ

    def line(label: str, text: str) -> str:
        text = text.replace("\n", "\n" + " " * _LABEL) if full else shortened(text, width)
        return f"  {label}".ljust(_LABEL) + (text if text.strip() else "(empty)")

    reward = episode.total_reward()
    facts = [] if episode.task is None else [f"task {episode.task}"]
    if reward is not None:
        facts.append(f"reward {reward:g}")
    yield one_line(", ".join([f"Episode {episode.id} of {episode.agent}", *facts]), 500)
    file = episode.steps[0].source.file if episode.steps[0].source else ""
    yield line("file", printable(file)) if full else f"  {'file':{_LABEL - 2}}{one_line(file, 500)}"
    if episode.goal is not None:
        yield line("goal", quoter.text(episode.goal, length))
    shown = episode.steps if full else episode.steps[:_STEPS_SHOWN]
    for t, step in enumerate(shown):
        place = (
            "" if step.source is None else step.source.position if step.source.file == file else step.source
        )
        heading = f"Step {t} ({place})" if place else f"Step {t}"
        remarks = ", ".join(_remarks(parsed, t, quoter))
        yield one_line(f"{heading}: {remarks}" if remarks else heading, 500)
        yield line("observation", quoter.observation(t, length))
        if full and step.reasoning:
            yield line("reasoning", quoter.text(step.reasoning, length))
        if step.action is not None:
            yield line("action", quoter.action(t, length))
    if len(shown) < len(episode.steps):
        yield f"… and {counted(len(episode.steps) - len(shown), 'more step')}. --full shows everything."
