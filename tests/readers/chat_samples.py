"""The run of samples.py, as frameworks, trace stores and trainers write it."""

import json

from .samples import (
    CALLS,
    CHAT,
    DONE,
    GOAL,
    GOLD,
    SYSTEM,
    THOUGHT,
    conversation,
    model_calls,
    openai_messages,
    sample,
    save,
    say,
)


def as_json(value):
    """JSON within a string, as stores keep it, with no escapes for a test of encodings to miss."""
    return json.dumps(value, ensure_ascii=False)


def constructor(message):
    """One of OpenAI's messages as LangChain serialises it."""
    name = {"user": "Human", "assistant": "AI"}.get(message["role"], message["role"].title())
    calls = [
        {"name": call["function"]["name"], "args": json.loads(call["function"]["arguments"]), "id": "CALLID"}
        for call in message.get("tool_calls", [])
    ]
    fields = {"content": message["content"], "tool_calls": calls, "response_metadata": {"model_name": "m"}}
    return {"lc": 1, "type": "constructor", "id": ["langchain_core", f"{name}Message"], "kwargs": fields}


@sample(CHAT, "m")
def langgraph_state(folder):
    values = {"messages": list(map(constructor, openai_messages()))}
    return save(folder / "log.json", {"values": values, "next": [], "metadata": {"thread_id": "e"}})


def langsmith_run(n, kind, inputs, outputs, **more):
    return {
        "id": f"r{n}",
        "run_type": kind,
        "trace_id": "r0",
        "parent_run_id": "r0" if n else None,
        "session_id": "the project",
        "dotted_order": "20260101T000000000000Zr0" + (f".20260101T000000{n:06}Zr{n}" if n else ""),
        "extra": {"metadata": {"ls_model_name": "m"}},
        "inputs": inputs,
        "outputs": outputs,
    } | more


def langsmith_calls():
    return [
        langsmith_run(
            10 * n,
            "llm",
            {"messages": [list(map(constructor, asked))]},
            {"generations": [[{"text": reply["content"], "message": constructor(reply)}]]},
        )
        for n, (asked, reply) in enumerate(model_calls(openai_messages()), 1)
    ]


@sample(CHAT, "m", reward=0.5)
def langsmith(folder):
    root = langsmith_run(0, "chain", {"gold": GOLD}, {}, feedback_stats={"correct": {"n": 2, "avg": 0.5}})
    return save(folder / "log.jsonl", [root, *langsmith_calls()][::-1])


def langfuse_rows(trace="t", messages=None):
    schema = say("tool", {"type": "function", "function": {"name": "SYSTEM tool", "parameters": {}}})
    return [
        {
            "id": f"{trace}{n}",
            "traceId": trace,
            "type": "GENERATION",
            "model": "m",
            "startTime": f"2026-01-01T00:00:0{n}Z",
            "input": as_json([*asked, schema]),
            "output": as_json(as_json(reply)),
        }
        for n, (asked, reply) in enumerate(model_calls(messages or openai_messages()))
    ]


@sample(CHAT, "m", reward=1)
def langfuse(folder):
    trace = {"id": "t", "timestamp": "2026-01-01T00:00:00Z", "scores": [{"name": "solved", "value": 1}]}
    return save(folder / "log.json", {"trace": trace, "observations": langfuse_rows()[::-1]})


def litellm_rows():
    return [
        {
            "call_type": "acompletion",
            "session_id": f"made up {n}",
            "spend": 0,
            "model": "m",
            "startTime": n,
            "messages": "{}",
            "proxy_server_request": as_json({"messages": asked}),
            "response": as_json({"id": f"r{n}", "choices": [{"message": reply}]}),
        }
        for n, (asked, reply) in enumerate(model_calls(openai_messages()))
    ]


@sample(CHAT, "m")
def litellm(folder):
    return save(folder / "log.jsonl", litellm_rows())


def pydantic(kind, *parts):
    fields = [
        {"part_kind": name} | (more if isinstance(more, dict) else {"content": more}) for name, more in parts
    ]
    return {"kind": kind, "parts": fields} | ({"model_name": "m"} if kind == "response" else {})


@sample(CHAT, "m")
def pydantic_ai(folder):
    messages = conversation(
        lambda name, arguments: pydantic(
            "response", ("thinking", THOUGHT), ("tool-call", {"tool_name": name, "args": arguments})
        ),
        lambda output: pydantic("request", ("tool-return", output)),
        [pydantic("request", ("system-prompt", SYSTEM), ("user-prompt", [GOAL, {"kind": "cache-point"}]))],
    )
    return save(folder / "log.json", [*messages[:-1], pydantic("response", ("text", DONE))])


@sample(CHAT, "log")
def vercel(folder):
    parts = []
    for name, arguments, output in CALLS:
        call = {"toolCallId": "CALLID", "input": arguments, "state": "output-available", "output": output}
        parts += [
            {"type": "step-start"},
            {"type": "reasoning", "text": THOUGHT},
            {"type": f"tool-{name}"} | call,
        ]
    parts += [{"type": "step-start"}, {"type": "data-gold", "data": GOLD}, {"type": "text", "text": DONE}]
    messages = [
        {"role": "user", "parts": [{"type": "text", "text": GOAL}]},
        {"role": "assistant", "parts": parts},
    ]
    return save(folder / "log.json", messages)


@sample(CHAT, "m")
def bedrock_invocations(folder):
    thought = {"reasoningContent": {"reasoningText": {"text": THOUGHT, "signature": "BASE64"}}}
    messages = conversation(
        lambda name, arguments: say("assistant", [thought, {"toolUse": {"name": name, "input": arguments}}]),
        lambda output: say("user", [{"toolResult": {"content": [{"text": output}]}}, {"cachePoint": {}}]),
        [say("user", [{"text": GOAL}])],
    )
    rows = [
        {
            "modelId": "m",
            "input": {"inputBodyJson": {"messages": asked, "system": [{"text": SYSTEM}]}},
            "output": {"outputBodyJson": {"output": {"message": reply}}},
        }
        for asked, reply in model_calls(messages)
    ]
    return save(folder / "log.jsonl", rows)


VERL_INPUT = f"system\n{SYSTEM}: <tool_call></tool_call>\nuser\n{GOAL}\nassistant\n"


@sample(CHAT, "log", "t", 1)
def verl(folder):
    output = "".join(
        f"<think>{THOUGHT}</think>\n<tool_call>{as_json({'name': name, 'arguments': arguments})}</tool_call>"
        f"\nuser\n<tool_response>\n{result}\n</tool_response>\nassistant\n"
        for name, arguments, result in CALLS
    )
    row = {"input": VERL_INPUT, "output": output + DONE, "gts": GOLD, "score": 1, "step": 3, "task_id": "t"}
    return save(folder / "log.jsonl", [row])
