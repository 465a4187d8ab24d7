"""The Agent Trajectory Interchange Format, with continuations and subagents."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

from eelma.episode import Call, Source
from eelma.lazy import regex
from eelma.readers.chat.calls import call_of
from eelma.readers.chat.content import split_reasoning, text_of
from eelma.readers.chat.fold import Act, Seen, Turn, fold
from eelma.readers.draft import NO_REPLY, Draft, Record, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.formats import harbor
from eelma.readers.values import (
    JSON,
    Malformed,
    as_list,
    as_name,
    as_text,
    dig,
    first,
    has,
    need_dict,
    need_list,
    present,
    shown,
)

_OF_A_MODEL = ("model_name", "tool_calls", "reasoning_content", "metrics")
_OWN_NAME = regex(r"trajectory(\.[\w-]+)*\.json.*$")


def recognises(value: Any) -> bool:
    return has(value, "schema_version") and as_text(value["schema_version"]).startswith("ATIF-")


@dataclass(slots=True)
class _Family:
    """A trajectory's file and the files that it refers to, each of which is read once."""

    file: LogFile
    visited: set[Path] = field(default_factory=set)

    def follow(self, reference: Any, source: Source) -> Record | None:
        name, own = as_text(reference), PurePath(self.file.name).name
        # Trajectories that were gathered into one folder often had a prefix put before their names.
        part = self.file.beside(_OWN_NAME.sub("", own) + name) or self.file.beside(name)
        if part is None or part.path is None:
            problem = "a reference to a trajectory that is missing, or outside this folder"
            self.file.notes.lose("missing-file", problem, source)
        elif part.path.resolve() not in self.visited:
            self.visited.add(part.path.resolve())
            return Record(part.json(), part.source)
        return None


def read(record: Record, file: LogFile) -> Iterator[Draft]:
    family = _Family(file, {file.path.resolve()} if file.path else set())
    trial = harbor.trial_around(file)
    waiting: list[tuple[Record, Draft | None]] = [(record, None)]
    for document, parent in waiting:
        steps, subagents = _whole_run(document, family)
        aside = [step for step in steps if dig(step.value, "extra.is_sidechain")] if parent is None else []
        own = [step for step in steps if not aside or not dig(step.value, "extra.is_sidechain")]
        if parent is None and trial:
            own = _after(own, trial.stage_before(file))
        draft = _episode(document, own)
        if aside:
            subagents.append(
                Record(
                    document.value
                    | {
                        "steps": [step.value for step in aside],
                        "continued_trajectory_ref": None,
                        "subagent_trajectories": None,
                    },
                    document.source,
                )
            )
        if parent is None and trial:
            trial.describe(draft, file.notes)
            yield from trial.stages_without_logs(file)
        elif parent is not None:
            draft.agent = f"{draft.agent} subagent" if draft.agent == parent.agent else draft.agent
            draft.id = (
                parent.id
                and f"{parent.id}/{draft.id if draft.id not in (None, parent.id) else len(family.visited)}"
            )
            draft.task, draft.metadata = parent.task, {"subagent_of": parent.agent}
            draft.attempt, draft.suite, draft.job = parent.attempt, parent.suite, parent.job
        waiting += [(subagent, draft) for subagent in subagents]
        yield draft


def _after(steps: list[Record], earlier: Any) -> list[Record]:
    """Without the steps of the stage before, which a stage that resumes it repeats, often unmarked."""

    def said(step: Any) -> list[Any]:
        return [dig(step, key) for key in ("source", "message", "tool_calls")]

    before = [said(step) for step in as_list(dig(earlier, "steps")) if dig(step, "source") != "system"]
    spoken = [step for step in steps if step.value.get("source") != "system"]
    repeats = len(spoken) > len(before) > 1 and [said(step.value) for step in spoken[: len(before)]] == before
    return spoken[len(before) :] if repeats else steps


def _whole_run(document: Record, family: _Family) -> tuple[list[Record], list[Record]]:
    """The steps of a trajectory and of its continuations, and the trajectories of their subagents."""
    steps: list[Record] = []
    subagents: list[Record] = []
    part: Record | None = document
    while part is not None:
        value, source = need_dict(part.value, str(part.source)), part.source
        version = as_text(value.get("schema_version"))
        if version.startswith("ATIF-v") and version.removeprefix("ATIF-v").partition(".")[0] != "1":
            raise Malformed(f"it is {shown(version)}, and this eelma reads ATIF-v1. Upgrade eelma")
        embedded = numbered(as_list(value.get("subagent_trajectories")), source, "subagent_trajectories")
        known = {as_name(dig(each.value, "trajectory_id")) for each in embedded} - {None}
        subagents += embedded
        for step in numbered(need_list(value, "steps"), source, "steps"):
            copied = need_dict(step.value, step.source.position).get("is_copied_context")
            if not copied or (not steps and step.value.get("source") == "user"):  # a subagent's goal
                steps.append(step)
            for result in [] if copied else as_list(dig(step.value, "observation.results")):
                for reference in as_list(dig(result, "subagent_trajectory_ref")):
                    if (
                        dig(reference, "trajectory_path")
                        and as_name(reference.get("trajectory_id")) not in known
                    ):
                        subagents += filter(None, [family.follow(reference["trajectory_path"], step.source)])
        following = value.get("continued_trajectory_ref")
        part = family.follow(following, source) if following else None
    return steps, subagents


def _episode(document: Record, records: list[Record]) -> Draft:
    value, source = document
    name = as_name(dig(value, "agent.name"))
    models = (dig(each, "model_name") for each in (value.get("agent"), *(step.value for step in records)))
    model = as_name(next(filter(None, models), None))
    steps, goal = fold(_conversation(records, name or ""), goal_first=False)
    return Draft(
        steps,
        source,
        agent=f"{name} ({model})" if name and model else name or model,
        id=as_name(first(value, "trajectory_id", "session_id")),
        goal=goal,
        settings=present(version=as_name(dig(value, "agent.version"))),
        record=value,
        named_by="agent.name and agent.model_name",
        skip=None if any(step.action is not None for step in steps) else NO_REPLY,
    )


def _conversation(records: list[Record], agent: str) -> Iterator[Turn]:
    """Some exporters write results as steps of the agent. Those follow calls, and name no model."""
    owed = 0
    for record in records:
        step = record.value
        if owed > 0 and step.get("source") == "agent" and not any(map(step.get, _OF_A_MODEL)):
            owed -= 1
            yield Seen(record.source, text_of(step.get("message")), result=True)
            continue
        answers = len(as_list(dig(step, "observation.results")))
        owed = len(as_list(step.get("tool_calls"))) - answers if step.get("model_name") else 0
        yield from _turns(record, agent)


def _turns(record: Record, agent: str) -> Iterator[Turn]:
    step, source = record
    who, message = step.get("source"), text_of(step.get("message"))
    if who == "user":
        yield Seen(source, message)
    elif who == "agent" and step.get("llm_call_count") != 0:  # 0: the harness scripted this step
        thought, text = split_reasoning(message)
        calls = [call_of(call) for call in as_list(step.get("tool_calls"))]
        act = Act(
            source, text, calls, "\n".join(filter(None, (as_text(step.get("reasoning_content")), thought)))
        )
        yield act if calls else _typed_commands(act, agent.startswith("terminus"))
    elif who not in ("agent", "system"):
        raise Malformed(f"{source.position}.source is {shown(who)}. It must be system, user or agent")
    if dig(step, "extra.context_management") is None:  # a summary of the past is no news
        for result in as_list(dig(step, "observation.results")):
            if who == "agent" or dig(result, "content"):
                call, text = as_name(dig(result, "source_call_id")), text_of(dig(result, "content"))
                yield Seen(source, text, True, call, _failed(result, step))


def _failed(result: Any, step: dict[str, Any]) -> bool | None:
    """Converters put the flag on the result or, where a step has one result, on the step."""
    is_alone = len(step["observation"]["results"]) == 1
    for extra in (dig(result, "extra"), step.get("extra") if is_alone else None):
        if isinstance(flag := first(extra, "tool_result_is_error", "is_error"), bool):
            return flag
        if isinstance(code := first(extra, "exit_code", "return_code", "returncode"), int):
            return code != 0
    return None


def _typed_commands(act: Act, expected: bool) -> Act:
    """Terminus writes its commands as JSON, beside its analysis and its plan."""
    start = act.text.find("{")
    try:
        reply, end = JSON.raw_decode(act.text, max(start, 0))
    except (ValueError, RecursionError):
        reply, end = None, 0
    if not isinstance(dig(reply, "commands"), list):
        if not (expected and '"analysis"' in act.text):
            return act
        return Act(act.source, "(malformed reply)", reasoning=f"{act.reasoning}\n{act.text}".strip())
    calls = [Call("bash_command", command) for command in reply["commands"]]
    if reply.get("task_complete"):
        calls.append(Call("mark_task_complete"))
    prose = (act.reasoning, act.text[:start], reply.get("analysis"), reply.get("plan"), act.text[end:])
    return Act(act.source, "", calls, "\n".join(filter(None, (as_text(text).strip() for text in prose))))
