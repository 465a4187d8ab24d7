"""The one look at the parsed steps. Its notes are small, and spare the classifiers another parse."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from eelma.measures import tasks
from eelma.measures.bags import Census
from eelma.measures.job import Job
from eelma.measures.steering.likeness import Likeness, Traits, words_of
from eelma.measures.steering.runs import WORKED, Run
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
        for run, parsed in zip(runs, part.parsed_runs, strict=True):
            worked = (step for step in parsed.scored if run.outcomes[step.number] == WORKED)
            tools[run.agent].update(tool for step in worked for tool in step.action.tools)
        if self.census:
            traits = Likeness(part, runs, self.task, self.census, self.settings).traits()
        else:
            zeros = np.zeros_like(part.numbers)
            traits = Traits(part.numbers, zeros, zeros, zeros.astype(bool))
        return [run.outcomes for run in runs], tools, traits

    def notes(self, job: Job) -> Notes:
        parts = job.in_parts(self)
        tools: Tools = defaultdict(Counter)
        for _, (_, used, _) in parts:
            for agent, counts in used.items():
                tools[agent].update(counts)
        arrays = [(numbers, [np.array(own, object), *traits]) for numbers, (own, _, traits) in parts]
        outcomes, *traits = job.joined(arrays)
        return Notes(list(map(Run, job.runs, outcomes)), self.task, tools, Traits(*traits))
