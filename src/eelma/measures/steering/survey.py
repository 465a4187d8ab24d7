"""The one look at the parsed steps. Its notes are small, and spare the classifiers another parse."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Self

from eelma.measures import tasks
from eelma.measures.bags import Census
from eelma.measures.job import Job
from eelma.measures.steering.likeness import Likeness, Traits, words_of
from eelma.measures.steering.runs import Run
from eelma.measures.steering.settings import SteeringSettings
from eelma.stats.arrays import Ints

Tools = dict[str, Counter[str]]  # for each agent, how many of its steps with each tool worked


class Notes(NamedTuple):
    runs: list[Run]
    task: Ints  # as the job's, but a run without one has a task of its own
    tools: Tools
    traits: Traits


@dataclass(frozen=True, eq=False)
class Survey:
    settings: SteeringSettings
    task: Ints
    census: Census | None  # of the tasks whose actions hold a word, if any task has two runs

    @classmethod
    def of(cls, job: Job, settings: SteeringSettings) -> Self:
        task, census = job.own_tasks, None
        if tasks.recur(task):
            runs = (Run.of(each, settings.dialogue) for each in job.sample.parsed_runs)
            census = Census(job, task, (words_of(run, settings) for run in runs))
        return cls(settings, task, census)

    def __call__(self, part: Job) -> tuple[list[bytes], Tools, Traits]:
        runs = [Run.of(each, self.settings.dialogue) for each in part.parsed_runs]
        tools: Tools = defaultdict(Counter)
        for parsed in part.parsed_runs:
            worked = (
                s for s in parsed.scored if not (s.failed or (self.settings.dialogue and s.kind == "reply"))
            )
            tools[parsed.episode.agent].update(tool for step in worked for tool in step.action.tools)
        if self.census:
            traits = Likeness(part, runs, self.task, self.census, self.settings).traits()
        else:
            traits = Traits.of_lone_runs(part.numbers)
        return [run.outcomes for run in runs], tools, traits

    def notes(self, job: Job) -> Notes:
        parts = job.in_parts(self)
        outcomes: dict[int, bytes] = {}
        tools: Tools = defaultdict(Counter)
        for numbers, (own, used, _) in parts:
            outcomes.update(zip(numbers.tolist(), own, strict=True))
            for agent, counts in used.items():
                tools[agent].update(counts)
        runs = [Run(episode, outcomes[number]) for number, episode in enumerate(job.runs)]
        traits = Traits(*job.joined([(numbers, own) for numbers, (_, _, own) in parts]))
        return Notes(runs, self.task, tools, traits)
