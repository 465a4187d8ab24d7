"""OpenTelemetry GenAI and OpenInference traces. `pieces` and `episodes_of` take spans from anywhere."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from eelma.endings import lost_to
from eelma.episode import Step
from eelma.errors import listed
from eelma.lazy import regex
from eelma.readers.chat import history
from eelma.readers.chat.content import is_part, text_of
from eelma.readers.chat.dialects import is_dialect, plain_messages
from eelma.readers.chat.fold import Act, Seen, Turn, fold
from eelma.readers.chat.history import HIDDEN, Exchange, extend
from eelma.readers.chat.labels import chosen_score
from eelma.readers.chat.span_tree import MODEL, Node, model_calls, node_of, tree
from eelma.readers.chat.spans import Span, holds_spans, spans_in
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.file import LogFile
from eelma.readers.notes import Notes
from eelma.readers.options import apply_fields
from eelma.readers.runs import without_steps
from eelma.readers.values import as_dict, as_name, as_reward, first, grouped, present, unpacked

_SESSION = (
    *("gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id"),
    *("langfuse.session.id", "ai.telemetry.metadata.sessionId"),
)
_RESULT = (
    *("gen_ai.tool.call.result", "output.value", "traceloop.entity.output", "gcp.vertex.agent.tool_response"),
    *("gen_ai.output", "ai.toolCall.result", "langfuse.observation.output"),
)
_EXPERIMENT = (
    "langfuse.experiment.name",
    "metadata.experiment_run_name",
    "experiment_name",
    "experimentName",
)
_ITEM = ("langfuse.experiment.item.id", "metadata.dataset_item_id", "experiment_item_id", "experimentItemId")
_WHOLE_RUN = ("experiment-item-run", "experiment-item-task")  # the spans that Langfuse's experiments score
_ERROR = ("error.type", "error", "statusMessage", "status_message")
_ABOUT_CONTENT = regex("prompt|completion|message|input|output", re.IGNORECASE)
# A store's scores are whatever its evaluators measure, and only their names say which way is better.
_OUTCOME = regex(r"reward|(?:task.)?success|(?:re)?solved|correct(?:ness)?|pass(?:ed)?|accuracy", re.I)
_HARM = regex("halluc|toxic|harm|bias|error|fail|cost|latency|duration|token|risk|violat", re.I)
_FAULTS = {
    "cut": (
        "cut-text",
        "a limit on length cut the messages, so text or steps may be missing. "
        "Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and record again.",
    ),
    "hidden": (
        "no-content",
        "the trace was recorded without the content of some messages, so steps may be missing. "
        "Unset the OPENINFERENCE_HIDE_ variables, or whatever else hides them, and record again.",
    ),
    "unknown": ("unknown-type", "the reply is of a shape that eelma does not know, so steps may be missing."),
}
_TURN_CONTENT_ON = (
    "the trace was recorded without the content of its messages. Set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
    "OTEL_SEMCONV_STABILITY_OPT_IN=gen_ai_latest_experimental, and record again. Older instrumentation "
    "wants the first set to true, without the second, and writes log records: export those too."
)

recognises = holds_spans


def read(record: Record, file: LogFile) -> Iterator[Piece]:
    return pieces(spans_in(*record), file.notes)


def pieces(spans: Iterable[Span], notes: Notes) -> Iterator[Piece]:
    for span in spans:
        yield Piece(node_of(span, notes), _join, across_files=True)


def episodes_of(spans: Iterable[Span], notes: Notes) -> list[Draft]:
    """The episodes in these spans, which may come in any order and more than once."""
    return list(_join([node_of(replace(span), notes) for span in spans], notes))


def session_of(span: Span) -> str | None:
    """The conversation that a span itself names."""
    return Node(span).get(*_SESSION)


def _join(delivered: list[Node], notes: Notes) -> Iterator[Draft]:
    nodes = [node for node in tree(delivered, notes) if all(each.kind != "grader" for each in node.above)]
    if not nodes:
        return
    sessions = {node.span.trace: name for node in reversed(nodes) if (name := node.get(*_SESSION))}
    calls = model_calls(nodes)
    for node in (node for node in nodes if node.kind == "model"):
        if node.fault:
            notes.warn(*_FAULTS[node.fault], node.span.source)
        if node.span.dropped:
            notes.warn(
                "dropped-attributes",
                "the exporter dropped attributes, so messages may be missing. "
                "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and record again.",
                node.span.source,
            )
    if longest := _cut_at_one_length(calls):
        notes.warn(*_FAULTS["cut"], longest.span.source)
    agents = grouped(calls, lambda node: (node.span.trace, node.owner()))
    ran = _tools_after(agents, nodes)
    for own in agents.values():
        _complete(own, ran, notes)
    scores = _scores(nodes)
    scorer = _scorer(scores, nodes[0].span.source.file, notes)
    exchanges = [_described(node, node.call, sessions, scores, scorer, notes) for node in calls if node.call]
    makers = _makers(calls)
    for draft in history.merged(exchanges, notes):
        if makers:  # after a hand-off, an agent is sent the steps of the one before it
            made_by = (makers.get(mark) for mark in history.action_marks(draft))
            others = {t for t, agents in enumerate(made_by) if agents and draft.agent not in agents}
            draft.steps = without_steps(draft.steps, others)
        yield draft
    yield from _without_content(nodes, notes)


def _makers(calls: list[Node]) -> dict[int, set[str | None]]:
    """Where several agents take part, those that took each action, by a hash of all up to it."""
    owned = [node.call for node in calls if node.call and node.owner()]
    makers: dict[int, set[str | None]] = {}
    for call in owned if len({call.draft.agent for call in owned}) > 1 else ():
        for mark in history.action_marks(call.draft)[call.asked :]:
            makers.setdefault(mark, set()).add(call.draft.agent)
    return makers


def _cut_at_one_length(calls: list[Node]) -> Node | None:
    """Plain text shows no cut, except that the longest texts differ and have the same round length."""
    texts = {step.observation: node for node in calls if node.call for step in node.call.draft.steps[-2:]}
    length = max(map(len, texts), default=0)
    longest = [node for text, node in texts.items() if len(text) == length]
    return longest[0] if len(longest) > 1 and length and 0 in (length % 100, length % 128) else None


def _is_whole_run(node: Node) -> bool:
    return node.span.name in _WHOLE_RUN or (node.span.parent is None and node.kind in ("", "agent"))


def _of_experiment(nodes: Iterable[Node], paths: tuple[str, ...]) -> str | None:
    return next(filter(None, (as_name(first(node.span.attributes, *paths)) for node in nodes)), None)


def _raised(node: Node) -> str | None:
    """The fault, if this span is an experiment's run and ended in one."""
    in_experiment = node.span.name in _WHOLE_RUN or (_is_whole_run(node) and _of_experiment([node], _ITEM))
    return lost_to(node.get(*_ERROR) or True) if node.span.failed and in_experiment else None


def _scores(nodes: list[Node]) -> dict[str, dict[str, Any]]:
    """By trace, the scores that are for all of it. One for a single call or tool is no reward."""
    whole = {None, *(node.span.id for node in nodes if _is_whole_run(node))}
    return {
        node.span.trace: {name: value for (name, span), value in node.span.scores.items() if span in whole}
        for node in nodes
        if node.span.scores
    }


def _scorer(scores: dict[str, dict[str, Any]], file: str, notes: Notes) -> str | None:
    """One score is the reward of every trace that has it: evaluators often see only a sample of them."""
    names = Counter(sorted(name for some in scores.values() for name in some))
    ranked = [name for name, _ in names.most_common()]
    if not ranked or notes.options.scorer is not None or "reward" in notes.options.fields:
        return as_name(chosen_score({name: name for name in ranked}, notes, file))
    outcomes = sorted(filter(_OUTCOME.fullmatch, ranked), key=lambda name: name != "reward")
    name = next(iter(outcomes or [name for name in ranked if not _HARM.search(name)]), None)
    if name != "reward" and (len(ranked) > 1 or not outcomes):
        choice = (
            f"the reward is {name!r}, and higher is taken for better" if name else "no score is the reward"
        )
        code = "several-scores" if len(ranked) > 1 else "one-score"
        notes.warn(code, f"{choice}. Choose with --scorer from: {listed(ranked)}.", file)
    return name


def _described(
    node: Node,
    call: Exchange,
    sessions: dict[str, str],
    scores: dict[str, dict[str, Any]],
    scorer: str | None,
    notes: Notes,
) -> Exchange:
    draft, owner, trace = call.draft, node.owner(), node.span.trace
    attributes = (item for each in reversed(node.above) for item in each.span.attributes.items())
    draft.record = {key: value for key, value in attributes if value is not None}
    named = next(filter(None, (each.get(*_SESSION) for each in node.above)), None)
    draft.id = named or (sessions.get(trace, trace) if trace else None)
    draft.agent = owner or node.get(*MODEL)
    experiment, item = (_of_experiment(reversed(node.above), paths) for paths in (_EXPERIMENT, _ITEM))
    draft.settings = present(model=node.get(*MODEL), service=node.get("service.name"), experiment=experiment)
    draft.task, draft.named_by = item, "its agent span" if owner else "the model of its calls"
    if node.span.failed and not call.replies:
        draft.lost = lost_to(node.get(*_ERROR) or "the last model call failed")
    else:
        draft.lost = next(filter(None, map(_raised, node.above)), None)
    if scores.get(trace) and all(each.kind != "tool" for each in node.above):
        draft.record["scores"] = scores[trace]
        draft.reward = as_reward(scores[trace].get(scorer or ""), f"the score {scorer}")
        draft.graded_by = f"the score {scorer}"
    apply_fields(draft, notes.options)
    call.session = draft.id and (draft.id, owner)
    call.in_trace = draft.id == trace
    return call


def _tools_after(
    agents: dict[tuple[str, str | None], list[Node]], nodes: list[Node]
) -> dict[Node, list[Node]]:
    """For each model call, the tool spans that follow it."""
    ran: dict[Node, list[Node]] = {}
    for tool in (node for node in nodes if node.kind == "tool"):
        earlier = agents.get((tool.span.trace, tool.owner()), [])
        if n := bisect_right(earlier, tool.span.start, key=lambda node: node.span.start):
            ran.setdefault(earlier[n - 1], []).append(tool)
    return ran


def _complete(calls: list[Node], ran: dict[Node, list[Node]], notes: Notes) -> None:
    """Add what the tool spans say to one agent's calls: how each went, and what the last one gave.

    A call without its prompt continues the one before it, if the tool spans between them say what it saw.
    """
    runs: list[list[Node]] = []
    for node in calls:
        _fill_arguments(node, ran.get(node, []))
    for before, node in zip([None, *calls], calls, strict=False):
        if node.call:
            runs.append([node])
        elif runs and runs[-1][-1] is before and _follows(runs[-1][-1], node, ran):
            runs[-1].append(node)
        elif runs and not node.fault:
            message = "the span has no prompt, and nothing says what the model saw, so its step is missing."
            notes.warn("missing-steps", message, node.span.source)
    for run in runs:
        call, tools = run[0].call, ran.get(run[-1], [])
        if call is not None and len(run) > 1:
            extend(call, [turn for node in run[:-1] for turn in _round(node, ran)] + run[-1].reply)
        if call is not None and call.open_call and tools:
            call.failed = all(tool.span.failed for tool in tools) or None
            if results := _results(tools):
                call.outcome = Step("\n".join(seen.text for seen in results), source=results[0].source)


def _fill_arguments(node: Node, tools: list[Node]) -> None:
    """For LlamaIndex, any-agent leaves a call's arguments empty, and has them on the tool's span alone."""
    calls = [call for turn in node.reply if isinstance(turn, Act) for call in turn.calls]
    if [call.name for call in calls] != [tool.get("gen_ai.tool.name") for tool in tools]:
        return
    for call, tool in zip(calls, tools, strict=True):
        if not unpacked(call.arguments) and (given := unpacked(tool.span.attributes.get("gen_ai.tool.args"))):
            call.arguments = given
            if node.call and node.call.open_call:
                *earlier, last = node.call.draft.steps
                filled = fold(node.reply)[0][-1]
                node.call.draft.steps = [*earlier, replace(last, action=filled.action, calls=filled.calls)]


def _follows(before: Node, node: Node, ran: dict[Node, list[Node]]) -> bool:
    """Whether all that the model saw between two calls is known. A prompt that was lost may hold more."""
    if not before.reply or (before.fault and before.call):
        return False
    called = any(isinstance(turn, Act) and turn.calls for turn in before.reply)
    return bool(_results(ran[before])) if before in ran else not called and not node.fault


def _round(node: Node, ran: dict[Node, list[Node]]) -> list[Turn]:
    return [*node.reply, *_results(ran.get(node, []))]


def _results(tools: list[Node]) -> list[Seen]:
    """What the tools gave. Nothing, if one of them does not say."""
    outputs = [
        next((tool.span.attributes[key] for key in _RESULT if key in tool.span.attributes), HIDDEN[0])
        for tool in tools
    ]
    if any(output in HIDDEN for output in outputs):
        return []
    return [
        Seen(tool.span.source, _result_text(output), True, failed=tool.span.failed or None)
        for tool, output in zip(tools, outputs, strict=True)
    ]


def _result_text(output: Any) -> str:
    """Frameworks record the result itself, or the part or the message that holds it."""
    value = unpacked(output)
    if isinstance(value, dict) and (is_dialect(value) or "tool_call_id" in value):
        return text_of(next(iter(plain_messages(value)), value).get("content", output))
    parts = value if isinstance(value, list) else [value]
    wrapped = bool(parts) and all(is_part(part) and as_dict(part).get("type") == "text" for part in parts)
    return text_of(value if wrapped else output)


def _without_content(nodes: list[Node], notes: Notes) -> Iterator[Draft]:
    recorded = {node.span.trace for node in nodes if node.call}
    bare = {
        node.span.trace: node for node in nodes if node.kind == "model" and node.span.trace not in recorded
    }
    for trace, node in bare.items():
        if not node.fault:
            notes.warn("no-content", _why_bare(node), node.span.source)
        agent = node.owner() or node.get(*MODEL)
        yield Draft([], node.span.source, agent=agent, id=trace or None, skip="recorded without content")
    started = recorded | bare.keys()
    unstarted = {node.span.trace: node for node in nodes if node.span.trace not in started and _raised(node)}
    for node in unstarted.values():
        notes.skip("episode", "the run failed before its first model call", node.span.source)
        notes.warn("crashed", "a run of an experiment failed before its first model call.", node.span.source)
    if not recorded and not bare:
        span = nodes[0].span
        stored = "no row is a model call. Export Langfuse's observations or LangSmith's child runs too."
        message = stored if span.stored else "no span is a GenAI or OpenInference model call."
        notes.warn("no-content", message, span.source.file)


def _why_bare(node: Node) -> str:
    if node.span.stored:
        return (
            "the model call has no input that eelma knows. Export inputs and outputs, and do not mask them."
        )
    texts = [
        key
        for key, value in node.span.attributes.items()
        if _ABOUT_CONTENT.search(key) and isinstance(value, str) and " " in value
    ]
    if texts:
        return f"no attribute that eelma knows holds the prompt. The span has text in: {listed(texts)}."
    return _TURN_CONTENT_ON
