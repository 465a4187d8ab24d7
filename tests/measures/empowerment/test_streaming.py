"""A log that is too large to hold gives what it would give if it were held."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
from known import CASES

import eelma
from eelma import spool
from eelma.measures.empowerment import counting, scoring
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.sample import HELD_OUT, to_learn_from
from eelma.measures.job import Job

CASE = CASES["menu"]


@pytest.fixture(scope="module")
def log():
    """Two agents with three trials of each task, one with too few, and steps that fail or have no action."""
    episodes = []
    for n, episode in enumerate(CASE.log(0, 185)):
        steps = list(episode.steps)
        steps[1] = replace(steps[1], failed=n % 7 == 0, action=steps[1].action if n % 11 else None)
        agent = "ab"[n % 2] if n < 180 else "a few"
        episodes.append(replace(episode, steps=steps, agent=agent, task=str(n % 60 // 2), goal="Cross"))
    return episodes


def stream(monkeypatch, log, learn_from=1.0):
    size = sum(episode.size() for episode in log)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(spool, "MOST_HELD", int(0.9 * size))
    monkeypatch.setattr(HYPER, "most_size", int(learn_from * size))


def estimate(log, **options):
    return eelma.estimate(log, measures="empowerment", **options)


def values(result):
    return np.array([(step.influence, step.empowerment, step.gain) for step in result.steps], float)


def assert_same(one, other):
    np.testing.assert_allclose(values(one), values(other), atol=1e-4)
    for a, b in zip(one.agents, other.agents, strict=True):
        assert (a.bits, a.low, a.high) == pytest.approx((b.bits, b.low, b.high), abs=1e-4)
        assert [lag.bits for lag in a.lags] == pytest.approx([lag.bits for lag in b.lags], abs=1e-4)
        assert [check.passed for check in a.checks] == [check.passed for check in b.checks]
    assert [(s.name, s.steps) for s in one.breakdown] == [(s.name, s.steps) for s in other.breakdown] != []


def vectors(texts):
    seeds = (zlib.crc32(text.encode()) for text in texts)
    return [np.random.default_rng(seed).standard_normal(8) for seed in seeds]


@pytest.mark.parametrize(
    "options",
    [
        {"history": 1, "goal": True, "lags": True, "collapse_failed": True},
        {"encoder": lambda texts: vectors(texts)},  # which cannot be pickled
    ],
)
def test_a_fit_on_a_sample_is_saved_and_scores_alike_streamed_and_held(monkeypatch, tmp_path, log, options):
    own = {"encoder": options.get("encoder"), "estimator": tmp_path}
    with monkeypatch.context() as patch:
        stream(patch, log, 0.5)
        fitted = estimate(log, **options)
        fitted.save(tmp_path)
        streamed = eelma.score(log, **own)
    assert fitted.analysis.job.streamed and streamed.analysis.job.streamed
    assert_same(streamed, eelma.score(log, **own))
    assert np.isfinite(values(fitted)).all(1).tolist() == [step.agent != "a few" for step in fitted.steps]
    means = [
        result.analysis.found["empowerment"].detail.measurement.influence.value
        for result in (fitted, streamed)
    ]
    np.testing.assert_allclose(
        means[0], means[1][[step.agent != "a few" for step in streamed.steps]], atol=1e-4
    )


def test_counting_is_the_same_streamed_and_held(monkeypatch, log):
    held = estimate(log, method="counts", check=True, history=1)
    stream(monkeypatch, log)
    monkeypatch.setattr(counting, "_STEPS", 100)
    assert_same(estimate(log, method="counts", check=True, history=1), held)


def test_the_truth_is_found_from_a_sample_in_one_pass_and_can_be_regrouped(monkeypatch):
    log = [replace(e, task=str(n % 150), metadata={"odd": n % 2}) for n, e in enumerate(CASE.log(1, 600))]
    (held,) = estimate(log).agents
    stream(monkeypatch, log, 0.4)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # so that the model goes to other processes
    passes, go_through = [], Job._pass
    monkeypatch.setattr(
        Job, "_pass", lambda job, works: passes.append(job.streamed) or go_through(job, works)
    )
    result = estimate(log, check=True)
    (agent,) = result.agents
    assert sum(passes) == 1
    assert agent.bits == pytest.approx(held.bits, abs=0.03)
    assert agent.low < CASE.truth() < agent.high
    assert [check.passed for check in agent.checks] == [True, True]
    halves = result.regroup("odd").agents
    assert np.average([a.bits for a in halves], weights=[a.steps for a in halves]) == pytest.approx(
        agent.bits
    )


def test_a_task_of_the_sample_is_scored_by_the_fold_that_held_it_out(monkeypatch, tmp_path, log):
    def by_fold(model, sample, agents, misfit):
        found = predict(model, sample, agents, misfit)
        return found._replace(influence=np.zeros_like(found.influence) + 100 + np.arange(5)[:, None])

    predict = scoring.predict
    monkeypatch.setattr(scoring, "predict", by_fold)
    stream(monkeypatch, log, 0.5)
    result = estimate(log)
    result.save(tmp_path)
    saved = eelma.stored.Estimator.read(tmp_path).model("empowerment")
    cohort, found = result.analysis.found["empowerment"].detail[:2]
    slices = saved.slices("tasks", cohort.task_fingerprints())[found.sample.row_episode]
    later = found.influence.low >= 100
    assert 0.4 < later.mean() < 0.6 and slices.min() == 0
    assert (found.influence.low[later] - 100).tolist() == HELD_OUT[:, slices[later]].argmax(0).tolist()


def test_each_of_many_agents_gets_an_equal_share_of_the_sample():
    agent, sizes = np.arange(40_000) % 400, np.where(np.arange(40_000) % 400 < 200, 5_000, 60_000)
    chosen = to_learn_from(
        np.full(40_000, 40), sizes, agent, np.arange(40_000) // 400, np.random.default_rng(0)
    )
    assert np.bincount(agent[chosen]).tolist() == [17] * 200 + [3] * 200


def test_an_agent_with_too_small_a_share_gets_values_for_its_steps_but_no_bits(monkeypatch, tmp_path):
    log = [replace(e, agent="ab"[n % 2]) for n, e in enumerate(CASE.log(0, 80))]
    for episode in log[1::2]:
        episode.steps[0] = replace(episode.steps[0], reasoning="hm " * 4_000)
    stream(monkeypatch, log, 0.1)
    fitted = estimate(log)
    fitted.save(tmp_path)
    for result in (fitted, eelma.score(log, estimator=tmp_path)):
        assert ["fewer agents" in (agent.reason or "") for agent in result.agents] == [False, True]
        assert result.agents[1].bits is None and np.isfinite(values(result)).all()
