"""Traces, as the OpenTelemetry SDK writes them and in the other shapes that they come in."""

import json

import pytest
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from eelma import EelmaError, Episode, load
from eelma.episode import Source
from eelma.readers.chat.spans import spans_in
from eelma.readers.formats.traces import episodes_of
from eelma.readers.notes import Notes

from .samples import (
    CHAT,
    dialogue,
    flat_span,
    genai_attributes,
    indexed_attributes,
    model_calls,
    openai_messages,
    pairs,
    save,
)


def recorded(calls, limit=10_000):
    exporter, provider = (
        InMemorySpanExporter(),
        TracerProvider(span_limits=SpanLimits(max_span_attributes=limit)),
    )
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("test")
    with tracer.start_as_current_span(
        "invoke_agent", attributes={"gen_ai.agent.name": "helper", "gen_ai.conversation.id": "c"}
    ):
        for attributes in calls:
            tracer.start_span("chat", attributes=attributes).end()
    return exporter.get_finished_spans()


def as_otlp(spans):
    return MessageToDict(encode_spans(spans), use_integers_for_enums=True)


@pytest.mark.parametrize("convention", [genai_attributes, indexed_attributes])
def test_what_the_sdk_exports(convention, tmp_path):
    spans = recorded(convention(*call) for call in model_calls(openai_messages()))
    otlp = save(tmp_path / "otlp.json", as_otlp(spans))
    console = save(tmp_path / "console.txt", "\n".join(span.to_json() for span in spans))
    for path in (otlp, console):
        (episode,) = load(path)
        assert (episode.agent, episode.id, pairs(episode)) == ("helper", "c", CHAT)


def test_a_span_delivered_twice_counts_once(tmp_path):
    spans = recorded(genai_attributes(*call) for call in model_calls(openai_messages()))
    save(tmp_path / "first.jsonl", [as_otlp(spans[:2]), as_otlp(spans[:1])])
    save(tmp_path / "second.jsonl", [as_otlp(spans[1:])])
    log = load(tmp_path)
    assert ([pairs(episode) for episode in log], log.warnings) == ([CHAT], [])


def test_message_10_sorts_after_message_9():
    attributes = indexed_attributes(*model_calls(dialogue(*map(str, range(24))))[-1])
    (episode,) = load(flat_span(1, dict(sorted(attributes.items()))))
    assert pairs(episode)[1:] == [(str(n), str(n + 1)) for n in range(2, 24, 2)]


LONG = [indexed_attributes(*call) for call in model_calls(dialogue(*map(str, range(30))))]


def test_dropped_attributes_give_a_warning_and_no_step_twice():
    log = load(as_otlp(recorded(LONG, limit=20)))
    actions = [step.action for episode in log for step in episode.steps if step.action]
    assert [notice.code for notice in log.warnings] == ["dropped-attributes"]
    assert len(actions) >= 4
    assert actions == [str(2 * t + 1) for t in range(len(actions))]


def test_where_the_oldest_attributes_are_dropped_the_run_is_still_whole():
    spans = [
        flat_span(n, dict(list(call.items())[-21:]), dropped_attributes_count=1)
        for n, call in enumerate(LONG)
    ]
    (episode,) = load(spans, agent_name="m")
    assert pairs(episode)[1:] == [(str(n), str(n + 1)) for n in range(2, 30, 2)]


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"},
        indexed_attributes(*model_calls(dialogue("__REDACTED__", "__REDACTED__"))[0]),
    ],
)
def test_traces_without_content_say_so(attributes):
    with pytest.raises(EelmaError, match="recorded without the content"):
        load(as_otlp(recorded([attributes])))


def test_traces_with_no_model_call_say_so():
    with pytest.raises(EelmaError, match="no span is a GenAI or OpenInference model call"):
        load(flat_span(1, {"http.method": "GET"}))


def test_the_last_result_and_failures_come_from_tool_spans():
    first, second, _ = model_calls(openai_messages())
    tool = {"gen_ai.operation.name": "execute_tool"}
    spans = [
        flat_span(1, genai_attributes(*first)),
        flat_span(2, tool | {"gen_ai.tool.call.result": "the same result again"}, status={"code": 2}),
        flat_span(3, genai_attributes(*second)),
        flat_span(4, tool | {"gen_ai.tool.call.result": "only here"}),
    ]
    (episode,) = load(spans)
    assert pairs(episode) == [*CHAT[:2], ("only here", None)]
    assert [step.failed for step in episode.steps] == [True, None, None]


def test_subagents_are_apart_and_nested_records_of_a_call_count_once():
    outer, inner = (genai_attributes(*model_calls(dialogue(*texts))[-1]) for texts in ("ga1b", "hx2y"))
    spans = [
        flat_span(1, {"openinference.span.kind": "AGENT"}, name="boss"),
        flat_span(2, outer, parent=1),
        flat_span(3, outer, parent=2),
        flat_span(4, {"openinference.span.kind": "TOOL", "tool.name": "delegate"}, parent=1),
        flat_span(5, inner, parent=4),
        flat_span(6, {"openinference.span.kind": "AGENT"}, parent=6),
    ]
    log = load(spans)
    assert [(episode.agent, episode.goal, len(episode.steps)) for episode in log] == [
        ("boss", "g", 2),
        ("delegate", "h", 2),
    ]
    assert log.warnings == []


def test_a_call_counts_whatever_its_operation_is_called():
    attributes = genai_attributes(*model_calls(openai_messages())[-1]) | {"gen_ai.operation.name": "respond"}
    assert pairs(load(flat_span(1, attributes))[0]) == CHAT


def test_a_session_joins_the_traces_of_its_turns():
    calls = enumerate(model_calls(dialogue(*"ga1b2c")))
    spans = [
        flat_span(n, genai_attributes(*call) | {"session.id": "s", "score": n}, trace=f"f{n}")
        for n, call in calls
    ]
    (episode,) = load(spans, fields={"reward": "score"})
    assert (episode.id, len(episode.steps), episode.reward) == ("s", 3, 2)


EVENTS = [
    ("gen_ai.user.message", {"content": "g"}),
    ("gen_ai.assistant.message", {"content": "a"}),
    ("gen_ai.user.message", {"content": "1"}),
    ("gen_ai.choice", {"message": json.dumps({"content": "b"})}),
]


def test_content_in_span_events_or_log_records():
    bare = flat_span(1, {"gen_ai.operation.name": "chat"})
    with_events = bare | {"events": [{"name": name, "attributes": fields} for name, fields in EVENTS]}
    records = [
        {
            "traceId": "ab",
            "spanId": "e1",
            "timeUnixNano": str(n),
            "eventName": name,
            "body": {"stringValue": json.dumps(fields)},
        }
        for n, (name, fields) in enumerate(EVENTS)
    ]
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    for given in ([with_events], [logs, bare, logs]):
        assert [pairs(episode) for episode in load(given)] == [[("(start)", "a"), ("1", "b")]]


def test_attributes_that_a_store_has_nested():
    asked, reply = model_calls(dialogue(*"ga1b"))[-1]
    nested = {
        "llm": {
            "model_name": "m",
            "input_messages": [{"message": m} for m in asked],
            "output_messages": [{"message": reply}],
        }
    }
    span = {
        "context": {"trace_id": "ab", "span_id": "e1"},
        "start_time": "2025-01-01T00:00:00Z",
        "attributes": nested,
    }
    assert pairs(load(span)[0]) == [("(start)", "a"), ("1", "b")]


def test_spans_can_be_read_as_they_arrive():
    spans = recorded(genai_attributes(*call) for call in model_calls(openai_messages()))
    arrived = []
    for n, span in enumerate(spans[:3]):
        arrived += spans_in(as_otlp([span]), Source("request", str(n)))
        (draft,) = episodes_of(arrived, Notes())
        assert pairs(Episode(draft.steps)) == CHAT[: n + 1]
