"""The usual messages and arguments take a short way, which must give what the long one does."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from eelma.episode import Source
from eelma.readers.chat import messages
from eelma.readers.draft import numbered
from eelma.readers.notes import Notes
from eelma.readers.values import as_text

CALL = {"id": "a", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}
TEXTS = ["", "ok", "<think>hm</think>go", "Thought: hm\nAction: go", "<tool_call>ls</tool_call>", "null"]
SCHEMA = json.dumps({"name": "bash", "parameters": {}})
VALUES = st.sampled_from([None, 7, [], [CALL], CALL, [{"type": "text", "text": "hi"}], *TEXTS, SCHEMA])
MESSAGES = st.fixed_dictionaries(
    {
        "role": st.sampled_from(["assistant", "tool", "user", "system"]),
        "content": st.sampled_from([*TEXTS, SCHEMA]) | VALUES,
        "tool_calls": st.sampled_from([None, [], [CALL], [CALL, CALL], json.dumps([CALL])]),
    },
    optional=dict.fromkeys(sorted(messages._USUAL_KEYS - {"role", "content", "tool_calls"}), VALUES),
)


def turns(conversation):
    try:
        return repr(list(messages.turns(numbered(conversation, Source("log", "")), Notes())))
    except messages.Malformed as error:
        return str(error)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(MESSAGES, max_size=4))
def test_a_key_that_no_rule_reads_changes_no_turn(conversation):
    assert turns(conversation) == turns([message | {"unusual": 1} for message in conversation])


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.dictionaries(st.text(max_size=3), st.text(max_size=5) | st.floats(), max_size=3))
def test_arguments_are_spelled_as_json_does(arguments):
    assert as_text(arguments) == json.dumps(arguments, sort_keys=True, ensure_ascii=False)
