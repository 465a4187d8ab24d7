"""The risk of an episode that arrives step by step."""

from dataclasses import replace

import numpy as np
import pytest

import eelma
from eelma import Episode, Step
from eelma.agents import demo_log
from eelma.live.budget import Thresholds
from eelma.measures.job import Job
from eelma.measures.success import MEASURE, following, measure


def test_a_final_reply_counts_when_it_comes_after_its_observation(tmp_path):
    log = [episode for episode in demo_log() if episode.id.endswith("/0")]
    eelma.estimate(log, measures="success", progress=False).save(tmp_path)
    run = max((e for e in log if e.metadata["outcome"] == "gave up"), key=lambda e: len(e.steps))
    *before, last = run.steps

    def risks(monitor, name, *last_actions):
        for step in before:
            monitor.step(name, step.observation, step.action, goal=run.goal)
        for action in last_actions:
            monitor.step(name, last.observation, action, step=len(before))
        return [alert.score for alert in monitor.end(name).alerts if alert.kind == "risk"]

    with eelma.Monitor(tmp_path, budget=10_000) as monitor:
        at_once = risks(monitor, "at once", last.action)
        assert len(at_once) == 1
        assert risks(monitor, "later", None, last.action) == at_once
        assert risks(monitor, "never", None) != at_once


@pytest.mark.parametrize(
    ("highest", "rule"), [(0.9, "above 90.1%"), (0.9988, "above 99.9%"), (0.9999, "none, since the budget")]
)
def test_no_rule_asks_for_a_chance_that_cannot_be(highest, rule):
    log = [Episode([Step("ready", "make"), Step("done")], id=str(n), reward=n % 2) for n in range(20)]
    model = replace(measure.fit(Job(log))[0], alone=np.full(20, highest))
    (described,) = Thresholds(5, following.Scorer(MEASURE, model).signals).described()
    assert rule in described
