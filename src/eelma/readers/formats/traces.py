"""OpenTelemetry GenAI and OpenInference traces. `episodes_of` takes spans from anywhere."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from eelma.episode import Step
from eelma.readers.chat import history
from eelma.readers.chat.content import text_of
from eelma.readers.chat.exchanges import Exchange, exchange
from eelma.readers.chat.labels import system_prompt
from eelma.readers.chat.messages import turns
from eelma.readers.chat.span_messages import CONTENT_KEYS, REDACTED, messages_on
from eelma.readers.chat.spans import Span, holds_spans, spans_in
from eelma.readers.draft import Draft, Piece, Record
from eelma.readers.files.file import LogFile
from eelma.readers.notes import Notes
from eelma.readers.overrides import apply_fields
from eelma.readers.values import as_name, as_text, present

_MODEL = ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model")
_SESSION = ("gen_ai.conversation.id", "session.id", "traceloop.association.properties.session_id")
_RESULT = (
    "gen_ai.tool.call.result",
    "output.value",
    "traceloop.entity.output",
    "gcp.vertex.agent.tool_response",
)
_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
}
_DEPTH = 200  # how far up a span's ancestors are followed

recognises = holds_spans


@dataclass(slots=True, eq=False)
class _Node:
    """A span, of whose messages only the folded call is kept."""

    span: Span
    kind: str
    call: Exchange | None = None
    above: list["_Node"] = field(default_factory=list)  # the span itself, its parent, and so on

    def get(self, *keys: str) -> str | None:
        return next(filter(None, (as_name(self.span.attributes.get(key)) for key in keys)), None)


def read(record: Record, file: LogFile) -> Iterator[Piece]:
    for span in spans_in(*record):
        yield Piece(_node(span, file.notes), _join, across_files=True)


def episodes_of(spans: Iterable[Span], notes: Notes) -> list[Draft]:
    """The episodes in these spans, which may come in any order and more than once."""
    return list(_join([_node(replace(span), notes) for span in spans], notes))


def session_of(span: Span) -> str | None:
    """The conversation that a span itself names."""
    return _Node(span, "").get(*_SESSION)


def _node(span: Span, notes: Notes) -> _Node:
    node = _Node(span, "")
    declared = node.get("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind")
    undeclared = "model" if node.get(*_MODEL) and node.get("llm.request.type") != "embedding" else ""
    node.kind = _KINDS.get(declared.strip().lower(), "") if declared else undeclared
    if not span.is_log and node.kind != "tool":
        _fold(node, notes)
    return node


def _fold(node: _Node, notes: Notes) -> None:
    span = node.span
    with notes.reading(span.source):
        prompt, reply = messages_on(span)
        if prompt:
            asked, answered = (
                list(turns((Record(m, span.source) for m in side), notes)) for side in (prompt, reply)
            )
            node.call = exchange(asked, answered, span.source)
            node.call.system = hash(
                system_prompt(prompt) + as_text(span.attributes.get("gen_ai.system_instructions"))
            )
            node.kind = node.kind or "model"
            span.attributes = {
                k: v
                for k, v in span.attributes.items()
                if not k.startswith((*CONTENT_KEYS, "input.", "output."))
            }
            span.events = []


def _join(delivered: list[_Node], notes: Notes) -> Iterator[Draft]:
    nodes = _tree(delivered, notes)
    sessions = {node.span.trace: name for node in reversed(nodes) if (name := node.get(*_SESSION))}
    calls = _calls(nodes)
    for node in nodes:
        if node.span.dropped and node.kind == "model":
            notes.warn(
                "dropped-attributes",
                "the exporter dropped attributes, so messages may be missing. "
                "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT and record again.",
                node.span.source,
            )
    exchanges = {}
    for node in calls:
        if node.call is not None:
            _describe(node, node.call, sessions, notes)
            exchanges[node] = node.call
    _add_outcomes(exchanges, [node for node in nodes if node.kind == "tool"])
    yield from history.merged(list(exchanges.values()), notes)
    yield from _without_content(nodes, calls, notes)


def _tree(delivered: list[_Node], notes: Notes) -> list[_Node]:
    """Each span once, with its log records and its ancestors, in the order in which they started."""
    by_id: dict[tuple[str, str | None], _Node] = {}
    logs: dict[tuple[str, str | None], dict[Any, Span]] = {}
    for node in delivered:
        span = node.span
        if span.is_log:
            logs.setdefault((span.trace, span.id), {})[span.start, as_text(span.events)] = span
        elif (known := by_id.get((span.trace, span.id))) is None or known.call is None:
            by_id[span.trace, span.id] = node
    for key, records in logs.items():
        ordered = sorted(records.values(), key=lambda span: span.start)
        node = by_id.setdefault(key, _Node(ordered[0], "model"))
        if node.call is None:
            node.span.events = [event for span in ordered for event in span.events]
            _fold(node, notes)
    for node in by_id.values():
        ancestor: _Node | None = node
        while node.kind and ancestor is not None and ancestor not in node.above and len(node.above) < _DEPTH:
            node.above.append(ancestor)
            ancestor = by_id.get((ancestor.span.trace, ancestor.span.parent))
    return sorted(by_id.values(), key=lambda node: (node.span.start, node.span.trace, node.span.id))


def _calls(nodes: list[_Node]) -> list[_Node]:
    """The spans that hold a model call. Where layers record the same call, the innermost has it."""
    outer = set()
    for node in (node for node in nodes if node.call):
        for ancestor in node.above[1:]:
            if ancestor.kind == "tool":
                break
            outer.add(ancestor)
    return [node for node in nodes if node.call and node not in outer]


def _owner(node: _Node) -> str | None:
    """The name of the agent that a span belongs to. A call made inside a tool is not the caller's."""
    for ancestor in node.above:
        if ancestor.kind == "tool" and ancestor is not node:
            return ancestor.get("gen_ai.tool.name", "tool.name") or ancestor.span.name
        if name := ancestor.get("gen_ai.agent.name", "agent.name"):
            return name
        if ancestor.kind == "agent":
            return as_name(ancestor.span.name.removeprefix("invoke_agent").strip())
    return None


def _describe(node: _Node, call: Exchange, sessions: dict[str, str], notes: Notes) -> None:
    draft, owner = call.draft, _owner(node)
    draft.record = {key: item for each in reversed(node.above) for key, item in each.span.attributes.items()}
    named = next(filter(None, (each.get(*_SESSION) for each in node.above)), None)
    draft.id = named or sessions.get(node.span.trace, node.span.trace) or None
    draft.agent = owner or node.get(*_MODEL)
    draft.settings = present(model=node.get(*_MODEL), service=node.get("service.name"))
    apply_fields(draft, notes.options)
    call.session = draft.id, owner


def _add_outcomes(exchanges: dict[_Node, Exchange], tools: list[_Node]) -> None:
    """Give each call the tool spans that follow it. They say how it went, and what the last call gave."""
    callers: dict[tuple[str, str | None], list[_Node]] = {}
    for node in exchanges:
        callers.setdefault((node.span.trace, _owner(node)), []).append(node)
    results: dict[_Node, list[_Node]] = {}
    for tool in tools:
        earlier = callers.get((tool.span.trace, _owner(tool)), [])
        if n := bisect_right(earlier, tool.span.start, key=lambda node: node.span.start):
            results.setdefault(earlier[n - 1], []).append(tool)
    for node, ran in results.items():
        outputs = [
            next((t.span.attributes[key] for key in _RESULT if key in t.span.attributes), REDACTED)
            for t in ran
        ]
        if exchanges[node].open_call:
            exchanges[node].failed = all(tool.span.failed for tool in ran) or None
            if REDACTED not in outputs:
                exchanges[node].outcome = Step("\n".join(map(text_of, outputs)), source=ran[0].span.source)


def _without_content(nodes: list[_Node], calls: list[_Node], notes: Notes) -> Iterator[Draft]:
    recorded = {node.span.trace for node in calls}
    bare = {
        node.span.trace: node for node in nodes if node.kind == "model" and node.span.trace not in recorded
    }
    for trace, node in bare.items():
        notes.warn(
            "no-content",
            "the trace was recorded without the content of its messages. Turn content on, for example with "
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and record again.",
            node.span.source,
        )
        agent = _owner(node) or node.get(*_MODEL)
        yield Draft([], node.span.source, agent=agent, id=trace, skip="recorded without content")
    if not calls and not bare:
        notes.warn("no-content", "no span is a GenAI or OpenInference model call.", nodes[0].span.source.file)
