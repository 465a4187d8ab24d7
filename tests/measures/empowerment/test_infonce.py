from dataclasses import replace

import pytest
import torch
from known import CASES
from known.case import Case, choosing, ring, roaming

import eelma
from eelma import Episode
from eelma.api.running import options_of
from eelma.encoders import devices
from eelma.live.monitor import Monitor
from eelma.measures.empowerment.hyperparameters import HYPER

DOORS = Case("", choosing(4), lambda state, _: f"room {state}", lambda action, _: f"door {action}")


def estimate(log, **settings):
    return eelma.estimate(log, method="infonce", encoder="lexical", measures="empowerment", **settings)


@pytest.fixture
def brief(monkeypatch):
    monkeypatch.setattr(HYPER, "batch", 32)
    monkeypatch.setattr(HYPER, "most_updates", 40)


@pytest.fixture(scope="module")
def fitted():
    """Two agents that act alike. Only for one of them do the doors lead to different rooms."""
    free = [replace(episode, agent="free") for episode in DOORS.log(0)]
    walled = [
        Episode([episode.steps[0], other.steps[1]], agent="walled", id=f"w{episode.id}")
        for episode, other in zip(DOORS.log(1), DOORS.log(2), strict=True)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HYPER, "batch", 64)
        patch.setattr(HYPER, "most_updates", 100)
        return free + walled, estimate(free + walled)


def test_it_finds_a_choice_and_its_absence_in_one_fit(fitted):
    _, result = fitted
    assert [agent.bits for agent in result.agents] == pytest.approx([2, 0], abs=0.1)
    assert all(agent.low <= truth <= agent.high for agent, truth in zip(result.agents, (2, 0), strict=True))
    assert not any(agent.near_ceiling for agent in result.agents)
    for step in result.steps:
        assert step.empowerment == pytest.approx(2 * (step.agent == "free"), abs=0.15)


def test_saved_networks_give_the_same_bits_whatever_else_is_scored(fitted, tmp_path):
    log, result = fitted
    result.save(tmp_path / "saved")
    again = eelma.score(log, estimator=tmp_path / "saved")
    assert [a.bits for a in again.agents] == pytest.approx([a.bits for a in result.agents], abs=1e-5)
    alone = eelma.score(log[:1], estimator=tmp_path / "saved")
    assert alone.steps[0].influence == pytest.approx(again.steps[0].influence, abs=1e-4)
    with Monitor(tmp_path / "saved") as monitor:
        updates = [monitor.step("new", s.observation, s.action, agent="free") for s in log[0].steps]
        updates.append(monitor.end("new", agent="free"))
    (live,) = [step for update in updates for step in update.steps if not step.provisional]
    assert live.influence == pytest.approx(alone.steps[0].influence, abs=1e-4)


def test_an_observation_that_foretells_all_that_a_batch_can_hold_gives_a_warning(brief, monkeypatch):
    """The action adds one bit to the four that the observation tells, and a batch of 8 holds three."""
    monkeypatch.setattr(HYPER, "batch", 8)
    monkeypatch.setattr(HYPER, "most_updates", 100)
    process = roaming(ring(32, (1, 2)), horizon=1)
    case = Case("", process, lambda s, _: f"bay {s // 6} {s % 6}", lambda a, _: f"gear {a}")
    result = estimate(case.log(0, 1000))
    (agent,) = result.agents
    assert agent.bits < 0.6
    assert agent.high >= case.truth()
    assert (agent.ceiling, agent.near_ceiling) == (3, True)
    assert any(n.code == "near-ceiling" and "batch size" in n.message for n in result.warnings)


def test_the_interval_allows_for_networks_that_learned_too_little(brief, monkeypatch):
    monkeypatch.setattr(HYPER, "most_updates", 1)
    (agent,) = estimate(DOORS.log(0)).agents
    assert agent.bits < 1.7
    assert agent.high >= 2


def test_the_seed_decides_and_global_state_is_untouched(brief, monkeypatch):
    monkeypatch.setattr(HYPER, "most_updates", 5)
    log, state = DOORS.log(0, 60), torch.get_rng_state()
    first, second, other = ([s.influence for s in estimate(log, seed=seed).steps] for seed in (0, 0, 1))
    assert first == second != other
    assert torch.equal(torch.get_rng_state(), state)


def test_it_trains_in_mixed_precision_and_at_fixed_lags(brief, monkeypatch):
    monkeypatch.setattr(devices, "precision", lambda _: torch.bfloat16)
    monkeypatch.setattr(HYPER, "most_updates", 25)
    (agent,) = estimate(DOORS.log(0), lags=True).agents
    assert [lag.bits for lag in agent.lags] == pytest.approx([2] * 4, abs=0.15)


def test_its_encoder_is_e5_unless_another_is_named():
    assert options_of(method="infonce").settings.encoder == "intfloat/e5-small-v2"
    assert options_of(method="infonce", encoder="lexical").settings.encoder == "lexical"


@pytest.mark.measurement
@pytest.mark.parametrize(("name", "tolerance"), [("reworded", 0.15), ("habit", 0.05)])
def test_it_sees_through_paraphrase(name, tolerance):
    case = CASES[name]
    (agent,) = estimate(case.log(0)).agents
    assert agent.bits == pytest.approx(case.truth(), abs=tolerance)
    assert agent.low - 1e-9 <= case.truth() <= agent.high
