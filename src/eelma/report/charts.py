"""The charts of a result. Agents come highest first. `numbers` gives each its number and colour."""

from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from eelma.measures.base import AgentScore
from eelma.measures.empowerment.records import AgentResult
from eelma.report.drawing import INK, LINE, MUTED, PAPER, SERIES, Chart, styled
from eelma.report.text import one_line

_SMALL = (4.6, 3.5)  # inches: legible at the width of a phone
_BANDS = 4  # with more agents, their intervals would hide the curves


Scores = Sequence[AgentScore | AgentResult]
Numbers = Mapping[str, int]


def _colour(number: int) -> str:
    return SERIES[number % len(SERIES)]


def _badge(axes: Axes, x: float, y: float, number: int) -> None:
    order = 100 - number / 100
    axes.plot(x, y, "o", color=_colour(number), markersize=14, markeredgecolor=PAPER, zorder=order)
    style = {"color": PAPER, "fontsize": 8, "fontweight": "bold", "zorder": order}
    axes.text(x, y, str(number + 1), style, ha="center", va="center_baseline")


def intervals(agents: Scores, measure: str, numbers: Numbers, narrow: bool = False) -> Chart:
    """A narrow chart has each name above its interval, and a wide one has it to the left."""
    with styled():
        size = (_SMALL[0], 0.7 + 0.52 * len(agents)) if narrow else (10, 0.8 + 0.33 * len(agents))
        figure = Chart(figsize=size, layout="constrained")
        axes = figure.subplots()
        names = [one_line(agent.name, 48) for agent in agents]
        for row, agent in enumerate(agents):
            number = numbers[agent.name]
            axes.plot([agent.low or 0, agent.high or 0], [row, row], color=_colour(number), linewidth=2.5)
            _badge(axes, agent.bits or 0, row, number)
            if narrow:
                axes.text(0, row - 0.3, names[row], transform=axes.get_yaxis_transform())
        axes.axvline(0, color=LINE if narrow else MUTED, linewidth=0.8, zorder=0)
        axes.set_yticks([] if narrow else range(len(agents)), [] if narrow else names)
        axes.tick_params(axis="y", length=0, labelcolor=INK)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        axes.set(xlabel=f"{measure.capitalize()} (bits), with 95% interval", ylim=(len(agents) - 0.5, -0.75))
        return figure


def against_reward(
    agents: Scores, measure: str, numbers: Numbers, rewards: Mapping[str, float | None]
) -> Chart:
    with styled():
        figure = Chart(figsize=_SMALL, layout="constrained")
        axes = figure.subplots()
        for agent in agents:
            number, reward = numbers[agent.name], rewards[agent.name]
            if reward is not None:
                axes.plot([agent.low or 0, agent.high or 0], [reward] * 2, color=_colour(number), alpha=0.45)
                _badge(axes, agent.bits or 0, reward, number)
        if len(agents) == 1:  # a lone point needs a scale to be read against
            axes.update_datalim([(0, 0), (0, 1)])
        axes.margins(0.06, 0.12)
        axes.grid()
        axes.set(xlabel=f"{measure.capitalize()} (bits)", ylabel="Mean reward")
        return figure


def lag_curve(agents: Sequence[AgentResult], numbers: Numbers) -> Chart:
    with styled():
        figure = Chart(figsize=_SMALL, layout="constrained")
        axes = figure.subplots()
        for agent in agents:
            number = numbers[agent.name]
            lags, bits, low, high = zip(*((p.lag, p.bits, p.low, p.high) for p in agent.lags), strict=True)
            axes.plot(lags, bits, ".-", color=_colour(number))
            if len(agents) <= _BANDS:
                axes.fill_between(lags, low, high, color=_colour(number), alpha=0.13, linewidth=0)
        axes.set_xscale("log", base=2)
        axes.axhline(0, color=MUTED, linewidth=0.8)
        _label_ends(axes, lags[-1], {numbers[agent.name]: agent.lags[-1].bits for agent in agents})
        axes.set_xticks(lags, list(map(str, lags)))
        axes.margins(0.06, 0.08)
        axes.grid()
        axes.set(xlabel="Steps ahead", ylabel="Bits about that observation")
        return figure


def _label_ends(axes: Axes, x: float, ends: Mapping[int, float]) -> None:
    """A badge beside the end of each curve, moved up where it would cover another."""
    gap, y = axes.dataLim.height / max(11, len(ends)), -float("inf")
    for number in sorted(ends, key=ends.__getitem__):
        y = max(ends[number], y + gap)
        axes.plot([x, 1.3 * x], [ends[number], y], ":", color=_colour(number), linewidth=0.8)
        _badge(axes, 1.3 * x, y, number)


def with_key(figure: Chart, agents: Scores) -> Chart:
    """For a chart that stands alone, with no page around it to say who is who."""
    with styled():
        marks = [Line2D([], [], marker="o", linestyle="", color=_colour(n)) for n in range(len(agents))]
        names = [f"{number}  {one_line(agent.name, 40)}" for number, agent in enumerate(agents, 1)]
        figure.set_size_inches(8.5, max(4, 0.24 * len(agents)))
        figure.legend(marks, names, loc="outside right upper")
        return figure
