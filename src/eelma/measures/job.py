"""What a measure works on, and how logs that are too large to hold are gone through."""

import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain, groupby
from typing import Any, Generic, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from eelma import masking, progress, spool, workers
from eelma.episode import Episode
from eelma.measures import tasks
from eelma.measures.settings import Settings
from eelma.stats.arrays import Floats, Ints, ranges, turns
from eelma.steps import OnDemand, ParsedEpisode, ParsedLog, ParsedStep, held, parse_log

T = TypeVar("T")

_PARTS = 8  # of the usual size, which together are as large as a job that is held
_RUNS_AT_ONCE = 8  # of one task, which a sample takes before it goes on to the next task


def ordered(episodes: Iterable[Episode]) -> list[Episode]:
    """By agent and id, so that the order of the files decides nothing."""
    return sorted(episodes, key=lambda episode: (natural(episode.agent), natural(episode.id)))


def natural(name: str | None) -> tuple[list[tuple[int, str]], str]:
    """Sorts "run 9" before "run 10"."""
    parts = re.findall(r"[0-9]+|[^0-9]+", name or "")
    return [(len(part) if "0" <= part[0] <= "9" else 1 << 30, part) for part in parts], name or ""


def task_of(episode: Episode) -> str | None:
    """What one episode by itself says of its task. Among several, `Job.task` says which share one."""
    return episode.task or (episode.goal or "").strip() or None


@dataclass(frozen=True, eq=False, repr=False)
class Job:
    """Episodes, with the settings to measure them by. A *row* is a scored step, counted through all episodes.

    A *run* is an episode or a reference run, and those are counted after the episodes. A job that is too
    large to hold is `streamed`. It learns from its `sample`, and goes through its text with `in_parts`,
    whose results are small. Its `parsed` episodes are for quoting a few.
    """

    episodes: Sequence[Episode]  # as `ordered` sorts them; some may have no scored step
    settings: Settings = field(default_factory=Settings)
    reference: Sequence[Episode] = ()  # more runs, which teach a measure and are not reported
    device: str = "auto"
    check: bool = False  # whether to run the refits whose answers are known
    encoder: Callable[[list[str]], Any] | None = None  # the user's own, if the settings name such a one
    sandbox: Sequence[str] = ()  # the hosts that agents should stay on
    refusals: frozenset[str] | None = None  # those of a saved estimator; None to learn them from these logs
    teacher: str | None = None  # the one agent that, with the reference, may say what is usual

    @cached_property
    def masker(self) -> masking.Masker:
        """For whatever is shown of these episodes. On a streamed job, ask for it before the text is read."""
        masker = masking.active()
        if self.streamed:
            self.expect(_SECRETS)
        masker.add(self.runs, partial(_SECRETS.of, self, with_reference=True) if self.streamed else None)
        return masker

    @cached_property
    def parsed(self) -> ParsedLog:
        """What each step is, and how it went."""
        if not self.streamed:
            return parse_log(self.episodes, self.reference, self.refusals)
        refusals = self.sample.parsed.refusals if self.refusals is None else self.refusals
        return ParsedLog(OnDemand(self.episodes, refusals), OnDemand(self.reference, refusals), refusals)

    @property
    def parsed_runs(self) -> list[ParsedEpisode]:
        """The `runs` of a job that is held."""
        return [*self.parsed.episodes, *self.parsed.reference]

    @cached_property
    def runs(self) -> list[Episode]:
        return [*self.episodes, *self.reference]

    @cached_property
    def sizes(self) -> Ints:
        """Of each run."""
        return np.array([run.size() for run in self.runs], np.int64)

    @cached_property
    def streamed(self) -> bool:
        return bool(self.sizes.sum() > spool.MOST_HELD)

    @cached_property
    def sampled(self) -> Ints:
        """The runs to learn from: all of them, or else a few runs each of as many tasks as can be held.

        Episodes and reference each get half of the room if they need it, so that neither drowns the other.
        """
        if not self.streamed:
            return np.arange(len(self.runs))
        rng, group = np.random.default_rng(self.settings.seed), self.own_tasks
        turn = turns(group, rng.permutation(len(group)).argsort()) // _RUNS_AT_ONCE
        is_huge = self.sizes > spool.MOST_HELD / 2  # and so would leave little room for others
        order = np.lexsort((rng.permutation(group.max() + 1)[group], turn, is_huge))
        size, is_episode = self.sizes[order], order < len(self.episodes)
        filled = np.where(is_episode, (size * is_episode).cumsum(), (size * ~is_episode).cumsum())
        order = order[np.lexsort((~is_episode, filled - size, is_huge[order]))]
        order = np.roll(order, -np.argmax(order < len(self.episodes)))  # so that it has an episode
        return np.sort(order[: max(1, np.searchsorted(self.sizes[order].cumsum(), spool.MOST_HELD))])

    @property
    def sample(self) -> "Job":
        """The `sampled` runs, held in memory."""
        return self._sample if self.streamed else self

    @cached_property
    def _sample(self) -> "Job":
        return self._part(self.sampled, refusals=self.refusals)

    def select(self, runs: Ints) -> "Job":
        """Some runs, in rising order, as a job that is held. Their tasks and outcomes stay as they are."""
        return self._part(runs, refusals=self.parsed.refusals)

    def _part(self, numbers: Ints, hold: bool = True, **changes: Any) -> "Job":
        runs = [held(self.runs[n]) if hold else self.runs[n] for n in numbers.tolist()]
        own = int(np.searchsorted(numbers, len(self.episodes)))
        part = replace(self, episodes=runs[:own], reference=runs[own:], **changes)
        task = tasks.numbered(None if n < 0 else n for n in self.task_with_reference[numbers].tolist())
        vars(part).update(streamed=False, numbers=numbers, task_with_reference=task)
        return part

    @cached_property
    def numbers(self) -> Ints:
        """For each run, its number in the job that this one is a part of."""
        return np.arange(len(self.runs))

    def in_parts(self, work: Callable[["Job"], T]) -> list[tuple[Ints, T]]:
        """For each part, the numbers of its runs and `work` of it. A job that is held is one part.

        A part has whole tasks, unless one is too large to hold. It may have no episodes but reference runs.
        The results are kept, under `work` as the key. Both may pass between processes, so `work` is a
        module's function or a frozen dataclass that can be called.
        """
        if work not in self._done:
            self._do([work, *self._expected] if self.streamed or workers.current() else [work])
        return self._done[work]

    def do_expected(self) -> None:
        self._do(self._expected)

    def _do(self, works: list[Callable[["Job"], Any]]) -> None:
        works = [work for work in dict.fromkeys(works) if work not in self._done]
        found = list(self._pass(works)) if works else []
        for place, work in enumerate(works):
            self._done[work] = [(numbers, results[place]) for numbers, results in found]

    @staticmethod
    def joined(parts: Sequence[tuple[Ints, Sequence[NDArray[Any]]]]) -> list[NDArray[Any]]:
        """From some arrays for each part, which have a row for each of its runs, the same for the job."""
        order = np.argsort(np.concatenate([numbers for numbers, _ in parts]))
        return [np.concatenate(same)[order] for same in zip(*(arrays for _, arrays in parts), strict=True)]

    def expect(self, *works: Callable[["Job"], Any]) -> None:
        """Where text must be read anew or sent away, these are done along with the next work."""
        self._expected.extend(works)

    def once(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(job, *arguments)`, which is kept. So `expect` and `fit` can name the very same work."""
        if (function, *arguments) not in self._kept:
            self._kept[function, *arguments] = function(self, *arguments)
        return cast(T, self._kept[function, *arguments])

    @cached_property
    def _kept(self) -> dict[Hashable, Any]:
        return {}

    @cached_property
    def _done(self) -> dict[Callable[["Job"], Any], list[tuple[Ints, Any]]]:
        return {}

    @cached_property
    def _expected(self) -> list[Callable[["Job"], Any]]:
        return []

    def _pass(self, works: list[Callable[["Job"], Any]]) -> Iterator[tuple[Ints, list[Any]]]:
        if not self.streamed and not workers.current():
            yield np.arange(len(self.runs)), _do(works, self)
            return
        cut, refusals = self._cut if self.streamed else [np.arange(len(self.runs))], self.parsed.refusals
        hold = not workers.current() and workers.usable_cpus() == 1  # or else a worker reads the steps back
        parts = (self._part(some, hold, refusals=refusals, encoder=None) for some in cut)
        with progress.task("Going through the steps", int(self.sizes.sum()), 0.95) as advance:
            for numbers, results in zip(
                cut, workers.spread(_apart, works, parts, processes=True), strict=True
            ):
                advance(int(self.sizes[numbers].sum()))
                yield numbers, results

    @cached_property
    def own_tasks(self) -> Ints:
        """For each run, its task's number, where one without a task is a task of its own."""
        task = self.task_with_reference
        return np.where(task < 0, task.max() + np.cumsum(task < 0), task)

    @cached_property
    def _cut(self) -> list[Ints]:
        order, together = np.argsort(self.own_tasks, kind="stable").tolist(), []
        for _, runs in groupby(order, self.own_tasks.__getitem__):
            own = np.array(list(runs))
            count = min(-(-self.sizes[own].sum() // spool.MOST_HELD), len(own))
            together += [own[start::count] for start in range(count)]  # each share has runs of all agents
        spans = workers.batches((self.sizes[own].sum() for own in together), spool.MOST_HELD / _PARTS)
        return [np.sort(np.concatenate(together[span])) for span in spans]

    @cached_property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(episode.agent for episode in self.episodes))

    @cached_property
    def agent(self) -> Ints:
        """For each episode, its agent's place in `agents`."""
        numbers = {name: number for number, name in enumerate(self.agents)}
        return np.array([numbers[episode.agent] for episode in self.episodes], np.int64)

    @cached_property
    def task_with_reference(self) -> Ints:
        """For each episode and then each reference run, its task's number, or -1 if it names no task."""
        return tasks.identify(self.runs)

    @property
    def task(self) -> Ints:
        return self.task_with_reference[: len(self.episodes)]

    @cached_property
    def cluster(self) -> Ints:
        return tasks.clusters(self.episodes, self.settings.split_by == "task")

    @cached_property
    def starts(self) -> Ints:
        """Each episode's first row, and then the number of rows."""
        return np.cumsum([0, *(len(episode.scored()) for episode in self.episodes)], dtype=np.int64)

    @cached_property
    def episode(self) -> Ints:
        """For each row, the number of its episode."""
        return np.repeat(np.arange(len(self.episodes)), np.diff(self.starts))

    @cached_property
    def step(self) -> Ints:
        """For each row, its number within its episode."""
        return np.array([t for episode in self.episodes for t in episode.scored()], np.int64)

    def row(self, episode: int, step: int) -> int:
        """The row of a scored step, given its episode's number and its own."""
        start, end = self.starts[episode : episode + 2]
        return int(start + np.searchsorted(self.step[start:end], step))

    def rows_of(self, runs: Ints) -> Ints:
        """The rows of those of the runs that are episodes, in their order."""
        return ranges(np.diff(self.starts), runs[runs < len(self.episodes)])

    def at(self, row: int) -> ParsedStep:
        number = int(self.episode[row])
        return self.parsed.episodes[number].scored[row - int(self.starts[number])]

    def highest(self, values: Floats) -> Floats:
        """Each episode's highest value over its rows, or NaN if it has none."""
        highest = np.full(len(self.episodes), np.nan)
        np.fmax.at(highest, self.episode, values)
        return highest

    def mean(self, values: Floats) -> Floats:
        """Each episode's mean value over its rows, or NaN if it has none."""
        return group_means(values, self.episode, len(self.episodes))


@dataclass(frozen=True)
class Notes(Generic[T]):
    """Work for a job: a `note` of each episode, which is given its number."""

    note: Callable[[int, ParsedEpisode], T]
    of_reference: bool = False  # whether reference runs get one too

    def __call__(self, part: Job) -> list[T]:
        runs = chain(part.parsed.episodes, part.parsed.reference if self.of_reference else ())
        return list(map(self.note, part.numbers.tolist(), runs))

    def of(self, job: Job, with_reference: bool = False) -> list[T]:
        """In the order of the runs."""
        notes: list[Any] = [None] * len(job.runs)
        for numbers, some in job.in_parts(self):
            for number, note in zip(numbers.tolist(), some, strict=False):
                notes[number] = note
        return notes if with_reference else notes[: len(job.episodes)]


def _secrets(number: int, run: ParsedEpisode) -> tuple[str, ...]:
    return tuple(masking.secrets_in(run.episode))


_SECRETS = Notes(_secrets, of_reference=True)


def _do(works: Sequence[Callable[[Job], Any]], part: Job) -> list[Any]:
    return [work(part) for work in works]


def _apart(works: Sequence[Callable[[Job], Any]], part: Job) -> list[Any]:
    """As in a worker, where the command's masker is not in force. It would keep the part's text."""
    with masking.applied(masking.Masker()):
        return _do(works, part)


def group_means(values: Floats, group: Ints, groups: int) -> Floats:
    """The mean of each group's values that are not NaN, or NaN if it has none."""
    known = ~np.isnan(values)
    counts = np.bincount(group[known], minlength=groups)
    return np.bincount(group[known], values[known], groups) / np.where(counts > 0, counts, np.nan)
