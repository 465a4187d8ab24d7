"""What a conversation holds besides the run: schemas, padding, files, a program's own messages, preambles."""

import base64
import json
from random import Random

import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma import load

from .samples import dialogue, openai_call, pairs, save, say

ASK = say("user", "goal")
SCHEMA = {"name": "f", "description": "Finds.", "parameters": {"type": "object"}}
BYTES = base64.b64encode(Random(0).randbytes(300)).decode()


def calling(*calls):
    return say("assistant", None, tool_calls=[{"function": {"name": n, "arguments": a}} for n, a in calls])


@pytest.mark.parametrize(
    "schema",
    [
        SCHEMA,
        [SCHEMA, SCHEMA],
        {"type": "function", "function": SCHEMA},
        {"type": "function", "function": {"name": "f", "description": "Takes nothing."}},
        {"name": "f", "input_schema": {}},
        {"name": "f", "inputSchema": {}},
    ],
)
def test_a_schema_in_a_string_is_a_result_only_where_a_call_awaits_one(schema):
    written, call = say("tool", json.dumps(schema)), calling(("f", {}))
    (episode,) = load([ASK, written, call, say("tool", "found"), written, say("assistant", "done")])
    assert pairs(episode) == [("(start)", "f {}"), ("found", "done")]
    for calls in ([calling(("f", {}), ("g", {}))], [call, call]):
        (episode,) = load([ASK, *calls, say("tool", "found"), written])
        assert episode.steps[-1].observation == f"found\n{written['content']}"
    assert (
        load([ASK, say("assistant", "Action: list"), written])[0].steps[-1].observation == written["content"]
    )


def test_schemas_in_strings_do_not_break_the_requests_of_a_run_apart():
    run = [ASK, say("assistant", None, tool_calls=[openai_call("f", {})]), say("tool", "found")]
    requests = [
        {
            "request": {"messages": [*run[:n], say("tool", json.dumps(SCHEMA))]},
            "response": {"choices": [{"message": reply}]},
        }
        for n, reply in ((1, run[1]), (3, say("assistant", "done")))
    ]
    assert [pairs(episode) for episode in load(requests)] == [[("(start)", "f {}"), ("found", "done")]]


ARGUMENTS = {
    "find": {"query": "a"},
    "open": {"path": "b", "how": {"mode": "r"}},
    "wait": {},
    "set": {"how": {"to": 1}},
}


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from(list(ARGUMENTS)), min_size=1, max_size=3), min_size=1, max_size=3))
def test_calls_that_went_through_arrow_read_as_before(runs):
    calls = [
        [{"name": name, "arguments": ARGUMENTS[name]} for name in run] for run in [*runs, ["find"], ["open"]]
    ]

    def read(runs):
        def messages(run):
            return [each for call in run for each in (calling(call.values()), say("tool", "ok"))]

        return [
            pairs(e)
            for e in load(
                [
                    {"id": n, "messages": [say("user", f"goal {n}"), *messages(run)]}
                    for n, run in enumerate(runs)
                ]
            )
        ]

    padded = pyarrow.array(calls).to_pylist()
    assert None in padded[-1][0]["arguments"].values()
    assert read(padded) == read(calls)


def test_nulls_that_a_model_wrote_stay(tmp_path):
    def actions(*calls):
        path = save(tmp_path / "log.jsonl", [{"messages": [ASK, calling(*calls)]}])
        return load(path)[0].steps[0].action

    assert actions(("f", {"a": 1, "b": None}), ("g", {"b": 2})) == 'f {"a": 1, "b": null}\ng {"b": 2}'
    assert actions(("f", '{"a": null}'), ("g", '{"a": 2}')) == 'f {"a": null}\ng {"a": 2}'


@pytest.mark.parametrize("role", ["tool", "user"])
@pytest.mark.parametrize(
    "fields",
    [
        {"png": "QUJD" * 60},
        {"payload": BYTES},
        {"frames": [{"data": BYTES}]},
        {"shot": {"type": "base64", "data": "QUJD"}},
    ],
)
def test_a_file_in_a_lone_part_of_an_unknown_type_is_a_mark(role, fields):
    part = {"type": "screen_state", "caption": "a login form"} | fields
    for content in ([part], part, [part, part]):
        seen = load([ASK, calling(("f", {})), say(role, content)])[0].steps[-1].observation
        assert "a login form" in seen and "QUJD" not in seen and BYTES[:20] not in seen


@pytest.mark.parametrize(
    "fields", [{"sequence": "GATTACA" * 60}, {"data": BYTES[:64]}, {"data": "0f3a" * 80}]
)
def test_a_tools_data_that_only_looks_like_a_file_stays(fields):
    content = [{"type": "record"} | fields]
    assert (
        json.loads(load([ASK, calling(("f", {})), say("tool", content)])[0].steps[-1].observation) == content
    )


@pytest.mark.parametrize("shape", [list, lambda messages: {"messages": messages}])
def test_the_messages_of_pi_without_their_session(shape):
    call = [{"type": "toolCall", "id": "1", "name": "f", "arguments": {}}]
    messages = [
        ASK,
        say("assistant", "On it.", model="gateway-injected"),
        say("assistant", call, model="m", stopReason="aborted"),
        say("assistant", call, model="m", stopReason="toolUse"),
        say("toolResult", "found", toolCallId="1"),
        {"role": "compactionSummary", "summary": "So far"},
        say("assistant", "done", model="m"),
        say("assistant", "done", model="delivery-mirror"),
    ]
    (episode,) = load(shape(messages))
    assert (episode.agent, pairs(episode)) == ("m", [("(start)", "f {}"), ("found", "done")])
    assert episode.steps[0].reasoning is None


@pytest.mark.parametrize(
    ("rules", "assent", "move"),
    [
        ("rules", "OK", "ACTION: go"),
        ("rules", "Understood! I'm ready for the first task.", "Action: go"),
        ("rules", "OK. I'll follow your instructions and do my best.", "go"),
        ('These are the rules. Reply with "OK" if you understand.', "OK", "go"),
    ],
)
def test_an_acknowledgement_of_instructions_is_no_step(rules, assent, move):
    (episode,) = load(dialogue(rules, assent, "task", move, "wall"))
    assert (episode.goal, pairs(episode)) == ("task", [("(start)", "go"), ("wall", None)])


@pytest.mark.parametrize(
    ("assent", "move"),
    [
        ("Action: ok", say("assistant", "Action: go")),
        ("OK", say("assistant", "go")),
        ("OK. I'll follow up with the team.", say("assistant", "go")),
        ("OK.", calling(("book", {}))),
        ("OK. Please provide your user id.", calling(("book", {})) | {"reasoning": "They gave it."}),
    ],
)
def test_an_ok_that_answers_the_task_is_one(assent, move):
    (episode,) = load([*dialogue("task", assent, "more"), move])
    assert (episode.goal, len(episode.steps)) == ("task", 2)
