"""Langfuse, LangSmith, LiteLLM and LangGraph, and spans whose content is partial or elsewhere."""

import csv
import json

import pytest

from eelma import EelmaError, load

from .chat_samples import constructor, langfuse_rows, langsmith_calls, langsmith_run, litellm_rows
from .samples import (
    CHAT,
    DOOR,
    HALL,
    dialogue,
    flat_span,
    genai_attributes,
    indexed_attributes,
    model_calls,
    openai_messages,
    pairs,
    save,
    say,
)

CALLS = model_calls(openai_messages())
TALK = [("(start)", "a"), ("1", "b"), ("2", "c")]
TOOL = {"gen_ai.operation.name": "execute_tool"}


def all_pairs(log):
    return [pairs(episode) for episode in log]


def codes(log):
    return [notice.code for notice in log.warnings]


def test_langfuse_s_tables_of_an_export_are_joined(tmp_path):
    names = {"traceId": "trace_id", "startTime": "start_time", "model": "provided_model_name"}
    rows = [{names.get(key, key): value for key, value in row.items()} for row in langfuse_rows()]
    trace = {
        "id": "t",
        "timestamp": "2026-01-01 00:00:00",
        "bookmarked": False,
        "session_id": "s",
        "name": "n",
    }
    score = {"id": "1", "trace_id": "t", "name": "solved", "value": 1, "data_type": "BOOLEAN"}
    for name, values in (("observations", rows), ("traces", [trace]), ("scores", [score])):
        save(tmp_path / name / "1.jsonl", values)
    (episode,) = load(tmp_path, strict=True)
    assert (episode.agent, episode.id, episode.reward, pairs(episode)) == ("m", "s", 1, CHAT)


@pytest.mark.parametrize("rows", [langfuse_rows(), langsmith_calls(), litellm_rows()])
def test_a_store_s_rows_as_a_csv(rows, tmp_path):
    with (tmp_path / "log.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows({k: json.dumps(v) if isinstance(v, dict) else v for k, v in r.items()} for r in rows)
    assert [(episode.agent, pairs(episode)) for episode in load(tmp_path)] == [("m", CHAT)]


def test_one_score_is_the_reward_of_every_trace():
    scores = {"a": {"cost": 9, "solved": 1}, "b": {"cost": 8}, "c": {"solved": 0}, "d": {"solved": 1}}
    traces = [
        {
            "trace": {"id": name, "scores": [{"name": k, "value": v} for k, v in given.items()]},
            "observations": langfuse_rows(name),
        }
        for name, given in scores.items()
    ]
    log = load(traces)
    assert ([episode.reward for episode in log], codes(log)) == ([1, None, 0, 1], ["several-scores"])
    assert [episode.reward for episode in load(traces, scorer="cost")] == [9, 8, None, None]


def test_a_reply_that_is_a_bare_list_of_calls_and_a_tool_that_failed():
    rows = langfuse_rows()[:1]
    rows[0]["output"] = [{"toolCallId": "1", "toolName": "f", "input": "{}"}]
    failure = {"id": "x", "type": "TOOL", "startTime": "2026-01-02", "level": "ERROR", "statusMessage": "no"}
    (episode,) = load({"data": [*rows, {"traceId": "t"} | failure], "meta": {}})
    assert (pairs(episode), episode.steps[0].failed) == ([("(start)", "f {}"), ("no", None)], True)


def test_an_export_of_traces_alone_says_so():
    with pytest.raises(EelmaError, match="no row is a model call"):
        load(langsmith_run(0, "chain", {"messages": dialogue("g")}, {}))


def test_a_download_without_inputs_says_so():
    with pytest.raises(EelmaError, match="Export inputs and outputs"):
        load([row | {"input": None, "output": None} for row in langfuse_rows()])


def test_langsmith_s_nested_runs_with_a_subagent_and_a_last_result():
    asked, reply = model_calls(dialogue(*"hx1y"))[-1]
    inner = langsmith_run(
        22, "llm", {"messages": asked}, {"choices": [{"message": reply}]}, parent_run_id=None
    )
    result = {"output": {"type": "tool", "content": HALL, "tool_call_id": "CALLID"}}
    tool = langsmith_run(21, "tool", {}, result, name="helper", child_runs=[inner])
    root = langsmith_run(0, "chain", {}, {}, child_runs=[*langsmith_calls()[:2], tool])
    assert [(episode.agent, episode.id, pairs(episode)) for episode in load(root)] == [
        ("m", "r0", [*CHAT[:2], (HALL, None)]),
        ("helper", "r0", [("(start)", "x"), ("1", "y")]),
    ]


def test_litellm_s_other_rows_and_cut_texts():
    rows = litellm_rows()
    note = "... (litellm_truncated skipped 9 chars. Full data is in callbacks (OTEL, etc.). Set it.) ..."
    rows = json.loads(json.dumps(rows).replace(HALL, f"a{note}hall"))
    log = load(
        [rows[0] | {"call_type": "aembedding"}, rows[1] | {"status": "failure", "response": {}}, *rows]
    )
    assert all_pairs(log) == [[*CHAT[:2], ("a…hall", CHAT[2][1])]]
    assert codes(log) == ["other-requests", "cut-text"]
    with pytest.raises(EelmaError, match="store_prompts_in_spend_logs"):
        load([row | {"proxy_server_request": "{}", "response": "{}"} for row in rows])
    hidden = {"proxy_server_request": {"messages": [say("user", "redacted-by-litellm")]}}
    with pytest.raises(EelmaError, match="hidden before they were logged"):
        load([row | hidden for row in rows])


def test_the_history_of_a_langgraph_thread_is_one_episode():
    messages = list(map(constructor, openai_messages()))
    config = {"configurable": {"thread_id": "e"}}
    states = [{"values": {"messages": messages[:n]}, "next": ["x"], "config": config} for n in range(8)]
    log = load(states[::-1])
    assert (all_pairs(log), log[0].id, codes(log)) == ([CHAT], "e", ["repeated-history"])


def test_calls_that_are_each_a_trace_count_once():
    calls = [*CALLS, *CALLS, CALLS[1]]  # two equal runs, and a retry
    log = load([flat_span(n, genai_attributes(*call), trace=f"f{n}") for n, call in enumerate(calls)])
    assert (all_pairs(log), codes(log)) == ([CHAT, CHAT], ["branches"])


def test_whole_runs_in_one_span_each_stay_apart():
    runs = [dialogue(*"ga1b2c"), dialogue(*"ga1b2c3d"), dialogue(*"ga1x"), dialogue(*"gy1b")]
    spans = [flat_span(n, genai_attributes(m[:-1], m[-1]), trace=f"f{n}") for n, m in enumerate(runs)]
    assert [len(episode.steps) for episode in load(spans)] == [3, 4, 2, 2]


def test_only_the_first_prompt_is_recorded_and_the_rest_is_in_gen_ai_output():
    """As any-agent writes it, with ids that are numbers."""
    model = {"gen_ai.operation.name": "call_llm", "gen_ai.request.model": "m"}
    calls = [[{"tool.name": name, "tool.args": "{}"}] for name in "fg"]
    attributes = [
        model | {"gen_ai.input.messages": json.dumps(CALLS[0][0]), "gen_ai.output": json.dumps(calls[0])},
        TOOL | {"gen_ai.output": json.dumps({"type": "text", "text": DOOR, "meta": None})},
        model | {"gen_ai.output": json.dumps(calls[1])},
        TOOL | {"gen_ai.output": HALL},
        model | {"gen_ai.output": '{"text": 1}', "gen_ai.output.type": "text"},
        {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "any"},
    ]
    spans = [
        {
            "context": {"trace_id": 2.0**100, "span_id": n},
            "parent": {"span_id": 6},
            "start_time": n,
            "attributes": a,
        }
        for n, a in enumerate(attributes, 1)
    ]
    spans[3]["status"] = {"status_code": "error"}
    log = load({"spans": spans})
    assert all_pairs(log) == [[("(start)", "f {}"), (DOOR, "g {}"), (HALL, '{"text": 1}')]]
    assert (log[0].agent, log.warnings, log[0].steps[1].failed) == ("any", [], True)
    assert str(2**100).startswith(log[0].id)
    log = load({"spans": [spans[0], *spans[2:]]})  # nothing says what the first call gave
    assert (all_pairs(log), codes(log)) == ([[("(start)", "f {}")]], ["missing-steps"])


@pytest.mark.parametrize(
    "prompts",
    [
        ["g", "1", "2"],
        ["g", "g\na\n1", "g\na\n1\nb\n2"],
        [
            "user: g",
            "user: g\nassistant: a\nuser: 1",
            "user: g\nassistant: a\nuser: 1\nassistant: b\nuser: 2",
        ],
    ],
)
def test_prompts_and_completions_that_are_plain_strings(prompts):
    sides = enumerate(zip(prompts, "abc", strict=True))
    (episode,) = load([flat_span(n, {"gen_ai.prompt": p, "gen_ai.completion": c}) for n, (p, c) in sides])
    assert (episode.goal, pairs(episode)) == ("g", TALK)


def test_a_cut_prompt_is_made_good_by_tool_spans_or_else_ends_the_episode():
    calls = [genai_attributes(*call) for call in CALLS]
    calls[2]["gen_ai.input.messages"] = calls[2]["gen_ai.input.messages"][:300]
    spans = [flat_span(2 * n, call) for n, call in enumerate(calls)]
    log = load(spans)
    assert (all_pairs(log), codes(log)) == ([CHAT[:2]], ["cut-text"])
    assert all_pairs(load([*spans, flat_span(3, TOOL | {"gen_ai.tool.call.result": HALL})])) == [CHAT]


def test_cut_calls_in_two_layers_count_once_and_keep_their_tools_apart():
    calls = [
        genai_attributes(*call) for call in model_calls([*openai_messages()[:-1], *openai_messages()[2:]])
    ]
    for call in calls[1:]:
        call["gen_ai.input.messages"] = call["gen_ai.input.messages"][:50]
    calls[2]["gen_ai.output.messages"] = calls[2]["gen_ai.output.messages"][:50]
    spans = []
    for n, call, result in zip((1, 4, 7), calls, (DOOR, HALL, "of a lost action"), strict=False):
        tool = TOOL | {"gen_ai.tool.call.result": result}
        spans += [flat_span(n, call), flat_span(n + 1, call, parent=n), flat_span(n + 2, tool)]
    assert all_pairs(load(spans)) == [[*CHAT[:2], (HALL, None)]]


@pytest.mark.parametrize(("length", "warnings"), [(256, ["cut-text"]), (255, [])])
def test_texts_that_were_all_cut_to_one_length(length, warnings):
    calls = model_calls(dialogue("g", "a", "1" * length, "b", "2" * length, "c"))
    assert codes(load([flat_span(n, indexed_attributes(*call)) for n, call in enumerate(calls)])) == warnings


def test_hidden_text_is_no_content():
    hidden = say("assistant", "__REDACTED__")
    calls = model_calls(dialogue(*"ga1b2c"))
    log = load([flat_span(n, indexed_attributes(asked, hidden)) for n, (asked, _) in enumerate(calls)])
    assert (all_pairs(log), codes(log)) == ([[*TALK[:2], ("2", None)]], ["no-content"])
    calls = model_calls(dialogue("g", "a", "1", "b", "__REDACTED__", "c"))
    log = load([flat_span(n, indexed_attributes(*call)) for n, call in enumerate(calls)])
    assert (all_pairs(log), codes(log)) == ([TALK[:2]], ["no-content"])


def test_attributes_that_a_collector_has_masked():
    masked = {
        "gen_ai.request.model": "m",
        "gen_ai.input.messages": "****",
        "gen_ai.output.messages": "[REDACTED]",
    }
    with pytest.raises(EelmaError, match="without the content of some messages"):
        load(flat_span(1, masked))


def test_content_in_an_unknown_attribute_is_named():
    with pytest.raises(EelmaError, match=r"has text in: my\.prompt"):
        load(flat_span(1, {"gen_ai.request.model": "m", "my.prompt": "open the door"}))


@pytest.mark.parametrize(
    "ids",
    [
        lambda n: {},
        lambda n: {"traceId": "ab", "spanId": "e1"},
        lambda n: {"traceId": f"f{n}", "spanId": "e1"},
    ],
)
@pytest.mark.parametrize("one_record", [True, False])
def test_log_records_without_their_spans(ids, one_record):
    records = []
    for n, (asked, reply) in enumerate(model_calls(dialogue(*"ga1b2c"))):
        events = [(f"gen_ai.{m['role']}.message", m) for m in asked] + [("gen_ai.choice", {"message": reply})]
        if one_record:
            events = [("gen_ai.client.inference.operation.details", genai_attributes(asked, reply))]
        records += [ids(n) | {"eventName": name, "body": json.dumps(body)} for name, body in events]
    records = [record | {"timeUnixNano": n + 1} for n, record in enumerate(records)]
    log = load({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})
    assert (all_pairs(log), log[0].agent, log.warnings) == ([TALK], "m" if one_record else "agent", [])


@pytest.mark.parametrize(
    ("scores", "reward", "warned"),
    [
        ({"hallucination": 0.9}, None, ["one-score"]),
        ({"helpfulness": 0.9}, 0.9, ["one-score"]),
        ({"success": 1}, 1, []),
        ({"brevity": 0.2, "success": 1}, 1, ["several-scores"]),
        ({"correct": 0, "reward": 1}, 1, []),
    ],
)
def test_a_score_is_not_taken_for_the_reward_unannounced(scores, reward, warned):
    listed = [{"name": name, "value": value} for name, value in scores.items()]
    trace = {"id": "t", "scores": listed, "observations": langfuse_rows()}
    assert (load(trace)[0].reward, codes(load(trace))) == (reward, warned)
    assert load(trace, scorer=listed[0]["name"])[0].reward == listed[0]["value"]


@pytest.mark.parametrize(
    "text",
    ['{"type": "click", "text": "N"}', '{"tool": "N", "message": "hi"}', '[{"x": N}]', '{"x": N} {"y": 0}'],
)
def test_plain_prompts_and_completions_that_are_json_of_the_program_s_own(text):
    texts = [text.replace("N", str(n)) for n in range(6)]
    calls = [
        {"gen_ai.prompt": p, "gen_ai.completion": c} for p, c in zip(texts[::2], texts[1::2], strict=True)
    ]
    log = load([flat_span(n + 1, call | {"gen_ai.request.model": "m"}) for n, call in enumerate(calls)])
    expected = [("(start)", texts[1]), (texts[2], texts[3]), (texts[4], texts[5])]
    assert (all_pairs(log), codes(log)) == ([expected], [])


def test_arguments_that_only_the_tool_s_span_has():
    model = {"gen_ai.operation.name": "call_llm", "gen_ai.output": '[{"tool.name": "f", "tool.args": "{}"}]'}
    first = model | {"gen_ai.input.messages": json.dumps(dialogue("goal"))}
    ran = [
        TOOL | {"gen_ai.tool.name": "f", "gen_ai.tool.args": f'{{"n": {n}}}', "gen_ai.output": n}
        for n in "12"
    ]
    log = load([flat_span(n + 1, each) for n, each in enumerate([first, ran[0], model, ran[1]])])
    assert all_pairs(log) == [[("(start)", 'f {"n": 1}'), ("1", 'f {"n": 2}'), ("2", None)]]


def test_one_masked_message_is_no_observation():
    prompt = json.dumps(dialogue("goal", "a", "[REDACTED]"))
    calls = [(json.dumps(dialogue("goal")), "a"), (prompt, "b")]
    spans = [{"gen_ai.request.model": "m", "gen_ai.prompt": p, "gen_ai.completion": c} for p, c in calls]
    log = load([flat_span(n + 1, each) for n, each in enumerate(spans)])
    assert (all_pairs(log), "no-content" in codes(log)) == ([TALK[:1]], True)


def test_log_records_without_times_repeat_their_messages():
    said = [("user.message", "goal"), ("choice", "a"), ("user.message", "goal"), ("assistant.message", "a")]
    said += [("user.message", "1"), ("choice", "b")]
    bodies = [
        {"message": {"content": text}} if name == "choice" else {"content": text} for name, text in said
    ]
    records = [
        {"eventName": f"gen_ai.{name}", "body": {"stringValue": json.dumps(body)}}
        for (name, _), body in zip(said, bodies, strict=True)
    ]
    assert all_pairs(load({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]})) == [TALK[:2]]
