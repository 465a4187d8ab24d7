"""Sessions as each coding assistant writes them, from one script.

In a script, a string is a prompt and a `Reply` a model call, whose calls are `(name, arguments, result)`.
Each writer returns rows. Two scripts that start alike get the same ids there, as a fork and its parent do.
"""

import json
import sqlite3
from contextlib import closing
from typing import NamedTuple

from .samples import CALLS, DONE, GOAL, SYSTEM, THOUGHT


class Reply(NamedTuple):
    calls: tuple = ()
    text: str = THOUGHT


RUN = [GOAL, *(Reply([call]) for call in CALLS), Reply(text=DONE)]


def failed(result):
    return result.startswith("no ")


def uuid(n):
    return f"{n:032x}"


def each_call(n, reply):
    return [(f"CALLID{n}-{k}", *call) for k, call in enumerate(reply.calls)]


def text(words, kind="text"):
    return [{"type": kind, "text": words}]


def anthropic_rows(script):
    """A block to a row, with each result straight after its call."""
    for n, item in enumerate(script):
        if isinstance(item, str):
            yield {"type": "user", "message": {"role": "user", "content": item}}
            continue
        message = {"id": f"msg{n}", "role": "assistant", "model": "m"}
        yield {"type": "assistant", "message": message | {"content": text(item.text)}}
        for call, name, arguments, result in each_call(n, item):
            use = {"type": "tool_use", "id": call, "name": name, "input": arguments}
            answer = {
                "type": "tool_result",
                "tool_use_id": call,
                "content": result,
                "is_error": failed(result),
            }
            yield {"type": "assistant", "message": message | {"content": [use]}}
            yield {"type": "user", "message": {"role": "user", "content": [answer]}}


def chained(rows, session="s", prefix="u", parent=None, **more):
    linked = []
    for n, row in enumerate(rows):
        linked.append({"parentUuid": parent, "uuid": f"{prefix}{n}", "sessionId": session, **more, **row})
        parent = f"{prefix}{n}"
    return linked


def claude_code(script, session="s"):
    opening = {"type": "queue-operation", "operation": "enqueue", "sessionId": session}
    return [opening, *chained(anthropic_rows(script), session), {"type": "last-prompt", "sessionId": session}]


def claude_stream(script, session="s"):
    rows = [row | {"parent_tool_use_id": None} for row in anthropic_rows(script)]
    rows = [{"type": "system", "subtype": "init"}, *rows, {"type": "result", "result": "GOLD"}]
    return [row | {"session_id": session} for row in rows]


def cursor(script, session="s"):
    rows = [{"type": "cursor_session_meta", "session_id": session, "model": "m"}]
    for n, item in enumerate(script):
        if isinstance(item, str):
            content = text(f"<open_files>SYSTEM</open_files>\n<user_query>\n{item}\n</user_query>")
            rows.append({"role": "user", "message": {"content": content}})
            continue
        calls = each_call(n, item)
        uses = [{"type": "tool_use", "id": i, "name": name, "input": given} for i, name, given, _ in calls]
        rows.append({"role": "assistant", "message": {"content": text(item.text) + uses}})
        for call, _, _, result in calls:
            answer = {
                "type": "tool_result",
                "tool_use_id": call,
                "content": result,
                "is_error": failed(result),
            }
            rows.append({"role": "user", "message": {"content": [answer]}})
    return [*rows, {"type": "turn_ended", "status": "success"}]


def codex_row(kind, **payload):
    return {"timestamp": "2026-01-01T00:00:00Z", "type": kind, "payload": payload}


def codex_message(role, words, **more):
    return codex_row("response_item", type="message", role=role, content=text(words, "input_text"), **more)


def codex(script, session="s", **meta):
    rows = [
        codex_row("session_meta", id=session, base_instructions={"text": SYSTEM}, **meta),
        codex_message("developer", SYSTEM),
        codex_message("user", "# AGENTS.md instructions for /a\n\n<INSTRUCTIONS>\nSYSTEM\n</INSTRUCTIONS>"),
        codex_row("turn_context", model="m"),
    ]
    for n, item in enumerate(script):
        if isinstance(item, str):
            rows += [codex_message("user", "<environment_context>\n  SYSTEM\n</environment_context>")]
            rows += [codex_message("user", item), codex_row("event_msg", type="user_message", message=item)]
            continue
        for call, name, arguments, _ in each_call(n, item):
            made = {"name": name, "arguments": json.dumps(arguments), "call_id": call}
            rows.append(codex_row("response_item", type="function_call", **made))
        rows.append(
            codex_message("assistant", item.text, phase="commentary" if item.calls else "final_answer")
        )
        for call, _, _, result in each_call(n, item):
            header = (
                f"Chunk ID: {n}\nWall time: 0.{n} seconds\nProcess exited with code {int(failed(result))}\n"
            )
            output = f"{header}Original token count: 3\nOutput:\n{result}"
            rows.append(codex_row("response_item", type="function_call_output", call_id=call, output=output))
    return rows


def codex_early(script, session="s"):
    items = [row["payload"] for row in codex(script) if row["type"] == "response_item"]
    return [{"id": session, "timestamp": "2025", "instructions": SYSTEM}, {"record_type": "state"}, *items]


def codex_exec(script, session="s"):
    rows = [{"type": "thread.started", "thread_id": session}, {"type": "turn.started"}]
    for n, item in enumerate(script[1:]):
        rows.append({"type": "item.completed", "item": {"id": n, "type": "agent_message", "text": item.text}})
        for event in ("item.started", "item.completed"):
            for call, name, arguments, result in each_call(n, item):
                made = {"id": call, "type": "mcp_tool_call", "tool": name, "arguments": arguments}
                ended = {
                    "result": {"content": text(result)},
                    "status": "failed" if failed(result) else "completed",
                }
                rows.append({"type": event, "item": made | (ended if event == "item.completed" else {})})
    return rows


def gemini_response(call, result):
    return {"functionResponse": {"id": call, "response": {"error" if failed(result) else "output": result}}}


def gemini_cli(script, session="s"):
    """Each reply is written three times as it grows, and its results once more as the user's message."""
    context = {"id": "c", "type": "user", "content": [{"text": "<session_context>SYSTEM</session_context>"}]}
    rows = [{"sessionId": session, "projectHash": "ab", "kind": "main"}, {"$set": {"messages": [context]}}]
    for n, item in enumerate(script):
        if isinstance(item, str):
            rows += [
                {"id": f"u{n}", "type": "user", "content": [{"text": item}]},
                {"$set": {"lastUpdated": n}},
            ]
            continue
        rows.append(reply := {"id": f"g{n}", "type": "gemini", "model": "m", "content": item.text})
        if calls := each_call(n, item):
            made = [
                {"id": i, "name": name, "args": given, "status": "scheduled"} for i, name, given, _ in calls
            ]
            results = [gemini_response(call, result) for call, _, _, result in calls]
            done = [
                call | {"status": "success", "result": [part]}
                for call, part in zip(made, results, strict=True)
            ]
            rows += [reply | {"toolCalls": made}, reply | {"toolCalls": done}]
            rows.append({"id": f"r{n}", "type": "user", "content": results})
    return rows


def gemini_document(script, session="s"):
    header, *rows = gemini_cli(script, session)
    return header | {"messages": list({row["id"]: row for row in rows if "id" in row}.values())}


def gemini_stream(script, session="s"):
    rows = [{"type": "init", "session_id": session, "model": "m"}]
    for n, item in enumerate(script):
        if isinstance(item, str):
            rows.append({"type": "message", "role": "user", "content": item})
            continue
        for part in (item.text[:3], item.text[3:]):
            rows.append({"type": "message", "role": "assistant", "content": part, "delta": True})
        calls = each_call(n, item)
        rows += [{"type": "tool_use", "tool_id": i, "tool_name": t, "parameters": a} for i, t, a, _ in calls]
        for call, _, _, result in calls:
            status = "error" if failed(result) else "success"
            rows.append({"type": "tool_result", "tool_id": call, "status": status, "output": result})
    return rows


def opencode(script, session="ses_1", **info):
    messages = []
    for n, item in enumerate(script):
        about = {"id": f"msg_{session}{n:03}", "role": "user", "time": {"created": n + 1}}
        if isinstance(item, str):
            messages.append({"info": about, "parts": [*text(item), text(SYSTEM)[0] | {"synthetic": True}]})
            continue
        parts = [{"type": "step-start"}, *text(item.text)]
        for call, name, arguments, result in each_call(n, item):
            state = {"status": "completed", "input": arguments, "output": result}
            state["metadata"] = {"exit": int(failed(result))}
            parts.append({"type": "tool", "callID": call, "tool": name, "state": state})
        messages.append({"info": about | {"role": "assistant", "modelID": "m"}, "parts": parts})
    return {"info": {"id": session, "directory": "/a", **info}, "messages": messages}


def opencode_database(path):
    """An open connection to an empty database in WAL mode."""
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript(
        """PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
        CREATE TABLE session (id, parent_id, revert, time_created);
        CREATE TABLE message (id, session_id, time_created, data);
        CREATE TABLE part (id, message_id, data);"""
    )
    return database


def insert(database, export):
    info = export["info"]
    row = info["id"], info.get("parentID"), json.dumps(info["revert"]) if "revert" in info else None
    database.execute("INSERT INTO session VALUES (?, ?, ?, ?)", (*row, info.get("time", {}).get("created")))
    for message in reversed(export["messages"]):
        about = message["info"]
        row = about["id"], info["id"], about["time"]["created"], json.dumps(about)
        database.execute("INSERT INTO message VALUES (?, ?, ?, ?)", row)
        parts = [(f"prt_{k}", about["id"], json.dumps(part)) for k, part in enumerate(message["parts"])]
        database.executemany("INSERT INTO part VALUES (?, ?, ?)", parts)


def save_database(path, *exports):
    with closing(opencode_database(path)) as database:
        for export in exports:
            insert(database, export)
    return path


def openhands(script, session=None):
    rows = [{"source": "agent", "action": "system", "args": {"content": SYSTEM}}]
    for n, item in enumerate(script):
        if isinstance(item, str):
            rows.append({"source": "user", "action": "message", "args": {"content": item}})
            rows.append({"source": "environment", "observation": "recall", "content": SYSTEM, "extras": {}})
            continue
        calls = each_call(n, item)
        made = [{"id": i, "function": {"name": t, "arguments": json.dumps(a)}} for i, t, a, _ in calls]
        response = {"id": f"r{n}", "model": "m", "choices": [{"message": {"tool_calls": made}}]}
        for call, _, _, result in calls:
            metadata = {"tool_call_id": call, "model_response": response}
            args = {"thought": item.text}
            rows.append({"source": "agent", "action": "run", "args": args, "tool_call_metadata": metadata})
            seen = {"content": result, "cause": len(rows) - 1, "extras": {"exit_code": int(failed(result))}}
            rows.append({"source": "agent", "observation": "run", **seen})
        if not calls:
            rows.append({"source": "agent", "action": "message", "args": {"content": item.text}})
    return [{"id": n} | row for n, row in enumerate(rows)]


def openhands_sdk(script, session=None):
    rows = [{"kind": "SystemPromptEvent", "source": "agent", "system_prompt": text(SYSTEM)[0]}]
    for n, item in enumerate(script):
        if isinstance(item, str) or not item.calls:
            source, words = ("user", item) if isinstance(item, str) else ("agent", item.text)
            rows.append({"kind": "MessageEvent", "source": source, "llm_message": {"content": text(words)}})
            continue
        for call, name, arguments, result in each_call(n, item):
            both = {"tool_name": name, "tool_call_id": call, "source": "agent"}
            made = {"thought": text(item.text), "tool_call": {"arguments": json.dumps(arguments)}}
            seen = {"content": text(result), "is_error": failed(result)}
            rows.append({"kind": "ActionEvent", "llm_response_id": f"r{n}", **both, **made})
            rows.append({"kind": "ObservationEvent", "observation": seen, **both})
    return [{"id": uuid(n)} | row for n, row in enumerate(rows)]


def pi(script, session="s", **header):
    messages = []
    for n, item in enumerate(script):
        if isinstance(item, str):
            messages += [{"role": "bashExecution", "output": SYSTEM}, {"role": "user", "content": text(item)}]
            continue
        calls = each_call(n, item)
        uses = [
            {"type": "toolCall", "id": i, "name": name, "arguments": given} for i, name, given, _ in calls
        ]
        messages.append({"role": "assistant", "model": "m", "content": text(item.text) + uses})
        for call, _, _, result in calls:
            answer = {"toolCallId": call, "content": text(result), "isError": failed(result)}
            messages.append({"role": "toolResult", **answer})
    return [{"type": "session", "id": session, "cwd": "/a", **header}] + [
        {"type": "message", "id": f"e{n}", "parentId": f"e{n - 1}" if n else None, "message": message}
        for n, message in enumerate(messages)
    ]


def copilot_cli(script, session="s"):
    events = [("session.start", {"sessionId": session}), ("system.message", {"content": SYSTEM})]
    for n, item in enumerate(script):
        if isinstance(item, str):
            events.append(("hook.start", {"hookType": "userPromptSubmitted", "input": {"prompt": item}}))
            events.append(("user.message", {"content": item, "transformedContent": SYSTEM}))
            continue
        calls = each_call(n, item)
        made = [{"toolCallId": i, "name": name, "arguments": given} for i, name, given, _ in calls]
        events.append(("assistant.message", {"content": item.text, "toolRequests": made}))
        for call, _, _, result in reversed(calls):
            ended = {"error": {"message": result}} if failed(result) else {"result": {"content": result}}
            about = {"toolCallId": call, "model": "m", "success": not failed(result)}
            events.append(("tool.execution_complete", about | ended))
    return [{"type": kind, "id": uuid(n), "data": data} for n, (kind, data) in enumerate(events)]


APPENDING = (claude_code, claude_stream, codex, codex_early, copilot_cli, cursor, gemini_cli, gemini_stream)
APPENDING += (openhands, openhands_sdk, pi)
FORKS = {
    claude_code: {},
    codex: {"forked_from_id": "s"},
    copilot_cli: {},
    pi: {"parentSession": "/a/s.jsonl"},
}
