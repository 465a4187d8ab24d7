"""Rewards from a file of their own, joined to the episodes."""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from eelma.endings import why_lost
from eelma.episode import CHANCE, Episode, Source
from eelma.errors import EelmaError, Notice, counted, listed
from eelma.lazy import regex
from eelma.readers import sheet, swe_bench
from eelma.readers.draft import Draft, Record
from eelma.readers.files import frames, tabular
from eelma.readers.files.columns import as_id, decimal_mark, find_columns, is_blank, key, number
from eelma.readers.files.file import LogFile
from eelma.readers.formats.webarena import results_in
from eelma.readers.notes import Notes, blaming
from eelma.readers.options import Options
from eelma.readers.paths import stem
from eelma.readers.values import Malformed, as_dict, as_json, as_name, dig, first, grouped

WARNINGS = ("no-reward", "outgrown-sample", "shared-reward", "unmatched-reward")  # that a join can give

_TABLE = regex(r"^[^.].*\.(csv|tsv|jsonl?|parquet)(\.\w{2,3})?$")
_COVERED = 0.9  # of an agent's runs: a sheet that stands for fewer is out of date
_SHAPES = (
    "Give a table with an episode or task column and a reward column, a JSON object from ids to rewards, "
    "a SWE-bench report or a WebArena run log"
)


class _Reward(NamedTuple):
    name: str  # of an episode or, if `of_task`, of a task
    value: float | None
    source: Source
    of_task: bool | None = None  # None if the file does not say
    agent: str | None = None
    trial: str | None = None
    chance: float | None = None  # with which the run was drawn for grading
    key: str | None = None  # in a grading sheet
    pool: int | None = None  # the same


class _Match(NamedTuple):
    reward: _Reward
    runs: list[Draft]


def with_rewards(episodes: Sequence[Episode], given: Any) -> tuple[list[Episode], list[Notice]]:
    """Episodes that have been loaded, with the rewards that `given` names, and the warnings about those."""
    notes, source = Notes(), Source("", "")
    drafts = [
        Draft(
            e.steps, source, agent=e.agent, id=e.id, task=e.task, reward=e.reward, metadata=dict(e.metadata)
        )
        for e in episodes
    ]
    join_rewards(drafts, given, notes)
    pairs = zip(episodes, drafts, strict=True)
    return [
        replace(e, steps=d.steps, reward=d.reward, metadata=d.metadata) for e, d in pairs
    ], notes.warnings()


def join_rewards(drafts: list[Draft], given: Any, notes: Notes) -> None:
    """Set the reward of each episode that `given`, a path, a mapping, a Series or a DataFrame, names."""
    label = os.fsdecode(given) if isinstance(given, str | os.PathLike) else "<rewards>"
    if isinstance(given, str | os.PathLike) and Path(given).is_dir():
        _join_folder(drafts, Path(given), notes)
        return
    with blaming(label):
        rewards, others_failed = _read(given, label, notes)
    if isinstance(given, str | os.PathLike) and swe_bench.holds_report(Path(given)):
        drafts = _reported_on(drafts, Path(given).absolute(), label)
    _join(drafts, rewards, others_failed, label, notes)


def _reported_on(drafts: list[Draft], report: Path, label: str) -> list[Draft]:
    """A SWE-bench report is of one agent's patches, and says nothing of another's runs of those tasks."""
    agents = grouped((d for d in drafts if d.task and not d.is_subagent), lambda draft: draft.agent)
    tasks = [task for runs in agents.values() for task in {draft.task for draft in runs}]
    if len(tasks) == len(set(tasks)):
        return drafts
    named = [agent for agent in agents if swe_bench.named_for(agent, [report], Path(report.anchor))]
    if len(named) != 1:
        raise EelmaError(
            f"{label} grades one agent, and the logs hold several: {listed(agents)}. Read one of them, or "
            "give --rewards a folder with each agent's reports in a folder of its name."
        )
    return agents[named[0]]


def _join_folder(drafts: list[Draft], folder: Path, notes: Notes) -> None:
    """SWE-bench's reports, for each agent in a folder or file of its name if there are several. Or tables."""
    agents = grouped((draft for draft in drafts if not draft.is_subagent), lambda draft: draft.agent)
    top, is_joined = folder.absolute(), False
    reports = [path for path in sorted(top.rglob("*.json")) if swe_bench.holds_report(path)]
    for agent, runs in agents.items():
        named = swe_bench.named_for(agent, reports, top.parent)
        if swe_bench.join(runs, named or reports, notes, bool(named) or len(agents) == 1, is_whole=False):
            is_joined = True
    if is_joined:
        return
    rewards = []
    for path in () if reports else sorted(folder.iterdir()):
        if _TABLE.search(path.name):
            with blaming(str(path)):
                found = _read(path, str(path), notes)[0]
            owner = stem(path.name) if stem(path.name) in agents else None
            rewards += [reward._replace(agent=reward.agent or owner) for reward in found]
    if not rewards:
        raise EelmaError(
            f"{folder} holds no table of rewards, and no SWE-bench reports that are clearly of these runs. "
            f"Name one file, or name the reports' folders after their agents: {listed(agents)}."
        )
    _join(drafts, rewards, False, str(folder), notes)


def _join(drafts: list[Draft], rewards: list[_Reward], others_failed: bool, label: str, notes: Notes) -> None:
    joined: dict[int, _Reward] = {}
    named: set[int] = set()
    unmatched = []
    pairs = list(starmap(_Match, _matched(rewards, drafts)))
    if any(reward.pool for reward in rewards):
        pairs = _as_graded(pairs, drafts, label, notes)
    for reward, matches in pairs:
        named.update(map(id, matches))
        if reward.value is None:
            continue
        if not matches:
            unmatched.append(reward)
        if len(matches) > 1:
            message = (
                "one reward went to several episodes. Add an agent or an episode column to tell them apart."
            )
            notes.warn("shared-reward", message, reward.source)
        for draft in matches:
            if (earlier := joined.setdefault(id(draft), reward)).value != reward.value:
                raise EelmaError(
                    f"{reward.source}: {reward.name!r} has another reward at {earlier.source}. Keep one."
                )
            draft.rate(reward.value, label)
            draft.metadata = {name: value for name, value in draft.metadata.items() if name != CHANCE}
            if reward.chance is not None:
                draft.metadata[CHANCE] = reward.chance
    if not named:
        examples = listed(dict.fromkeys(f"{draft.id} of {draft.agent}" for draft in drafts), 3)
        raise EelmaError(
            f"{label}: none of its ids ({_names(rewards)}) is an episode or "
            f"a task in the logs. Use ids such as: {examples}."
        )
    if not joined:
        raise EelmaError(f"{label}: the rewards of these episodes are all empty. Fill the column `reward`.")
    if unmatched:
        message = f"has {counted(len(unmatched), 'reward')} for no episode of the logs: {_names(unmatched)}."
        notes.warn("unmatched-reward", message, label)
    rest = [draft for draft in drafts if id(draft) not in joined and not draft.skip and not draft.is_subagent]
    if others_failed:
        for draft in rest:
            if id(draft) not in named:
                draft.rate(0.0, label)
    elif rest and all(reward.chance is None for reward in rewards):
        kept = " The log's own reward stands there." if any(d.reward is not None for d in rest) else ""
        notes.warn(
            "no-reward",
            f"has no reward for {counted(len(rest), 'episode')}: {listed((d.id for d in rest), 3)}.{kept}",
            label,
        )


def _as_graded(pairs: list[_Match], drafts: list[Draft], label: str, notes: Notes) -> list[_Match]:
    """A sheet's chances hold once all of it is graded. These are the chances of the rows that are so far.

    If the logs have outgrown those rows, they are no random sample, and have none.
    """
    draws = defaultdict(list)
    factors: dict[tuple[str, int], float] = {}
    covered: dict[str | None, float] = defaultdict(float)
    for pair in pairs:
        if pair.reward.pool:
            draws[_drawn_agent(pair)].append(pair)
    for name, rows in draws.items():
        drawn = sheet.shares(reward.pool or 0 for reward, _ in rows)
        graded = sheet.shares(reward.pool or 0 for reward, _ in rows if reward.value is not None)
        factors |= {(name, pool): share / drawn[pool] for pool, share in graded.items()}
        if found := [runs[0] for _, runs in rows if runs]:
            # Logs may lack runs of the draw. The share that they hold is known to two standard errors.
            held = min((math.sqrt(len(found)) + 1) ** 2 / len(rows), 1)
            covered[found[0].agent] += held * max(graded, default=0)
    added = {id(run) for reward, runs in pairs if not reward.key and reward.value is not None for run in runs}
    ungraded = Counter(draft.agent for draft in drafts if id(draft) not in added and _is_open(draft))
    outgrown = [agent for agent, count in covered.items() if 0 < count < _COVERED * ungraded[agent]]
    for agent in outgrown:
        message = (
            f"its grades stand for at most {covered[agent]:,.0f} of {counted(ungraded[agent], 'run')}, "
            "so they give no rate. Run `eelma grade` again, and grade the new rows."
        )
        notes.warn("outgrown-sample", message, label, agent)

    def corrected(pair: _Match) -> _Match:
        reward, runs = pair
        if not (reward.pool and reward.chance and runs) or reward.value is None:
            return pair
        chance = min(reward.chance * factors[_drawn_agent(pair), reward.pool], 1)
        return _Match(reward._replace(chance=None if runs[0].agent in outgrown else chance), runs)

    return list(map(corrected, pairs))


def _drawn_agent(pair: _Match) -> str:
    return sheet.agent_of(pair.reward.key or "")


def _is_open(draft: Draft) -> bool:
    """Whether `grade` could draw it."""
    if draft.skip or draft.lost or draft.is_subagent:
        return False
    episode = Episode(draft.steps, reward=draft.reward, metadata=draft.metadata)
    return episode.total_reward() is None and not why_lost(episode)


def _names(rewards: list[_Reward]) -> str:
    return listed((f"{each.name} of {each.agent}" if each.agent else each.name for each in rewards), 3)


def _matched(rewards: list[_Reward], drafts: list[Draft]) -> Iterator[tuple[_Reward, list[Draft]]]:
    """Each reward with the runs that it names."""
    by_id = grouped(drafts, lambda draft: draft.id)
    by_task: dict[str | None, list[Draft]] = {}
    for draft in drafts:
        for name in {draft.task, draft.task and draft.task.partition("/")[2]}:  # with and without its domain
            by_task.setdefault(name, []).append(draft)
    keys = [reward.key for reward in rewards if reward.key]
    places = sheet.locate(keys, drafts) if keys else {}
    for reward in rewards:
        named = by_task.get(reward.name) if reward.of_task else by_id.get(reward.name)
        named = named or by_task.get(reward.name) or by_id.get(reward.name, [])
        matches = [draft for draft in named if _fits(reward, draft)]
        if reward.key is None:
            yield reward, [draft for draft in matches if not draft.is_subagent] or matches
        elif reward.key in places:
            yield reward, [drafts[places[reward.key]]]
        elif reward.value is not None and any(draft.id == reward.name for draft in matches):
            raise EelmaError(
                f"{reward.source}: the run {reward.name!r} of these logs is not the one that was graded. "
                f"Draw a new sheet for new runs. If they are the same runs, delete the column `{sheet.KEY}`."
            )
        else:
            yield reward, []


def _fits(reward: _Reward, draft: Draft) -> bool:
    trial = as_name(first(draft.metadata, "trial", "epoch", "seed"))
    agent = normalize("NFC", draft.agent or "")
    same_agent = reward.agent is None or normalize("NFC", reward.agent) in (agent, agent.partition(" [")[0])
    return same_agent and (None in (reward.trial, trial) or reward.trial == trial)


def _read(given: Any, label: str, notes: Notes) -> tuple[list[_Reward], bool]:
    """The rewards, and whether they list only what was solved."""
    if hasattr(given, "to_frame") and hasattr(given, "index") and not frames.is_frame(given):
        return _from_series(given, label), False
    if isinstance(given, Mapping) and any(isinstance(name, tuple) for name in given):
        return _from_pairs(given.items(), label), False
    if isinstance(given, Mapping):
        return _from_object(as_json(given), Source(label, ""))
    is_file = isinstance(given, str | os.PathLike)
    if not (is_file or frames.is_frame(given)):
        raise Malformed(f"the rewards are of no known shape. {_SHAPES}")
    records = tabular.rows_of(given, label, notes, lambda names: _columns(names) is not None)
    if is_file and len(records) == 1 and _columns(as_dict(records[0].value)) is None:
        return _from_object(*records[0])
    if is_file and not records and (results := results_in(LogFile(label, Path(label), notes).utf8())):
        return [_Reward(name, value, Source(label, "")) for name, value in results.items()], False
    rewards = list(_from_rows(records))
    if not rewards:
        raise Malformed(f"it holds no rewards. {_SHAPES}")
    return rewards, False


def _from_series(series: Any, label: str) -> list[_Reward]:
    """The index names the episodes, by the names of its levels or else as the keys of a mapping do."""
    if None not in series.index.names:
        return list(_from_rows(list(frames.frame_records(series.to_frame("reward"), label))))
    if series.index.dtype.kind in "iu":  # row numbers would pass for the ids of other episodes
        raise Malformed(
            "the index of the Series has no name, and may only number its rows. Index it by id, as with "
            'frame.set_index(["agent", "episode"])[COLUMN], or name it, with series.rename_axis("episode")'
        )
    return _from_pairs(series.astype(object).where(series.notna(), None).items(), label)


def _from_pairs(pairs: Iterable[tuple[Any, Any]], label: str) -> list[_Reward]:
    rewards = []
    for name, cell in pairs:
        *agent, episode = map(as_name, as_json(name if isinstance(name, tuple) and name else [name]))
        if len(agent) > 1 or episode is None:
            raise Malformed(f"the key {name!r} is neither an id nor a pair of an agent and an id")
        value = number(as_json(cell), episode)
        rewards.append(_Reward(episode, value, Source(label, ""), agent=next(iter(agent), None)))
    return rewards


def _from_object(value: dict[str, Any], source: Source) -> tuple[list[_Reward], bool]:
    if isinstance(first(value, "resolved_ids", "resolved"), list | bool):
        verdicts = swe_bench.verdicts_in(value, Path(source.file).parent.name)
        return [
            _Reward(name, each, source) for name, each in verdicts.rewards.items()
        ], verdicts.others_failed
    cells = {
        name: first(cell, "reward", "resolved", "score", "success") if isinstance(cell, dict) else cell
        for name, cell in value.items()
    }
    return [_Reward(name, number(cell, name), source) for name, cell in cells.items()], False


def _columns(names: Iterable[str]) -> dict[str, str] | None:
    names = list(names)
    columns = {role: found[0] for role, found in find_columns(names, Options()).items()}
    value = columns.get("step_reward") or columns.get("reward")
    name = columns.get("episode") or columns.get("task") or next((n for n in names if key(n) == "id"), None)
    columns |= {
        role: name for name in names for role in ("chance", sheet.KEY, sheet.POOL) if key(name) == key(role)
    }
    return columns | {"name": name, "value": value} if name and value else None


def _from_rows(records: list[Record]) -> Iterator[_Reward]:
    columns = _columns(dict.fromkeys(name for row, _ in records for name in as_dict(row)))
    if columns is None:
        raise Malformed(f"it has no id and reward columns. {_SHAPES}")
    numeric = columns.keys() & {"value", "chance"}
    marks = {role: decimal_mark(dig(row, columns[role]) for row, _ in records) for role in numeric}
    for row, source in records:
        cells = {role: dig(row, column) for role, column in columns.items()}
        name, agent, trial, run = (as_name(cells.get(role)) for role in ("name", "agent", "trial", sheet.KEY))
        if sheet.KEY in columns and is_blank(run):  # a row that someone added, such as a total, was not drawn
            run = cells["chance"] = None
        try:
            value = number(cells["value"], columns["value"], marks["value"])
            chance = sheet.checked_chance(cells.get("chance"), marks.get("chance"))
            pool = sheet.checked_pool(cells.get(sheet.POOL)) if run else None
        except Malformed as error:
            raise EelmaError(f"{source}: {error}.") from None
        if name is not None:
            yield _Reward(
                as_id(name.strip()),
                value,
                source,
                columns["name"] == columns.get("task"),
                agent and agent.strip(),
                trial,
                chance,
                run and sheet.checked_key(run, source),
                pool,
            )
