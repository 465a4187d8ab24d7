"""Logs that are too large to hold get the same order of agents, and the same safeguards."""

from dataclasses import replace

import numpy as np
import pytest
from known import helpdesk
from known.couriers import Town

import eelma
from eelma import Episode, Step, spool
from eelma.measures.job import Job, ordered
from eelma.measures.steering import groups, measure
from eelma.measures.steering.runs import Run, Runs
from eelma.measures.steering.settings import SteeringSettings
from eelma.steps import log as parsing

CROWD = helpdesk.crowd(64)
WEAK = [episode for episode in CROWD if episode.agent == "weak"]


@pytest.fixture
def stream(monkeypatch):
    """Makes a job of which only one of so many shares can be held."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")

    def job(log, shares):
        monkeypatch.setattr(spool, "MOST_HELD", sum(episode.size() for episode in log) // shares + 1)
        return Job(ordered(log))

    return job


def bits(found):
    return {agent.name: agent.bits for agent in found.ranking.agents}


def test_the_order_and_the_ceiling_are_those_of_a_held_log(stream):
    held, streamed = measure.fit(Job(ordered(CROWD)))[1], measure.fit(stream(CROWD, 4))[1]
    assert [a.name for a in streamed.ranking.ranked] == [a.name for a in held.ranking.ranked]
    assert streamed.ranking.ceiling == pytest.approx(held.ranking.ceiling, abs=0.01)
    assert np.corrcoef(held.episodes, streamed.episodes)[0, 1] > 0.98
    assert all(a.low < bits(held)[a.name] < a.high for a in streamed.ranking.agents)
    for pair, whole in zip(streamed.ranking.comparisons, held.ranking.comparisons, strict=True):
        assert pair.low < whole.difference < pair.high
    assert not streamed.warnings


def test_no_run_is_parsed_again_for_its_classifier(stream, monkeypatch):
    job = stream(CROWD, 4)
    measure.expect(job, None)
    job.do_expected()
    monkeypatch.delattr(parsing, "parse_episode")
    assert measure.fit(job)[1].ranking.ranked


@pytest.mark.parametrize(("twin", "shares"), [("weak", 4), ("twin", 4), ("twin", 80)])
def test_repeats_and_copies_are_found(stream, twin, shares):
    """With 80 shares, each task is spread over several parts."""
    log = [*CROWD, *(replace(episode, agent=twin, id=f"{episode.id}/again") for episode in WEAK)]
    found = measure.fit(stream(log, shares))[1]
    assert [(notice.code, notice.agent) for notice in found.warnings] == [("copied-runs", twin)]
    assert bits(found)[twin] == pytest.approx(bits(found)["weak"])


def test_an_agent_cannot_vouch_for_itself(stream):
    odd = helpdesk.log("odd", 0.8, tasks=64, trials=4, way="other")
    assert bits(measure.fit(stream([*CROWD, *odd], 4))[1])["odd"] < 0.1


def test_many_agents_are_dealt_into_panels_that_can_be_held(stream, monkeypatch):
    skills = {f"step {n}": 0.1 + n / 60 for n in range(48)}
    log = [episode for name, skill in skills.items() for episode in helpdesk.log(name, skill, 16)]
    held, fit, sizes = measure.fit(Job(ordered(log)))[1], groups._fit, []
    monkeypatch.setattr(groups, "_fit", lambda group, kind: sizes.append(len(group.task)) or fit(group, kind))
    assert bits(measure.fit(stream(log, 3))[1]) == pytest.approx(bits(held), abs=0.25)
    assert set(sizes) == {256}


def test_goal_text_is_learned_from_what_can_be_held(stream):
    town = Town(goal_text=True)
    (agent,) = measure.fit(stream(town.log("courier", 0.7, 800), 2))[1].ranking.agents
    assert agent.low < town.process(0.7).solve().steering < agent.high


def test_the_interval_allows_for_the_goals_that_could_not_be_held(stream):
    steps = [[Step("ready", "take"), Step(f"you hold thing{n}")] for n in range(60)]
    log = [Episode(steps[n % 60], id=str(n), goal=f"order {n}: get item{n % 60}") for n in range(600)]
    (held,), (streamed,) = (measure.fit(stream(log, shares))[1].ranking.agents for shares in (1, 20))
    assert streamed.bits < held.bits / 2
    assert streamed.low < held.bits < streamed.high


def test_long_runs_are_cut_so_that_all_goals_are_learned_from(stream, monkeypatch):
    monkeypatch.setattr(measure, "DEFAULTS", replace(measure.DEFAULTS, long_run=0, fewest_lags=2))
    log = Town(goal_text=True).log("courier", 0.3, 200)
    held, streamed = (measure.fit(stream(log, shares))[1] for shares in (1, 2))
    assert streamed.ranking.agents == held.ranking.agents


@pytest.mark.parametrize("gamma", [0, 0.9, 0.99])
def test_drawn_lags_land_where_all_lags_do(gamma):
    steps = [Step(f"page {t}", f"open {t}", failed=t % 3 == 0) for t in range(80)]
    outcomes = Run.of(parsing.parse_log([Episode(steps)]).episodes[0], dialogue=False).outcomes
    runs = [Run(Episode(steps, goal=f"goal {n}"), outcomes) for n in range(300)]

    def chances(**more):
        found = Runs.of(runs, SteeringSettings(gamma=gamma, long_run=0, **more))
        mean = np.bincount(found.observation, found.chance) / len(runs)
        return len(found.chance), {text: p for text, p in zip(found.texts, mean, strict=False) if p}

    (_, exact), (futures, drawn) = chances(), chances(draws_lags=True)
    assert futures <= 12 * len(runs)
    assert drawn.keys() <= exact.keys()
    assert {text: drawn.get(text, 0) for text in exact} == pytest.approx(exact, abs=0.006)


@pytest.mark.parametrize("gamma", [0, 0.5, 0.9])
def test_a_long_run_is_held_at_no_more_than_its_share(gamma):
    episode = Episode([Step(f"page {t} " * 100, f"open {t}") for t in range(200)], goal="read")
    run = Run.of(parsing.parse_log([episode]).episodes[0], dialogue=False)
    settings = SteeringSettings(gamma=gamma, draws_lags=True)
    held = sum(map(len, Runs.of([run], settings).texts))
    assert held <= episode.size() * run.share_read(settings) < episode.size() / 10


def test_a_saved_estimator_scores_a_streamed_log_as_a_held_one(stream, tmp_path):
    eelma.estimate(CROWD, measures="steering", progress=False).save(tmp_path)
    log = [*helpdesk.log("new", 0.7, 64), *WEAK]

    def scored():
        return [episode.steering for episode in eelma.score(log, estimator=tmp_path).episodes]

    held = scored()
    assert stream(log, 3).streamed
    assert scored() == pytest.approx(held, abs=1e-5)


def test_only_so_many_classifiers_are_saved_and_other_tasks_are_unknown(stream, monkeypatch):
    monkeypatch.setattr(measure, "DEFAULTS", replace(measure.DEFAULTS, saved_groups=1))
    model, _ = measure.fit(stream(CROWD, 4))
    found = measure.score(model, Job([helpdesk.run("new", task, "solves", trial=1) for task in range(64)]))
    assert len(model.classifiers) <= 2
    assert np.isfinite(found.episodes).sum() == 16 * len(model.classifiers)
    assert [notice.code for notice in found.warnings] == ["unknown-tasks"]
