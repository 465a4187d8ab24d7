"""What `grade` shows: how the runs were drawn, and a page in which to grade them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from eelma.digests import digest
from eelma.episode import Episode
from eelma.errors import counted
from eelma.findings.analysis import Analysis
from eelma.measures.job import Job
from eelma.readers.sheet import KEY, Sheet
from eelma.render.table import columns
from eelma.render.text import printable


class Drawn(NamedTuple):
    """One agent's part of a sheet. `margin` is half the widest 95% interval, once all of it is graded."""

    name: str
    episodes: int
    drawn: int
    graded: int
    margin: float | None


def summary(agents: Sequence[Drawn], added: int, path: Path) -> str:
    rows = [
        (name, *(f"{count:,}" for count in counts), "too few" if margin is None else f"±{margin:.2f}")
        for name, *counts, margin in agents
    ]
    name, total = printable(str(path)), sum(agent.drawn for agent in agents)
    return (
        f"Added {counted(added, 'run')} to {name}, which has {total:,} in all.\n\n"
        f"{columns(['agent', 'runs', 'drawn', 'graded', 'interval'], rows)}\n\n"
        "The interval is the 95% interval of a success rate near 0.5, once the drawn runs are graded.\n"
        "Fill the column `reward` from the top, with 1 for success, 0 for failure, or a share such as 0.5.\n"
        "You may stop anywhere, but skip no run.\n"
        f"Then run `eelma estimate` or `eelma gate` with --rewards {name}."
    )


def page(episodes: Sequence[Episode], sheet: Sheet, rows: Sequence[int], path: Path) -> str:
    """The runs are numbered as in the sheet, and stripped of all that could sway a grade."""
    from eelma.render import pages  # Jinja is slow to import

    blind = [
        Episode([replace(s, reward=None, source=None) for s in episode.steps], id=str(n), goal=episode.goal)
        for n, episode in enumerate(episodes, 1)
    ]
    held = {
        "name": path.name,
        "id": digest(str(path.resolve())),
        "delimiter": sheet.delimiter,
        "table": sheet.table,
        "rows": rows,
        "reward": sheet.columns["reward"],
        "key": sheet.columns[KEY],
    }
    return pages.grading(Analysis(Job(blind), {}), held)
