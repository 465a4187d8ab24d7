"""A result in a notebook: a table, DataFrames and plots."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from html import escape
from typing import TYPE_CHECKING, Any

from eelma.analysis.answers import Answers
from eelma.episode import Source
from eelma.errors import EelmaError, Notice, require
from eelma.report import agents, findings
from eelma.report.listing import Listing
from eelma.report.plain import plain
from eelma.report.text import one_line, printable, warning

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def as_html(listing: Listing, warnings: Iterable[Notice]) -> str:
    header, *rows = agents.agent_rows(listing.answers)
    cells = ["".join(f"<th>{title}</th>" for title in header)]
    cells += ["".join(f"<td>{escape(one_line(cell, 200))}</td>" for cell in row) for row in rows]
    notes = [*findings.in_brief(listing), *agents.notes(listing.answers), *map(warning, warnings)]
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><tr>{"</tr><tr>".join(cells)}</tr></table>'
        f"{''.join(f'<p>{escape(printable(note))}</p>' for note in notes)}</div>"
    )


def frame(kind: type, records: Iterable[Any]) -> Any:
    """A DataFrame with a column for each field of a kind of record."""
    pandas, names = require("pandas", "pandas", "A DataFrame"), [field.name for field in fields(kind)]
    return pandas.DataFrame(
        [[_shown(name, getattr(record, name)) for name in names] for record in records], columns=names
    )


def _shown(name: str, value: Any) -> Any:
    """A step's texts have been masked already."""
    if isinstance(value, Source):
        return Source(**plain(value))
    return (
        plain(value) if isinstance(value, str | Mapping) and name not in ("observation", "action") else value
    )


def plot(kind: str, answers: Answers) -> "Figure":
    from eelma.report import charts

    if kind not in ("agents", "reward", "lags"):
        raise EelmaError(f"There is no plot {kind!r}. Choose from: agents, reward, lags.")
    if answers.lead is None:
        raise EelmaError("There is nothing to plot: no agent has an estimate. Add episodes.")
    measure = "empowerment" if answers.ranked else answers.lead
    ranked: charts.Scores = answers.ranked or answers.rankings[measure].ranked
    numbers = {agent.name: number for number, agent in enumerate(ranked)}
    if kind == "agents":
        return charts.intervals(ranked, measure, numbers)
    if kind == "lags":
        if not (answers.ranked and answers.ranked[0].lags):
            raise EelmaError("The lags were not measured. Estimate empowerment again with lags=True.")
        return charts.with_key(charts.lag_curve(answers.ranked, numbers), ranked)
    rewards = {agent.name: agent.mean_reward for agent in answers.agents}
    if all(rewards[agent.name] is None for agent in ranked):
        raise EelmaError("The logs hold no rewards to plot. Add them with eelma.load(..., rewards=FILE).")
    return charts.with_key(charts.against_reward(ranked, measure, numbers, rewards), ranked)
