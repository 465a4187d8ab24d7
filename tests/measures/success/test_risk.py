"""Risk with and without grades, through the public interface."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import eelma
from eelma import Episode, Step, spool
from eelma.episode import CHANCE


def run(number, ending, agent="ann", **more):
    steps = [("(start)", f'find_order {{"order": "A{number}00"}}')]
    found = f"Order A{number}00 holds a lamp."
    steps += {
        "solves": [
            (found, f'refund {{"order": "A{number}00"}}'),
            (f"Refunded A{number}00.", f"It is {number}."),
        ],
        "cancels": [
            (found, f'cancel {{"order": "A{number}00"}}'),
            (f"Cancelled A{number}00.", f"It is {number}."),
        ],
        "miscounts": [
            (found, f'refund {{"order": "A{number}00"}}'),
            (f"Refunded A{number}00.", "Nine, I say."),
        ],
        "errs": [
            (found, 'refund {"order": "?"}'),
            ("Error: no such order", 'refund {"order": "??"}'),
            ("Error: no such order", "Sorry, I could not do that."),
        ],
    }[ending]
    facts = {"task": f"t{number}", "goal": f"Refund order A{number}00.", "id": f"{number}"}
    return Episode([Step(*step) for step in steps], agent=agent, **facts | more)


def success(log):
    return eelma.estimate(log, measures="success", progress=False)


def risks(result):
    return np.array([episode.risk for episode in result.episodes])


def reasons(result, number):
    return result.analysis.found["success"].reasons(number)


def mixed(count, seed=0, agent="ann"):
    """Nothing but grades can tell that cancelling is wrong."""
    rng = Random(seed)
    endings = [rng.choice(["solves", "cancels"]) for _ in range(count)]
    first = seed * 1000
    return [run(first + n, end, agent, reward=float(end == "solves")) for n, end in enumerate(endings)]


def test_one_agent_with_no_task_ids_gets_its_failed_run_first_and_true_reasons():
    result = success([run(n, "errs" if n == 7 else "solves", task=None) for n in range(20)])
    assert risks(result).argmax() == 7
    assert "its last 2 calls failed" in reasons(result, 7)
    assert reasons(result, 3) == []
    (agent,) = result.success.agents
    assert (agent.rate, agent.graded, "eelma grade" in agent.reason) == (None, 0, True)


def test_in_one_group_of_rollouts_the_odd_answer_has_most_risk():
    result = success([run(1, "miscounts" if n == 2 else "solves", id=str(n)) for n in range(8)])
    assert risks(result).argmax() == 2
    assert reasons(result, 2) == ["its last step is unlike that of all 7 other runs of the task"]


def test_runs_that_pile_up_at_one_length_ended_at_a_limit():
    def walk(number, length):
        return Episode([Step(f"Room {t}.", f"open door {t}") for t in range(length)], id=str(number))

    result = success([walk(n, min(3 + n, 9)) for n in range(12)])
    assert [n for n in range(12) if "ended at the limit of 9 steps" in reasons(result, n)] == [*range(6, 12)]


def test_a_few_grades_teach_what_no_signal_shows_and_give_a_rate():
    log = mixed(200)
    seen = [replace(e, metadata={CHANCE: 0.15}) for e in log[:30]] + [
        replace(e, reward=None) for e in log[30:]
    ]
    result, failed = success(seen), np.array([not episode.reward for episode in log])
    assert roc_auc_score(failed[30:], risks(result)[30:]) > 0.99
    assert risks(result)[failed].mean() > 0.8 > 0.2 > risks(result)[~failed].mean()
    (agent,) = result.success.agents
    assert (agent.graded, agent.rate) == (30, pytest.approx(1 - failed.mean(), abs=0.04))


def test_with_every_run_graded_the_rates_are_the_plain_means_and_a_small_gap_is_a_tie():
    ann = [run(n, "solves", reward=[1, 0.5, 0][n % 3]) for n in range(60)]
    bob = [replace(e, agent="bob", reward=0 if e.id == "0" else e.reward) for e in ann]
    cy = [replace(e, agent="cy", reward=0) for e in ann]
    found = success([*ann, *bob, *cy]).success
    assert [agent.rate for agent in found.agents] == pytest.approx([0.5, 29 / 60, 0])
    assert [pair.tie for pair in found.comparisons] == [True, False, False]


def test_one_agents_sample_gives_no_rate_to_a_group_that_holds_another_agent():
    drawn = [run(n, "solves", reward=1, metadata={CHANCE: 0.5}) for n in range(10)]
    rest = [run(n, "solves") for n in range(10, 20)]
    result = success([*drawn, *rest, *(run(n, "cancels", agent="bob") for n in range(20))])

    def rates(by):
        return [agent["rate"] for agent in result.regroup(by).to_dict()["success"]["agents"]]

    assert rates(lambda episode: "all") == [None]
    assert rates(lambda episode: episode.agent.upper()) == [pytest.approx(1), None]


def test_no_run_resembles_a_failure_where_no_graded_run_failed():
    result = success(
        [*(run(n, "solves", reward=1) for n in range(30)), *(run(n, "cancels") for n in (30, 31))]
    )
    assert not any("resembles" in reason for n in range(32) for reason in reasons(result, n))
    assert "whatever the others earned" in result.to_text() and "as predicted, less" not in result.to_text()


def test_a_run_is_not_predicted_from_its_own_grade():
    rng = Random(0)
    log = [run(n, "solves", reward=float(rng.random() < 0.5)) for n in range(200)]
    assert roc_auc_score([not episode.reward for episode in log], risks(success(log))) < 0.62


def test_a_lost_run_is_no_failure_of_the_agent():
    lost = [run(n, "errs", metadata={"run_lost": "rate limit"}) for n in range(20, 50)]
    (agent,) = success([*(run(n, "solves", reward=1) for n in range(20)), *lost]).success.agents
    assert (agent.rate, agent.episodes, agent.graded) == (1, 50, 20)


def test_saved_grades_serve_for_new_runs(tmp_path):
    success(mixed(60)).save(tmp_path)
    new = mixed(40, seed=1)
    scored = eelma.score([replace(episode, reward=None) for episode in new], estimator=tmp_path)
    assert ((risks(scored) > 0.5) == [not episode.reward for episode in new]).all()
    assert scored.success.agents[0].rate is None
    assert not any(b"cancel" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("log", [[Episode([Step("(start)")])], [Episode([Step("(start)", "Hello.")])] * 6])
def test_runs_without_a_step_have_a_risk_too(log):
    for reward in (None, 0):
        graded = [replace(episode, id=str(n), reward=reward) for n, episode in enumerate(log)]
        assert np.isfinite(risks(success([*graded, run(1, "solves", reward=reward)]))).all()


def test_grades_that_were_added_to_a_result_are_saved_with_it(tmp_path):
    log, new = mixed(60), mixed(40, seed=1)
    ungraded, traffic = ([replace(episode, reward=None) for episode in some] for some in (log, new))
    success(ungraded).with_rewards({episode.id: episode.reward for episode in log}).save(tmp_path)
    scored = eelma.score(traffic, estimator=tmp_path)
    assert ((risks(scored) > 0.5) == [not episode.reward for episode in new]).all()


def crowd():
    """Five agents run 60 tasks, and a fifth of the runs were drawn and graded."""
    rng, log = Random(0), []
    for number in range(300):
        ending = rng.choice(["solves"] * (1 + number % 5) + ["cancels", "miscounts", "errs"])
        graded = {"reward": float(ending == "solves"), "metadata": {CHANCE: 0.2}}
        log.append(run(number // 5, ending, f"a{number % 5}", **graded if rng.random() < 0.2 else {}))
    return log


def test_a_streamed_log_gets_the_risks_and_rates_of_a_held_one(monkeypatch, tmp_path):
    held = success(crowd())
    held.save(tmp_path)
    scored = eelma.score(crowd()[::2], estimator=tmp_path)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(spool, "MOST_HELD", 60_000)
    streamed = success(crowd())
    assert streamed.analysis.job.streamed
    assert risks(streamed) == pytest.approx(risks(held), abs=0.02)
    assert [reasons(streamed, n)[:1] for n in range(300)] == [reasons(held, n)[:1] for n in range(300)]
    for own, other in zip(streamed.success.agents, held.success.agents, strict=True):
        assert own.graded == other.graded
        assert (own.low, own.rate, own.high) == pytest.approx((other.low, other.rate, other.high), abs=0.005)
    assert risks(eelma.score(crowd()[::2], estimator=tmp_path)) == pytest.approx(risks(scored), abs=0.02)
