"""Logs of which a judge learns from a part, and only scores the rest."""

import pytest
from known.couriers import Town

import eelma
from eelma.measures.steering import panels


@pytest.mark.parametrize(("goal_text", "limit", "value"), [(False, "_STEPS", 1700), (True, "_GOALS", 400)])
def test_the_episodes_that_a_judge_did_not_learn_from_count_too(goal_text, limit, value, monkeypatch):
    town = Town(goal_text=goal_text)
    log = town.log("courier", 0.7, 800)
    monkeypatch.setattr(panels, limit, value)
    fit, sizes = panels._fit, []
    monkeypatch.setattr(panels, "_fit", lambda panel, kind: sizes.append(len(panel.task)) or fit(panel, kind))
    result = eelma.estimate(log, measures="steering")
    (agent,) = result.steering.agents
    assert sum(sizes) <= 450
    assert "tasks-without-peers" not in [notice.code for notice in result.warnings]
    assert agent.low < town.process(0.7).solve().steering < agent.high
    assert agent.bits == pytest.approx(town.process(0.7).solve().steering, abs=0.3)
