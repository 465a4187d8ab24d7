"""Which runs count, each once; which task and id each has; and which were lost.

The readers say what their logs record, and it is settled here, in one way for all of them.
"""

import hashlib
import math
import re
from collections import Counter
from collections.abc import Container, Hashable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path, PurePath

from eelma.endings import LOST
from eelma.episode import Step, earned
from eelma.errors import counted, listed
from eelma.lazy import regex
from eelma.readers.chat.fold import START
from eelma.readers.draft import NO_REPLY, NO_STEPS, Draft, Stage
from eelma.readers.log import Origin, Skipped
from eelma.readers.notes import Notes
from eelma.readers.paths import stem, without_serials
from eelma.readers.values import as_text, grouped, whole

_COPY = regex(r"copy|backup|\bbak\b|\(\d+\)", re.IGNORECASE)


def without_steps(steps: Sequence[Step], others: Container[int]) -> list[Step]:
    """An agent's own steps, where its conversation also holds those of others. Each keeps its result."""
    kept: list[Step] = []
    result = None
    for t, step in enumerate(steps):
        if t not in others:
            kept.append(step if result is None else replace(step, observation=result))
            result = None
        elif kept and result is None:
            result = step.observation
    return kept if result is None else [*kept, Step(result, source=kept[-1].source)]


def with_their_logs(drafts: list[Draft], paths: dict[str, Path], notes: Notes) -> list[Draft]:
    """Give a harness's record of a run the steps of the longest log that the agent wrote in that run."""
    records = {draft.logs: draft for draft in drafts if draft.logs}
    if not records:
        return drafts

    def home(draft: Draft) -> Path | None:
        around = paths[draft.source.file].parents if draft.source.file in paths and not draft.job else ()
        return next((folder for folder in around if folder in records), None)

    homes = grouped(drafts, home)
    for folder, record in records.items():
        if found := [draft for draft in homes.get(folder, ()) if not draft.skip]:
            longest = max(found, key=lambda draft: (not draft.is_subagent, len(draft.steps)))
            record.steps, record.goal = longest.steps, record.goal or longest.goal
        if len(found) > 1:
            notes.warn("missing-steps", "the agent left several logs, and the longest counts.", record.source)
    return homes[None]


def without_superseded(drafts: list[Draft], notes: Notes) -> list[Draft]:
    """Of a run that was retried, regraded or logged again, keep the record that its harness goes by."""
    attempts = {id(draft): draft.attempt for draft in drafts if draft.attempt}
    originals = {each.run: each.redoes for each in attempts.values() if each.redoes}

    def first_run(draft: Draft) -> Hashable:
        run, met = attempts[id(draft)].run, set()
        while run in originals and run not in met:
            met.add(run)
            run = originals[run]
        return run if isinstance(run, PurePath) else (draft.agent, run)

    dropped = set()
    for records in grouped((draft for draft in drafts if draft.attempt), first_run).values():
        best = max(records, key=lambda draft: attempts[id(draft)].rank)
        for draft in records:
            if (draft.source.file, draft.attempt) == (best.source.file, best.attempt):
                continue
            dropped.add(id(draft))
            notes.skip("episode", "another record of this run counts", draft.source, draft.agent, "aside")
            if not draft.lost and draft.reward not in (None, best.reward):
                message = "a run was graded again, and counts once, with the new grade."
                notes.warn("duplicate", message, best.source.file, best.agent)
    return [draft for draft in drafts if id(draft) not in dropped]


def tell_tasks_apart(drafts: list[Draft]) -> None:
    """Where one id stands for different problems in different suites, put the suite into it."""
    for task, namesakes in grouped((d for d in drafts if d.task and d.suite), lambda d: d.task).items():
        suites = [draft.suite for draft in namesakes if draft.suite]
        if len({suite.problem for suite in suites}) == 1:
            continue
        keys = dict.fromkeys(key for suite in suites for key in suite.labels)
        differing = [key for key in keys if len({suite.labels.get(key) for suite in suites}) > 1]
        for draft, suite in zip(namesakes, suites, strict=True):
            if told := [f"{key}={suite.labels[key]}" for key in differing if key in suite.labels]:
                draft.task = f"{task} [{', '.join(told)}]"


def usable(drafts: list[Draft], notes: Notes) -> list[Draft]:
    """The runs that become episodes, with the lost ones marked. The rest are counted as skipped."""
    for draft in drafts:
        if draft.graded_by and draft.reward is not None and draft.skip in (NO_STEPS, NO_REPLY):
            draft.steps, draft.skip = [Step(START, source=draft.source)], None  # as the harness counts it
        if (draft.reward or 0) > 0:
            draft.lost = None
        if draft.lost and draft.skip in (NO_STEPS, NO_REPLY):
            draft.skip = draft.lost
        elif draft.lost:
            draft.metadata = draft.metadata | {LOST: draft.lost}
        if draft.skip:
            notes.skip("episode", draft.skip, draft.source, draft.agent, draft.cause)
    for agent, runs in grouped(drafts, lambda draft: draft.agent).items():
        if skips := Counter(draft.skip for draft in runs if draft.skip):
            why = "; ".join(f"{count:,} ({reason})" for reason, count in skips.most_common())
            message = (
                f"{len(runs) - skips.total():,} of {counted(len(runs), 'episode')} usable. Skipped: {why}."
            )
            notes.warn("skipped-episodes", message, agent=agent)
        if lost := [draft for draft in runs if draft.lost and not draft.skip]:
            graded = any(draft.reward is not None for draft in lost)
            message = (
                f"{len(lost):,} of {counted(len(runs), 'run')} ended in a fault that was not the agent's "
                f"({listed(dict.fromkeys(draft.lost for draft in lost), 3)}). Their steps count, and "
                f"{'so do the grades that the harness gave them' if graded else 'they have no reward'}."
            )
            notes.warn("crashed", message, agent=agent)
    return [draft for draft in drafts if not draft.skip]


def warn_of_stages(drafts: list[Draft], notes: Notes) -> None:
    """Trials of few stages weigh less in a mean over stages, and a trial that fails early has few."""
    for agent, runs in grouped(drafts, lambda draft: draft.agent).items():
        trials = {draft.stage or Stage(id(draft), draft.reward) for draft in runs}
        by_trial = [trial.reward for trial in trials if trial.reward is not None]
        by_stage = [draft.reward for draft in runs if draft.reward is not None]
        of_trials, of_stages = (math.fsum(each) / max(len(each), 1) for each in (by_trial, by_stage))
        if by_trial and by_stage and not math.isclose(of_trials, of_stages, abs_tol=1e-9):
            message = (
                f"Each stage of a trial is a run here, and their mean reward is {of_stages:.3f}. The "
                f"harness's own mean, over {counted(len(by_trial), 'whole trial')}, is {of_trials:.3f}."
            )
            notes.warn("stages", message, agent=agent)


def skips(drafts: list[Draft], notes: Notes) -> list[Skipped]:
    """All that was skipped. A damaged file or record is a lost run of the agent whose logs surround it."""
    first_in = {draft.source.file: draft for draft in reversed(drafts)}
    agents_in: dict[PurePath, set[str | None]] = {}
    if any(skipped.agent is None and skipped.cause != "aside" for skipped in notes.skipped.values()):
        for file, agent in {(draft.source.file, draft.agent) for draft in drafts}:
            for place in (PurePath(file), *PurePath(file).parents):
                agents_in.setdefault(place, set()).add(agent)
    merged: dict[Hashable, Skipped] = {}
    for (file, *_), skipped in notes.skipped.items():
        if skipped.kind == "record" and skipped.cause == "lost" and _spans_lines(first_in.get(file)):
            skipped = replace(skipped, cause="aside")  # a step, and not a run
        elif skipped.agent is None and skipped.cause != "aside":
            around = (agents_in.get(place) for place in (PurePath(file), *PurePath(file).parents))
            agents = next(filter(None, around), set())
            skipped = replace(skipped, agent=next(iter(agents)) if len(agents) == 1 else None)
        key = skipped.kind, skipped.reason, skipped.agent, skipped.cause
        known = merged.get(key)
        merged[key] = replace(known, count=known.count + skipped.count) if known else skipped
    return list(merged.values())


def _spans_lines(draft: Draft | None) -> bool:
    places = (step.source.position for step in draft.steps if step.source) if draft else ()
    return len({place.partition(",")[0] for place in places if place.startswith("line ")}) > 1


def origins(drafts: list[Draft]) -> dict[str, Origin]:
    """For each agent, where its name and its rewards came from."""
    found = {}
    for agent, runs in grouped(drafts, lambda draft: draft.agent).items():
        graded = (d for d in runs if d.reward is not None or earned(d.steps))
        found[agent] = Origin(
            tuple(dict.fromkeys(draft.named_by or "the log" for draft in runs)),
            tuple(dict.fromkeys(draft.graded_by or "the log" for draft in graded)),
        )
    return found


def without_copied_files(drafts: list[Draft], paths: dict[str, Path], notes: Notes) -> list[Draft]:
    """Drop each file that holds the same episodes as another, or only the start of them.

    This is for logs that give no ids or no agent, where equal episodes are otherwise ordinary data.
    """
    files = grouped(drafts, lambda draft: draft.source.file)
    if len(files) < 2:
        return drafts
    folders = Counter(paths[name].parent for name in files if name in paths)
    crowded = {folder for folder, size in folders.items() if size > 1}
    originals: dict[Hashable, list[str]] = {}
    copies = set()
    for name in sorted(
        files, key=lambda name: (-len(files[name]), len(_COPY.findall(name)), files[name][0].agent is None)
    ):
        group = files[name]
        if all(draft.id and draft.agent for draft in group) and len(group) == 1:
            continue
        alike = originals.setdefault((group[0].id, group[0].content()), [])
        original = next((other for other in alike[:20] if _is_copy(name, other, files, paths, crowded)), None)
        if original is None:
            alike.append(name)
        else:
            copies.add(name)
            notes.skip("file", "a copy of another file", name, cause="aside")
            notes.warn("duplicate", f"repeats {original}, and counts once.", name)
    return [draft for draft in drafts if draft.source.file not in copies]


def _is_copy(
    name: str, other: str, files: dict[str, list[Draft]], paths: dict[str, Path], crowded: set[Path]
) -> bool:
    pairs = zip(files[name], files[other], strict=False)
    if not all(
        a.id == b.id
        and a.agent in (None, b.agent)
        and a.settings.items() <= b.settings.items()
        and a.details == b.details
        and (a.attempt and a.attempt.rank) == (b.attempt and b.attempt.rank)
        and _same(a, b)
        for a, b in pairs
    ):
        return False
    if len(files[name]) > 1:
        return True
    if name not in paths or other not in paths:
        return False
    # One episode can well happen twice: in files that are numbered, or in the folders of two agents.
    one, two = paths[name], paths[other]
    if one.parent != two.parent and files[name][0].agent is None and crowded & {one.parent, two.parent}:
        return False
    bare = [str(path.with_name(stem(path.name))) for path in (one, two)]
    return bare[0] == bare[1] or without_serials(bare[0]) != without_serials(bare[1])


def without_copied_agents(drafts: list[Draft], made_up: set[str], notes: Notes) -> list[Draft]:
    """Drop a folder that is named as an agent and holds just what another such folder holds."""
    if len(made_up) < 2:
        return drafts
    agents = grouped((draft for draft in drafts if draft.agent in made_up), lambda draft: draft.agent)
    seen: dict[Hashable, str] = {}
    copies = set()
    for name in sorted(agents, key=lambda name: (len(_COPY.findall(name)), name)):
        content = tuple((draft.id, stem(draft.source.file), draft.content()) for draft in agents[name])
        if (original := seen.setdefault(content, name)) != name:
            copies.add(name)
            for file in dict.fromkeys(draft.source.file for draft in agents[name]):
                notes.skip("file", "a copy of another file", file, cause="aside")
            notes.warn("duplicate", f"The folder {name} repeats {original}, and counts once.")
    return [draft for draft in drafts if draft.agent not in copies]


def with_unique_ids(drafts: list[Draft], paths: dict[str, Path], notes: Notes) -> list[Draft]:
    """Drop the duplicates (same agent, id and content), and number or rename what is left."""
    dropped = set()
    for agent, group in grouped(drafts, lambda draft: draft.agent).items():
        by_id = grouped((draft for draft in group if draft.id is not None), lambda draft: draft.id)
        duplicates, clashes = [], []
        for name, namesakes in by_id.items():
            if len(namesakes) == 1:
                continue
            distinct: dict[str, Draft] = {}
            for draft in namesakes:
                if distinct.setdefault(_digest(draft), draft) is not draft:
                    duplicates.append(draft)
            usable = {digest: draft for digest, draft in distinct.items() if not draft.skip}
            if len(usable) > 1:
                clashes.append(name)
                for digest, draft in usable.items():
                    draft.id = f"{name}~{digest[:8]}"
        dropped |= set(map(id, duplicates))
        if duplicates:
            message = f"{counted(len(duplicates), 'episode')} repeated another and counted once"
            notes.warn("duplicate", f"{message} (first at {duplicates[0].source}).", agent=agent)
        if clashes:
            notes.warn(
                "id-collision",
                f"Different episodes share an id ({listed(clashes, 3)}). All count, each with a suffix. "
                "If they are runs of different agents, tell them apart with --agent-by file or folder.",
                agent=agent,
            )
        _number(group, paths)
    return [draft for draft in drafts if id(draft) not in dropped]


def _number(group: list[Draft], paths: dict[str, Path]) -> None:
    """An episode without an id takes its place in its file, or the name of a file that holds only it."""
    taken = {draft.id for draft in group}
    if None not in taken:
        return
    files = grouped(group, lambda draft: draft.source.file)
    stems = Counter(map(stem, files))
    for file, episodes in files.items():
        name = stem(file)
        if stems[name] > 1 and file in paths:
            name = f"{paths[file].parent.name}/{name}"
        for n, draft in enumerate(episodes):
            if draft.id is None:
                alone = len(episodes) == 1 and file in paths
                wanted = whole(name if alone else f"{name}/{n}" if len(files) > 1 else str(n))
                candidates = (f"{wanted}~{k}" if k > 1 else wanted for k in count(1))
                draft.id = next(candidate for candidate in candidates if candidate not in taken)
                taken.add(draft.id)


def _same(one: Draft, other: Draft) -> bool:
    return one.content() == other.content() and _metadata(one) == _metadata(other)


def _metadata(draft: Draft) -> str:
    try:
        return as_text(draft.metadata)
    except (TypeError, ValueError):  # keys that JSON cannot hold or sort
        return repr(draft.metadata)


def _digest(draft: Draft) -> str:
    steps = [(s.observation, s.action, s.reasoning, s.failed, s.reward) for s in draft.steps]
    return hashlib.sha256(ascii((draft.content()[:-1], steps, _metadata(draft))).encode()).hexdigest()
