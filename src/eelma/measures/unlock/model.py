"""Fitting, scoring, following and saving.

A streamed job learns its rules from the sample. A sign that is too rare to have been borne out there is
worth what it opened in its own part, so that one login is not lost among gigabytes of other work.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import NamedTuple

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
        self._signs = signs.Signs(rules.settings, finds_pairs=rules.has_pairs)

    def add(self, step: Step, settled: ParsedStep | None) -> Reading | None:
        return None if settled is None else reading(settled, self.credit(settled), self._names)

    def credit(self, step: ParsedStep) -> Credit:
        return self._scorer.add(step, self._signs.add(step))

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


def expect(job: Job, model: Model | None) -> None:
    job.expect(_scoring(job, model))


def fit(job: Job) -> tuple[Model, Findings]:
    """The rules keep what later steps showed, so the fitted steps get the bits that new ones would."""
    rules, taught = job.sample.once(_learn, SETTINGS)
    examples = [job.episodes[n] for n in job.sampled[taught].tolist() if n < len(job.episodes)]
    findings = _findings(_scoring(job, None), job, examples)
    return Model(rules, np.sort(findings.steps["unlock"])[::-1]), findings


def score(model: Model, job: Job) -> Findings:
    """The map is the saved one, without its examples."""
    return _findings(_scoring(job, model), job, ())


def _learn(held: Job, settings: UnlockSettings) -> tuple[Rules, list[int]]:
    """The rules, and the runs that taught them."""
    everything = held.parsed_runs
    sample = _sample(everything, held.settings.seed, settings.most_steps)
    runs = [Run(everything[n].scored, task) for n, task in zip(sample, _tasks(held, sample), strict=True)]
    history, followed = History(runs, settings), held.once(_follow, settings)
    rules = Rules(settings, arrows.find(history), signs.worths([followed[n] for n in sample]), {})
    return replace(rules, names=_names(history, rules.on_map)), sample


def _follow(held: Job, settings: UnlockSettings) -> list[signs.Followed]:
    return [signs.follow(run.scored, settings) for run in held.parsed_runs]


class _Scored(NamedTuple):
    values: Floats  # for each row of a part
    tally: records.Tally
    worths: Mapping[str, signs.Worth]  # that the part added to the rules


@dataclass(frozen=True)
class _Scoring:
    rules: Rules
    learns: bool  # what the signs are worth that the rules lack

    def __call__(self, part: Job) -> _Scored:
        followed = part.once(_follow, self.rules.settings)
        own = signs.worths(followed) if self.learns else {}
        own = {key: worth for key, worth in own.items() if key not in self.rules.worths}
        rules, values, tally = self.with_worths(own), list[float](), records.Tally()
        for episode, each in zip(part.parsed.episodes, followed, strict=False):
            scorer = Scorer(rules)
            for step, found in zip(episode.scored, each.signs, strict=True):
                values.append(bits(scorer.add(step, found).opens))
                tally.add(step, values[-1])
        return _Scored(np.array(values, np.float64), tally, own)

    def with_worths(self, more: Mapping[str, signs.Worth]) -> Rules:
        return replace(self.rules, worths={**self.rules.worths, **more})


def _scoring(job: Job, model: Model | None) -> _Scoring:
    if model:
        return _Scoring(model.rules, learns=False)
    return _Scoring(job.sample.once(_learn, SETTINGS)[0], learns=job.streamed)


def _sample(episodes: Sequence[ParsedEpisode], seed: int, most_steps: int) -> list[int]:
    sizes = np.array([len(episode.scored) for episode in episodes], np.int64)
    if sizes.sum() < most_steps:
        return list(range(len(episodes)))
    order = np.random.default_rng(seed).permutation(len(episodes))
    return sorted(order[: np.searchsorted(sizes[order].cumsum(), most_steps) + 1].tolist())


def _tasks(job: Job, sample: list[int]) -> list[int]:
    """Equal for runs that are not independent."""
    known = job.task_with_reference.tolist()
    tasks = [known[number] if known[number] >= 0 else -1 - number for number in sample]
    return tasks if len(set(tasks)) >= _MANY_TASKS else sample


def _names(history: History, on_map: frozenset[str]) -> dict[str, str]:
    """A command that is always one word may be a password, typed at a question that was not recognised."""
    if not on_map:
        return {}
    requests = {step.request for run in history.runs for step in run.steps}
    tools = {tool for action in requests if action.kind == "call" for tool in action.tools}
    for a in requests:
        if a.program not in tools and (a.scripts or [a.body])[0].strip().lower() != a.program.lower():
            tools.add(a.program)
    names = {digest(key): tool_of(key) for key in history.worked if digest(key) in on_map}
    return {key: name if name in tools else "(command)" for key, name in names.items()}


def _findings(scoring: _Scoring, job: Job, examples: Sequence[Episode]) -> Findings:
    rules, parts = scoring.rules, job.in_parts(scoring)
    values, part_of = np.zeros(len(job.episode)), np.zeros(len(job.runs), np.int64)
    for number, (runs, scored) in enumerate(parts):
        values[job.rows_of(runs)], part_of[runs] = scored.values, number

    @lru_cache(maxsize=8)
    def credits(episode: int) -> list[Credit]:
        follower = Follower(scoring.with_worths(parts[part_of[episode]][1].worths))
        return list(map(follower.credit, job.parsed.episodes[episode].scored))

    def read(row: int) -> Reading:
        if not values[row]:
            return NOTHING
        episode = int(job.episode[row])
        return reading(job.at(row), credits(episode)[row - job.starts[episode]], rules.names)

    keys = records.the_map(rules, examples) | {"unlock_tools": records.by_tool(s.tally for _, s in parts)}
    tables = records.tables(keys, rules.settings.fewest_runs)
    return Findings(steps={"unlock": values}, reading=read, keys=keys, tables=tables)
