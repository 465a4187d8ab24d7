"""Whole conversations: a list of messages, a record that holds one, or one message per line."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from eelma.endings import lost_to
from eelma.episode import Source
from eelma.errors import listed
from eelma.lazy import regex
from eelma.readers.chat import history, padding
from eelma.readers.chat.dialects import is_mirror, model_of
from eelma.readers.chat.fold import Act, Seen, Turn, fold
from eelma.readers.chat.history import Exchange
from eelma.readers.chat.labels import SESSION, describe, label, system_prompt
from eelma.readers.chat.messages import is_conversation, is_message, role_of, turns
from eelma.readers.draft import NO_REPLY, Draft, Piece, Record, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.notes import Notes
from eelma.readers.options import apply_fields
from eelma.readers.values import (
    Malformed,
    as_dict,
    as_name,
    as_text,
    dig,
    first,
    has,
    present,
    shown,
    unpacked,
)

_LISTS = (
    "messages",
    "conversations",
    "conversation",
    "trajectory",
    "history",
    "chat",
    "turns",
    "input",
    "items",
    "contents",
    "chat_history",
    "all_messages",
)
_ASSENT = r"(?:ok|okay|understood|got it|I understand|acknowledged)\b[.,!]? ?"
_PROMISE = r"I(?:['’]ll| will) follow[^\n]*"
_READY = r"I(?:['’]m| am) ready[^\n?]{0,40}"
_ACKNOWLEDGEMENT = regex(rf"(?:{_ASSENT}){{1,2}}(?:{_PROMISE}|{_READY})?", re.IGNORECASE)
_OF_INSTRUCTIONS = regex(r"\bfollow (?:\w+ ){1,2}(?:instructions|rules|format)\b", re.IGNORECASE)
_ASKS_FOR_IT = regex(r"\b(?:reply|respond|answer|say)\b[^.\n]{0,20}\b(?:ok|okay|understood)\b", re.I)


class _Conversation(NamedTuple):
    exchange: Exchange
    prompt: str  # a digest of the system prompt
    shapes: set[padding.Shape]
    unpadded: Draft | None  # with its steps without null arguments, in case those turn out to be padding


def recognises(value: Any) -> bool:
    return (
        is_conversation(value)
        or _holder(value) is not None
        or is_message(value)
        or _wraps_message(value)
        or _is_rollout(value)
    )


def _holder(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    found = (key for key in _LISTS if key in value and is_conversation(unpacked(value[key])))
    return next(found, "messages" if "messages" in value and "role" not in value else None)


def _wraps_message(value: Any) -> bool:
    return has(value, "message") and is_message(value["message"])


def _is_rollout(value: Any) -> bool:
    """The verifiers library splits a conversation in two."""
    return has(value, "prompt", "completion") and is_conversation(value["prompt"])


def read(record: Record, file: LogFile) -> Iterator[Draft | Piece]:
    value, source = record
    named = file.notes.options.fields.get("messages")
    if isinstance(value, list):
        yield _conversation(numbered(value, source), record, file.notes)
    elif not named and _is_rollout(value):
        yield _rollout(record, file)
    elif key := named or _holder(value):
        yield from read_under(key, record, file)
    else:
        field = file.notes.options.fields.get("episode")
        session = as_name(dig(value, field)) if field else label(value, *SESSION)
        subagent = (label(value, "agentId") or "subagent") if value.get("isSidechain") else None
        yield Piece(record, _join_messages, group=(session, subagent))


def read_under(key: str, record: Record, file: LogFile) -> Iterator[Piece]:
    """The conversation that a record holds at a dotted path."""
    messages = unpacked(dig(record.value, key))
    if not isinstance(messages, list):
        raise Malformed(f"`{key}` is {shown(messages)}. It must be a list of messages")
    yield _conversation(numbered(messages, record.source, key), record, file.notes)


def _turns(messages: list[Record], notes: Notes) -> tuple[list[Turn], set[padding.Shape]]:
    """Also the shapes that the calls had in the log."""
    conversation = after_instructions(list(turns(after_examples(messages), notes)))
    # Arrow also gives every message the keys of every other.
    keyed = (
        messages and has(messages[0].value, "role", "tool_calls") and messages[0].value["tool_calls"] is None
    )
    shapes = padding.shapes(conversation)
    return padding.unpadded(conversation) if keyed or padding.is_padded(shapes) else conversation, shapes


def _episode(messages: list[Record], conversation: list[Turn], record: Record, notes: Notes) -> Draft:
    steps, goal = fold(conversation)
    draft = Draft(steps, record.source, id=label(record.value, *SESSION, "id"), goal=goal)
    describe(draft, record.value, notes)
    values = [message if isinstance(message, dict) else as_dict(unpacked(message)) for message, _ in messages]
    values = [each for each in values if not is_mirror(each)]
    replies = (each for each in values if each.get("role") in (None, "assistant") and "from" not in each)
    models = (label(each, "model") if "role" in each else model_of(each) for each in replies)
    draft.agent = draft.agent or next(filter(None, models), None)
    if all(step.action is None for step in steps):
        kinds = (each.get("type") for each in values if role_of(each) is None and not is_message(each))
        if unknown := dict.fromkeys(repr(kind) for kind in kinds if kind):
            draft.skip = f"messages of a type that eelma does not know: {listed(unknown)}"
    return draft


def _conversation(messages: list[Record], record: Record, notes: Notes) -> Piece:
    """It is known only at the end of the file whether this is an episode or one request of an episode."""
    conversation, shapes = _turns(messages, notes)
    draft, unpadded = _episode(messages, conversation, record, notes), None
    if padding.has_nulls(conversation):
        notes.keep(unpadded := Draft(fold(padding.unpadded(conversation))[0], record.source))
    apply_fields(draft, notes.options)
    session = draft.id if "episode" in notes.options.fields else label(record.value, *SESSION)
    made = Exchange(draft, replies=int(bool(draft.steps) and draft.steps[-1].action is not None))
    if session is not None or draft.reward is not None:  # a run that has its reward is over
        made.session = (
            session or record.source,
            draft.agent,
            draft.task,
            draft.metadata.get("trial") and as_text(draft.metadata["trial"]),
        )
    system = system_prompt([message for message, _ in messages[:3]]) + as_text(dig(record.value, "system"))
    prompt = hashlib.sha256(ascii(system).encode()).hexdigest()[:6]
    notes.keep(draft)
    return Piece(_Conversation(made, prompt, shapes, unpadded), _join_conversations)


def _join_conversations(conversations: list[_Conversation], notes: Notes) -> Iterator[Draft]:
    if padding.is_padded({shape for each in conversations for shape in each.shapes}):
        for each in conversations:
            each.exchange.draft.steps = (each.unpadded or each.exchange.draft).steps
    drafts = list(history.merged_if_repeating([each.exchange for each in conversations], notes))
    prompts = {each.prompt for each in conversations}
    for draft in drafts:
        # One system prompt throughout a file belongs to the agent. One that varies belongs to the task.
        if (
            len(prompts) == 1
            and len(drafts) > 1
            and draft.agent
            and draft.agent == draft.settings.get("model")
        ):
            draft.settings["prompt"] = conversations[0].prompt
        if not draft.actions:
            draft.skip = draft.skip or NO_REPLY
        yield draft


def _rollout(record: Record, file: LogFile) -> Draft:
    value, source = record
    completion = value["completion"] or []
    if isinstance(completion, str):
        completion = [{"role": "assistant", "content": completion}]
    # Replies within the prompt are examples, and not the agent's.
    shots = max(
        (n + 1 for n, message in enumerate(value["prompt"]) if dig(message, "role") == "assistant"), default=0
    )
    messages = numbered(value["prompt"], source, "prompt")[shots:] + numbered(
        completion, source, "completion"
    )
    draft = _episode(messages, _turns(messages, file.notes)[0], record, file.notes)
    run = as_dict(file.json_beside("metadata.json"))
    environment, example = as_name(run.get("env_id")), label(value, "example_id", "id")
    draft.agent = draft.agent or as_name(run.get("model"))
    draft.id = None  # `id` names the example, of which there may be several rollouts
    draft.task = "/".join(filter(None, (environment, example))) if example else None
    draft.settings |= present(environment=environment) | as_dict(run.get("sampling_args"))
    draft.record, draft.lost = run | value, lost_to(first(value, "error.error", "error"))
    draft.skip = None if completion else NO_REPLY
    return draft


def _join_messages(sessions: Iterable[tuple[Any, list[Record]]], notes: Notes) -> Iterator[Draft]:
    for (session, subagent), lines in sessions:
        for run in _runs(lines) if session is None else [lines]:
            messages = [Record(v["message"] if _wraps_message(v) else v, source) for v, source in run]
            fields = {key: v for line in run for key, v in line.value.items() if v not in (None, "")}
            with notes.reading(Source(run[0].source.file, "")):
                draft = _episode(messages, _turns(messages, notes)[0], Record(fields, run[0].source), notes)
                draft.id, draft.skip = session, "a subagent's run" if subagent else draft.skip
                draft.cause = "aside" if subagent else "lost"
                yield draft


def _runs(lines: list[Record]) -> list[list[Record]]:
    """With no session id, a file that repeats its opening system prompt starts a conversation each time."""
    runs: list[list[Record]] = []
    for line in lines:
        if not runs or (
            line.value.get("role") == "system" and line.value.get("content") == lines[0].value.get("content")
        ):
            runs.append([])
        runs[-1].append(line)
    return runs


def after_examples(messages: list[Record]) -> list[Record]:
    """Data sets mark the replies to train on with `loss`. Those before the first of them are examples."""
    marks = [as_dict(message).get("loss") for message, _ in messages]
    if True not in marks:
        return messages
    before = enumerate(messages[: marks.index(True)])
    examples = [n + 1 for n, (each, _) in before if marks[n] is False and role_of(each) == "assistant"]
    return messages[max(examples, default=0) :]


def after_instructions(conversation: list[Turn]) -> list[Turn]:
    """Where instructions get a bare "OK", the task comes second.

    An "OK" can also be a move, so something must set it apart: the next reply has a thought or a marked
    action and this one has neither, or it promises to follow instructions, or it was asked for.
    """
    match conversation[:4]:
        case [
            Seen(text=rules),
            Act(text=text, calls=[], reasoning="", marked=False),
            Seen(result=False),
            Act() as act,
        ]:
            if _ACKNOWLEDGEMENT.fullmatch(text.strip()) and (
                act.reasoning or act.marked or _OF_INSTRUCTIONS.search(text) or _ASKS_FOR_IT.search(rules)
            ):
                return conversation[2:]
    return conversation
