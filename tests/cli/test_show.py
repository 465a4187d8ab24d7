import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from eelma.cli import main


@pytest.fixture
def show(tmp_path):
    long = [{"observation": f"room {t}", "action": "go", "reasoning": "because"} for t in range(20)]
    records = [
        {"agent": "ada", "episode": "1", "task": "t", "goal": "get out", "reward": 1, "steps": long},
        {"agent": "ada", "episode": "2", "steps": []},
        {
            "agent": "[b]ob",
            "episode": "3",
            "steps": [{"observation": "\x1b[2Jhi \ud83d", "action": "", "failed": True}, {"observation": ""}],
        },
    ]
    path = tmp_path / "log.jsonl"
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return lambda *arguments: CliRunner().invoke(main, ["show", str(path), *arguments], color=True)


def test_what_was_read_what_was_skipped_and_one_episode(show):
    result = show()
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert result.exit_code == 0
    assert lines[0] == "Read 2 episodes (20 scored steps) of 2 agents."
    assert {
        "ada 1 1 19 1.00",
        "[b]ob 1 - 1 -",
        "goal get out",
        "Step 1 (line 1, steps[1]): tool go",
        "observation room 1",
    } < set(lines)
    assert "1 episode of ada: no steps" in result.stdout
    assert "ada: 1 of 2 episodes usable" in result.stderr
    assert "room 19" not in result.stdout
    assert "because" not in result.stdout


def test_full(show):
    output = show("--full").stdout
    assert "room 19" in output
    assert "because" in output


@pytest.mark.parametrize("choice", [("--agent", "[b]ob"), ("--episode", "3", "--full")])
def test_choosing_an_episode_whose_text_stays_text(show, choice):
    output = show(*choice).stdout
    assert "\\x1b[2Jhi \ufffd" in output
    assert "failed" in output
    assert "\x1b" not in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--agent", "eve"), "Choose from: ada, [b]ob"),
        (("--episode", "9"), "There is no episode '9'"),
        (("--field", "reward"), "NAME=PATH"),
        (("--field", "colour=x"), "no field called 'colour'"),
        (("missing.jsonl",), "no file or folder"),
    ],
)
def test_bad_usage_exits_2(show, arguments, message):
    result = show(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_help_imports_no_reader():
    code = "import sys, eelma.cli; sys.exit('eelma.readers' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_other_episodes_teach_the_refusals(tmp_path):
    def run(n):
        tries = [("(start)", f"open door{n}"), ("The hinge sticks.", f"open door{n}"), ("It swings.", None)]
        return {"episode": n, "steps": [{"observation": seen, "action": action} for seen, action in tries]}

    for runs in (1, 30):
        (tmp_path / "log.jsonl").write_text("\n".join(json.dumps(run(n)) for n in range(runs)))
        assert ("failed" in CliRunner().invoke(main, ["show", str(tmp_path)]).stdout) == (runs > 1)
