from dataclasses import replace

import numpy as np
import pytest
from known import CASES

import eelma
from eelma import spool
from eelma.encoders.lexical import LexicalEncoder
from eelma.measures.empowerment import critics
from eelma.measures.empowerment.features import Columns
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.intervals import bracketed
from eelma.measures.empowerment.sample import HELD_OUT, SLICES, to_learn_from


def chosen_of(agent, cluster, size=2_000):
    steps = np.full(len(agent), 10)
    return to_learn_from(steps, steps * size // 10, agent, cluster, np.random.default_rng(0))


def test_a_small_agent_is_kept_whole_and_the_large_ones_share_the_rest():
    agent = np.repeat([0, 1, 2], [400, 9_000, 20_000])
    chosen = chosen_of(agent, np.arange(len(agent)))
    assert np.bincount(agent[chosen]).tolist() == [400, 3_000, 3_000]


def test_rare_clusters_are_kept_to_fill_the_slices():
    cluster = np.concatenate([np.zeros(50_000, int), np.arange(1, SLICES)])
    chosen = chosen_of(cluster * 0, cluster)
    assert chosen.sum() < 6_500
    assert len(np.unique(cluster[chosen])) == SLICES


def test_a_step_of_a_known_cluster_is_scored_by_the_fold_that_held_it_out():
    slices = np.array([3, 3, -1])
    values = np.where(HELD_OUT[:, slices], 1.0, 6.0)
    held_out, trained = HELD_OUT[:, slices] & (slices >= 0), ~HELD_OUT[:, slices] & [True, False, False]
    scores = bracketed(values, held_out, trained, 0.5)
    assert scores.low.tolist() == [1, 1, 5]
    assert scores.high.tolist() == [6, 1.5, 5.5]


@pytest.mark.measurement
def test_steps_that_were_only_scored_count_and_get_the_right_values(monkeypatch, tmp_path):
    monkeypatch.setattr(HYPER, "most_steps", 3_000)
    monkeypatch.setattr(critics, "_STEPS", 5_000)
    case = CASES["vault"]
    log = [replace(episode, task=str(n % 700)) for n, episode in enumerate(case.log(0, 1500))]
    result = eelma.estimate(log)
    (agent,) = result.agents
    assert agent.steps == len(result.steps) == 15_000
    assert agent.bits == pytest.approx(case.truth(), abs=0.02)
    assert agent.low < case.truth() < agent.high
    logins = [step.action == "say marmalade" for step in sorted(result.steps, key=lambda step: -step.gain)]
    assert logins == sorted(logins, reverse=True)
    result.save(tmp_path)
    assert len(eelma.stored.Estimator.read(tmp_path).model("empowerment").part.arrays["fingerprints"]) == 300
    assert eelma.score(log, estimator=tmp_path).agents[0].bits == pytest.approx(agent.bits, abs=1e-6)


def test_the_vocabulary_of_a_large_log_knows_every_agent_and_kind_of_task(monkeypatch):
    monkeypatch.setattr(spool, "MOST_HELD", 200_000)
    monkeypatch.setattr(HYPER, "most_size", 70_000)
    rng = np.random.default_rng(0)

    def episode(agent, number, floor):
        room = floor + rng.integers(4)
        steps = [eelma.Step(f"Floor {floor}", f"enter {room}"), eelma.Step(f"Room {room}")]
        return eelma.Episode(steps, agent=agent, id=str(number))

    log = [episode("large", n, (1000, 2000)[n % 2]) for n in range(2_000)]
    log += [episode("small", n, 3000) for n in range(60)]
    assert [a.bits for a in eelma.estimate(log, method="counts").agents] == pytest.approx([2, 2], abs=0.1)


@pytest.mark.parametrize("characters", [20_000, 10])
def test_features_chosen_from_a_part_of_the_text_tell_the_states_apart(monkeypatch, characters):
    monkeypatch.setattr(HYPER, "feature_characters", characters)
    rng = np.random.default_rng(0)
    rooms = rng.choice(["hall", "attic", "cellar"], 5_000)
    bags = LexicalEncoder().encode([f"{room} visit{n}" for n, room in enumerate(rooms)])
    uses = np.arange(len(rooms))
    chosen = Columns.choose(bags, uses, uses // 97 % SLICES, uses[:-1], 100, rng)
    rows = chosen.matrix(bags).toarray()
    assert len({(room, row.tobytes()) for room, row in zip(rooms, rows, strict=True)}) == 3
    assert len(np.unique(rows, axis=0)) == 3
