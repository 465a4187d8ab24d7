"""A scripted model on loopback, which streams in the protocol of each assistant.

It runs one command, then two at once, then one that fails, and stops. Asked AGAIN, it runs one more.
"""

import json
from http.server import BaseHTTPRequestHandler
from uuid import uuid4

GOAL, AGAIN, THOUGHT = "Print the numbers", "Print one more", "Let me think"
# Each prints a word that is not in its own text, so that a request shows how far the run has got.
ROUNDS = {
    "out1": ["printf out%s 1"],
    "out2": ["sleep 0.3; printf out%s 2", "printf out%s 3"],
    "out4": ["printf out%s 4; (exit 3)"],
}
SHELLS = {"Bash": "command", "bash": "command", "exec_command": "cmd", "run_shell_command": "command"}


def next_reply(request):
    """The text, and the id, name and arguments of each call."""
    tools = json.dumps(request.pop("tools", []))
    shell = next((name for name in SHELLS if f'"name": "{name}"' in tools), None)
    if shell is None:  # a request for a title or the like
        return "A title", []
    seen = json.dumps(request)
    rounds = {"out5": ["printf out%s 5"]} if AGAIN in seen else ROUNDS
    commands = next((commands for word, commands in rounds.items() if word not in seen), [])
    more = {"description": "Print"} if shell == "bash" else {}
    calls = [(f"call_{uuid4().hex}", shell, {SHELLS[shell]: command, **more}) for command in commands]
    return THOUGHT if calls else "Done", calls


def completions(text, calls, model):
    made = [
        {"index": n, "id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for n, (id, name, given) in enumerate(calls)
    ]
    chunk = {"id": uuid4().hex, "object": "chat.completion.chunk", "model": model, "created": 1}
    delta = {"role": "assistant", "content": text} | ({"tool_calls": made} if made else {})
    yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls" if made else "stop"}]}


def responses(text, calls, model):
    items = [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}]
    items += [
        {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)}
        for id, name, given in calls
    ]
    yield from ({"type": "response.output_item.done", "item": item} for item in items)
    yield {"type": "response.completed", "response": {"id": uuid4().hex}}


def messages(text, calls, model):
    usage = {"input_tokens": 9, "output_tokens": 9}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
    blocks = [({"type": "text", "text": ""}, {"type": "text_delta", "text": text})]
    for id, name, given in calls:
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
        blocks.append(({"type": "tool_use", "id": id, "name": name, "input": {}}, delta))
    for n, (block, delta) in enumerate(blocks):
        yield {"type": "content_block_start", "index": n, "content_block": block}
        yield {"type": "content_block_delta", "index": n, "delta": delta}
        yield {"type": "content_block_stop", "index": n}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if calls else "end_turn"},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def gemini(text, calls, model):
    parts = [{"text": text}, *({"functionCall": {"name": name, "args": given}} for _, name, given in calls)]
    yield {"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}]}


PROTOCOLS = {"/completions": completions, "/responses": responses, "/messages": messages, ":stream": gemini}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocol = next((write for path, write in PROTOCOLS.items() if path in self.path), None)
        if protocol is None or "count_tokens" in self.path:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in protocol(*next_reply(request), request.get("model")):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *_):
        pass
