"""What a page holds of each episode apart from its text: its row in the table, and its steps' values."""

import json
import math
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from eelma.episode import Episode
from eelma.findings import tables
from eelma.findings.analysis import Analysis
from eelma.findings.notes import RUNS, StepNote
from eelma.findings.records import EPISODE_COLUMNS
from eelma.measures import RANKERS
from eelma.render import names
from eelma.render.plain import plain
from eelma.render.text import one_line, shortened
from eelma.render.viewer.catalogue import Catalogue
from eelma.stats.arrays import Floats, mean_ranks
from eelma.stats.rewards import rewards

_AGENT, _TASK, _EPISODE = 32, 36, 32  # characters of a name in a table
_KEYS, _VALUE = 40, 200  # the commonest keys of metadata, and the characters of a value or a goal
_SCORED, _FAILED, _STUCK, _MESSAGE, _CALL = 1, 2, 4, 8, 16  # a step's flags, as scripts/data.js reads them

Noted = dict[int, StepNote]  # by the number of each step that has an action


class Rows:
    def __init__(self, analysis: Analysis, catalogue: Catalogue) -> None:
        self._analysis, self._job, self._catalogue = analysis, analysis.job, catalogue
        columns = tables.step_values(analysis.found)
        self._columns = {name: values for name, values in columns.items() if not np.isnan(values).all()}
        self._tools: dict[str, int] = {}
        every = RUNS.of(self._job, with_reference=True)
        self._runs = [every[run] for run in catalogue.runs]
        self._own = catalogue.runs[: catalogue.measured]

    def index(self) -> dict[str, Any]:
        catalogue, measured = self._catalogue, list(self._measured())
        agents = {name: number for number, name in enumerate(catalogue.agents)}
        tasks = {task: number for number, task in enumerate(catalogue.tasks)}
        first = {numbers[0]: catalogue.episodes[numbers[0]] for numbers in catalogue.tasks.values()}
        goals = [shortened(catalogue.quoted(n, e.goal, 2 * _VALUE), _VALUE) for n, e in first.items()]
        labels = [episode.task or goal for episode, goal in zip(first.values(), goals, strict=True)]
        briefs, of_agent = dict[int, str](), self._job.agent[self._own]
        for agent in range(len(self._job.agents)):
            own = np.flatnonzero(of_agent == agent).tolist()
            cut = names.brief((catalogue.ids[n] for n in own), _EPISODE)
            briefs |= {n: brief for n, brief in zip(own, cut, strict=True) if brief != catalogue.ids[n]}
        episodes = [
            {
                "agent": agents[episode.agent],
                "id": catalogue.ids[number],
                **({"brief": briefs[number]} if number in briefs else {}),
                "task": tasks.get(catalogue.task[number]),
                "reference": number >= catalogue.measured,
                "count": len(episode.steps),
                "tools": self._used(number),
                "metadata": noted,
                "values": {
                    column["name"]: _rounded(values[number], 3 if "digits" in column else 6)
                    for column, values in measured
                    if number < len(values)
                },
            }
            for (number, episode), noted in zip(
                enumerate(catalogue.episodes), _metadata(catalogue.episodes), strict=True
            )
        ]
        notable = {signal.kind: signal.notable for signal in self._analysis.signals if not signal.pivotal}
        return {
            "agents": _named(list(catalogue.agents.values()), _AGENT),
            "tasks": [task | {"goal": goal} for task, goal in zip(_named(labels, _TASK), goals, strict=True)],
            "tools": list(self._tools),
            "measures": [{"name": name, "notable": notable.get(name)} for name in self._columns],
            "columns": [column for column, _ in measured],
            "episodes": episodes,
            "arrows": list(self._arrows()),
        }

    def steps(self, number: int) -> list[Any]:
        """The episode's number, its steps' flags and tools, and each measure's values at its scored steps."""
        run = self._catalogue.runs[number]
        own = slice(*self._job.starts[run : run + 2]) if run < len(self._job.episodes) else slice(0)
        values = [[_rounded(value, 2) for value in column[own].tolist()] for column in self._columns.values()]
        moves = self._read(number)
        return [number, [flags for flags, _ in moves], [tools for _, tools in moves], values]

    def notes(self, number: int) -> Noted:
        episode, run = self._catalogue.episodes[number], self._runs[number]
        last = {len(episode.steps) - 1: run.last} if run.last else {}
        return dict(zip(episode.scored(), run.scored, strict=True)) | last

    def _read(self, number: int) -> list[tuple[int, list[int]]]:
        """The flags and the tools of each step."""
        stuck = self._runs[number].looping
        moves = [(0, list[int]())] * len(self._catalogue.episodes[number].steps)
        for t, step in self.notes(number).items():
            flags = {"reply": _MESSAGE, "call": _CALL}.get(step.kind, 0)
            if t + 1 < len(moves):
                flags |= _SCORED | (_FAILED if step.failed else 0) | (_STUCK if t in stuck else 0)
            moves[t] = flags, [self._tool(number, tool) for tool in step.tools]
        return moves

    def _used(self, number: int) -> list[int]:
        tools = dict.fromkeys(tool for step in self.notes(number).values() for tool in step.tools)
        return sorted({self._tool(number, tool) for tool in tools})

    def _tool(self, number: int, name: str) -> int:
        return self._tools.setdefault(self._catalogue.quoted(number, name, names.LONGEST), len(self._tools))

    def _measured(self) -> Iterator[tuple[dict[str, Any], Floats]]:
        """The columns of the table of episodes, each with its values. The first one colours the grid."""
        job, found, runs = self._job, self._analysis.found, self._catalogue.runs
        later = []
        for name, values in tables.episode_values(job, found).items():
            if (ranker := RANKERS.get(name)) is None:
                continue
            column = {"name": EPISODE_COLUMNS[name], "meaning": ranker.episode_meaning}
            described = column | {"alarming": ranker.episode_alarms, "digits": 2}
            if found[name].reasons and not found[name].is_chance:
                meaning = "The percentage of runs that look less likely to have failed. It is no probability"
                described |= {"name": f"{column['name']} percentile", "meaning": meaning, "digits": 0}
                values = 100 * mean_ranks(values) / len(values)
            if (compared := found[name].compared) is None:
                later.append((described, values[self._own]))
                continue
            references = np.full(len(job.reference), np.nan)
            references[: len(compared) - len(values)] = compared[len(values) :]
            yield described | {"digits": 1}, np.append(values, references)[runs]
        yield {"name": "reward", "meaning": "The reward in the log"}, rewards(self._catalogue.episodes)
        for signal in (signal for signal in self._analysis.signals if signal.question):
            meaning = f"The highest {signal.kind} of its steps, in bits"
            peak = {"name": signal.kind, "meaning": meaning, "alarming": True, "digits": 1, "peak": True}
            yield peak, job.highest(signal.values)[self._own]
        yield from later
        steps = {"name": "steps", "meaning": "Steps that have an action and a result", "alarming": True}
        yield steps, np.array([len(run.scored) for run in self._runs], float)
        failures = {"name": "failures", "meaning": "Steps whose action failed", "alarming": True}
        yield failures, np.array([run.failures for run in self._runs], float)

    def _arrows(self) -> Iterator[dict[str, Any]]:
        """The map, with the episodes of its examples by number."""
        measured = self._catalogue.episodes[: self._catalogue.measured]
        numbers = {(episode.agent, episode.id): n for n, episode in enumerate(measured)}
        for findings in self._analysis.found.values():
            for entry in findings.keys.get("unlocks", ()):
                for arrow in entry["arrows"]:
                    yield {
                        **{key: arrow[key] for key in ("bits", "order", "passes_value", "before", "after")},
                        "by": [one_line(name, names.LONGEST) for name in entry["by"]],
                        "opens": one_line(arrow["opens"], names.LONGEST),
                        "examples": [
                            {step: case[f"{step}_step"] for step in ("failed", "key", "opened")}
                            | {"episode": numbers[case["agent"], case["episode"]]}
                            for case in arrow["examples"]
                            if (case["agent"], case["episode"]) in numbers
                        ],
                    }


def _named(every: list[str], width: int) -> list[dict[str, str]]:
    whole = names.distinct(every)
    return [{"name": a, "brief": b} for a, b in zip(whole, names.brief(whole, width), strict=True)]


def _rounded(value: float | None, digits: int = 3) -> float | None:
    return round(float(value), digits) if value is not None and math.isfinite(value) else None


def _metadata(episodes: Sequence[Episode]) -> Iterator[dict[str, str]]:
    """For each episode, the values of the commonest keys as short, masked text."""

    @cache
    def shown(key: str, value: str) -> tuple[str, str]:
        [(key, value)] = plain({key: value}).items()
        return shortened(key, _VALUE), shortened(value, _VALUE)

    columns = tables.metadata_columns([episode.metadata for episode in episodes], _KEYS)
    for number in range(len(episodes)):
        known = ((key, values[number]) for key, values in columns.items() if values[number] is not None)
        yield dict(shown(key, _as_text(key, value)[: 5 * _VALUE]) for key, value in known)


def _as_text(key: str, value: Any) -> str:
    if isinstance(value, str):
        return value
    [value] = plain({key: value}).values()
    return json.dumps(value, ensure_ascii=False, skipkeys=True, default=str)
