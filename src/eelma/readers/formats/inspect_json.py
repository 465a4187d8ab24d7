"""Inspect AI's JSON logs, and the samples in either of its formats."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from eelma.endings import lost_to
from eelma.lazy import regex
from eelma.readers import limits
from eelma.readers.chat import history
from eelma.readers.chat.content import text_of
from eelma.readers.chat.fold import fold
from eelma.readers.chat.history import exchange
from eelma.readers.chat.labels import chosen_score
from eelma.readers.chat.messages import turns
from eelma.readers.draft import Attempt, Draft, Record, Suite, numbered
from eelma.readers.files import streams
from eelma.readers.files.file import Empty, LogFile, Unrecognised
from eelma.readers.naming import details_of
from eelma.readers.notes import Notes
from eelma.readers.runs import without_steps
from eelma.readers.values import (
    Malformed,
    as_dict,
    as_list,
    as_name,
    as_reward,
    as_text,
    dig,
    first,
    has,
    need_dict,
    present,
)

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# What a retry may change without changing the agent.
_TRANSPORT = ("max_connections", "adaptive_connections", "cache", "batch")
_GRADER = regex("grade|judge|scor", re.IGNORECASE)  # in the name of a model's role
_HANDOFF = "transfer_to_"
_VERSION = ("revision", "model_path")


def recognises(value: Any) -> bool:
    return has(value, "eval") and has(value["eval"], "task", "model")


def read(record: Record, file: LogFile) -> Iterator[Draft]:
    header = checked(record.value, file)
    if not header.get("samples"):
        raise no_samples(file)
    for sample in numbered(as_list(header["samples"]), record.source, "samples"):
        with file.notes.reading(sample.source):
            yield from episodes(sample, header, file.notes)


def checked(header: Any, file: LogFile) -> dict[str, Any]:
    if dig(header, "status") != "success":
        file.notes.warn("unfinished", "the evaluation did not finish, so samples may be missing.", file.name)
    return need_dict(header, "the header")


def no_samples(file: LogFile) -> Unrecognised:
    return Empty(file.name, "an Inspect log without samples", "Run it without --no-log-samples")


def episodes(record: Record, header: dict[str, Any], notes: Notes) -> Iterator[Draft]:
    """The sample's own episode, and then one for each agent that it handed off to."""
    sample, source = need_dict(record.value, "the sample"), record.source
    attachments = _Attachments(as_dict(sample.get("attachments")))
    handed = _model_events(record)
    calls = handed.pop(None, [])
    messages = numbered(attachments.resolved(as_list(sample.get("messages"))), source, "messages")
    messages = list(_as_seen_by_lead(messages, calls))
    replies = [n for n, (message, _) in enumerate(messages) if dig(message, "role") == "assistant"]
    examples = [n for n in replies if messages[n].value.get("source") == "input"]
    if len(replies) == len(examples) and calls:  # the solver kept its conversation to itself
        draft = _from_events(calls, sample, attachments, notes)[0]
    else:
        steps, goal = fold(turns(messages[max(examples, default=-1) + 1 :], notes))
        draft = Draft(steps, source, goal=goal)
        if len(calls) > len(replies):
            message = "some model calls are outside the final conversation (subagents, compaction), and "
            notes.warn("missing-steps", message + "are left out.", source)
    _describe(draft, record, header, notes)
    helpers = []
    for n, events in enumerate(handed.values(), 1):
        own, inherited = _from_events(events, sample, attachments, notes)
        helper = replace(draft, id=f"{draft.id}/{n}", reward=None, lost=None, cause="aside")
        helper.steps, helper.goal = without_steps(own.steps, range(inherited)), own.goal
        helper.agent, helper.named_by = f"{events[0].value.get('model')} subagent", "its model calls"
        helper.metadata = draft.metadata | {"subagent_of": draft.agent}
        helpers.append(helper)
    yield draft
    yield from helpers


def _as_seen_by_lead(messages: list[Record], calls: list[Record]) -> Iterator[Record]:
    """After a hand-off, the other agent's messages join the conversation. The lead only reads them."""
    own = {dig(call.value, "output.choices.0.message.id") for call in calls} - {None}
    other = None
    for message, source in messages:
        role, text = dig(message, "role"), dig(message, "content")
        if other and role == "assistant":
            is_own = message.get("id") in own if own else not text_of(text).startswith(f"[{other}]")
            other = None if is_own else other
        if other:
            message = {"role": "user", "content": text_of(text)}
        elif role == "tool" and as_text(message.get("function")).startswith(_HANDOFF):
            other = (
                message["function"].removeprefix(_HANDOFF)
                if text_of(text).startswith("Successfully")
                else None
            )
        yield Record(message, source)


def _describe(draft: Draft, record: Record, header: dict[str, Any], notes: Notes) -> None:
    sample, spec = record.value, as_dict(header.get("eval"))
    task, name, epoch = as_name(spec.get("task")), as_name(sample.get("id")), as_name(sample.get("epoch"))
    draft.id, draft.task = f"{name}/{epoch or 1}", f"{task}/{name}"
    arguments = as_dict(spec.get("task_args"))
    inputs = as_list(sample.get("input")) or [{"content": sample.get("input")}]
    problem = as_text([dig(each, "content") for each in inputs])
    draft.suite = Suite(details_of(arguments, ""), problem)
    draft.metadata = present(
        epoch=int(epoch) if epoch and epoch.isdecimal() else epoch, limit=dig(sample, "limit.type")
    )
    draft.record = {"eval": header.get("eval"), "plan": header.get("plan")} | sample

    roles = {
        role: as_text(first(model, "model", "0.model"))
        for role, model in as_dict(spec.get("model_roles")).items()
        if not _GRADER.search(role)
    }
    draft.agent, draft.named_by = as_name(spec.get("model")), "eval.model"
    if draft.agent == "none/none" and roles:
        draft.agent, draft.named_by = "+".join(dict.fromkeys(roles.values())), "eval.model_roles"
    solvers = "+".join(as_text(dig(step, "solver")) for step in as_list(dig(header, "plan.steps")))
    options = as_dict(spec.get("model_generate_config")) | as_dict(spec.get("solver_args"))
    draft.settings = {"task": task, "solver": solvers} | roles | arguments
    draft.settings |= {key: value for key, value in options.items() if key not in _TRANSPORT}
    draft.details = dict(_details(header))

    draft.reward, draft.graded_by = _reward(record, notes), "the sample's score"
    error = first(sample, "error.message", "error")
    if sample.get("invalidation"):
        draft.skip = "invalidated"
    elif error and draft.reward is None:
        draft.skip = "the sample crashed"
    elif error:  # with score_on_error it has a score all the same, which counts in Inspect's metrics
        calls = [event for event in as_list(sample.get("events")) if dig(event, "event") == "model"]
        draft.lost = lost_to(error) if any(call.get("error") for call in calls) else None
    if run := as_name(spec.get("task_id")):  # which a retry and `inspect score` both keep
        rescorings = PurePath(record.source.file).name.count("-scored")
        scores = len(as_dict(sample.get("scores")))
        rank = not draft.skip, scores > 0, rescorings, as_text(spec.get("created")), scores
        draft.attempt = Attempt((run, draft.id), rank)


def _details(header: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The task's own settings for the model, the model's version, and the parameters of each solver."""
    config = {
        key: value for key, value in as_dict(dig(header, "plan.config")).items() if key not in _TRANSPORT
    }
    yield from details_of(config, "config").items()
    yield from details_of({key: dig(header, f"eval.model_args.{key}") for key in _VERSION}, "model").items()
    seen: Counter[str] = Counter()
    for step in as_list(dig(header, "plan.steps")):
        seen[solver := as_text(dig(step, "solver"))] += 1
        name = solver if seen[solver] == 1 else f"{solver}#{seen[solver]}"
        yield from details_of(as_dict(dig(step, "params")), name).items()


def _reward(record: Record, notes: Notes) -> float | None:
    scores: dict[str, Any] = {}
    for name, score in as_dict(record.value.get("scores")).items():
        value = dig(score, "value")
        scores |= (
            {f"{name}.{key}": part for key, part in value.items()}
            if isinstance(value, dict)
            else {name: value}
        )
    value = chosen_score(scores, notes, record.source.file)
    try:
        return as_reward(_GRADES.get(value.lower(), value) if isinstance(value, str) else value)
    except Malformed:
        notes.warn("no-reward", "the score is not a number or a grade, so there is no reward.", record.source)
        return None


def _model_events(record: Record) -> dict[str | None, list[Record]]:
    """The solver's model calls by the hand-off that they follow, without those of graders and failed ones."""
    calls: dict[str | None, list[Record]] = {}
    handoffs: dict[str | None, str | None] = {}  # by the id of each span
    for event in numbered(as_list(record.value.get("events")), record.source, "events"):
        fields = as_dict(event.value)
        if fields.get("event") in ("span_begin", "step") and fields.get("type") in ("scorers", "scorer"):
            break
        if fields.get("event") == "span_begin":
            span, parent = as_name(fields.get("id")), as_name(fields.get("parent_id"))
            handoffs[span] = span if fields.get("type") == "handoff" else handoffs.get(parent)
        is_call = fields.get("event") == "model" and not fields.get("error")
        if is_call and not _GRADER.search(as_text(fields.get("role"))):
            calls.setdefault(handoffs.get(as_name(fields.get("span_id"))), []).append(event)
    return calls


def _from_events(
    calls: list[Record], sample: dict[str, Any], attachments: "_Attachments", notes: Notes
) -> tuple[Draft, int]:
    """The longest conversation in these calls, and how many steps the first of them was given."""
    exchanges = []
    for event, source in calls:
        asked = as_list(event.get("input")) or pooled(
            event.get("input_refs"), as_list(dig(sample, "events_data.messages"))
        )
        sides = (asked, list(filter(None, [dig(event, "output.choices.0.message")])))
        prompt, reply = (
            list(turns((Record(m, source) for m in attachments.resolved(side)), notes)) for side in sides
        )
        exchanges.append(exchange(prompt, reply, source))
        exchanges[-1].session = "sample"
    inherited = exchanges[0].asked
    return max(history.merged(exchanges, notes), key=lambda draft: len(draft.steps)), inherited


def pooled(ranges: Any, pool: list[Any]) -> list[Any]:
    """The items of the pool in these half-open ranges."""
    items: list[Any] = []
    for start, end in as_list(ranges):
        items += pool[start:end]
        if len(items) > 100 * len(pool):
            raise Malformed("the references to messages repeat without end. Write the log again")
    return items


class _Attachments:
    """Puts back the long texts that Inspect stores once and refers to."""

    def __init__(self, texts: dict[str, Any]) -> None:
        self.texts = texts

    def resolved(self, value: Any) -> Any:
        self.size = 0
        return self._resolved(value) if self.texts else value

    def _resolved(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self._resolved(item) for item in value]
        if isinstance(value, dict):
            return {key: self._resolved(item) for key, item in value.items()}
        if isinstance(value, str) and value.startswith(("attachment://", "tc://")):
            value = as_text(self.texts.get(value.partition("://")[2], value))
            self.size += len(value)
            if self.size > limits.RECORD_BYTES:
                raise streams.too_large("a sample with its attachments")
        return value
