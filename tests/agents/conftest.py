import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class StandIn(ThreadingHTTPServer):
    """A chat server on loopback that misbehaves on demand.

    `answer` maps a request to a reply's text, to a whole body, or to (status, body, headers).
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests, self.keys, self.headers = [], [], []
        self.answer = lambda request: "Action: up"
        self.released = threading.Event()  # set when the test ends

    def queue(self, *answers):
        pending = list(answers)
        self.answer = lambda request: pending.pop(0) if pending else "Action: up"

    @staticmethod
    def body(content, finish="stop", usage=None, **message):
        choice = {"index": 0, "finish_reason": finish, "message": {"content": content, **message}}
        return {"model": "stand-in", "choices": [choice], "usage": usage}

    def handle_error(self, request, client_address):
        pass  # a client that timed out has hung up


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.append(self.headers["Authorization"])
        self.server.headers.append(self.headers)
        answer = self.server.answer(request)
        if isinstance(answer, str):
            answer = self.server.body(answer)
        status, body, headers = answer if isinstance(answer, tuple) else (200, answer, {})
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json", "retry-after-ms": "1"} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture(scope="session")
def small_model():
    return "HuggingFaceTB/SmolLM2-135M-Instruct"
