"""Logs that the real inspect-ai writes, read in a process that has never imported it."""

import json
import subprocess
import sys
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import pytest

from eelma import EelmaError, load

from .samples import inspect_log, pairs, say

PAIRS = [
    ("(start)", 'enter {"room": "vault"}'),
    ("locked", 'enter {"room": "hall"}'),
    ("a long hall " * 20, "gold is here"),
]
IDS = ["1/1", "1/2", "two/1", "two/2"]


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    subprocess.run(
        [sys.executable, Path(__file__).with_name("write_inspect_logs.py"), folder], check=True, cwd=folder
    )
    return folder


@pytest.mark.parametrize("kind", ["eval", "json", "chunked", "retried"])
def test_every_layout_reads_the_same(logs, kind):
    log = sorted(load(logs / kind), key=lambda episode: episode.id)
    assert [episode.id for episode in log] == IDS
    assert [episode.task for episode in log] == ["rooms/1", "rooms/1", "rooms/two", "rooms/two"]
    assert [episode.reward for episode in log] == [1, 1, 0, 0]
    assert {episode.agent for episode in log} == {"scripted/m"}
    assert all(pairs(episode) == PAIRS and episode.steps[0].failed for episode in log)


def test_zstandard_needs_no_inspect(logs):
    (path,) = (logs / "eval").glob("*.eval")
    assert 93 in {member.compress_type for member in zipfile.ZipFile(path).infolist()}
    code = "import sys, eelma; print(len(eelma.load(sys.argv[1])), 'inspect_ai' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code, path], text=True).split() == ["4", "False"]


def test_a_conversation_that_is_only_in_the_events(logs):
    assert [pairs(episode) for episode in load(logs / "events")] == [PAIRS] * 4


def test_choosing_a_scorer(logs):
    assert [notice.code for notice in load(logs / "eval").warnings] == ["several-scores"]
    log = load(logs / "eval", scorer="match")
    assert ([episode.reward for episode in log], log.warnings) == ([0] * 4, [])
    with pytest.raises(EelmaError, match="one of: includes, match"):
        load(logs / "eval", scorer="judge")


def test_an_unfinished_archive_in_which_a_sample_was_logged_again(tmp_path):
    log = inspect_log()
    (run,) = log.pop("samples")
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(tmp_path / "log.eval", "w") as archive:
        archive.writestr("_journal/start.json", json.dumps({"eval": log["eval"]}))
        archive.writestr("samples/5_epoch_1.json", json.dumps(run | {"error": {"message": "x"}}))
        archive.writestr("samples/5_epoch_1.json", json.dumps(run))
    log = load(tmp_path)
    assert (len(log), [notice.code for notice in log.warnings]) == (1, ["unfinished"])


def test_examples_in_the_input_are_not_steps():
    log = inspect_log()
    plain = load(log)
    log["samples"][0]["messages"][1:1] = [say("user", "example"), say("assistant", "answer", source="input")]
    assert load(log) == plain


@pytest.mark.parametrize(
    ("value", "reward"),
    [("I", 0), (True, 1), ("0.25", 0.25), (float("nan"), None), ({"a": "C"}, 1), ("blue", None)],
)
def test_scores(value, reward):
    log = inspect_log()
    log["samples"][0]["scores"] = {"s": {"value": value}}
    assert load(log)[0].reward == reward


def test_arms_that_differ_in_the_plan_are_agents_of_their_own(logs):
    log = load(logs / "arms")
    names = Counter(episode.agent for episode in log)
    assert (sorted(names.values()), [notice.code for notice in log.warnings]) == ([4] * 3, ["several-scores"])
    assert "scripted/m [config.temperature=0.5, system_message.template=rules]" in names
    assert max(map(len, names)) < 80


def test_the_plan_stays_out_of_names_that_the_settings_tell_apart(tmp_path):
    for tries in (1, 2):
        log = inspect_log() | {"plan": {"steps": [{"solver": "s", "params": {"attempts": tries}}]}}
        log["eval"]["task_args"] = {"tries": tries}
        (tmp_path / f"{tries}.json").write_text(json.dumps(log))
    assert [episode.agent for episode in load(tmp_path)] == ["m [tries=1]", "m [tries=2]"]
