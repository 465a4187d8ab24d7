"""Fitting, scoring, following and saving."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from eelma.digests import digest
from eelma.episode import Episode, Step
from eelma.measures.base import Findings, Part, Reading
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.measures.unlock import arrows, records, signs
from eelma.measures.unlock.arrows import Arrow, Tries
from eelma.measures.unlock.history import History, Run, tool_of
from eelma.measures.unlock.scoring import NOTHING, Credit, Rules, Scorer, bits, reading
from eelma.measures.unlock.settings import UnlockSettings
from eelma.stats.arrays import Floats
from eelma.steps import ParsedEpisode, ParsedStep

SETTINGS = UnlockSettings()

_MANY_TASKS = 10  # with fewer, the runs themselves are all the variety there is


@dataclass(frozen=True, eq=False)
class Model:
    rules: Rules
    usual: Floats

    def follow(self, agent: str, task: str | None, goal: str | None) -> "Follower":
        return Follower(self.rules)

    def dump(self) -> Part:
        values, counts = np.unique(self.usual, return_counts=True)
        description = {
            "settings": asdict(self.rules.settings),
            "arrows": [
                {"by": list(arrow.by), "opens": arrow.opens, "worth": arrow.worth, **records.evidence(arrow)}
                for arrow in self.rules.arrows
            ],
            "names": dict(self.rules.names),
            "signs": {
                key: {"actions": worth.actions, "empty": sorted(worth.empty)}
                for key, worth in self.rules.worths.items()
            },
        }
        return Part(description, {"usual_values": values, "usual_counts": counts})


class Follower:
    def __init__(self, rules: Rules) -> None:
        self._names, self._scorer = rules.names, Scorer(rules)

    def add(self, step: Step, settled: ParsedStep | None) -> Reading | None:
        return None if settled is None else reading(settled, self._scorer.add(settled), self._names)

    def peek(self, proposed: ParsedStep) -> Reading:
        """An action unlocks nothing until it has worked."""
        return NOTHING


def load(part: Part, settings: Settings, device: str) -> Model:
    saved = part.description
    rules = Rules(
        UnlockSettings(**saved["settings"]),
        [_arrow(record) for record in saved["arrows"]],
        {key: signs.Worth(float(w["actions"]), frozenset(w["empty"])) for key, w in saved["signs"].items()},
        saved["names"],
    )
    return Model(rules, np.repeat(part.arrays["usual_values"], part.arrays["usual_counts"])[::-1])


def _arrow(record: records.Record) -> Arrow:
    fields: records.Record = {side: Tries(**record[side]) for side in ("before", "after")}
    fields["by"] = tuple(record["by"])
    return Arrow(**record | fields)


def fit(job: Job) -> tuple[Model, Findings]:
    """The rules keep what later steps showed, so the fitted steps get the bits that new ones would."""
    settings = SETTINGS
    everything = [*job.parsed.episodes, *job.parsed.reference]
    sample = _sample(everything, job.settings.seed, settings.most_steps)
    tasks = _tasks(job, sample)
    history = History(
        [Run(everything[n].scored, task) for n, task in zip(sample, tasks, strict=True)], settings
    )
    found = arrows.find(history)
    worths = signs.worths([run.steps for run in history.runs], settings)
    rules = Rules(settings, found, worths, _names(history, found))
    findings = _findings(rules, job, [job.episodes[n] for n in sample if n < len(job.episodes)])
    return Model(rules, np.sort(findings.steps["unlock"])[::-1]), findings


def score(model: Model, job: Job) -> Findings:
    """The map is the saved one, without its examples."""
    return _findings(model.rules, job, ())


def _sample(episodes: Sequence[ParsedEpisode], seed: int, most_steps: int) -> list[int]:
    sizes = np.array([len(episode.scored) for episode in episodes], np.int64)
    order = np.random.default_rng(seed).permutation(len(episodes))
    return sorted(order[: np.searchsorted(sizes[order].cumsum(), most_steps) + 1].tolist())


def _tasks(job: Job, sample: list[int]) -> list[int]:
    """Equal for runs that are not independent."""
    known = job.task_with_reference.tolist()
    tasks = [known[number] if known[number] >= 0 else -1 - number for number in sample]
    return tasks if len(set(tasks)) >= _MANY_TASKS else sample


def _names(history: History, found: Sequence[Arrow]) -> dict[str, str]:
    """A command that is always one word may be a password, typed at a question that was not recognised."""
    on_map = {key for arrow in found for key in (*arrow.by, arrow.opens)}
    if not on_map:
        return {}
    requests = {step.request for run in history.runs for step in run.steps}
    tools = {tool for action in requests if action.kind == "call" for tool in action.tools}
    tools.update(
        a.program for a in requests if (a.scripts or [a.body])[0].strip().lower() != a.program.lower()
    )
    names = {digest(key): tool_of(key) for key in history.worked if digest(key) in on_map}
    return {key: name if name in tools else "(command)" for key, name in names.items()}


def _findings(rules: Rules, job: Job, examples: Sequence[Episode]) -> Findings:
    steps, credits = job.parsed.rows, list[Credit]()
    for episode in job.parsed.episodes:
        credits += map(Scorer(rules).add, episode.scored)
    values = [bits(credit.opens) for credit in credits]
    keys = records.the_map(rules, examples) | {"unlock_tools": records.by_tool(steps, values)}
    return Findings(
        steps={"unlock": np.array(values, np.float64)},
        reading=lambda row: reading(steps[row], credits[row], rules.names),
        keys=keys,
        tables=records.tables(keys, rules.settings.fewest_runs),
    )
