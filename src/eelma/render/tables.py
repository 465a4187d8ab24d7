"""The tables of a result, as CSV and as pandas DataFrames."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from eelma import masking, progress
from eelma.episode import Source
from eelma.errors import EelmaError, Notice, require
from eelma.findings import tables
from eelma.findings.analysis import Analysis
from eelma.findings.records import (
    EPISODE_COLUMNS,
    STEP_COLUMNS,
    Access,
    AgentResult,
    Correlation,
    EffectOnTarget,
    EpisodeResult,
    FailureMode,
    Prediction,
    StepResult,
)
from eelma.measures import MEASURES, RANKERS, STEP_SCORERS
from eelma.render import effects, failures, lines
from eelma.render.plain import plain, plain_each
from eelma.render.quoting import Quoter
from eelma.render.text import cell, guarded, shortened
from eelma.render.view import View
from eelma.stats.arrays import Ints
from eelma.stats.rewards import rewards

_FORMAT = 1
_EXCERPT = 300  # characters of an observation or action; `file` and `position` lead to the whole
SEARCHED = 8 * _EXCERPT  # characters that the excerpt is made from, and that are searched for secrets
_METADATA = 30_000  # characters: a spreadsheet's cell holds little more
_MOST_KEYS = 200  # of the metadata; there are more only where its keys are themselves data
_LONG = 200  # characters of a text that its rows share, where a column of strings would copy it for each

_TEXTS = ("kind", "tool", "observation", "action")
_OWN = [field.name for field in fields(StepResult) if field.name not in (*_TEXTS, "source")]
COLUMNS = [*_OWN, *_TEXTS, "file", "position", "format"]  # of the table of steps

_RECORDS: dict[str, type] = {
    "agents": AgentResult,
    "episodes": EpisodeResult,
    "steps": StepResult,
    "correlations": Correlation,
    "predictions": Prediction,
    "warnings": Notice,
    **{key: record for measure in MEASURES.values() for key, record in measure.records.items()},
}

_LISTS: dict[str, tuple[type, Callable[[View], Iterable[Any]]]] = {
    "failures": (FailureMode, failures.records),
    "effects": (EffectOnTarget, effects.records),
    "access": (Access, lines.access),
}

Columns = dict[str, Any]
S = TypeVar("S", bound=StepResult)


def _quoted(
    analysis: Analysis, advance: progress.Advance = lambda _: None
) -> Iterator[tuple[StepResult, Quoter]]:
    """The steps with their texts masked and cut, unless secrets are shown, each with its episode's quoter."""
    for number, episode in enumerate(analysis.job.episodes):
        quoter = Quoter(episode, SEARCHED)
        for step in analysis.steps.of_episode(number):
            yield step if masking.showing() else masked(step, quoter, step.step), quoter
        advance(1)


def masked(step: S, quoter: Quoter, t: int) -> S:
    """With its texts masked and cut. It is the quoter's step `t`."""
    seen, did = quoter.observation(t, SEARCHED), quoter.action(t, SEARCHED)
    return replace(step, tool=quoter.tool(t, step.tool), observation=seen, action=did)


def cells(step: StepResult, text: Callable[[str], str] = cell) -> dict[str, str]:
    """A step's row, by column. Its texts are taken as they are, so mask them first."""
    source = step.source or Source("", "")
    return {
        **{name: _cell(getattr(step, name), text) for name in _OWN},
        **{name: guarded(shortened(getattr(step, name)[:SEARCHED], _EXCERPT)) for name in _TEXTS},
        "file": text(source.file),
        "position": text(source.position),
        "format": str(_FORMAT),
    }


def write_steps(analysis: Analysis, path: Path) -> None:
    text = lru_cache(1024)(cell)  # the steps of an episode share most of their names
    with progress.task("Writing the steps", len(analysis.job.episodes), 1) as advance:
        _write(path, COLUMNS, (cells(step, text) for step, _ in _quoted(analysis, advance)))


def write_episodes(analysis: Analysis, path: Path) -> None:
    names = [field.name for field in fields(EpisodeResult)]
    episodes = tables.episodes(analysis.job, analysis.found)
    rows = ({name: _cell(getattr(episode, name)) for name in names} for episode in episodes)
    _write(path, [*names, "format"], (row | {"format": str(_FORMAT)} for row in rows))


def _write(path: Path, names: Sequence[str], rows: Iterable[Mapping[str, str]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, names)
        writer.writeheader()
        writer.writerows(rows)


def _cell(value: Any, text: Callable[[str], str] = cell) -> str:
    if value is None or value == {}:
        return ""
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:z.6f}"
    if isinstance(value, Mapping):
        return cell(json.dumps(plain(value), ensure_ascii=False, default=str))[:_METADATA]
    return text(str(value))


def frame(analysis: Analysis, name: str) -> Any:
    """The fields of the records. The three main frames go on with the other measures, and the metadata."""
    if name in _LISTS:
        return listed_frame(View(analysis), name)
    if name not in _RECORDS:
        raise EelmaError(f"There is no table {name!r}. Choose from: {', '.join([*_RECORDS, *_LISTS])}.")
    pandas, job, names = _pandas(), analysis.job, [field.name for field in fields(_RECORDS[name])]
    quoted = list(_quoted(analysis)) if name == "steps" else []
    if name == "steps":
        records = [step for step, _ in quoted]
    else:
        records = analysis.keys[name] if name in analysis.keys else getattr(analysis, name)
    table = pandas.DataFrame(
        [[_shown(n, getattr(each, n)) for n in names] for each in records], columns=names
    )
    if name not in ("agents", "episodes", "steps"):
        return table
    facts = tables.metadata_columns([plain(episode.metadata) for episode in job.episodes], _MOST_KEYS)
    if name == "agents":
        more, facts, numbers = _of_agents(analysis), _constant(facts, job.agent), []
    elif name == "episodes":
        more, numbers = {"goal": _goals(analysis)}, [*EPISODE_COLUMNS.values(), "reward"]
    else:
        more, numbers = _of_steps(analysis, quoted), STEP_COLUMNS
    rows, taken = job.episode if name == "steps" else slice(None), {*names, *more}
    more |= {f"metadata.{key}" if key in taken else key: _typed(own)[rows] for key, own in facts.items()}
    typed = {key: pandas.Series(values, dtype=values.dtype) for key, values in more.items()}
    return pandas.concat([table.astype(dict.fromkeys(numbers, float)), pandas.DataFrame(typed)], axis=1)


def listed_frame(view: View, name: str) -> Any:
    """One row for each entry of a review's list."""
    if name not in _LISTS:
        raise EelmaError(f"A review has no table {name!r}. Choose from: {', '.join(_LISTS)}.")
    record, records = _LISTS[name]
    return _pandas().DataFrame(
        list(plain_each(records(view))), columns=[field.name for field in fields(record)]
    )


def _pandas() -> Any:
    return require("pandas", "pandas", "A DataFrame")


def _shown(name: str, value: Any) -> Any:
    """A step's texts have been masked already."""
    if isinstance(value, Source):
        return Source(**plain(value))
    return plain(value) if isinstance(value, str | Mapping) and name not in _TEXTS else value


def _of_agents(analysis: Analysis) -> Columns:
    columns: Columns = {}
    for name in RANKERS:
        ranking = analysis.found[name].ranking if name in analysis.found else None
        scores = ranking.agents if ranking else [None] * len(analysis.agents)
        for column, field in ((name, "value"), (f"{name}_low", "low"), (f"{name}_high", "high")):
            columns[column] = np.array([getattr(score, field, None) for score in scores], float)
        for field in ("rank", "worst_rank"):
            columns[f"{name}_{field}"] = _pandas().array([getattr(s, field, None) for s in scores], "Int64")
        columns[f"{name}_reason"] = _typed([plain(score and score.reason) for score in scores])
    for name in STEP_SCORERS:
        highest = np.array([getattr(episode, name) for episode in analysis.episodes], float)
        columns[name] = tables.by_agent(analysis.job, highest)
    return columns


def _of_steps(analysis: Analysis, quoted: Sequence[tuple[StepResult, Quoter]]) -> Columns:
    """Each step's result, and what is known of its episode."""
    job = analysis.job
    if masking.showing():
        results = [run.steps[t + 1].observation for run in job.episodes for t in run.scored()]
    else:
        results = [quoter.observation(step.step + 1, SEARCHED) for step, quoter in quoted]
    lacking = [column for column in EPISODE_COLUMNS.values() if column not in STEP_COLUMNS]
    own = {column: np.array([getattr(e, column) for e in analysis.episodes], float) for column in lacking}
    own |= {"episode_reward": rewards(job.episodes), "goal": _goals(analysis)}
    return {"next_observation": _typed(results)} | {
        column: values[job.episode] for column, values in own.items()
    }


def _goals(analysis: Analysis) -> Any:
    episodes = analysis.job.episodes
    if masking.showing():
        return _typed([episode.goal for episode in episodes])
    return _typed([episode.goal and Quoter(episode).text(episode.goal, SEARCHED) for episode in episodes])


def _constant(facts: Mapping[str, list[Any]], agent: Ints) -> dict[str, list[Any]]:
    """The keys that have one value for each agent."""
    first = np.unique(agent, return_index=True)[1].tolist()
    return {
        key: [values[number] for number in first]
        for key, values in facts.items()
        if len(set(zip(agent.tolist(), map(repr, values), strict=True))) == len(first)
    }


def _typed(values: Sequence[Any]) -> Any:
    """As an array. Whole numbers and flags stay so where some are missing."""
    pandas = _pandas()
    column = pandas.Series(values, dtype=object)
    if any(isinstance(value, str) and len(value) > _LONG for value in values):
        return column.to_numpy()
    if column.hasnans and pandas.api.types.infer_dtype(column) in ("integer", "boolean"):
        return column.convert_dtypes().array
    return column.infer_objects().array
