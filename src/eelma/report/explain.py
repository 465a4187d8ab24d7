"""The answers at length: rows of text for the terminal and the page alike, and the terminal's listings."""

from collections.abc import Iterable, Iterator, Sequence

from eelma.analysis.answers import Answers
from eelma.analysis.records import Correlation, Part, PivotalStep
from eelma.readers.log import counted
from eelma.report import findings
from eelma.report.listing import ORDERS, Listing
from eelma.report.table import columns, span
from eelma.report.text import one_line
from eelma.stats.comparisons import Comparison

Rows = Sequence[Sequence[str]]  # the first row holds the headings

_WIDTH = 100  # characters of a quoted line


def pair_rows(pairs: Iterable[Comparison]) -> Rows:
    return [("pair", "difference", "95% interval", "shared tasks", "verdict")] + [
        (
            f"{pair.first} − {pair.second}",
            f"{pair.difference:z.3f}",
            span(pair.low, pair.high),
            f"{pair.shared_tasks:,}",
            "tie" if pair.tie else "higher",
        )
        for pair in pairs
    ]


def correlation_rows(correlations: Sequence[Correlation]) -> Rows:
    def cell(found: Correlation) -> str:
        return "-" if found.rho is None else f"{found.rho:z.2f} ({found.low:z.2f} to {found.high:z.2f})"

    return [
        (f"over {counted(correlations[0].agents, 'agent')}", "with success", "with discounted reward")
    ] + [
        (words, *(cell(found) for found in correlations if found.measure == measure))
        for measure, words in findings.MEASURES.items()
    ]


def part_rows(parts: Iterable[Part], agent: str, by: str) -> Rows:
    return [("tool" if by == "tool" else "type of action", "steps", "of steps", "mean bits", "of bits")] + [
        (
            part.name,
            f"{part.steps:,}",
            f"{part.share_of_steps:.0%}",
            f"{part.bits:z.3f}",
            "-" if part.share_of_bits is None else f"{part.share_of_bits:z.0%}",
        )
        for part in parts
        if (part.agent, part.by) == (agent, by)
    ]


def _table(rows: Rows) -> str:
    return columns(rows[0], rows[1:])


def details(answers: Answers) -> str:
    """What `--explain` prints."""
    if not answers.ranked:
        return ""
    parts = []
    if answers.comparisons:
        title = f"Paired differences, corrected for {counted(len(answers.comparisons), 'pair')}"
        parts.append(f"{title}\n{_table(pair_rows(answers.comparisons))}")
    if any(found.rho is not None for found in answers.correlations):
        parts.append(f"Rank correlations\n{_table(correlation_rows(answers.correlations))}")
    for agent in answers.ranked:
        tools, types = (_table(part_rows(answers.breakdown, agent.name, by)) for by in ("tool", "type"))
        parts.append(f"Where the bits of {one_line(agent.name, 200)} come from\n{tools}\n\n{types}")
    return "\n\n".join([*parts, f"Is the score misleading? {findings.misleading(answers)}"])


def steps(listing: Listing) -> str:
    """What `--top` prints."""
    if listing.answers.evidence is None:
        return ""
    parts = []
    for by in ORDERS:
        listed = ["\n".join(_step(n, step)) for n, step in enumerate(listing.pivotal(by), 1)]
        parts += [f"Top steps by {by}", *listed] if listed else [f"Top steps by {by}: none."]
    parts += ["Longest loops"] * bool(listing.loops)
    for n, loop in enumerate(listing.loops, 1):
        head = f"{n}. {loop.length:,} steps: {loop.agent}, episode {loop.episode}, from step {loop.step}"
        head += f", and {counted(loop.duplicates, 'loop')} like it" * bool(loop.duplicates)
        lines = [*_field("repeats", loop.actions), *_field("at", [str(loop.source or "")], 1000)]
        parts.append("\n".join([one_line(head, 500), *lines]))
    return "\n\n".join(parts)


def _step(number: int, step: PivotalStep) -> Iterator[str]:
    alike = f", and {counted(step.duplicates, 'step')} like it" * bool(step.duplicates)
    yield one_line(
        f"{number}. gain {step.gain:+z.2f}, influence {step.influence:+z.2f}: "
        f"{step.agent}, episode {step.episode}, step {step.step}{alike}",
        500,
    )
    yield from _field("before", [step.observation])
    yield from _field("action", [step.action])
    change = [f"{sign} {'; '.join(p)}" for sign, p in (("+", step.added), ("-", step.removed)) if p]
    same = step.observation == step.next_observation
    yield from _field("after", change or ["(no change)" if same else step.next_observation])
    others = [
        f"{a.share:.0%} ({a.steps:,}), gain {a.gain:+z.2f}{', as here' * a.same}: {a.action}"
        for a in step.alternatives
    ]
    yield from _field("elsewhere", others or ["(no similar situation)"])
    yield from _field("at", [str(step.source or "")], 1000)


def _field(label: str, lines: Iterable[str], width: int = _WIDTH) -> Iterator[str]:
    for number, line in enumerate(filter(None, lines)):
        yield f"   {'' if number else label:11}{one_line(line, width)}"
