"""What a reader has asked to see of an analysis."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal

from eelma.findings.analysis import Analysis
from eelma.findings.marks import Marks
from eelma.findings.records import NotableStep
from eelma.findings.runs import Listed, lowest, side_by_side
from eelma.findings.selection import Selection, Shortlist
from eelma.measures.base import Origin, Reading
from eelma.render import excerpts
from eelma.render.quoting import Quoter
from eelma.render.sections import At
from eelma.render.text import one_line

ON_PAGE = 20  # the fewest failure modes, effects or runs that a page has room for
_RUNS, _MOST_RUNS = 3, 90  # of each agent, and in all
_FEWEST_RUNS = 10  # that there is room for, however few the agents are


@dataclass(frozen=True, eq=False, repr=False)
class View:
    analysis: Analysis
    selection: Selection = field(default_factory=Selection)
    marks: Marks | None = None
    brief: bool = False  # whether each entry is cut to a few lines
    sifted: bool = False  # whether what is routine is only counted

    def __post_init__(self) -> None:
        self.selection.check_agent(self.analysis.job.agents)

    @cached_property
    def lists(self) -> list[Shortlist]:
        """The steps to read, kind by kind."""
        selection = replace(self.selection, top=self.few)
        return [Shortlist(self.analysis, signal, selection, self.sifted) for signal in self.analysis.signals]

    @property
    def few(self) -> int:
        """How many single steps or runs a list has. In brief, they give way to what many runs share."""
        return (self.selection.top + 1) // 2 if self.brief else self.selection.top

    @cached_property
    def admits(self) -> Callable[[int, int], bool]:
        return self.selection.admitting(self.analysis.job)

    def at(self, episode: int, step: int) -> At:
        return self.analysis.job.episodes[episode], step

    def place(self, episode: int, step: int) -> dict[str, Any]:
        run = self.analysis.job.episodes[episode]
        return {"agent": run.agent, "episode": run.id or "", "step": step}

    def who(self, episode: int) -> str:
        """As much of a run's name as tells it from the others."""
        job, run = self.analysis.job, self.analysis.job.episodes[episode]
        name = f"episode {one_line(run.id or '', 200)}" if len(job.episodes) > 1 else ""
        return f"{one_line(run.agent, 200)}, {name}" if len(job.agents) > 1 else name

    def where(self, episode: int, step: int) -> str:
        return ", ".join(filter(None, [self.who(episode), f"step {step}"]))

    @cached_property
    def quoter(self) -> Callable[[int], Quoter]:
        """For an episode's number."""
        episodes = self.analysis.job.episodes
        return lru_cache(1024)(lambda number: Quoter(episodes[number]))

    def line(
        self, episode: int, t: int, side: Literal["observation", "action"], text: str, *values: str
    ) -> str:
        """A part of a step's text, masked as it is within the whole."""
        reading = Reading(0, "", (Origin(t, side, 0, text, values),))
        return self.quoter(episode).reading(t, reading).origins[0].text

    def steps(self, listed: Shortlist) -> list[NotableStep]:
        return [excerpts.step(self.analysis, listed.signal, group) for group in listed.groups]

    @cached_property
    def runs(self) -> list[Listed]:
        """The runs to read first: by their risk, or else by the first measure that compares episodes."""
        job, values, agent = self.analysis.job, self.analysis.compared, self.selection.agent
        if risks := self.analysis.risks:
            return list(islice(risks.riskiest(self._runs_of_an_agent, agent), _MOST_RUNS))
        pairs = () if values is None else lowest(job, values, _RUNS)
        own = (pair for pair in pairs if agent in (None, job.episodes[pair[0]].agent))
        return [Listed(side_by_side(job, pair, values)) for pair in islice(own, _MOST_RUNS)]

    @cached_property
    def suspect_runs(self) -> list[Listed]:
        """Those that were rewarded but look wrong."""
        risks = self.analysis.risks
        found = risks.suspect(self._runs_of_an_agent, self.selection.agent) if risks else ()
        return list(islice(found, _FEWEST_RUNS))

    @property
    def _runs_of_an_agent(self) -> int:
        agents = 1 if self.selection.agent else len(self.analysis.job.agents)
        return max(_RUNS, _FEWEST_RUNS // agents)
