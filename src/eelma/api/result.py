"""What a run returns: three tables, and the ways to show them."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from eelma import masking
from eelma.api import groups
from eelma.api.marking import Marking
from eelma.api.ranking import ShownRanking
from eelma.episode import Episode
from eelma.errors import EelmaError, Notice
from eelma.files import replacing_from
from eelma.findings.analysis import MEASURE_KEYS, Analysis
from eelma.findings.marks import Marks
from eelma.findings.records import (
    AgentResult,
    Correlation,
    EffectOnTarget,
    EpisodeResult,
    FailureMode,
    Line,
    NotableStep,
    Prediction,
    RunPair,
    StepResult,
)
from eelma.findings.selection import Selection, Shortlist, check_pattern
from eelma.findings.signals import LOOP
from eelma.measures import RANKERS
from eelma.measures.base import Ranking
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.readers import Skipped
from eelma.render import documents, effects, excerpts, failures, lines, tables
from eelma.render.notebook import as_cell
from eelma.render.sections import Section
from eelma.render.terminal import as_text
from eelma.render.view import View
from eelma.stored import Estimator

if TYPE_CHECKING:
    from matplotlib.figure import Figure

StrPath = str | os.PathLike[str]


class Result:
    """`agents`, `episodes` and `steps` hold the logs' text as it is. All else masks likely secrets.

    Each key that a measure has in `--json` is an attribute too, such as `steering` or `unlocks`.
    """

    def __init__(
        self,
        fitted: Analysis,
        skipped: tuple[Skipped, ...],
        estimator: Callable[[Job], Estimator | None],
        grouped: groups.Groups | None = None,
    ) -> None:
        self._fitted, self._estimator, self._grouped = fitted, estimator, grouped
        self.analysis = fitted if grouped is None else groups.regrouped(fitted, grouped)
        self.skipped = skipped

    @property
    def agents(self) -> tuple[AgentResult, ...]:
        """One record for each agent. Its `bits` are its empowerment."""
        return self.analysis.agents

    @property
    def episodes(self) -> tuple[EpisodeResult, ...]:
        return self.analysis.episodes

    @property
    def steps(self) -> Sequence[StepResult]:
        """One record for each scored step. They are made as they are read."""
        return self.analysis.steps

    @property
    def measures(self) -> dict[str, str | None]:
        """The measures that were asked for. One that cannot tell has its reason, and the others None."""
        return {name: found.reason for name, found in self.analysis.found.items()}

    @property
    def correlations(self) -> tuple[Correlation, ...]:
        """How each measure and some simple baselines go with reward."""
        return self.analysis.correlations

    @property
    def predictions(self) -> tuple[Prediction, ...]:
        """How well risk, each measure and some simple baselines tell the graded runs that failed."""
        return self.analysis.predictions

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self.analysis.warnings

    @property
    def settings(self) -> Settings:
        return self.analysis.settings

    def __getattr__(self, key: str) -> Any:
        if key not in MEASURE_KEYS:
            raise AttributeError(f"A result has no attribute {key!r}")
        value = self.analysis.keys[key]
        return ShownRanking.of_result(self.analysis, key, value) if isinstance(value, Ranking) else value

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *MEASURE_KEYS]

    def __eq__(self, other: object) -> bool:
        compared = ("settings", "skipped", "warnings", "agents", "episodes", "steps")
        return isinstance(other, Result) and all(getattr(self, n) == getattr(other, n) for n in compared)

    def review(
        self,
        *,
        top: int = 5,
        agent: str | None = None,
        tool: str | None = None,
        pattern: str | None = None,
        show_secrets: bool = False,
    ) -> "Review":
        """The steps worth reading, as `eelma.review` lists them, and then the pivotal ones."""
        return Review(self, Selection(top=top, agent=agent, tool=tool, pattern=pattern), show_secrets)

    def pivotal(
        self,
        by: str = "gain",
        *,
        top: int = 10,
        agent: str | None = None,
        tool: str | None = None,
        pattern: str | None = None,
        show_secrets: bool = False,
    ) -> tuple[NotableStep, ...]:
        """The steps of a review that are listed for their "gain" or their "influence"."""
        kinds = [listed.column for ranker in RANKERS.values() for listed in ranker.lists]
        if by not in kinds:
            raise EelmaError(f"Steps cannot be ranked by {by!r}. Choose from: {', '.join(kinds)}.")
        return self._of_kind(by, Selection(top=top, agent=agent, tool=tool, pattern=pattern), show_secrets)

    def loops(
        self, *, top: int = 10, agent: str | None = None, show_secrets: bool = False
    ) -> tuple[NotableStep, ...]:
        """The steps of a review at which the longest loops begin."""
        return self._of_kind(LOOP, Selection(top=top, agent=agent), show_secrets)

    def _of_kind(self, kind: str, selection: Selection, show_secrets: bool) -> tuple[NotableStep, ...]:
        view = View(self.analysis, selection)
        lists = (Shortlist(self.analysis, s, selection) for s in self.analysis.signals if s.kind == kind)
        with self.masking(show_secrets):
            return tuple(step for listed in lists for step in view.steps(listed))

    def runs(self, *, agent: str | None = None, show_secrets: bool = False) -> tuple[RunPair, ...]:
        """Each agent's runs with the most risk, with reasons, each beside a sounder run of its task.

        If success was not measured, they are those with the least steering for their task.
        """
        with self.masking(show_secrets):
            return tuple(map(excerpts.listed_run, View(self.analysis, Selection(agent=agent)).runs))

    def suspect_runs(self, *, agent: str | None = None, show_secrets: bool = False) -> tuple[RunPair, ...]:
        """The runs that earned the full reward and yet look wrong, by their risk without grades."""
        with self.masking(show_secrets):
            return tuple(map(excerpts.listed_run, View(self.analysis, Selection(agent=agent)).suspect_runs))

    def regroup(self, by: str | Sequence[str] | Callable[[Episode], Any]) -> "Result":
        """This result with groups of episodes in place of its agents. Nothing is fitted again.

        A group's bits are the mean of the values that its steps or episodes have. See docs/notebook.md.

        Args:
            by: A key of the metadata, such as "config.memory", or "agent", "task" or "reward". Or a list of
                those, or a function from an episode to its group. It always sees the agents as fitted.
        """
        with self.masking():
            grouped = groups.groups_of(self._fitted.job.episodes, by)
        return Result(self._fitted, self.skipped, self._estimator, grouped)

    def with_rewards(self, rewards: Any) -> "Result":
        """This result with outside rewards in place of the log's. Success learns from them. No bits change.

        Args:
            rewards: A mapping, Series, DataFrame or file that gives them by episode or task, as for `load`.
        """
        with self.masking():
            return Result(
                groups.with_rewards(self._fitted, rewards), self.skipped, self._estimator, self._grouped
            )

    def to_text(
        self, *, explain: bool = False, review: "Review | None" = None, show_secrets: bool = False
    ) -> str:
        """What the command prints. With a `review` of this result, its steps and marks follow."""
        with self.masking(show_secrets):
            return as_text(documents.result(self._view(review), explain=explain, steps=review is not None))

    def to_dict(self, *, review: "Review | None" = None, show_secrets: bool = False) -> dict[str, Any]:
        """What `--json` prints. A `review` of this result chooses the steps that it lists."""
        with self.masking(show_secrets):
            return documents.result_json(self._view(review), self.skipped)

    def to_frame(self, name: str = "agents", *, show_secrets: bool = False) -> Any:
        """A pandas DataFrame of "agents", "episodes", "steps", "comparisons" or another list of this result.

        The first three also have every measure, and a column for each key of the metadata.
        """
        with self.masking(show_secrets):
            return tables.frame(self.analysis, name)

    def plot(self, kind: str = "agents", *, measure: str | None = None) -> "Figure":
        """A Matplotlib figure: the intervals of the "agents", bits against "reward", or the "lags".

        `measure` is "steering" or "empowerment". By default it is empowerment, if that has an answer.
        """
        from eelma.render import charts  # Matplotlib is slow to import

        with self.masking():
            return charts.plot(self.analysis, kind, measure)

    def write_steps(self, path: StrPath, *, show_secrets: bool = False) -> None:
        """Write one row of CSV for each scored step."""
        with writing(self, path, show_secrets) as draft:
            tables.write_steps(self.analysis, draft)

    def write_episodes(self, path: StrPath, *, show_secrets: bool = False) -> None:
        """Write one row of CSV for each episode."""
        with writing(self, path, show_secrets) as draft:
            tables.write_episodes(self.analysis, draft)

    def write_report(
        self,
        path: StrPath,
        *,
        title: str = "eelma report",
        review: "Review | None" = None,
        show_secrets: bool = False,
    ) -> None:
        """Write one HTML file that works offline. It has the lag curve if `lags` were measured."""
        write_page(self, path, title, documents.result(self._view(review), page=True), show_secrets)

    def save(self, folder: StrPath) -> None:
        """Save the fitted estimator, for `eelma.score`."""
        if (estimator := self._estimator(self._fitted.job)) is None:
            raise EelmaError(
                f"There is no estimator to save in {folder}: "
                "that takes a learned method and enough data to fit it."
            )
        estimator.write(Path(folder))

    def masking(self, show_secrets: bool = False) -> AbstractContextManager[None]:
        """Within this block, all that is drawn masks the secrets of these logs."""
        return masking.applied(self.analysis.job.masker, show_secrets)

    def _view(self, review: "Review | None") -> View:
        return View(self.analysis) if review is None else View(self.analysis, review.selection, review.marks)

    def __repr__(self) -> str:
        with self.masking():
            return as_text(self._in_brief())

    def _repr_html_(self) -> str:
        with self.masking():
            return as_cell(self._in_brief())

    def _in_brief(self) -> list[Section]:
        said = documents.said_first(self.analysis)
        others = [notice for notice in self.warnings if notice not in said]
        return [*documents.result(View(self.analysis)), documents.warnings(others)]


@contextmanager
def writing(result: Result, path: StrPath, show_secrets: bool) -> Iterator[Path]:
    job = result.analysis.job
    with result.masking(show_secrets), replacing_from(path, (*job.episodes, *job.reference)) as draft:
        yield draft


def write_page(
    result: Result, path: StrPath, title: str, sections: Iterator[Section], show_secrets: bool
) -> None:
    """The sections are made only here, where the result's masking is in force."""
    from eelma.render import pages  # Jinja is slow to import

    with writing(result, path, show_secrets) as draft:
        draft.write_text(pages.report(title, result.analysis, sections), encoding="utf-8")


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """The steps of a result that are worth reading. Likely secrets are masked, unless it `show_secrets`."""

    result: Result
    selection: Selection
    show_secrets: bool
    caveat: str | None = None  # what limits this review
    one_screen: bool = False  # whether its text is cut to fit
    marks: Marks | None = None  # how well each measure finds the steps that `marked` was given

    def __post_init__(self) -> None:
        self.selection.check_agent(self.result.analysis.job.agents)

    @cached_property
    def _view(self) -> View:
        return View(self.result.analysis, self.selection, self.marks)

    @cached_property
    def steps(self) -> tuple[NotableStep, ...]:
        """Kind by kind, and highest first within each."""
        with self.result.masking(self.show_secrets):
            return tuple(step for listed in self._view.lists for step in self._view.steps(listed))

    @cached_property
    def failures(self) -> tuple[FailureMode, ...]:
        """Every failure mode, those in the most runs first."""
        with self.result.masking(self.show_secrets):
            return tuple(failures.records(self._view))

    @cached_property
    def effects(self) -> tuple[EffectOnTarget, ...]:
        """Every effect, those that deserve a look first."""
        with self.result.masking(self.show_secrets):
            return tuple(effects.records(self._view))

    def to_frame(self, name: str) -> Any:
        """A pandas DataFrame of the "failures", the "effects", or the "access" that runs gained."""
        with self.result.masking(self.show_secrets):
            return tables.listed_frame(self._view, name)

    def find(self, pattern: str) -> tuple[Line, ...]:
        """The steps whose action or result matches a regular expression, in any case."""
        check_pattern(pattern)
        with self.result.masking(self.show_secrets):
            return tuple(lines.matches(self._view, pattern))

    @property
    def warnings(self) -> tuple[Notice, ...]:
        return self.result.warnings

    @property
    def skipped(self) -> tuple[Skipped, ...]:
        return self.result.skipped

    def marked(self, action: str | None = None, *, result: str | None = None, table: Any = None) -> "Review":
        """The same review with `marks`: precision and recall for each measure, beside simple baselines.

        Args:
            action: A regular expression that marks the steps whose action it matches, in any case.
            result: The same for the observation that follows. If both are given, both must match.
            table: Instead, a file or a DataFrame with the columns episode and step.
        """
        return with_marks(self, Marking(action, result, table))

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        with streamed_json(self) as content:
            return {key: list(own) if isinstance(own, Iterator) else own for key, own in content.items()}

    def write_report(self, path: StrPath, *, title: str = "Review") -> None:
        """Write one HTML file that works offline."""
        sections = documents.review(self._view, self.caveat, page=True)
        write_page(self.result, path, title, sections, self.show_secrets)

    def __repr__(self) -> str:
        with self.result.masking(self.show_secrets):
            if self.one_screen:
                return documents.on_one_screen(self._view, self.caveat)
            return as_text(documents.review(self._view, self.caveat))

    def _repr_html_(self) -> str:
        with self.result.masking(self.show_secrets):
            return as_cell([*documents.review(self._view, self.caveat), documents.warnings(self.warnings)])


@contextmanager
def streamed_json(review: Review, pattern: str | None = None) -> Iterator[dict[str, Any]]:
    """What `--json` prints, with `--find` or without. Go through its iterators within the block."""
    with review.result.masking(review.show_secrets):
        view = View(review.result.analysis, review.selection, review.marks)
        if pattern is None:
            yield documents.review_json(view, review.caveat, review.skipped)
        else:
            yield documents.matches_json(lines.matches(view, pattern), view.analysis, review.skipped)


def found(review: Review, pattern: str) -> str:
    """What `--find` prints."""
    with review.result.masking(review.show_secrets):
        return as_text([lines.matching(View(review.result.analysis, review.selection), pattern)])


def with_marks(review: Review, marking: Marking) -> Review:
    with review.result.masking(review.show_secrets):
        return replace(review, marks=marking.judge(review.result.analysis))
