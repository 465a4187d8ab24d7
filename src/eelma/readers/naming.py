"""Giving every episode its agent: two agents never share a name, and one agent never gets two."""

import hashlib
import os
import re
import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from itertools import combinations
from pathlib import Path
from typing import Any
from unicodedata import normalize

from eelma.errors import EelmaError, listed
from eelma.lazy import regex
from eelma.readers.draft import Draft
from eelma.readers.notes import Notes
from eelma.readers.paths import stem, without_serials
from eelma.readers.values import as_text, grouped, whole

_SHARD = regex(r"[-_. ]*(?:(?<![a-z])(?:part|shard|chunk|batch|worker|rank)[-_. ]?\d+|\d+-of-\d+)$", re.I)
_VERSION = regex(r"(?<![a-z0-9])v\d+(?:\.\d+)*", re.I)
# Around a model's name: a provider or a region before it, and a date or a revision after it.
_DECORATION = regex(
    r"(?:^|(?<=\())(?:[@\w.-]+/|[a-z-]+:(?=[a-z]))*(?:[a-z]+\.)*|[-@:](?:20\d\d-?\d\d-?\d\d|latest|v\d:\d)\b"
)
_PLAIN_STEMS = regex(r"(results?|logs?|outputs?|data|episodes|traces?|trajector(y|ies)|rollouts|steps)?")
# Settings that say how a model was reached, or that differ from run to run of one agent.
_INCIDENTAL = regex(
    r"(?<!mon)(?<!hot)key(?!word|board)|secret|auth(?!or(?!iz))|password|credential|(?<![a-z])token$|header"
    r"|(?<!c)url|api.?base|base.?(path|dir)|timeout|retries|seed",
    re.I,
)
_LONGEST_DETAIL = 40  # in a name. A longer value, such as a prompt, is shown as a hash
_OFTEN_UNKNOWN = ("prompt", "model", "service", "user", "domain")  # silence on these is no difference


def name_agents(drafts: list[Draft], paths: dict[str, Path], notes: Notes) -> set[str]:
    """Set `agent` on every draft. `paths` holds the files that have one, by name.

    Returns the names that were made up from paths.
    """
    options = notes.options
    if options.agent_name is not None:
        for draft in drafts:
            draft.agent, draft.named_by = whole(options.agent_name), "--agent-name"
        return set()
    by_path = options.agent_by in ("file", "folder")
    _follow_owners(drafts)
    nameless = [draft for draft in drafts if by_path or draft.agent is None]
    counts = Counter(draft.source.file for draft in nameless if draft.source.file in paths)
    homes = _homes({paths[name]: count for name, count in counts.items()}, options.agent_by)
    labels = shortest_names(set(homes.values()), taken={draft.agent for draft in drafts if not by_path})
    for draft in nameless:
        path = paths.get(draft.source.file)
        draft.agent = "agent" if path is None else labels[homes[path]]
        draft.named_by = "default" if path is None else "its file or folder"
        if by_path:
            draft.settings, draft.details = {}, {}
    if not by_path and len(homes) > 1 and len(labels) > 1:
        notes.warn(
            "agents-by-path",
            f"The logs do not name their agents, so files and folders do: {listed(sorted(labels.values()))}. "
            "To group them otherwise, use --agent-name or --agent-by.",
        )
    _join_spellings(drafts)
    known = {draft.agent for draft in drafts}
    _rename(drafts, options.rename_agents)
    _tell_apart(drafts)
    known |= {draft.agent for draft in drafts}
    _rename(drafts, {old: new for old, new in options.rename_agents.items() if old.endswith("]")})
    if drafts and (unknown := options.rename_agents.keys() - known):
        names = listed(sorted(filter(None, known)), 20)
        raise EelmaError(f"There is no agent {min(unknown)!r} to rename. Choose from: {names}.")
    return {draft.agent for draft in nameless if draft.agent and not by_path}


def warn_of_doubts(drafts: list[Draft], paths: dict[str, Path], notes: Notes) -> None:
    """Of two names that may be one agent's, and of one name that may be two agents'."""
    if notes.options.agent_by is None and notes.options.agent_name is None:
        _warn_if_split(drafts, notes)
        _warn_if_pooled([draft for draft in drafts if draft.source.file in paths], notes)


def _follow_owners(drafts: list[Draft]) -> None:
    """What a harness calls one agent is named as most of its runs are.

    A run that was lost before it got a name belongs to the agent of its file or job, if that has just one.
    """
    for runs in grouped((draft for draft in drafts if draft.owner), lambda draft: draft.owner).values():
        whole_runs = [draft for draft in runs if not draft.lost and not draft.skip] or runs
        _name_like(max(grouped(whole_runs, lambda draft: draft.agent).values(), key=len)[0], runs)
    files = grouped(drafts, lambda draft: draft.source.file)
    jobs = grouped((draft for draft in drafts if draft.job), lambda draft: draft.job)
    for runs in (*files.values(), *jobs.values()):
        named = {draft.agent: draft for draft in runs if draft.agent or not draft.skip}
        if len(named) == 1 and None not in named:
            _name_like(named.popitem()[1], [draft for draft in runs if draft.agent is None])


def _name_like(model: Draft, runs: list[Draft]) -> None:
    for draft in runs:
        draft.agent, draft.settings, draft.details = model.agent, model.settings, model.details


def _rename(drafts: list[Draft], names: Mapping[str, str]) -> None:
    for draft in drafts:
        if draft.agent and draft.agent in names:
            draft.agent, draft.named_by = whole(names[draft.agent]), "--rename-agent"
            if draft.settings.get("model") in names:
                draft.settings = draft.settings | {"model": names[draft.settings["model"]]}


def _warn_if_split(drafts: list[Draft], notes: Notes) -> None:
    """One model has several names, with a provider or a date, and a run may have changed between them."""
    tasks = {
        agent: {draft.task or draft.goal for draft in runs} - {None}
        for agent, runs in grouped(drafts, lambda draft: draft.agent).items()
    }
    agents = sorted(tasks, key=lambda agent: (len(agent), agent))
    models = grouped(agents, lambda agent: re.sub(r"[\W_]", "", _DECORATION.sub("", agent.casefold())))
    for one, other in (pair for names in models.values() for pair in combinations(names[:10], 2)):
        if 2 * len(tasks[one] & tasks[other]) < min(len(tasks[one]), len(tasks[other])):
            message = (
                f"{one} and {other} look like one model, and split the tasks between them. If they are one "
                f"agent, give --rename-agent {shlex.quote(f'{other}={one}')}."
            )
            notes.warn("same-model", message)


def _homes(episodes: dict[Path, int], by: str | None) -> dict[Path, Path]:
    """For each file, the path that stands for its agent."""
    if not episodes:
        return {}
    top = Path(os.path.commonpath([path.parent for path in episodes]))
    if by == "folder":
        return {path: top.joinpath(*path.parent.relative_to(top).parts[:1]) for path in episodes}
    if by == "file":
        return {path: path.with_name(stem(path.name)) for path in episodes}
    files_below = Counter(folder for path in episodes for folder in path.parents)
    logs_in = Counter(path.parent for path, count in episodes.items() if count > 1)
    homes = {}
    for path, count in episodes.items():
        name = _SHARD.sub("", stem(path.name))
        if count == 1 and len(episodes) > 1 and not logs_in[path.parent]:  # a file, or a folder, per episode
            homes[path] = next(folder for folder in path.parents if files_below[folder] > 1)
        elif not name or (
            _PLAIN_STEMS.fullmatch(name) and len(episodes) > 1 and files_below[path.parent] == 1
        ):
            homes[path] = path.parent
        else:
            homes[path] = path.with_name(name)
    return homes


def shortest_names(homes: set[Path], taken: set[str | None]) -> dict[Path, str]:
    """The shortest end of each path that tells it from the others."""
    labels: dict[Path, str] = {}
    depth = 0
    while rest := homes - labels.keys():
        depth += 1
        ends = {home: whole("/".join(home.parts[-depth:])) for home in rest}
        counts = Counter(ends.values())
        labels |= {
            home: end
            for home, end in ends.items()
            if (counts[end] == 1 and end not in taken) or depth >= len(home.parts)
        }
    return labels


def _join_spellings(drafts: list[Draft]) -> None:
    """macOS may save an accent as a character of its own. A name that is spelled both ways is one."""
    names = {draft.agent for draft in drafts}
    for draft in drafts:
        if draft.agent and (composed := normalize("NFC", draft.agent)) in names:
            draft.agent = composed


def _tell_apart(drafts: Iterable[Draft]) -> None:
    """Where agents of one name ran with different settings, put those settings into their names."""
    for name, group in grouped(drafts, lambda draft: draft.agent).items():
        alike: dict[tuple[str, ...], list[Draft]] = {}
        for draft, told in zip(group, _differences(group, lambda draft: draft.settings), strict=True):
            alike.setdefault(told, []).append(draft)
        for told, same in alike.items():
            for draft, more in zip(same, _differences(same, lambda draft: draft.details), strict=True):
                if told or more:
                    draft.agent = whole(f"{name} [{', '.join([*told, *sorted(more)])}]")


def _differences(group: list[Draft], settings_of: Callable[[Draft], dict[str, Any]]) -> list[tuple[str, ...]]:
    """For each draft, the settings in which the group differs, as "key=value"."""
    settings = list(map(settings_of, group))
    # A crashed episode may not have got as far as recording its settings.
    usable = [
        each
        for draft, each in zip(group, settings, strict=True)
        if (draft.settings or draft.details) and not draft.skip
    ]
    differing = []
    for key in dict.fromkeys(key for each in usable for key in each):
        values = {_shown(each.get(key)) for each in usable} - ({""} if key in _OFTEN_UNKNOWN else set())
        if len(values) > 1 and not _is_incidental(key, values):
            differing.append(key)
    return [
        tuple(f"{key}={text}" for key in differing if (text := _shown(each.get(key)))) for each in settings
    ]


def _is_incidental(key: str, values: set[str]) -> bool:
    if values >= {"true", "false"} and len(values) == 2:  # a flag, such as `use_url`
        return False
    return bool(_INCIDENTAL.search(key)) or ("base" in key.lower() and any("://" in text for text in values))


def details_of(value: Any, path: str) -> dict[str, Any]:
    """Nested settings under dotted names, short enough for an agent's name."""
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, dict):
        return {
            name: part
            for key in value
            for name, part in details_of(value[key], f"{path}.{key}".lstrip(".")).items()
        }
    text = _shown(value)
    if len(text) > _LONGEST_DETAIL or "\n" in text:
        text = hashlib.sha256(whole(text).encode()).hexdigest()[:8]
    return {path: text} if text else {}


def _warn_if_pooled(drafts: list[Draft], notes: Notes) -> None:
    """Two scaffolds may share a model's name, and two releases an agent's."""
    for agent, runs in grouped(drafts, lambda draft: draft.agent).items():
        by_model = any(d.settings and not d.owner and d.settings.get("model") in (None, agent) for d in runs)
        places = [name for name, count in Counter(draft.source.file for draft in runs).items() if count > 1]
        if len({_series(Path(name), by_model) for name in places}) < 2:
            tried = {(draft.job, draft.task) for draft in runs if draft.job}
            jobs_of = Counter(task for _, task in tried)
            places = list(shortest_names({job for job, task in tried if jobs_of[task] > 1}, set()).values())
        if places:
            same = "model and settings" if by_model else "agent"
            notes.warn(
                "pooled",
                f"{listed(sorted(places), 3)} name the same {same}, so they count as one agent. "
                "If they are not, use --agent-by file or folder.",
                agent=agent,
            )


def _series(path: Path, by_name: bool) -> tuple[str, ...]:
    """What the files of one run have in common: their folder, any version and, if asked, their name."""
    folders = (_SHARD.sub("", part) for part in path.parent.parts)
    return *folders, *_VERSION.findall(path.name), without_serials(path.name) if by_name else ""


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else "" if value in ({}, []) else as_text(value)
