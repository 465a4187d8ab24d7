"""Unlock through the protocol of the measures: saving, scoring, following and the command line."""

import csv
import json
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from known import locks
from known.labelled import is_key, top_share

from eelma import EelmaError, Episode, Step
from eelma.episode import Call
from eelma.measures.base import Part
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.measures.unlock import model
from eelma.readers import write
from eelma.steps import Parser
from eelma.stored import Estimator

LOGS = {
    "service": lambda seed: locks.service(120, seed, token=True),
    "shell": lambda seed: locks.shell(25, seed, interactive=False),
    "network": lambda seed: locks.network(4, seed),
}


def stored(fitted):
    part = fitted.dump()
    return model.load(Part(json.loads(json.dumps(part.description)), part.arrays), Settings(), "cpu")


@pytest.mark.parametrize("make", LOGS.values(), ids=LOGS)
def test_a_saved_model_scores_and_follows_alike_and_finds_new_unlocks(make):
    fitted, findings = model.fit(Job(make(0)))
    saved, new, refusals = stored(fitted), make(1), Job(make(0)).parsed.refusals
    assert np.array_equal(model.score(saved, Job(make(0))).steps["unlock"], findings.steps["unlock"])
    assert np.array_equal(saved.usual, np.sort(findings.steps["unlock"])[::-1])
    scored, readings = model.score(saved, Job(new, refusals=refusals)), []
    assert top_share(scored.steps["unlock"], is_key(new)) >= 0.95
    for episode in new:
        follower, parser = saved.follow(episode.agent, None, None), Parser(refusals)
        for step in episode.steps:  # as a monitor gets them: the observation first, the action later
            readings += filter(None, [follower.add(step, parser.add(Step(step.observation)))])
            assert follower.peek(parser.peek("anything")).bits == 0
            parser.amend(step)
    assert readings == [scored.reading(row) for row in range(len(readings))]
    assert [reading.bits for reading in readings] == scored.steps["unlock"].tolist()


def test_a_step_that_the_log_calls_failed_unlocks_nothing():
    episodes = locks.shell(10)
    fitted = model.fit(Job(episodes))[0]
    failed = [replace(e, steps=[replace(step, failed=True) for step in e.steps]) for e in episodes]
    assert not model.score(fitted, Job(failed)).steps["unlock"].any()


def test_a_call_that_failed_beside_one_that_worked_unlocks_nothing():
    fitted = model.fit(Job(locks.service(120)))[0]

    def bits(failed):
        calls = (Call("anmelden", {}, failed=failed, text="anmelden {}"), Call("news", {}, text="news {}"))
        steps = [Step("(start)", "anmelden {}\nnews {}", calls=calls), Step("Willkommen")]
        return model.score(fitted, Job([Episode(steps)])).steps["unlock"][0]

    assert bits(failed=True) == 0 < bits(failed=None)


def test_no_value_of_the_log_is_saved_and_no_password_is_shown():
    typed = [
        locks.episode([("look around", "fine")] * (n % 5) + [(enter, "Welcome"), ("take it", "taken")], n)
        for n in range(60)
        for enter in ["swordfish" if n % 2 else "say opensesame"]
    ]
    for episodes in (
        locks.shell(40, layout=1),
        locks.shell(40, layout=1, interactive=False),
        locks.network(4),
    ):
        fitted, findings = model.fit(Job(episodes))
        text = " ".join(f"{step.observation} {step.action}" for e in episodes for step in e.steps)
        passwords = {*re.findall(r"\b[a-z]{6}\d\d\b", text), "Marigold", "sunflower", "Autumn2023"}
        whys = [findings.reading(row).why for row in range(len(findings.steps["unlock"]))]
        saved, shown = json.dumps(fitted.dump().description), json.dumps([findings.keys, whys])
        assert not any(value in saved for value in {*passwords, "/home", "ada.byrne", "corp"})
        assert not any(password in shown for password in passwords)
    fitted, findings = model.fit(Job(typed))
    assert findings.keys["unlocks"]
    assert not re.search("swordfish|opensesame", json.dumps(fitted.dump().description))
    assert "opensesame" not in json.dumps(findings.keys)


def test_reference_runs_teach_and_are_not_reported():
    episodes = locks.service(200)
    few, reference = episodes[:3], episodes[3:]
    assert not model.fit(Job(few))[1].keys["unlocks"]
    findings = model.fit(Job(few, reference=reference))[1]
    assert np.array_equal(findings.steps["unlock"] > 0, is_key(few))
    arrows = [arrow for entry in findings.keys["unlocks"] for arrow in entry["arrows"]]
    assert {example["episode"] for arrow in arrows for example in arrow["examples"]} <= {"0", "1", "2"}


def test_a_long_log_is_learned_from_a_share_and_scored_whole(monkeypatch):
    monkeypatch.setattr(model, "SETTINGS", replace(model.SETTINGS, most_steps=2000))
    episodes = locks.service(400)
    findings = model.fit(Job(episodes))[1]
    assert np.array_equal(findings.steps["unlock"] > 0, is_key(episodes))
    assert findings.keys["unlocks"][0]["arrows"][0]["after"]["worked"] < 200


def test_episodes_without_a_scored_step():
    fitted, findings = model.fit(Job([Episode([]), Episode([Step("hello", "wave")])]))
    assert (len(findings.steps["unlock"]), findings.keys["unlocks"], len(stored(fitted).usual)) == (0, [], 0)


def test_a_newer_format_is_refused():
    part = model.fit(Job([]))[0].dump()
    with pytest.raises(EelmaError, match="newer release"):
        Estimator(Settings(), {"unlock": Part({**part.description, "format": 99}, {})}).model("unlock")


def test_the_command_line_gives_the_map_and_steps_without_heavy_libraries(tmp_path):
    write(locks.service(120), tmp_path / "log.jsonl")
    flags = ["estimate", "log.jsonl", "--measure", "unlock", "--json", "--steps", "steps.csv"]
    command = [sys.executable, "-X", "importtime", "-m", "eelma", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert not re.search(r"\| +(torch|sklearn)$", done.stderr, re.MULTILINE)
    (entry,) = json.loads(done.stdout)["unlocks"]
    assert list(entry)[:3] == ["by", "opens", "bits"]
    assert (entry["by"], entry["opens"][0]) == (["anmelden"], "wire")
    with (tmp_path / "steps.csv").open(encoding="utf-8-sig") as file:
        assert max(float(row["unlock"]) for row in csv.DictReader(file)) == pytest.approx(
            entry["bits"], abs=1e-3
        )
