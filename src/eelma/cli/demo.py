"""`eelma demo`: estimates beside exact values."""

from contextlib import suppress
from pathlib import Path

import click

from eelma.cli._output import deliver

_EPISODES = 400
# Each agent's chance of taking a best move.
_AGENTS = {"random": 0.0, "weak": 0.4, "fair": 0.6, "good": 0.8, "perfect": 1.0}


@click.command("demo")
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="Play other episodes."
)
@click.option(
    "--report",
    type=Path,
    default="eelma-demo.html",
    show_default=True,
    metavar="F.html",
    help="The report to write.",
)
def command(seed: int, report: Path) -> None:
    """Estimate built-in agents, beside their exact values."""
    from dataclasses import replace
    from statistics import fmean

    from eelma.agents import Scripted, exact, rollouts
    from eelma.pipeline import estimate
    from eelma.report.table import columns, span
    from eelma.worlds import Gridworld

    world = Gridworld(size=5, boxes=3)
    agents = {name: Scripted(skill) for name, skill in _AGENTS.items()}
    played = {name: rollouts(world, agent, _EPISODES, name=name, seed=seed) for name, agent in agents.items()}
    step = played["perfect"][0].steps[0]
    seen = step.observation.replace("\n", "\n" + " " * 15)
    opening = (
        f"{len(agents)} scripted agents each play {_EPISODES} episodes on a 5 x 5 grid with a hidden goal.\n"
        "The estimate sees only the text of their logs. The exact value comes from the rules.\n\n"
        f"  observation  {seen}\n  action       {step.action}\n"
    )
    with suppress(OSError):  # the report is still to be written
        click.echo(opening)
    # With no task ids the goal is the task, as it is in the exact value of steering.
    log = [replace(episode, task=None) for episodes in played.values() for episode in episodes]
    result = estimate(log, seed=seed, lags=True)
    estimates = {agent.name: agent for agent in result.agents}
    steering = {agent.name: agent for agent in (result.steering.agents if result.steering else ())}
    truths = {name: exact(world, agent) for name, agent in agents.items()}
    rows = [
        (
            name,
            f"{estimates[name].bits:z.3f}",
            span(estimates[name].low, estimates[name].high),
            f"{truths[name].bits:.3f}",
            f"{fmean(episode.metadata['success'] for episode in played[name]):.0%}",
            f"{steering[name].bits:z.3f}",
            span(steering[name].low, steering[name].high),
            f"{truths[name].steering:.3f}",
        )
        for name in agents
    ]
    table = columns(
        ("agent", "empowerment", "95% interval", "exact", "success", "steering", "95% interval", "exact"),
        rows,
    )
    closing = (
        "\nThe more an agent's action tells about where it will be, the more empowerment it has.\n"
        "The more the place where it ends up tells about its goal, the more steering it has.\n"
        f"Open {report} in a browser for the report.\n"
        "For your own logs, run: eelma estimate PATH --report report.html"
    )
    deliver(
        [(report, lambda path: result.write_report(path, title="Five scripted agents in a Gridworld"))],
        lambda: click.echo(f"{table}\n{closing}"),
        result.warnings,
    )
