"""A scripted model, its tools, and a local server that speaks for it in each provider's protocol.

The model looks, then takes and knocks at once, then fails to unlock, and then says that it is stuck.
"""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

MODEL, SYSTEM, GOAL, THOUGHT, DONE = "scripted", "SYSTEM rules", "GOAL get in", "THOUGHT hmm", "I am stuck"
ROUNDS = [
    [("look", {"at": "door"})],
    [("take", {"thing": "key"}), ("knock", {"times": 2})],
    [("unlock", {"key": "brass"})],
]
JAMMED = "the lock is jammed"


def look(at: str) -> str:
    """Look at something."""
    return f"a locked {at}"


def take(thing: str) -> str:
    """Take something."""
    return f"you hold the {thing}"


def knock(times: int) -> str:
    """Knock on the door."""
    return "nobody comes"


def unlock(key: str) -> str:
    """Unlock the door."""
    return JAMMED


TOOLS = {tool.__name__: tool for tool in (look, take, knock, unlock)}


def calls_after(messages):
    """The id, name and arguments of each call that the model makes next."""
    n = sum(message.get("role") in ("assistant", "model") for message in messages)
    return [(f"CALLID{n}{k}", *call) for k, call in enumerate(ROUNDS[n])] if n < len(ROUNDS) else []


def openai_reply(request):
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for id, name, arguments in calls_after(request["messages"])
    ]
    message = {"content": THOUGHT, "tool_calls": calls} if calls else {"content": DONE}
    finish = "tool_calls" if calls else "stop"
    return {
        "id": f"reply{len(request['messages'])}",
        "object": "chat.completion",
        "created": 1,
        "model": MODEL,
        "choices": [{"index": 0, "finish_reason": finish, "message": {"role": "assistant"} | message}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def ollama_reply(request):
    calls = [{"function": {"name": n, "arguments": a}} for _, n, a in calls_after(request["messages"])]
    message = {"content": "", "thinking": THOUGHT, "tool_calls": calls} if calls else {"content": DONE}
    return {"model": MODEL, "done": True, "message": {"role": "assistant"} | message}


def gemini_reply(request):
    calls = [{"functionCall": {"name": n, "args": a}} for _, n, a in calls_after(request["contents"])]
    parts = [{"text": THOUGHT, "thought": True}, *calls] if calls else [{"text": DONE}]
    return {"modelVersion": MODEL, "candidates": [{"content": {"role": "model", "parts": parts}}]}


def bedrock_reply(request):
    calls = [
        {"toolUse": {"toolUseId": i, "name": n, "input": a}} for i, n, a in calls_after(request["messages"])
    ]
    thought = {"reasoningContent": {"reasoningText": {"text": THOUGHT}}}
    return {
        "output": {
            "message": {"role": "assistant", "content": [thought, *calls] if calls else [{"text": DONE}]}
        }
    }


ROUTES = {
    "/chat/completions": openai_reply,
    "/api/chat": ollama_reply,
    ":generateContent": gemini_reply,
    "/converse": bedrock_reply,
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(next(reply for end, reply in ROUTES.items() if self.path.endswith(end))(request))
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments):
        pass


def serve():
    """Start the server on a free port of this machine, and return its address."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def converse(complete):
    """Run the loop over OpenAI's messages. `complete` takes them and returns the response."""
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": GOAL}]
    while True:
        reply = complete(list(messages)).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return messages
        for call in reply.tool_calls:
            output = TOOLS[call.function.name](**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": output})


def save(path, value):
    """A list as JSON Lines if the name says so, and anything else as JSON."""
    values = value if path.suffix == ".jsonl" else [value]
    path.write_text("".join(json.dumps(each, default=str) + "\n" for each in values))
