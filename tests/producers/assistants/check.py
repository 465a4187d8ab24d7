"""What the real coding assistants write is read right. `make assistants` installs them and runs this file.

Each gets an empty home folder and a scripted model. They would also contact their makers, so this runs only
in a Linux network namespace that has nothing but loopback.
"""

import fcntl
import json
import os
import re
import shlex
import socket
import struct
import subprocess
from http.server import ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import NamedTuple

import pytest

from eelma import load

from .model import AGAIN, GOAL, THOUGHT, Model

MODULES = (
    Path(os.environ.get("EELMA_ASSISTANTS", Path(__file__).parents[3] / ".venv/assistants")) / "node_modules"
)
PORT = 8765
URL = f"http://127.0.0.1:{PORT}"
_SET_FLAGS, _UP = 0x8914, 1


class Assistant(NamedTuple):
    command: str
    streaming: str  # the flags of the first run
    resuming: str  # and of the second, which forks the first where the assistant can
    sessions: str
    variables: dict
    files: dict


ASSISTANTS = {
    "claude-code": Assistant(
        "@anthropic-ai/claude-code-linux-x64/claude --model m --allowedTools Bash",
        "--output-format stream-json --verbose -p",
        "--continue --fork-session -p",
        ".claude/projects",
        {
            "ANTHROPIC_BASE_URL": URL,
            "ANTHROPIC_API_KEY": "fake",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        },
        {},
    ),
    "codex": Assistant(
        ".bin/codex exec --skip-git-repo-check",
        "--json",
        "resume --last",
        ".codex/sessions",
        {},
        {
            ".codex/config.toml": 'model = "m"\nmodel_provider = "p"\nsandbox_mode = "danger-full-access"\n'
            f'[model_providers.p]\nname = "p"\nbase_url = "{URL}/v1"\n'
        },
    ),
    "copilot-cli": Assistant(
        ".bin/copilot --allow-all-tools --no-auto-update",
        "--output-format json -p",
        "--continue -p",
        ".copilot/session-state",
        {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1", "COPILOT_MODEL": "m"},
        {},
    ),
    "gemini-cli": Assistant(
        ".bin/gemini --model m --yolo",
        "--output-format stream-json -p",
        "--resume latest -p",
        ".gemini/tmp",
        {"GEMINI_API_KEY": "fake", "GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_CLI_TRUST_WORKSPACE": "true"},
        {
            ".gemini/settings.json": {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
            }
        },
    ),
    "opencode": Assistant(
        "opencode-linux-x64/bin/opencode run --model p/m",
        "--format json",
        "--continue --fork",
        ".local/share/opencode/opencode.db",
        {"OPENCODE_DISABLE_MODELS_FETCH": "1", "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1"},
        {
            "work/opencode.json": {
                "provider": {
                    "p": {
                        "npm": "@ai-sdk/openai-compatible",
                        "options": {"baseURL": URL},
                        "models": {"m": {}},
                    }
                }
            }
        },
    ),
    "pi": Assistant(
        ".bin/pi --provider p --model m",
        "--mode json -p",
        "--continue -p",
        ".pi/agent/sessions",
        {"PI_OFFLINE": "1"},
        {
            ".pi/agent/models.json": {
                "providers": {
                    "p": {
                        "baseUrl": URL,
                        "api": "openai-completions",
                        "apiKey": "fake",
                        "models": [{"id": "m"}],
                    }
                }
            }
        },
    ),
}


@pytest.fixture(scope="module", autouse=True)
def _model():
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert not routes, "Run this with `make assistants`, which takes the network away."
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sh14x", b"lo", _UP))
    with ThreadingHTTPServer(("127.0.0.1", PORT), Model) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


def run(assistant, flags, prompt, home):
    program, *arguments = shlex.split(f"{assistant.command} {flags}")
    return subprocess.run(
        [MODULES / program, *arguments, prompt],
        cwd=home / "work",
        env={"PATH": os.environ["PATH"], "HOME": str(home), **assistant.variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        check=True,
        timeout=300,
    ).stdout


def numbers(episode):
    """For each scored step, the numbers that it was to print and those that came back."""
    steps = episode.steps
    return [
        (re.findall(r"out%s (\d)", steps[t].action), re.findall(r"out(\d)", steps[t + 1].observation))
        for t in episode.scored()
    ]


@pytest.mark.parametrize("name", ASSISTANTS)
def test_a_run_and_its_continuation(name, tmp_path):
    assistant = ASSISTANTS[name]
    (tmp_path / "work").mkdir()
    for path, content in assistant.files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content if isinstance(content, str) else json.dumps(content))
    (tmp_path / "stream.jsonl").write_bytes(run(assistant, assistant.streaming, GOAL, tmp_path))
    run(assistant, assistant.resuming, AGAIN, tmp_path)

    (episode,) = log = load(tmp_path / assistant.sessions)
    assert {notice.code for notice in log.warnings} <= {"duplicate", "skipped-files"}
    assert (episode.agent, episode.goal.strip('"'), episode.steps[0].reasoning) == ("m", GOAL, THOUGHT)
    assert numbers(episode) == [(list(each),) * 2 for each in ("1", "23", "4", "", "5")]
    assert [bool(step.failed) for step in episode.steps] == [False, False, True, False, False, False]
    assert (episode.steps[3].action, episode.steps[4].observation.strip('"')) == ("Done", AGAIN)

    (streamed,) = load(tmp_path / "stream.jsonl", strict=True)
    assert all(asked == printed for asked, printed in numbers(streamed))
    assert sorted(number for asked, _ in numbers(streamed) for number in asked) == list("1234")
