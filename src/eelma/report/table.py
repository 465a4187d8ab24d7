"""The table of agents, as text for the terminal."""

import io
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from eelma.errors import Notice
from eelma.measures.empowerment.records import AgentResult
from eelma.report.text import one_line, warning

_UNLIMITED = 10_000  # columns: a number is never cut or folded to fit


def columns(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table with its first column set left and the others right."""
    table = Table(box=None, pad_edge=False)
    for number, title in enumerate(header):
        table.add_column(Text(title), justify="right" if number else "left")
    for row in rows:
        table.add_row(*(Text(one_line(cell, 200)) for cell in row))
    text = io.StringIO()
    Console(file=text, width=_UNLIMITED, color_system=None, force_jupyter=False).print(table)
    return text.getvalue().rstrip("\n")


def span(low: float | None, high: float | None) -> str:
    return "-" if low is None else f"{low:z.3f} to {high:z.3f}"


def agent_rows(agents: Sequence[AgentResult]) -> list[Sequence[str]]:
    """The first row holds the headings. There are ranks only where there is something to compare."""
    rows = [("agent", "bits", "95% interval", "episodes", "steps", "mean reward", "rank")] + [
        (
            agent.name,
            "cannot tell" if agent.bits is None else f"{agent.bits:z.3f}",
            span(agent.low, agent.high),
            f"{agent.episodes:,}",
            f"{agent.steps:,}",
            "-" if agent.mean_reward is None else f"{agent.mean_reward:.2f}",
            "-".join(str(rank or "-") for rank in dict.fromkeys([agent.rank, agent.worst_rank])),
        )
        for agent in agents
    ]
    compared = sum(agent.rank is not None for agent in agents) > 1
    return [row if compared else row[:-1] for row in rows]


def lag_rows(agents: Sequence[AgentResult]) -> list[Sequence[str]]:
    rows = [(a.name, str(p.lag), f"{p.bits:z.3f}", span(p.low, p.high)) for a in agents for p in a.lags]
    return [("agent", "lag", "bits", "95% interval"), *rows]


def reasons(agents: Sequence[AgentResult]) -> list[str]:
    return [f"{one_line(agent.name, 200)}: {agent.reason}" for agent in agents if agent.reason]


def as_text(
    agents: Sequence[AgentResult],
    warnings: Iterable[Notice] = (),
    findings: Iterable[str] = (),
    lags: bool = True,
) -> str:
    tables = [agent_rows(agents), *[lag_rows(agents)] * (lags and any(agent.lags for agent in agents))]
    parts = [columns(rows[0], rows[1:]) for rows in tables]
    verdicts = {True: "passed", False: "FAILED", None: "not run"}
    checks = [
        (agent.name, check.name, "-" if check.bits is None else f"{check.bits:z.3f}", verdicts[check.passed])
        for agent in agents
        for check in agent.checks
    ]
    if checks:
        parts.append(columns(("agent", "check", "bits", "verdict"), checks))
    notes = [*findings, *_about_fit(agents), *reasons(agents)]
    return "\n\n".join([*parts, "\n".join([*notes, *map(warning, warnings)])])


def _about_fit(agents: Sequence[AgentResult]) -> list[str]:
    fitted = [agent for agent in agents if agent.ceiling is not None]
    if not fitted:
        return (
            ["Exact texts were counted, with no training."] if any(a.bits is not None for a in agents) else []
        )
    near = ", ".join(one_line(agent.name, 200) for agent in fitted if agent.near_ceiling) or "no agent"
    converged = "converged" if fitted[0].converged else "did not converge"
    return [f"Training {converged}. Near the ceiling of {fitted[0].ceiling:.1f} bits: {near}."]
