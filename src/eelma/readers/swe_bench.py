"""SWE-bench's folders, whatever format their logs have: whose each submission is, and the verdicts."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from eelma.errors import counted, listed
from eelma.lazy import regex
from eelma.readers.draft import Draft
from eelma.readers.files.file import LogFile
from eelma.readers.naming import shortest_names
from eelma.readers.notes import Notes
from eelma.readers.paths import stem, uncompressed
from eelma.readers.values import Malformed, as_dict, as_list, dig, first, grouped

ATTEMPT = regex(r"attempt_(\d+)")  # a folder of SWE-agent's retry agent
_INSTANCE = regex(r"[A-Za-z0-9-]+__[\w.-]+?-\d+(?![A-Za-z0-9])")  # such as django__django-11099
_TRAJS = ("trajs", "traj", "trajectories")
_IS_REPORT = regex(
    rb'"(?:resolved_ids|total_instances|no_generation|patch_exists)"|"resolved"\s*:\s*\['
    rb'|__[\w.-]{1,200}"\s*:\s*\{[^{}]{0,400}"resolved"'
)
_SUMMARIES = ("*.json*", "results/*.json*")
_PER_TASK = ("*/report.json*", "*/*/report.json*", "logs/*/*/*/*/report.json*")
# SWE-bench's own rate counts all of these as not resolved. It lists as `incomplete_ids` the tasks not run.
_UNRESOLVED = ("unresolved_ids", "unresolved", "error_ids", "empty_patch_ids", "no_generation", "no_logs")
_GOLD = "gold"  # in place of a model: a check of the set-up with the data set's own patches
_UNCLEAR = "cannot tell which verdicts belong to which runs. Read one run, and give --rewards its report."


@dataclass(slots=True)
class Verdicts:
    """The reward of each task. With `others_failed`, a task that is not named was not resolved."""

    rewards: dict[str, float] = field(default_factory=dict)
    others_failed: bool = False


def verdicts_in(report: Any, folder: str) -> Verdicts:
    """Of a run's report, a submission's results, or the report of one task, which `folder` may name."""
    solved = first(report, "resolved_ids", "resolved")
    if isinstance(solved, bool):
        return Verdicts({folder: float(solved)})
    if isinstance(solved, list):
        unsolved = (name for kind in _UNRESOLVED for name in as_list(report.get(kind)))
        rewards = dict.fromkeys(map(str, unsolved), 0.0) | dict.fromkeys(map(str, solved), 1.0)
        return Verdicts(rewards, report.keys().isdisjoint(("unresolved_ids", "unresolved")))
    flags = {task: dig(entry, "resolved") for task, entry in as_dict(report).items()}
    return Verdicts({task: float(flag) for task, flag in flags.items() if isinstance(flag, bool)})


def _run_folder(draft: Draft, path: Path) -> Path:
    """Past the folders of an attempt and of a task, and past `trajs`."""
    for inner, folder in zip((path, *path.parents[:3]), path.parents, strict=False):
        if folder.name in _TRAJS and _INSTANCE.search(inner.name):
            return folder.parent
        if folder.name == "trajs" and stem(inner.name) == draft.task:
            return folder.parent
    folder = path.parent.parent if ATTEMPT.fullmatch(path.parent.name) else path.parent
    return folder.parent if folder.name == draft.task else folder


def name_submissions(drafts: list[Draft], paths: dict[str, Path]) -> None:
    """A submission is one agent, whatever models it used. So is a folder of .traj files that name none."""
    homes: dict[Path, list[Draft]] = {}
    for draft in drafts:
        path = paths.get(draft.source.file)
        if path is None or draft.suite or "traj" not in str(path):
            continue
        home = _run_folder(draft, path)
        top, *below = path.parts[len(home.parts) :]
        instance = _INSTANCE.search(below[0]) if top in _TRAJS and below else None
        if instance and not _INSTANCE.fullmatch(draft.task or ""):
            draft.task = instance[0]
        is_nameless = draft.agent is None and (instance or ".traj" in path.suffixes)
        if (top == "trajs" or is_nameless) and not draft.is_subagent:
            homes.setdefault(home, []).append(draft)
    for home, name in shortest_names(set(homes), set()).items():
        for draft in homes[home]:
            if not (draft.named_by or "").startswith("--"):
                draft.agent, draft.named_by = name, "its folder"
                draft.settings, draft.details, draft.owner = {}, {}, None


def join_reports(drafts: list[Draft], paths: dict[str, Path], notes: Notes) -> None:
    """Give the runs that have no reward the verdicts in their run's folder, or those that bear its name.

    Only a folder that is laid out as one run will do. Among loose logs, a report may be of any of them.
    """
    runs = [draft for draft in drafts if draft.reward is None and _is_laid_out(draft, paths)]
    if not runs:
        return
    folders = grouped(runs, lambda draft: _run_folder(draft, paths[draft.source.file]))
    given, logs = set(paths.values()), {paths.get(file) for file in {draft.source.file for draft in drafts}}
    top = Path(os.path.commonpath(given)).parent
    spare = [path for path in sorted(given - logs) if folders.keys().isdisjoint(path.parents)]
    spare = [path for path in spare if holds_report(path) and not named_for(_GOLD, [path], top)]
    folders_of = Counter(model for here in folders.values() for model in {_model(d.agent) for d in here})
    names = shortest_names(set(folders), {"logs", "results"})
    used: set[Path] = set()
    waiting = []
    for folder, here in folders.items():
        inside = _reports_in(folder, logs, {draft.task for draft in here})
        outside = _of_run(names[folder], spare, top)
        if len(folders) == 1 and not outside:  # then a report just above it need not name it
            outside = [path for path in spare if path.parent == folder.parent and "." not in stem(path.name)]
        agents = grouped(here, lambda draft: draft.agent)
        for agent, own in agents.items():
            named = named_for(agent, inside, folder.parent) if inside else named_for(agent, outside, top)
            if not (inside or outside) and folders_of[_model(agent)] == 1:
                named = named_for(agent, spare, top)
            if reports := named or inside or outside:
                is_clear = bool(named) or len(agents) == 1
                join(own, reports, notes, is_clear=is_clear, is_whole=given.issuperset(reports))
                used.update(reports)
            else:
                waiting.append(agent)
    if unused := [path for path in spare if path not in used]:
        for agent in dict.fromkeys(waiting):
            notes.warn("no-reward", _UNCLEAR, _shown(Path(os.path.commonpath(unused))), agent)


def _of_run(name: str, reports: list[Path], top: Path) -> list[Path]:
    """Those whose paths hold each part of a run's name: as a folder, or as either half of MODEL.RUN.json."""
    for part in map(re.escape, name.split("/")):
        pattern = re.compile(rf"{part}((\.[^.]+)?\.json)?|.+\.{part}\.json")
        reports = [path for path in reports if any(map(pattern.fullmatch, path.relative_to(top).parts[1:]))]
    return reports


def _is_laid_out(draft: Draft, paths: dict[str, Path]) -> bool:
    """Whether it has a file or folder of its task's name, or is in an OpenHands evaluation's output."""
    if not draft.task or draft.suite or draft.is_subagent or (path := paths.get(draft.source.file)) is None:
        return False
    return draft.job is not None or any(draft.task in part for part in path.parts[-3:])


def _model(agent: str | None) -> str:
    return (agent or "").partition(" [")[0].replace("/", "__")


def _reports_in(folder: Path, logs: set[Path | None], tasks: set[str | None]) -> list[Path]:
    """The reports of whole runs or, if there is none, those of single tasks."""
    summaries = [path for pattern in _SUMMARIES for path in folder.glob(pattern) if path not in logs]
    singles = [path for pattern in _PER_TASK for path in folder.glob(pattern) if path.parent.name in tasks]
    gold = set(named_for(_GOLD, summaries + singles, folder))
    return sorted(filter(holds_report, set(summaries) - gold)) or sorted(set(singles) - gold)


def holds_report(path: Path) -> bool:
    try:
        is_json = uncompressed(path.name).endswith(".json") and path.is_file()
        return is_json and _IS_REPORT.search(LogFile("", path, Notes()).head()) is not None
    except (OSError, Malformed):
        return False


def named_for(agent: str, reports: list[Path], top: Path) -> list[Path]:
    """SWE-bench writes MODEL.RUN.json and RUN/MODEL/TASK/report.json, with "__" for a slash."""
    pattern = re.compile(rf"{re.escape(_model(agent))}(\.[^.]+\.json)?")
    return [path for path in reports if any(map(pattern.fullmatch, path.relative_to(top).parts))]


def join(runs: list[Draft], reports: list[Path], notes: Notes, is_clear: bool, is_whole: bool) -> bool:
    """Whether the reports grade these runs of one agent.

    Without `is_clear`, they may be another agent's. `is_whole` says that the whole run was to be read.
    """
    found, tasks = Verdicts(), {draft.task for draft in runs}
    for path in reports:
        file = LogFile(_shown(path), path, notes)
        try:
            some = verdicts_in(file.json(), path.parent.name)
        except (OSError, Malformed):
            notes.lose("bad-side-file", "a report that cannot be read", file.source)
            continue
        if path.parent.name == "results" or not tasks.isdisjoint(some.rewards):
            is_clear &= all(found.rewards.get(task, value) == value for task, value in some.rewards.items())
            is_clear &= not (found.others_failed and some.others_failed and found != some)
            found = Verdicts(found.rewards | some.rewards, found.others_failed or some.others_failed)
    if found == Verdicts():
        return False
    place = _shown(Path(os.path.commonpath(reports)))
    agent, tried = runs[0].agent, [draft.task for draft in runs if not draft.skip]
    if not is_clear or (len(set(tried)) < len(tried) and runs[0].named_by != "its folder"):
        notes.warn("no-reward", _UNCLEAR, place, agent)
        return False
    # A task without a patch, or whose tests broke, gets no report of its own.
    per_task = len(found.rewards) <= len(reports) and all("report.json" in path.name for path in reports)
    others_failed = found.others_failed or (per_task and 2 * len(found.rewards) >= len(tasks))
    for draft in runs:
        if (reward := found.rewards.get(draft.task or "", 0.0 if others_failed else None)) is not None:
            draft.rate(reward, f"SWE-bench's verdicts in {place}")
    if rest := [draft.task for draft in runs if draft.task not in found.rewards and not found.others_failed]:
        outcome = (
            "They count as not resolved, as in SWE-bench's rate." if others_failed else "They have no reward."
        )
        message = f"has no verdict for {counted(len(rest), 'run')}: {listed(rest, 3)}. {outcome}"
        notes.warn("no-reward", message, place, agent)
    damaged = {stem(file) for (file, *_), skipped in notes.skipped.items() if skipped.cause == "lost"}
    if is_whole and 0 < len(missing := found.rewards.keys() - tasks - damaged) <= len(tasks):
        for _ in missing:
            notes.skip("episode", "the report names a run that has no log", place, agent)
        message = f"names {counted(len(missing), 'run')} with no log: {listed(sorted(missing), 3)}."
        notes.warn("missing-file", message, place, agent)
    return True


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
