"""`load`: anything that holds episodes, to a Log."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from eelma import spool
from eelma.episode import Episode, source_of
from eelma.errors import EelmaError, listed
from eelma.readers import runs, soundness, swe_bench
from eelma.readers.dispatch import joined
from eelma.readers.draft import NO_STEPS, Draft
from eelma.readers.files.frames import is_frame
from eelma.readers.keeper import Keeper, encodable
from eelma.readers.log import Log
from eelma.readers.memory import read_memory
from eelma.readers.naming import name_agents, warn_of_doubts
from eelma.readers.notes import Notes, blaming
from eelma.readers.options import Options, check_found
from eelma.readers.rewards import join_rewards
from eelma.readers.scan import read_paths
from eelma.readers.values import shown, whole, without_collecting
from eelma.steps import compile_pattern, held, mark_failures


@without_collecting()
def load(
    paths: Any,
    *,
    agent_name: str | None = None,
    agent_by: str | None = None,
    rename_agents: Mapping[str, str] | None = None,
    fields: Mapping[str, str] | None = None,
    observation: Literal["before", "after"] | None = None,
    scorer: str | None = None,
    rewards: Any = None,
    failure_pattern: str | re.Pattern[str] | None = None,
    strict: bool = False,
    skip_bad: bool = False,
) -> Log:
    """Read logs, recognising each format by its content. docs/formats.md has the details.

    Args:
        paths: A file, folder, glob or "-" for standard input, or a list of them. Or data in memory:
            a list of messages, a list of such lists, records of any JSON format, episodes, or a DataFrame.
        agent_name: Treat everything as one agent of this name.
        agent_by: Group into agents by "file", by "folder", or by fields such as "model,config.memory".
        rename_agents: New names by old ones. Agents that come to share a name are joined.
        fields: Where to find things that have unusual names, such as {"reward": "info.score"}.
        observation: In a table, whether a row's observation comes "before" or "after" its action.
        scorer: Which score is the reward, where a log has several.
        rewards: A file, a folder, a mapping, a Series or a DataFrame that gives rewards by episode or task.
        failure_pattern: A regular expression. A step whose result holds a match is marked as failed.
        strict: Fail where a file or a record would be skipped.
        skip_bad: Skip bad records and files, with a warning, where they would be an error.

    Raises:
        EelmaError: If the input is bad or holds no usable episode.
    """
    fields, renames = dict(fields or {}), dict(rename_agents or {})
    options = Options(agent_name, agent_by, fields, observation, scorer, strict, skip_bad, renames)
    notes = Notes(options, Keeper())
    pattern = None if failure_pattern is None else compile_pattern(failure_pattern)
    items, logs = _items(paths)
    names = [os.fsdecode(item) for item in items if isinstance(item, str | os.PathLike)]
    found, files = read_paths(names, notes, besides=rewards) if names else ([], {})
    found += read_memory([item for item in items if not isinstance(item, str | os.PathLike)], notes)

    with blaming(listed(names) or "The data given"):
        drafts = joined(found, notes)
    drafts = _settled(drafts, files, rewards, notes)
    kept = runs.usable(drafts, notes)
    episodes = list(map(_episode, kept))
    if not episodes:
        where = "the data given" if not names else names[0] if len(names) == 1 else "these files"
        reasons = [f"{n.agent}: {n.message}" if n.agent else n.message for n in notes.warnings()]
        raise EelmaError(
            "\n  ".join(
                [f"There is no usable episode in {where}. Give logs of runs that took steps.", *reasons[:5]]
            )
        )
    checked = {id(source_of(episode.steps)) for log in logs for episode in log}
    soundness.check([episode for episode in episodes if id(source_of(episode.steps)) not in checked], notes)
    if spool.size_if_spooled(episodes) <= spool.MOST_HELD:  # though what was read may have been more
        episodes = list(map(held, episodes))
    if names and not any(episode.scored() for episode in episodes):
        notes.warn(
            "no-steps",
            "No action is followed by an observation, so there is no step to score. If the actions or the "
            "episode ids are in fields of other names, give --field action=NAME or --field episode=NAME.",
        )
    if pattern:
        episodes = _with_failures(episodes, pattern, notes)
    origins = runs.origins(kept)
    for log in logs if rewards is None and "reward" not in fields else ():
        origins |= {agent: origin for agent, origin in log.origins.items() if agent in origins}
    return Log(
        episodes,
        dict.fromkeys([*(notice for log in logs for notice in log.warnings), *notes.warnings()]),
        dict.fromkeys([*(entry for log in logs for entry in log.skipped), *runs.skips(drafts, notes)]),
        origins,
    )


def _with_failures(episodes: list[Episode], pattern: re.Pattern[str], notes: Notes) -> list[Episode]:
    if not any(pattern.search(step.observation) for episode in episodes for step in episode.steps[1:]):
        notes.warn("unmatched-pattern", f"No result matches the failure pattern {shown(pattern.pattern)}.")
    return [replace(e, steps=spool.amended(e.steps, mark_failures(e.steps, pattern))) for e in episodes]


def _items(given: Any) -> tuple[list[Any], list[Log]]:
    """The paths, records and episodes in what was given, and the logs whose warnings carry over."""
    if (
        isinstance(given, str | os.PathLike | Mapping | Episode)
        or hasattr(given, "model_dump")
        or is_frame(given)
    ):
        return [given], []
    if isinstance(given, Log):
        return list(given), [given]
    if isinstance(given, bytes) or not isinstance(given, Iterable) or hasattr(given, "read"):
        raise EelmaError(f"Cannot load {shown(given)}. Give paths, messages, episodes or a DataFrame.")
    items: list[Any] = []
    logs = []
    for item in given:
        if isinstance(item, Log):
            logs.append(item)
        nested = isinstance(item, list | tuple) and item and isinstance(item[0], Episode)
        items += item if nested else [item]
    return items, logs


def _tidy(draft: Draft) -> None:
    if not draft.steps and not draft.skip:
        draft.skip = NO_STEPS
    draft.goal = draft.goal and whole(draft.goal)
    draft.steps = encodable(draft.steps)


def _settled(drafts: list[Draft], files: dict[str, Path], rewards: Any, notes: Notes) -> list[Draft]:
    """The runs that count, each once, with its agent, task, id and reward."""
    drafts = runs.with_their_logs(drafts, files, notes)
    check_found(drafts, notes.options)
    _check_scorer(drafts, notes)
    for draft in drafts:
        _tidy(draft)
    swe_bench.name_submissions(drafts, files)
    if notes.options.agent_by not in ("file", "folder"):  # there a copy is an agent, as in an A/A test
        drafts = runs.without_copied_files(drafts, files, notes)
    made_up = name_agents(drafts, files, notes)
    drafts = runs.without_copied_agents(drafts, made_up, notes)
    drafts = runs.without_superseded(drafts, notes)
    runs.tell_tasks_apart(drafts)
    warn_of_doubts(drafts, files, notes)
    drafts = runs.with_unique_ids(drafts, files, notes)
    if "reward" not in notes.options.fields:  # the user's own rewards answer any doubt about the reports
        swe_bench.join_reports(drafts, files, notes if rewards is None else Notes())
    if rewards is not None and drafts:
        join_rewards(drafts, rewards, notes)
    runs.warn_of_stages(drafts, notes)
    return drafts


def _check_scorer(drafts: list[Draft], notes: Notes) -> None:
    scorer = notes.options.scorer
    if scorer is None or not drafts:
        return
    if not notes.scores:
        raise EelmaError(
            f"No log has named scores, so --scorer {scorer} chooses nothing. Leave it out, or name the "
            "reward with --field reward=PATH."
        )
    if not any(scorer == name or scorer.startswith(f"{name}.") for name in notes.scores):
        raise EelmaError(f"There is no score {scorer!r}. Give --scorer one of: {listed(notes.scores, 20)}.")


def _episode(draft: Draft) -> Episode:
    return Episode(
        draft.steps,
        agent=draft.agent or "agent",
        id=draft.id,
        task=draft.task,
        goal=draft.goal,
        reward=draft.reward,
        metadata=draft.metadata,
    )
