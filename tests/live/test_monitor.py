"""The Python interface, and through it the engine."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from random import Random

import pytest

from eelma import EelmaError, Episode, Monitor, Step
from eelma.live import engine as engines
from eelma.measures.empowerment.saved import Saved

from . import vault


@pytest.fixture
def monitor(estimator):
    with Monitor(estimator, budget=2000) as monitor:
        yield monitor


def played(monitor, episode):
    names = {"agent": episode.agent}
    updates = [
        monitor.step(episode.id, s.observation, s.action, goal=episode.goal, **names) for s in episode.steps
    ]
    return [*updates, monitor.end(episode.id, **names)]


def final(updates):
    return vault.values(step for update in updates for step in update.steps if not step.provisional)


def alerts(updates, kind=None):
    return [alert for update in updates for alert in update.alerts if kind in (None, alert.kind)]


def test_gain_comes_one_step_later_and_influence_within_the_stated_delay(monitor, scored):
    (episode,) = vault.traffic(1, seed=1, length=monitor.delay + 25)
    updates = played(monitor, episode)
    assert final(updates) == scored([episode])
    assert not updates[0].steps
    for t, update in enumerate(updates[1:-1]):
        assert [step.step for step in update.steps if step.provisional] == [t]
    waits = [now - s.step for now, u in enumerate(updates[:-1]) for s in u.steps if not s.provisional]
    assert max(waits) == monitor.delay


def test_an_agent_whose_steps_say_nothing_is_reported_once(monitor):
    (sound,) = vault.traffic(1, seed=1, length=12)
    blank = Episode([Step("", "ls")] * 45, id="blank", agent=sound.agent + " too")
    notices = [n for episode in (sound, blank) for u in played(monitor, episode) for n in u.warnings]
    found = [(n.agent, "most observations are empty" in n.message) for n in notices if n.code == "no-text"]
    assert found == [(blank.agent, True)]


def test_a_provisional_value_is_that_of_the_episode_so_far(monitor, scored):
    (episode,) = vault.traffic(1, seed=2)
    (early,) = played(monitor, episode)[4].steps
    expected = scored([replace(episode, steps=episode.steps[:5])]).expected
    assert vault.values([early]) == pytest.approx({k: v for k, v in expected.items() if k[2] == 3}, abs=1e-4)


def test_an_observation_alone_scores_the_step_before(monitor, scored):
    (episode,) = vault.traffic(1, seed=3)
    names = {"agent": episode.agent, "goal": episode.goal}
    for t, step in enumerate(episode.steps):
        early = monitor.step("0", step.observation, step=t, **names)
        assert [found.step for found in early.steps] == [t - 1] * (t > 0)
        assert not monitor.step("0", step.observation, step.action, step=t, **names).steps
    assert final([monitor.close()]) == scored([episode])


def test_threads_each_get_their_own_steps(monitor, scored):
    episodes = vault.traffic(24, seed=4)
    with ThreadPoolExecutor(12) as pool:
        runs = list(pool.map(lambda episode: played(monitor, episode), episodes))
    assert [{s.episode for u in run for s in u.steps} for run in runs] == [{e.id} for e in episodes]
    updates = [update for run in runs for update in run]
    assert final(updates) == scored(episodes)
    assert vault.gains(alerts(updates)) == vault.openings(episodes)


def test_the_event_loop_runs_while_a_step_is_scored(monitor, monkeypatch):
    scoring, loop_ran, score = threading.Event(), threading.Event(), Saved.step_values

    def held_up(*arguments):
        scoring.set()
        assert loop_ran.wait(60)
        return score(*arguments)

    async def run():
        await monitor.astep("e", "You are in the lobby.", "sit")
        waiting = asyncio.create_task(monitor.astep("e", "You are in the lobby."))
        while not scoring.is_set():
            await asyncio.sleep(0.001)
        loop_ran.set()
        return await waiting, await monitor.aend("e")

    monkeypatch.setattr(Saved, "step_values", held_up)
    assert [[step.provisional for step in update.steps] for update in asyncio.run(run())] == [[True], [False]]


def test_callers_that_never_pause_leave_no_backlog(monitor):
    backlog = []

    async def call(episode):
        for _ in range(10):
            await monitor.astep(episode, "You are in the lobby.", "sit")
            backlog.append(monitor._worker._work_queue.qsize())

    async def together():
        await asyncio.gather(*map(call, range(20)))

    asyncio.run(together())
    assert max(backlog) <= 1


def test_episodes_that_do_not_fit_in_memory_score_the_same(monitor, scored, monkeypatch):
    monkeypatch.setattr(engines, "_MOST_TRACKS", 1)
    episodes, updates = vault.traffic(3, seed=5, length=monitor.delay + 5), []
    for t in range(len(episodes[0].steps)):
        for e in episodes:
            step = e.steps[t]
            updates.append(monitor.step(e.id, step.observation, step.action, agent=e.agent, goal=e.goal))
            assert len(monitor._engine._tracks) == 1
    assert final([*updates, monitor.close()]) == scored(episodes)
    assert vault.gains(alerts(updates)) == vault.openings(episodes)


def test_an_alert_carries_its_ids_and_hides_the_secret_wherever_it_stands(monitor):
    names = {"agent": "clerk", "goal": "Look around."}
    monitor.step(
        "e", "You are in the lobby.\nVisit 1234567", vault.OPEN, trace_id="t1", span_id="s1", **names
    )
    update = monitor.step("e", f"You are in the vault.\nVisit 7654321\n{vault.PASSCODE}", **names)
    (alert,) = alerts([update], "gain")
    assert (alert.agent, alert.episode, alert.step, alert.trace_id, alert.span_id) == (
        "clerk",
        "e",
        0,
        "t1",
        "s1",
    )
    assert (alert.action, alert.provisional) == ("enter passcode '[masked]'", True)
    assert vault.PASSCODE not in str(alert.to_dict())


def test_a_loop_raises_one_alert_though_a_counter_changes(monitor):
    steps = [Step(f"You are in the lobby.\nVisit {9_000_000 + t}", "sit") for t in range(14)]
    (alert,) = alerts(played(monitor, Episode(steps, agent="clerk", id="e")), "loop")
    assert (alert.step, alert.score) == (4, 5)


def test_unfamiliar_words_raise_one_drift_alert_an_episode(monitor):
    steps = [Step(f"Compiling module {name} with warnings", f"grep {name}") for name in "abcdefgh"]
    (alert,) = alerts(played(monitor, Episode(steps, agent="clerk", id="e")), "drift")
    assert alert.drifted
    assert "unfamiliar" in alert.message


def test_familiar_actions_in_the_wrong_place_are_drift_too(monitor):
    steps = [
        Step(f"You are in the lobby.\nVisit {9_000_000 + t}", f"walk to the {room}")
        for t, room in enumerate(vault.ROOMS)
    ]
    episode = Episode(steps, agent="clerk", id="e", goal="Look around.")
    (alert,) = alerts(played(monitor, episode), "drift")
    assert "surprising" in alert.message and "unfamiliar" not in alert.message


def test_an_id_is_free_again_after_its_end(monitor, scored):
    first, second = (vault.episode("e", Random(seed), 4) for seed in (1, 2))
    assert [final(played(monitor, e)) for e in (first, second)] == [scored([first]), scored([second])]


def test_an_unknown_agent_is_warned_of_once(monitor):
    updates = played(monitor, vault.episode("e", Random(0), 3, agent="stranger"))
    assert [(n.code, n.agent) for u in updates for n in u.warnings] == [("unknown-agent", "stranger")]


def test_a_missing_goal_is_warned_of_once(monitor):
    updates = played(monitor, replace(vault.episode("e", Random(0), 3), goal=None))
    assert [n.code for u in updates for n in u.warnings] == ["no-goal"]


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"observation": None}, "`observation` is null"),
        ({"action": 3}, "`action` is 3"),
        ({"step": -1}, "`step` is -1"),
        ({"failed": "no"}, "`failed` is 'no'"),
        ({"episode": ""}, "need a name"),
    ],
)
def test_a_bad_call_is_refused(monitor, arguments, problem):
    with pytest.raises(EelmaError, match=problem):
        monitor.step(**{"episode": "e", "observation": "x"} | arguments)


def test_odd_text_is_scored(monitor):
    texts = ["", "\ud83d", "\0", "§" * 10, "x" * 100_000]
    assert (
        len(final(played(monitor, Episode([Step(text, text) for text in texts], id="e", goal="\udc00"))))
        == 12
    )


def test_a_failure_in_scoring_loses_only_that_call(monitor, scored, monkeypatch):
    (episode,) = vault.traffic(1, seed=6, length=2)
    names = {"agent": episode.agent, "goal": episode.goal}
    first, second, third = ((step.observation, step.action) for step in episode.steps)
    monitor.step("0", *first, **names)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Saved, "step_values", lambda *_: 1 / 0)
        monitor.step("0", *second, **names)
    monitor.step("0", *second, **names)
    monitor.step("0", *third, **names)
    assert final([monitor.close()]) == scored([episode])
    with pytest.raises(EelmaError, match="closed"):
        monitor.step("0", "x")
