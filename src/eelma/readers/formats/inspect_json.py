"""Inspect AI's JSON logs, and the samples in either of its formats."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from eelma.readers import limits
from eelma.readers.chat import history
from eelma.readers.chat.exchanges import exchange
from eelma.readers.chat.fold import fold
from eelma.readers.chat.labels import chosen_score
from eelma.readers.chat.messages import turns
from eelma.readers.draft import Draft, Record, numbered
from eelma.readers.files import streams
from eelma.readers.files.file import Empty, LogFile, Unrecognised
from eelma.readers.naming import details_of
from eelma.readers.notes import Notes
from eelma.readers.values import (
    Malformed,
    as_dict,
    as_list,
    as_name,
    as_reward,
    as_text,
    dig,
    has,
    need_dict,
    present,
)

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# What a retry may change without changing the agent.
_TRANSPORT = ("max_connections", "adaptive_connections", "cache", "batch")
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
    sample, source = need_dict(record.value, "the sample"), record.source
    attachments = _Attachments(as_dict(sample.get("attachments")))
    messages = numbered(attachments.resolved(as_list(sample.get("messages"))), source, "messages")
    replies = [n for n, (message, _) in enumerate(messages) if dig(message, "role") == "assistant"]
    examples = [n for n in replies if messages[n].value.get("source") == "input"]
    calls = _model_events(record)
    if len(replies) == len(examples) and calls:  # the solver kept its conversation to itself
        draft = _from_events(calls, sample, attachments, notes)
    else:
        steps, goal = fold(turns(messages[max(examples, default=-1) + 1 :], notes))
        draft = Draft(steps, source, goal=goal)
        if len(calls) > len(replies):
            message = (
                "some model calls are outside the final conversation (subagents, compaction), and "
                "are left out."
            )
            notes.warn("missing-steps", message, source)

    task, name = as_name(dig(header, "eval.task")), as_name(sample.get("id"))
    draft.agent = as_name(dig(header, "eval.model"))
    draft.id, draft.task = f"{name}/{as_name(sample.get('epoch')) or 1}", f"{task}/{name}"
    draft.reward = _reward(record, notes)
    epoch = as_name(sample.get("epoch"))
    draft.metadata = present(
        epoch=int(epoch) if epoch and epoch.isdecimal() else epoch, limit=dig(sample, "limit.type")
    )
    solvers = "+".join(as_text(dig(step, "solver")) for step in as_list(dig(header, "plan.steps")))
    options = as_dict(dig(header, "eval.model_generate_config")) | as_dict(dig(header, "eval.solver_args"))
    draft.settings = {"task": task, "solver": solvers} | as_dict(dig(header, "eval.task_args"))
    draft.settings |= {key: value for key, value in options.items() if key not in _TRANSPORT}
    draft.details = dict(_details(header))
    draft.record = {"eval": header.get("eval"), "plan": header.get("plan")} | sample
    draft.skip = (
        "the sample crashed" if sample.get("error") else "invalidated" if sample.get("invalidation") else None
    )
    yield draft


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


def _model_events(record: Record) -> list[Record]:
    """The solver's model calls, without those of graders and of attempts that failed."""
    calls = []
    for event in numbered(as_list(record.value.get("events")), record.source, "events"):
        fields = as_dict(event.value)
        if fields.get("event") in ("span_begin", "step") and fields.get("type") in ("scorers", "scorer"):
            break
        if fields.get("event") == "model" and not (fields.get("error") or fields.get("role") == "grader"):
            calls.append(event)
    return calls


def _from_events(
    calls: list[Record], sample: dict[str, Any], attachments: "_Attachments", notes: Notes
) -> Draft:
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
    return max(history.merged(exchanges, notes), key=lambda draft: len(draft.steps))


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
