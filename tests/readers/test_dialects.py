"""The parts of providers and frameworks, and calls and reasoning that are written as text."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma import EelmaError, load
from eelma.readers.chat.calls import split_calls
from eelma.readers.chat.templates import prompt_messages, reply_messages

from .chat_samples import VERL_INPUT, pydantic
from .samples import dialogue, model_calls, openai_call, pairs, save, say

ASK, CALL = say("user", "goal"), say("assistant", None, tool_calls=[openai_call("f", {})])
PNG = "iVBORw0KGgo" + "A" * 80


def read(*messages):
    (episode,) = load([ASK, *messages])
    return episode


def text(words):
    return {"type": "text", "text": words}


@pytest.mark.parametrize(
    ("content", "observation"),
    [
        ([text("a"), {"type": "new", "n": 1, "cache_control": {}}], 'a\n[new] {"n": 1}'),
        (
            [text("a"), {"type": "search_result", "content": [text("b")]}],
            'a\n[search_result] {"content": "b"}',
        ),
        (
            [text("a"), {"type": "image", "base64": "QUJD"}, {"type": "file-data", "data": "Q"}],
            "a\n[image]\n[file]",
        ),
        (
            {"scan": {"mimeType": "application/pdf", "blob": "QUJD"}},
            '{"scan": {"blob": "[document]", "mimeType": "application/pdf"}}',
        ),
        ([{"type": "image", "source": {"type": "url"}}, {"type": "new"}], "[image]\n[new]"),
        ([{"type": "tool_reference", "tool_name": "f"}], '[tool_reference] {"tool_name": "f"}'),
        (
            [text("a"), {"type": "new", "of": {"type": "base64", "data": "QUJD"}}],
            'a\n[new] {"of": {"data": "[file]", "type": "base64"}}',
        ),
        (json.dumps({"shot": PNG}), '{"shot": "[image]"}'),
        (f"$ base64 a.png\n{PNG}", f"$ base64 a.png\n{PNG}"),
        ([{"type": "file", "url": "u"}, {"type": "dir"}], '[{"type": "file", "url": "u"}, {"type": "dir"}]'),
    ],
)
def test_a_result_keeps_its_text_and_loses_its_media(content, observation):
    result = {"type": "tool_result", "content": content}
    assert read(CALL, say("user", [result])).steps[1].observation == observation
    assert read(CALL, say("tool", content)).steps[1].observation == observation


@pytest.mark.parametrize(
    ("part", "mark"),
    [
        ({"cachePoint": {"type": "default"}}, ""),
        ({"kind": "cache-point"}, ""),
        ({"thoughtSignature": "QUJD"}, ""),
        ({"document": {"format": "pdf", "source": {"bytes": "QUJD"}}}, "\n[document]"),
        ({"inlineData": {"mimeType": "application/pdf", "data": "QUJD"}}, "\n[document]"),
        ({"kind": "binary", "media_type": "audio/wav", "data": "QUJD"}, "\n[audio]"),
        ({"guardContent": {"text": {"text": "b"}}}, "\nb"),
    ],
)
def test_parts_that_are_known_by_their_key(part, mark):
    episode = read(say("assistant", [{"text": "go"}, part]), say("user", [{"text": "a"}, part]))
    assert pairs(episode) == [("(start)", "go" + mark), ("a" + mark, None)]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: {"type": "new", "content": [text("a"), inner]},
        lambda inner: {"type": "new", "content": [{"type": "text", "content": [text("a"), inner]}]},
        lambda inner: {"toolResult": {"content": [inner]}},
    ],
)
def test_parts_within_parts_do_not_multiply_their_escapes(wrap):
    part = text("core")
    for _ in range(16):
        part = wrap(part)
    observation = read(CALL, say("user", [part])).steps[1].observation
    assert ("core" in observation, len(observation) < 2 * len(json.dumps(part))) == (True, True)


def test_a_bedrock_result_of_data_and_a_file():
    blocks = [{"json": {"type": "t", "a": 1}}, {"image": {"source": {"bytes": "QUJD"}}}]
    episode = read(CALL, say("user", [{"toolResult": {"content": blocks}}]))
    assert episode.steps[1].observation == '{"a": 1, "type": "t"}\n[image]'


@pytest.mark.parametrize("part", [{"type": "smell", "of": "tar"}, {"smell": {"of": "tar"}}])
def test_an_unknown_part_is_named_and_kept_only_in_an_observation(part):
    log = load([ASK, say("assistant", [text("go"), part]), say("user", [text("a"), part])])
    assert pairs(log[0]) == [("(start)", "go"), ('a\n[smell] {"of": "tar"}', None)]
    assert [(n.code, "'smell'" in n.message) for n in log.warnings] == [("unknown-type", True)] * 2


@pytest.mark.parametrize(
    "message",
    [
        ["human", "a"],
        {"type": "human", "content": ["a"]},
        {"parts": ["a"]},
        {"parts": [{"text": "a", "partMetadata": {"n": 1}}]},
        {"role": "user", "parts": json.dumps([text("a")])},
        {"role": "USER", "message": "a"},
    ],
)
def test_other_ways_to_write_the_user_s_text(message):
    assert read(CALL, message).steps[1].observation == "a"


SEARCH = {"type": "web_search_call", "id": "w", "action": {"query": "Q", "sources": [{"url": "FOUND"}]}}


@pytest.mark.parametrize(
    "messages",
    [
        [say("model", [{"executable_code": {"code": "Q"}}, {"code_execution_result": {"output": "FOUND"}}])],
        [
            say(
                "model",
                [
                    {"toolCall": {"toolType": "S", "args": {"q": "Q"}}},
                    {"toolResponse": {"response": "FOUND"}},
                ],
            )
        ],
        [
            say(
                "assistant",
                [
                    {"type": "server_tool_call", "name": "s", "server_tool_call": {"type": "s", "q": "Q"}},
                    {"type": "server_tool_call_response", "server_tool_call_response": {"hits": "FOUND"}},
                ],
            )
        ],
        [
            {
                "type": "ai",
                "content": [
                    {"type": "server_tool_call", "name": "s", "args": {"q": "Q"}, "id": "1"},
                    {"type": "server_tool_result", "tool_call_id": "1", "output": "FOUND"},
                ],
                "tool_calls": [{"name": "s", "args": {"q": "Q"}, "id": "1"}],
            }
        ],
        [
            pydantic(
                "response",
                ("builtin-tool-call", {"tool_name": "s", "args": "Q"}),
                ("builtin-tool-return", "FOUND"),
            )
        ],
        [SEARCH | {"call_id": None}],
        [{"type": "ai", "content": [SEARCH]}],
        [{"type": "tool_search_call", "arguments": "Q"}, {"type": "tool_search_output", "tools": ["FOUND"]}],
    ],
)
def test_a_server_s_own_tool_has_its_arguments_in_the_action_and_its_result_after(messages):
    (_, action), (observation, last) = pairs(read(*messages, say("assistant", "done")))
    assert ("Q" in action, "FOUND" in action, "FOUND" in observation, last) == (True, False, True, "done")


@pytest.mark.parametrize(
    ("written", "action"),
    [
        ("<function=f>\n<parameter=b>\n1\n</parameter>\n<parameter=a>x y</parameter>\n</function>", None),
        (
            "<tool_call>\n<function=f><parameter=b>1</parameter><parameter=a>x y</parameter></function>",
            None,
        ),
        ('<function=f>{"b": "1", "a": "x y"}</function>', None),
        ('<function_calls><invoke name="f"><parameter name="a">x y</parameter><parameter name="b">1', None),
        ("<tool_call>f<arg_key>a</arg_key><arg_value>x y</arg_value><arg_key>b</arg_key><arg_value>1", None),
        ('[TOOL_CALLS][{"name": "f", "arguments": {"a": "x y", "b": "1"}}]', None),
        ('[TOOL_CALLS]f[ARGS]{"a": 1}[TOOL_CALLS]g[ARGS]{}', 'f {"a": 1}\ng {}'),
        ("""<functioncall> {"name": "f", "arguments": '{"a": "x y", "b": "1"}'}""", None),
        ('<tool_use>{"name": "f", "input": {}}</tool_use>', "f {}"),
        ('<function name="f"><parameter name="a">1</parameter></function>', 'f {"a": "1"}'),
        ("<execute_bash>\nls -l\n</execute_bash>", "execute_bash ls -l"),
    ],
)
def test_prose_beside_a_written_call_is_reasoning(written, action):
    (step,) = read(say("assistant", f"why\n\n{written}")).steps
    assert (step.reasoning, step.action) == ("why", action or 'f {"a": "x y", "b": "1"}')


def test_encrypted_reasoning_is_no_text():
    part = {"type": "reasoning", "reasoning": "QUJD", "redacted": True}
    assert read(say("assistant", [part, text("go")])).steps[0].reasoning is None


def test_a_quoted_tag_is_no_call():
    reply = "Write `<function=f>` to call it."
    assert read(say("assistant", reply)).steps[0].action == reply


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("THOUGHT: why\n  ACTION: go", "go"),
        ("THOUGHT: why ACTION: go", "go"),
        ("### Thought: why\n### Action: go", "go"),
        ("Thought: why\nAnswer: 4", "4"),
        ("Sure.\nThought: why\nAction: go", "go"),
        ("THOUGHT: why\n\n```bash\nls\n```", "```bash\nls\n```"),
    ],
)
def test_a_thought_is_not_the_action(reply, action):
    (step,) = read(say("assistant", reply)).steps
    assert ("why" in step.reasoning, step.action) == (True, action)


def test_the_task_may_come_after_instructions_or_examples():
    run = dialogue("task", "Think: why\nAct: go", "wall")
    example = [say("user", "example"), say("assistant", "look", loss=False)]
    for messages in (dialogue("rules", "OK.") + run, [*example, run[0], run[1] | {"loss": True}, run[2]]):
        (episode,) = load(messages)
        assert (episode.goal, pairs(episode)) == ("task", [("(start)", "go"), ("wall", None)])
    assert len(load(dialogue("task", "ok", "wall", "left"))[0].steps) == 2


def test_a_system_message_is_a_result_only_where_nothing_else_is():
    messages = [ASK, say("assistant", "a"), say("system", "1"), say("assistant", "b"), say("system", "2")]
    expected = [("(start)", "a"), ("1", "b"), ("2", None)]
    requests = [{"request": {"messages": m}, "response": r} for m, r in model_calls([*messages, CALL])]
    assert pairs(load(messages)[0]) == expected
    assert [pairs(episode) for episode in load(requests)] == [[*expected[:2], ("2", "f {}")]]
    assert pairs(read(CALL, say("system", "hurry"), say("tool", "1")))[1] == ("1", None)
    assert pairs(read(say("assistant", "a"), say("system", "the end"))) == [("(start)", "a")]


def test_system_messages_that_may_be_results_are_reported():
    turns = [m for n in "12" for m in (say("assistant", "a"), say("system", n), say("user", "go on"))]
    assert [notice.code for notice in load([ASK, *turns]).warnings] == ["system-messages"]


def test_gemini_and_ollama_requests():
    call = {"parts": [{"function_call": {"name": "f", "args": {}}, "text": None}]}
    result = {"parts": [{"functionResponse": {"name": "f", "response": {"error": "no"}}}]}
    history = [{"parts": [{"text": "goal"}]}, call | {"role": "model"}, result]
    gemini = [
        {
            "request": {"contents": asked},
            "response": {"modelVersion": "m", "candidates": [{"content": reply}]},
        }
        for asked, reply in ((history[:1], call), (history, {"parts": [{"text": "done"}]}))
    ]
    (episode,) = load(gemini)
    assert (episode.agent, episode.goal, episode.steps[0].failed) == ("m", "goal", True)
    assert pairs(episode) == [("(start)", "f {}"), ('{"error": "no"}', "done")]
    calls = model_calls([ASK, CALL, say("tool", "", images=[PNG]), say("assistant", "done")])
    ollama = [
        {"messages": calls[0][0], "message": CALL},
        {"messages": calls[1][0], "response": {"message": calls[1][1]}},
    ]
    assert [pairs(episode) for episode in load(ollama)] == [[("(start)", "f {}"), ("[image]", "done")]]


def test_langchain_chunks_and_calls_that_did_not_parse():
    episode = read(
        {"type": "AIMessageChunk", "content": "", "invalid_tool_calls": [{"name": "f", "args": "{oops"}]},
        {"type": "ToolMessageChunk", "content": "no", "status": "error"},
        {"type": "ai", "content": "why", "additional_kwargs": {"tool_calls": CALL["tool_calls"]}},
    )
    assert (pairs(episode), episode.steps[0].failed) == ([("(start)", "f {oops"), ("no", "f {}")], True)


def test_pydantic_ai_s_retries_and_its_stock_reply():
    call = pydantic("response", ("tool-call", {"tool_name": "f"}))
    episode = read(
        call,
        pydantic("request", ("retry-prompt", {"tool_name": "f", "content": "bad"})),
        call,
        pydantic("request", ("tool-return", {"content": "worse", "outcome": "retried"})),
        pydantic("response", ("text", "42")),
        pydantic("request", ("retry-prompt", "use the tool"), ("instruction-delta", "rules")),
        pydantic("response", ("tool-call", {"tool_name": "final_result"})),
        pydantic("request", ("tool-return", "Final result processed.")),
    )
    assert [(step.observation, step.failed) for step in episode.steps] == [
        ("(start)", True),
        ("bad", True),
        ("worse", None),
        ("use the tool", None),
    ]


def test_vercel_s_states_and_its_older_parts():
    tool = {"type": "dynamic-tool", "toolName": "f", "toolCallId": "1"}
    parts = [tool | {"state": "output-denied"}, {"type": "step-start"}, tool | {"state": "input-available"}]
    episode = read(say("assistant", None, parts=parts))
    assert (pairs(episode), episode.steps[0].failed) == ([("(start)", "f {}"), ("(denied)", "f {}")], True)
    calls = [{"toolName": "f", "state": "result", "step": n // 2, "result": str(n)} for n in range(3)]
    parts = [*({"type": "tool-invocation", "toolInvocation": call} for call in calls), text("done")]
    for message in (say("assistant", "done", parts=parts), say("assistant", "done", toolInvocations=calls)):
        assert pairs(read(message)) == [("(start)", "f {}\nf {}"), ("0\n1", "f {}"), ("2", "done")]


def test_arguments_that_arrow_has_padded():
    call = {"function": {"name": "f", "arguments": {"a": 1, "b": None}}}
    reply = say("assistant", None, tool_calls=[call])
    assert load([ASK | {"tool_calls": None}, reply])[0].steps[0].action == 'f {"a": 1}'
    assert read(reply).steps[0].action == 'f {"a": 1, "b": null}'


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        (
            {"messages": [{"type": "user", "content": "a"}, {"type": "robot", "content": "b"}]},
            "know: 'robot'",
        ),
        ({"request": {"messages": [ASK]}, "response": {"verdict": "b"}}, r"does not know \(verdict\)"),
        ({"messages": [ASK]}, "the model never replied"),
    ],
)
def test_a_refusal_gives_the_true_reason(given, reason):
    with pytest.raises(EelmaError, match=reason):
        load(given)


RUN = [("(start)", "f {}"), ("user\nassistant", "done")]
F = '<tool_call>{"name": "f"}</tool_call>'


@pytest.mark.parametrize(
    ("prompt", "output", "expected"),
    [
        (VERL_INPUT, f"{F}user\n<tool_response>\nuser\nassistant\n</tool_response>\nassistant\ndone", RUN),
        (VERL_INPUT, f"{F}\nuser\n<tool_response>\nhalf a res", [("(start)", "f {}")]),
        (VERL_INPUT, "a\nuser\n1\nuser\nassistant\nb", [("(start)", "a"), ("1\nuser", "b")]),
        (
            "system\n\nrulesuser\n\nGOALassistant\n\n",
            "auser\n\n1assistant\n\nb",
            [("(start)", "a"), ("1", "b")],
        ),
        ("GOAL", "<think>why</think>q<information>1</information>b", [("(start)", "q"), ("1", "b")]),
        (
            "<|im_start|>user\nGOAL<|im_end|>\n<|im_start|>assistant\n",
            "a<|im_end|>\n<|im_start|>user\n1<|im_end|>",
            [("(start)", "a"), ("1", None)],
        ),
    ],
)
def test_decoded_chat_templates(prompt, output, expected):
    (episode,) = load({"input": prompt, "output": output, "score": 0, "step": 1})
    assert (pairs(episode), episode.goal[:4]) == (expected, "GOAL")
    if prompt.startswith("<|"):
        assert pairs(load({"text": prompt + output})[0]) == expected


def test_a_checkpoint_is_an_agent_and_a_prompt_is_a_task(tmp_path):
    rows = [
        {"input": goal, "output": str(step), "score": 0, "step": step} for step in (5, 10) for goal in "xyx"
    ]
    log = load(save(tmp_path / "run.jsonl", rows))
    assert [episode.agent for episode in log] == ["run [step=5]"] * 3 + ["run [step=10]"] * 3
    assert [episode.task == log[0].task for episode in log] == [True, False, True] * 2


PIECES = [
    "<tool_call>",
    "</tool_call>",
    "<function=f>",
    "<parameter=a>",
    "[TOOL_CALLS]",
    "{",
    '"',
    "]",
    "[",
    "1",
]
PIECES += ["<tool_response>", "</tool_response>", "user\n", "assistant\n", "\n", "<|im_start|>", "word"]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_split_and_no_word_outside_a_result_is_lost(written):
    calls, prose = split_calls(written)
    assert calls or prose == written
    for messages in (prompt_messages(written), reply_messages(written)):
        kept = sum(message["content"].count("word") for message in messages)
        assert kept == written.count("word") or "<tool_response>" in written


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("THOUGHT : why\nACTION : go", "go"),
        ("ACTION: go\nTHOUGHT: why", "go"),
        ("## Thought\nwhy\n## Action\ngo", "go"),
        ("DISCUSSION\nwhy\n```\ngo\n```", "```\ngo\n```"),
        ("Thought: why\n<execute>go</execute>", "<execute>go</execute>"),
        ('Thought: why\n{"do": "go"}', '{"do": "go"}'),
    ],
)
def test_other_layouts_of_a_thought_and_its_action(reply, action):
    (step,) = read(say("assistant", reply)).steps
    assert (step.action, step.reasoning.endswith("why")) == (action, True)


def test_an_unknown_part_loses_its_bytes_and_keeps_its_hashes():
    part = {"type": "scan", "file": {"bytes": "QUJD" * 20}, "data": "ab12" * 10}
    seen = read(CALL, say("tool", [text("done"), part])).steps[1].observation
    assert seen == f'done\n[scan] {{"data": "{"ab12" * 10}", "file": {{"bytes": "[file]"}}}}'


@pytest.mark.parametrize(
    "message",
    [
        say("assistant", "go", tool_calls="null"),
        say("assistant", {"content_type": "text", "parts": ["go"]}),
    ],
)
def test_text_as_exports_store_it(message):
    assert pairs(read(message)) == [("(start)", "go")]


def test_the_parts_of_a_ui_message_as_a_json_string():
    part = {"type": "tool-f", "toolCallId": "1", "state": "output-available", "input": {}, "output": "ok"}
    assert pairs(read({"role": "assistant", "parts": json.dumps([part])})) == [
        ("(start)", "f {}"),
        ("ok", None),
    ]


def test_the_chunks_of_gemini_s_stream_are_one_reply():
    parts = [{"text": "why", "thought": True}, {"text": "go le"}, {"text": "ft"}]
    chunks = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    (episode,) = load({"request": {"contents": [{"parts": [{"text": "goal"}]}]}, "response": chunks})
    assert [(step.action, step.reasoning) for step in episode.steps] == [("go left", "why")]


def test_the_outcomes_of_training_data():
    nebius = {"instance_id": "i", "target": True, "trajectory": dialogue("goal", "a", "1")}
    rollout = {"input": VERL_INPUT, "output": "a", "gts": "b", "score": 0.5}
    assert [load(row)[0].reward for row in (nebius, rollout)] == [1, 0.5]


def test_instructions_that_are_acknowledged_in_other_words():
    (episode,) = load(dialogue("rules", "Ok, got it.", "goal", "Thought: why\nAction: go"))
    assert (episode.goal, pairs(episode)) == ("goal", [("(start)", "go")])
