"""The estimators against exact values, on the cases of the benchmark."""

from dataclasses import replace

import numpy as np
import pytest
from known import CASES
from known.case import Case, choosing
from known.development import TOPICS

import eelma
from eelma import Episode, Step
from eelma.worlds import Process


def only_agent(log, **settings):
    return eelma.estimate(log, **settings).agents[0]


@pytest.mark.parametrize(
    ("name", "episodes", "tolerance"),
    [
        ("reworded", 600, 0.08),
        pytest.param("prose", 800, 0.1, marks=pytest.mark.measurement),
        ("switch", 300, 0.05),
        ("buttons", 600, 0.08),
        ("files", 300, 0.05),
        ("pantry", 1500, 0.1),
        ("links", 800, 0.04),
        pytest.param("newspaper", 400, 0.05, marks=pytest.mark.measurement),
        ("runaway", 200, 0.02),
        ("habit", 200, 0.04),
        ("late-parcel", 200, 0.02),
    ],
)
def test_the_default_estimator(name, episodes, tolerance):
    agent, truth = only_agent(CASES[name].log(0, episodes)), CASES[name].truth()
    assert agent.bits == pytest.approx(truth, abs=tolerance)
    assert agent.low <= truth <= agent.high
    assert agent.high - agent.low < (0.3 if truth > 1e-6 else 0.1)
    assert agent.converged


@pytest.mark.parametrize("method", ["counts", "futures", "actions"])
def test_every_method_finds_a_plain_choice_and_its_absence(method):
    case = Case("", choosing(4), lambda state, _: f"room {state}", lambda action, _: f"door {action}")
    free = [replace(episode, agent="free") for episode in case.log(0)]
    walled = [Episode([episode.steps[0], Step("a wall")], agent="walled") for episode in case.log(1)]
    result = eelma.estimate(free + walled, method=method)
    assert [agent.bits for agent in result.agents] == pytest.approx([2, 0], abs=0.08)
    assert all(agent.low <= truth <= agent.high for agent, truth in zip(result.agents, (2, 0), strict=True))
    assert np.isfinite([(step.influence, step.empowerment, step.gain) for step in result.steps]).all()


@pytest.mark.measurement
def test_counting_converges_on_the_exact_value_at_any_gamma():
    case = CASES["yard"]
    log = case.log(0, 8000)
    for gamma in (0, 0.5, 0.9):
        agent = only_agent(log, method="counts", gamma=gamma)
        assert agent.bits == pytest.approx(case.process.solve(gamma).bits, abs=0.03)


def test_counting_says_when_it_cannot_work():
    result = eelma.estimate(CASES["runaway"].log(0, 100), method="counts")
    assert "texts-do-not-recur" in [notice.code for notice in result.warnings]


def test_step_values_match_the_exact_ones_and_gain_finds_the_login():
    case = CASES["vault"]
    result = eelma.estimate(case.log(0), lags=True)
    far, near = case.process.solve().empowerment, case.process.solve(0).empowerment
    logins = [step for step in result.steps if step.action == "say marmalade"]
    assert sorted(result.steps, key=lambda step: -step.gain)[len(logins) - 1].gain == min(
        s.gain for s in logins
    )
    assert np.mean([step.gain for step in logins]) == pytest.approx(near[1] - near[0], abs=0.15)
    for state, word in enumerate(("locked", "Drawer A")):
        there = [step.empowerment for step in result.steps if word in step.observation]
        assert np.mean(there) == pytest.approx(far[state], abs=0.06)
    (agent,) = result.agents
    assert np.mean([step.influence for step in result.steps]) == pytest.approx(agent.bits)
    assert [point.lag for point in agent.lags] == [1, 2, 4, 8]
    assert agent.lags[0].bits == pytest.approx(case.process.solve(0).bits, abs=0.08)
    assert agent.lags[2].bits < agent.lags[0].bits / 4


@pytest.mark.measurement
def test_finding_nothing_under_much_changing_text_is_no_evidence_of_zero():
    """The same number of steps is enough to vouch for zero where observations are short."""
    case = CASES["runaway"]

    def noisy(state, scene):
        return "\n".join(" ".join(scene.random.sample(TOPICS, 8)) for _ in range(20))

    agent = only_agent(replace(case, observation=noisy).log(0, 200))
    assert agent.bits is None
    assert "changes by itself" in agent.reason


def test_one_page_unlike_any_other_does_not_sway_the_estimate():
    """Its words are all familiar, but never came together in training."""
    case = CASES["vault"]
    log = case.log(0, 300)
    odd = Step("Drawer A is locked. The vault is open. " * 20 + "Drawer B Drawer C", log[0].steps[3].action)
    log[0] = replace(log[0], steps=[*log[0].steps[:3], odd, *log[0].steps[4:]])
    result = eelma.estimate(log)
    assert result.agents[0].bits == pytest.approx(case.truth(), abs=0.03)
    assert max(abs(step.influence) for step in result.steps) < 10


def test_a_small_sample_of_a_policy_is_not_told_apart_from_a_large_one():
    case = CASES["yard"]
    log = [
        replace(e, agent=name) for name, size in (("few", 60), ("many", 1200)) for e in case.log(size, size)
    ]
    few, many = eelma.estimate(log).agents
    assert few.low < many.bits < few.high
    assert few.low < case.truth() < few.high
    assert few.high - few.low > 2 * (many.high - many.low)


def test_collapsing_failures_removes_what_echoed_errors_add():
    rng, log = np.random.default_rng(0), []
    for _ in range(400):
        word = rng.choice(["hop", "dig", "fly", "spin"])
        log.append(Episode([Step("Hall", word), Step(f"Error: cannot {word}")]))
    assert only_agent(log).bits == pytest.approx(2, abs=0.05)
    assert only_agent(log, collapse_failed=True).bits == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("method", ["auto", "counts"])
def test_conditioning_takes_away_what_the_goal_or_the_past_had_told(method):
    """A sign, then a blank corridor, then a turn that follows the sign. The goal says the same."""
    rng, log = np.random.default_rng(0), []
    for side in rng.choice(["left", "right"], 300):
        steps = [Step(f"Sign: {side}", "walk"), Step("Corridor", f"turn {side}"), Step(f"The {side} room")]
        log.append(Episode(steps, goal=f"Reach the {side} room"))
    found = [only_agent(log, method=method, **more).bits for more in ({}, {"history": 1}, {"goal": True})]
    assert found == pytest.approx([0.5, 0, 0], abs=0.02)


def test_too_many_candidates_are_flagged_as_a_ceiling():
    doors = 400
    case = Case(
        "",
        choosing(doors),
        lambda s, _: f"room {s // 13} {s % 13}",
        lambda a, _: f"go {(a + 1) // 13} {(a + 1) % 13}",
    )
    result = eelma.estimate(case.log(0, 2500))
    assert result.agents[0].near_ceiling
    assert result.agents[0].ceiling < case.truth()
    assert "near-ceiling" in [notice.code for notice in result.warnings]


def test_values_that_never_recur_give_cannot_tell_and_not_zero():
    rng = np.random.default_rng(0)
    log = [
        Episode([Step("Hall", f"dial {n}"), Step(f"Ringing {n + 7}")]) for n in rng.integers(10**6, size=100)
    ]
    agent = only_agent(log)
    assert agent.bits is None
    assert "hardly ever recur" in agent.reason


def test_the_checks_pass_for_a_sound_estimate_and_catch_counting():
    case = CASES["yard"]
    random_walk = Process(
        case.process.transitions.argmax(1).reshape(16, 4), np.full((16, 4), 0.25), np.ones(16), horizon=8
    )
    log = replace(case, process=random_walk).log(0, 150)
    swap, half = only_agent(log, check=True).checks
    assert (swap.passed, half.passed) == (True, True)
    assert swap.bits == pytest.approx(0, abs=0.03)
    counted = eelma.estimate(log, method="counts", check=True)
    assert "swap-check-failed" in [notice.code for notice in counted.warnings]
