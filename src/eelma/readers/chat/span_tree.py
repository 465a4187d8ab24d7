"""Spans as a tree: which are model calls and which are tools, what each call held, and whose it is."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from eelma.readers.chat.fold import Seen, Turn
from eelma.readers.chat.history import Exchange, exchange, visible
from eelma.readers.chat.labels import system_prompt
from eelma.readers.chat.messages import turns
from eelma.readers.chat.span_messages import CONTENT_KEYS, messages_on
from eelma.readers.chat.spans import Span
from eelma.readers.draft import Record
from eelma.readers.notes import Notes
from eelma.readers.values import as_name, as_text

MODEL = ("gen_ai.request.model", "llm.model_name", "gen_ai.response.model", "langfuse.observation.model.name")
_OPERATION = ("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind")
_KINDS = {
    **dict.fromkeys(("chat", "text_completion", "generate_content", "llm", "call_llm"), "model"),
    **dict.fromkeys(("execute_tool", "tool"), "tool"),
    **dict.fromkeys(("invoke_agent", "agent"), "agent"),
    **dict.fromkeys(("evaluator", "guardrail"), "grader"),
}
_DEPTH = 200  # how far up a span's ancestors are followed


@dataclass(slots=True, eq=False)
class Node:
    """A span, of whose messages only the folded call and the reply are kept."""

    span: Span
    kind: str = ""  # "model", "tool", "agent", "grader" or none of these
    call: Exchange | None = None  # None if the span does not hold its prompt
    reply: list[Turn] = field(default_factory=list)
    fault: str | None = None  # why content is missing: "cut", "hidden" or "unknown"
    above: list["Node"] = field(default_factory=list)  # the span itself, its parent, and so on

    def get(self, *keys: str) -> str | None:
        return next(filter(None, (as_name(self.span.attributes.get(key)) for key in keys)), None)

    def owner(self) -> str | None:
        """The name of the agent that the span belongs to. A call made inside a tool is not the caller's."""
        for ancestor in self.above:
            if ancestor.kind == "tool" and ancestor is not self:
                return ancestor.get("gen_ai.tool.name", "tool.name", "ai.toolCall.name") or ancestor.span.name
            if name := ancestor.get("gen_ai.agent.name", "agent.name"):
                return name
            if ancestor.kind == "agent":
                return as_name(ancestor.span.name.removeprefix("invoke_agent").strip())
        return None


def node_of(span: Span, notes: Notes) -> Node:
    node = Node(span)
    if declared := node.get(*_OPERATION):
        node.kind = _KINDS.get(declared.strip().lower(), "")
    elif node.get("langfuse.observation.type") == "tool" or node.get("ai.toolCall.name"):
        node.kind = "tool"
    elif node.get("langfuse.observation.type") in ("evaluator", "guardrail"):
        node.kind = "grader"
    elif node.get(*MODEL) and node.get("llm.request.type", "langfuse.observation.type") != "embedding":
        node.kind = "model"
    if not span.is_log and node.kind != "tool":
        _fold(node, notes)
    return node


def _fold(node: Node, notes: Notes) -> None:
    span = node.span
    with notes.reading(span.source):
        found = messages_on(span, node.kind == "model")
        asked = list(turns((Record(m, span.source) for m in found.prompt), notes, answered=True))
        has_prompt = any(isinstance(turn, Seen) and turn.text for turn in asked)
        if not has_prompt and node.kind != "model":
            return
        answered = list(turns((Record(m, span.source) for m in found.reply), notes))
        prompt, reply = visible(asked), visible(answered)
        hidden = prompt is None or reply is None
        node.reply = reply or []
        node.fault = "cut" if found.cut else "hidden" if hidden else "unknown" if found.unknown else None
        if prompt and has_prompt:
            node.call = exchange(prompt, node.reply, span.source)
            notes.keep(node.call.draft)
            node.call.draft.skip = "the replies could not be read" if node.fault else None
            instructions = as_text(span.attributes.get("gen_ai.system_instructions"))
            node.call.system = hash(system_prompt(found.prompt) + instructions)
            node.kind = node.kind or "model"
            span.attributes = {k: v for k, v in span.attributes.items() if not k.startswith(CONTENT_KEYS)}
            span.events = []


def tree(delivered: list[Node], notes: Notes) -> list[Node]:
    """Each span once, with its log records and its ancestors, in the order in which they started."""
    by_id: dict[tuple[str, str | None], Node] = {}
    logs: dict[tuple[str, str], dict[Any, Span]] = {}
    for node in delivered:
        span = node.span
        if span.is_log:
            # Only its time tells a record that was delivered twice from a message that was sent again.
            logs.setdefault((span.trace, span.id), {})[span.start or span.source, as_text(span.events)] = span
        elif (known := by_id.get((span.trace, span.id))) is None:
            by_id[span.trace, span.id] = node
        elif span.scores or known.span.scores:  # a store may give scores apart from the trace
            known.span.scores = known.span.scores | span.scores
            known.span.attributes = known.span.attributes | {k: v for k, v in span.attributes.items() if v}
        elif known.call is None:
            by_id[span.trace, span.id] = node
    for key, records in logs.items():
        _add_logs(by_id, key, list(_logged_calls(sorted(records.values(), key=lambda s: s.start))), notes)
    for node in by_id.values():
        ancestor: Node | None = node
        trace = node.span.trace
        while node.kind and ancestor is not None and ancestor not in node.above and len(node.above) < _DEPTH:
            node.above.append(ancestor)
            # A store's row for the trace itself has the trace's id, and stands above all of its spans.
            ancestor = by_id.get((trace, ancestor.span.parent)) or by_id.get((trace, trace))
    return sorted(by_id.values(), key=lambda node: (node.span.start, node.span.trace, node.span.id))


def _logged_calls(records: list[Span]) -> Iterator[Span]:
    """The records of one span, or of none, as a span for each call that they describe."""
    calls: list[list[Span]] = [[]]
    for record in records:
        last = calls[-1][-1].name if calls[-1] else ""
        if last.endswith(".details") or (last == "gen_ai.choice" and record.name.endswith(".message")):
            calls.append([])
        calls[-1].append(record)
    for call in calls:
        attributes = {key: item for record in call for key, item in record.attributes.items()}
        yield replace(call[0], attributes=attributes, events=[e for record in call for e in record.events])


def _add_logs(
    by_id: dict[tuple[str, str | None], Node], key: tuple[str, str], calls: list[Span], notes: Notes
) -> None:
    known = by_id.get(key)
    if known is not None and known.call is not None:
        return
    for n, span in enumerate(calls):
        if known is not None and len(calls) == 1:
            node = known
            node.span.events = span.events
        else:  # the calls have no spans of their own
            name = span.id if len(calls) == 1 else f"{span.id}/{n:06}"
            node = Node(replace(span, id=name, parent=span.id if known else None), "model")
            by_id[span.trace, name] = node
        _fold(node, notes)


def model_calls(nodes: list[Node]) -> list[Node]:
    """The spans that hold a model call, or what is left of one.

    Where layers record the same call, the innermost has it, unless only an outer one has its prompt.
    """
    calls = [node for node in nodes if node.call or node.reply or node.fault]
    repeats = set()
    for node in calls:
        for ancestor in _callers(node):
            if node.call or not ancestor.call:
                repeats.add(ancestor)
    for node in calls:
        if not node.call and any(each.call and each not in repeats for each in _callers(node)):
            repeats.add(node)
    return [node for node in calls if node not in repeats]


def _callers(node: Node) -> Iterator[Node]:
    """The spans above this one, as far as the tool that it runs in."""
    return takewhile(lambda ancestor: ancestor.kind != "tool", node.above[1:])
