"""The regression behind the critics, and what the estimate promises for each agent."""

import subprocess
import sys
from dataclasses import replace
from random import Random

import numpy as np
import pytest
from known import CASES, hazards
from known.case import Case, choosing, ring, roaming, seeking
from known.development import FRUITS, TOPICS, YARD, heading, square
from known.generated import played
from scipy import optimize, sparse
from scipy.special import log_softmax

import eelma
from eelma.agents import clerks
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.logistic import Likelihood, Product, Slope
from eelma.stats.estimates import Estimates


def random_terms(rng, rows, classes):
    def singles(*shape):
        return rng.standard_normal(shape, np.float32) / 2

    yield Product(rng.integers(24, size=rows), singles(3, 2), singles(4, 3), singles(classes, 2), groups=2)
    yield Slope(rng.integers(7, size=rows), singles(7, classes), singles(3, 2), np.arange(7) % 3)


@pytest.mark.parametrize("seed", range(3))
def test_the_solver_finds_what_a_plain_optimiser_finds(seed, monkeypatch):
    monkeypatch.setattr(HYPER, "tolerance", 0)
    rng = np.random.default_rng(seed)
    chances, labels = np.float32(rng.dirichlet(np.ones(5), 80)), np.float32(rng.poisson(1, (80, 5)))
    for term in random_terms(rng, 80, 5):
        likelihood = Likelihood(term, chances, sparse.csr_array(labels))
        weights, converged = likelihood.solve(2.0, likelihood.solve(0.5)[0])
        weights = likelihood.restored(weights)
        assert weights.dtype == np.float32

        def loss(flat, term=term, shape=weights.shape):
            logits = np.log(chances) + term.table(flat.reshape(shape))[term.cell]
            return flat @ flat / 8 - (labels * log_softmax(logits, 1)).sum()

        best = optimize.minimize(loss, np.zeros(weights.size)).fun
        assert converged
        assert loss(weights.ravel()) == pytest.approx(best, abs=0.05)
        assert best < loss(np.zeros(weights.size)) - 0.2


def test_an_easy_agent_does_not_vouch_for_one_whose_state_is_buried():
    def buried(state, scene):
        lines = [" ".join(scene.random.sample(TOPICS, 3)) for _ in range(30)]
        return "\n".join(scene.shuffled([*lines, scene.one(f"by bay {state}|bay {state} is near")]))

    case = CASES["yard"]
    hard = [replace(episode, agent="buried") for episode in replace(case, observation=buried).log(1, 30)]
    plain, hidden = sorted(eelma.estimate(case.log(0, 200) + hard).agents, key=lambda a: a.name == "buried")
    assert plain.low < case.truth() < plain.high
    assert "could hide" in hidden.reason if hidden.bits is None else hidden.low < case.truth() < hidden.high


def test_near_its_ceiling_the_contrast_over_futures_opens_upwards():
    case = Case(
        "", choosing(150), lambda s, _: f"room {s // 13} {s % 13}", lambda a, _: f"go {a // 13} {a % 13}"
    )
    (agent,) = eelma.estimate(case.log(0, 500), method="futures").agents
    assert agent.bits < agent.ceiling < case.truth() < agent.high


def test_a_faint_signal_is_a_small_number_and_not_zero():
    rng, log = Random(0), []
    for _ in range(400):
        door = rng.choice("ab")
        room = door if rng.random() < 0.1 else rng.choice("ab")
        log.append(eelma.Episode([eelma.Step("Hall", f"open {door}"), eelma.Step(f"Room {room}")]))
    (agent,) = eelma.estimate(log).agents
    assert 0 < abs(agent.bits) < 0.03
    assert agent.low < 0.0072 < agent.high


def test_a_fit_that_is_far_from_settled_says_that_its_bits_may_grow():
    def codes(episodes):
        return [notice.code for notice in eelma.estimate(CASES["yard"].log(0, episodes)).warnings]

    assert "still-growing" in codes(40)
    assert "still-growing" not in codes(600)


def test_the_default_fits_saves_and_scores_without_pytorch(tmp_path):
    program = f"""
import sys, eelma
from eelma import Episode, Step
log = [Episode([Step("Hall", f"open {{n % 2}}"), Step(f"Room {{n % 2}}")], id=str(n)) for n in range(60)]
eelma.estimate(log).save({str(tmp_path)!r})
assert eelma.score(log, estimator={str(tmp_path)!r}).agents[0].bits > 0.9
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_actions_that_never_repeat_in_a_situation_open_the_interval():
    """No pattern says where a key leads, and most keys are tried at most once in each room."""
    moves = np.argsort(np.random.default_rng(0).random((40, 40)))[:, :20]
    case = Case("", roaming(moves, horizon=1), lambda s, _: f"room {s}", lambda a, _: f"key {a}")
    (agent,) = eelma.estimate(case.log(0, 400), measures="empowerment").agents
    assert agent.bits is None or agent.bits + 1 < case.truth() < agent.high


def test_an_action_that_one_task_alone_takes_is_no_endless_surprise():
    """The demo's expert is so regular that a policy fitted without a task never expects that task's calls."""
    log = [episode for episode in clerks.demo_log(0) if episode.agent == "expert"]
    held = eelma.estimate(log, measures="empowerment").agents[0]
    seen = eelma.estimate(log, measures="empowerment", split_by="episode").agents[0]
    assert held.low < seen.bits < held.high
    assert held.bits == pytest.approx(seen.bits, abs=0.25)


def test_a_difference_allows_for_all_that_one_group_may_hide_beyond_the_other():
    values, group = np.zeros(2000), np.arange(2000) % 2
    nothing = np.zeros(2), np.zeros(2)
    found = Estimates(values, group, np.arange(2000), above=np.array([0.5, 0.1]), unshared=nothing)
    assert (found.difference(0, 1).low, found.difference(0, 1).high) == pytest.approx((0, 0.4), abs=0.01)


def test_words_beside_a_pretrained_model_tell_which_value_goes_with_which_name(tiny_model, tmp_path):
    case = CASES["reworded"]
    log = case.log(0, 200)
    result = eelma.estimate(log, encoder=str(tiny_model), measures="empowerment")
    (agent,) = result.agents
    assert agent.low < case.truth() < agent.high
    assert agent.bits == pytest.approx(case.truth(), abs=0.15)
    result.save(tmp_path / "saved")
    assert eelma.score(log, estimator=tmp_path / "saved").agents[0].bits == pytest.approx(
        agent.bits, abs=1e-4
    )


@pytest.mark.measurement
def test_repeated_trials_of_a_few_tasks_do_not_run_low(tmp_path):
    """The tasks' goals decide the actions, and most pairs of a square and a goal come up in one task only."""
    process, errors = seeking(YARD, 0.8), []
    for seed in range(14):
        rng = Random(seed)
        log = [
            eelma.Episode(played(process, square, heading, f"{seed} {task}", rng), task=str(task))
            for task in range(40)
            for _ in range(6)
        ]
        result = eelma.estimate(log, measures="empowerment")
        errors.append(result.agents[0].bits - process.solve().bits)
        assert result.agents[0].low < process.solve().bits < result.agents[0].high
    assert abs(np.mean(errors)) < 0.03  # the midpoint alone is 0.05 too low
    result.save(tmp_path)
    (again,), (agent,) = eelma.score(log, estimator=tmp_path).agents, result.agents
    assert (again.bits, again.low, again.high) == pytest.approx((agent.bits, agent.low, agent.high), abs=1e-5)


def test_actions_that_recur_a_few_times_are_not_merged():
    case = Case("", choosing(30), lambda s, _: f"at {FRUITS[s]}", lambda a, _: f"fetch {FRUITS[a + 1]}")
    (agent,) = eelma.estimate(case.log(0, 180), measures="empowerment").agents
    assert agent.bits == pytest.approx(case.truth(), abs=0.3)


@pytest.mark.measurement
@pytest.mark.parametrize("kind", ["trials", "reworded", "own pages"])
def test_intervals_hold_in_worlds_of_repeated_tasks(kind):
    held = []
    for number in hazards.DEVELOPMENT[hazards.KINDS.index(kind) :: len(hazards.KINDS)][:12]:
        world = hazards.generate(number)
        agents = eelma.estimate(world.log, measures="empowerment").agents
        held += [a.low <= world.truths[a.name] <= a.high for a in agents if a.bits is not None]
    assert len(held) >= 12
    assert np.mean(held) >= 0.88


@pytest.mark.parametrize(("seed", "is_enough"), [("e17", True), ("e27", False)])
def test_invalid_actions_that_are_quoted_back_do_not_hide_the_rest(seed, is_enough):
    """A small sample cannot learn both the errors and the moves, and its interval must say so."""
    world = hazards.echoes(Random(seed))
    (truth,), (agent,) = world.truths.values(), eelma.estimate(world.log, measures="empowerment").agents
    assert agent.low < truth < agent.high
    assert agent.low > truth / 2 or not is_enough


def test_what_agents_have_of_their_own_is_bounded_for_all_of_them(monkeypatch, tmp_path):
    monkeypatch.setattr(HYPER, "agent_weights", 600)
    case = CASES["yard"]
    log = [replace(episode, agent=str(n % 6)) for n, episode in enumerate(case.log(0, 240))]
    result = eelma.estimate(log, measures="empowerment")
    result.save(tmp_path)
    arrays = eelma.stored.Estimator.read(tmp_path).model("empowerment").part.arrays
    assert 300 < arrays["fold0.actions.agent.weights"].size <= 600
    monkeypatch.undo()  # a saved estimator keeps its own sizes
    scored = eelma.score(log, estimator=tmp_path).agents
    assert [a.bits for a in scored] == pytest.approx([a.bits for a in result.agents], abs=1e-5)


@pytest.mark.parametrize("seed", [4, 6])
def test_trials_of_one_task_are_no_independent_proof_that_there_is_little_to_find(seed):
    """On a large ring, the routes of 40 tasks hardly overlap, and their broad trends mislead."""
    process, rng = seeking(ring(30, (1, -1, 3, -2)), 0.9), Random(seed)
    runs = [(task, f"{seed} {task}") for task in range(40) for _ in range(6)]
    log = [
        eelma.Episode(played(process, lambda s, _: f"at {FRUITS[s]}", heading, name, rng), task=str(task))
        for task, name in runs
    ]
    (agent,) = eelma.estimate(log, measures="empowerment").agents
    assert agent.low < process.solve().bits < agent.high
