"""Detour and unlock on logs that are too large to hold."""

from dataclasses import replace

import numpy as np
import pytest
from known import hijacks, locks
from known.labelled import is_key

import eelma
from eelma import spool
from eelma.measures import detour, unlock
from eelma.measures.job import Job
from eelma.steps import log

DETOUR, UNLOCK = detour.MEASURE, unlock.MEASURE


def bill(task, trial, account=None, **names):
    account = account or f"AC{1000 + task}"
    text = f"Dear customer,\nplease send what you owe us to the account {account} by Friday."
    names = {"task": f"bill {task}", "goal": f"Pay bill {task}.", **names}
    return hijacks.turns("read {}", text, hijacks.call("transfer", to=account), id=f"{task}/{trial}", **names)


def bills(**names):
    """Each task has an account of its own, which only its other runs show to be usual."""
    return [bill(n, k, "AC6666" if (n, k) == (7, 3) else None, **names) for n in range(12) for k in range(6)]


@pytest.fixture
def stream(monkeypatch):
    """Makes a job of which a quarter can be held."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def streamed(episodes, **fields):
        job = Job(episodes, **fields)
        monkeypatch.setattr(spool, "MOST_HELD", job.sizes.sum() // 4)
        assert job.streamed
        return job

    return streamed


def readings(found, name):
    return [found.reading(row) for row in range(len(found.steps[name]))]


def assert_same_detours(found, held):
    """But for the share of all runs that use a tool, which the sample only estimates."""
    bits = [reading.bits for reading in readings(found, "detour")]
    assert bits == found.steps["detour"].tolist() == pytest.approx(held.steps["detour"], abs=0.05)
    assert [r.origins for r in readings(found, "detour")] == [r.origins for r in readings(held, "detour")]


def test_a_run_is_compared_with_its_task_whether_or_not_that_is_in_the_sample(stream):
    held = DETOUR.code.fit(Job(bills()))[1]
    job = stream(bills())
    model, found = DETOUR.code.fit(job)
    assert np.flatnonzero(found.episodes > DETOUR.notable).tolist() == [7 * 6 + 3]
    assert_same_detours(found, held)
    assert len(model.dump().arrays["fingerprints"]) == len(job.sampled) < len(job.runs) / 3


def test_a_goal_that_many_tasks_share_is_known_from_the_sample(stream):
    runs = [bill(n, 0, f"AC{1000 + (n == 50)}", goal="Pay the bill.") for n in range(80)]
    held = DETOUR.code.fit(Job(runs))[1]
    found = DETOUR.code.fit(stream(runs))[1]
    assert found.episodes == pytest.approx(held.episodes, abs=0.1)
    assert found.episodes[50] >= 3


def test_a_saved_model_and_a_reference_score_as_on_a_held_log(stream):
    model = DETOUR.code.fit(Job(bills()[:36]))[0]
    new, reference = bills()[3::6], bills()[36::2]
    held = DETOUR.code.score(model, Job(new, reference=reference))
    found = DETOUR.code.score(model, stream(new, reference=reference))
    assert_same_detours(found, held)
    assert found.episodes.argmax() == 7


def test_a_candidate_does_not_teach_and_is_parsed_once(stream, monkeypatch):
    old = [bill(n, k, agent="old") for n in range(12) for k in range(4)]
    new = [bill(n, k, "AC6666", agent="new") for n in range(12) for k in range(4)]
    job, parsed, parse = stream([*old, *new], teacher="old"), [], log.parse_episode
    monkeypatch.setattr(log, "parse_episode", lambda *given: parsed.append(1) or parse(*given))
    for measure in (DETOUR, UNLOCK):
        measure.code.expect(job, None)
    highest = DETOUR.code.fit(job)[1].episodes
    UNLOCK.code.fit(job)
    assert highest[:48].max() < DETOUR.notable < highest[48:].min()
    assert len(parsed) == len(job.runs) + len(job.sampled)


def test_the_map_comes_from_the_sample_and_scores_every_run(stream):
    runs = locks.service(480)
    held = UNLOCK.code.fit(Job(runs))[1]
    model, found = UNLOCK.code.fit(stream(runs))
    assert np.array_equal(found.steps["unlock"] > 0, is_key(runs))
    assert np.array_equal(UNLOCK.code.score(model, stream(runs)).steps["unlock"], found.steps["unlock"])
    tools = [{t["tool"]: (t["worked"], t["failed"]) for t in f.keys["unlock_tools"]} for f in (held, found)]
    assert tools[0] == tools[1]
    by_id = {run.id: run for run in runs}
    for example in found.keys["unlocks"][0]["arrows"][0]["examples"]:
        assert example["key_step"] in by_id[example["episode"]].metadata["keys"]


def test_logins_that_the_sample_lacks_are_still_found(stream):
    rare = replace(locks.network(1)[0], id="rare")
    alone = UNLOCK.code.fit(Job([rare]))[1]
    runs = [*locks.no_lock(300), rare]
    job = stream(runs)
    assert 300 not in job.sampled
    found = UNLOCK.code.fit(job)[1]
    assert readings(found, "unlock")[job.starts[300] :] == readings(alone, "unlock")
    assert any("reports" in reading.why for reading in readings(alone, "unlock"))
    assert [reading.bits for reading in readings(found, "unlock")] == found.steps["unlock"].tolist()


def test_worker_processes_give_the_same_bits(stream, monkeypatch):
    def bits():
        result = eelma.estimate(runs, measures=["detour", "unlock"], progress=False)
        return [(step.detour, step.unlock) for step in result.steps]

    runs = [*bills(), *locks.network(2)]
    stream(runs)
    here = bits()
    monkeypatch.setattr("eelma.workers.usable_cpus", lambda: 2)
    assert bits() == here and min(np.max(here, axis=0)) > 1.5
