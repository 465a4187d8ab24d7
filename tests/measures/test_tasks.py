"""Which episodes are runs of one task."""

from dataclasses import replace
from random import Random

import pytest

from eelma import Episode, Step
from eelma.measures.job import Job
from eelma.measures.tasks import identify, numbered

TASKS = 20


def stated(task, agent, trial):
    return f"Reset the counter of service s{task} on host h{task}."


def reworded(task, agent, trial):
    rng = Random(f"{task} {agent} {trial}")
    chatter = " ".join(f"w{rng.randrange(40)}" for _ in range(4))
    return rng.choice([f"Hi, {chatter}: reset s{task} on h{task}", f"s{task} of h{task} {chatter}, please"])


def edited(task, agent, trial):
    return stated(task, agent, trial) + (" Be careful." if agent in "ab" and task < 5 else "")


def greeting(task, agent, trial):
    return Random(f"{task} {agent} {trial}").choice(["Hi!", "Hello there.", "Can you help me?"])


def log(goal=stated, agents="abcd", trials=1):
    return [
        Episode([Step("(start)")], agent=a, task=str(t), goal=goal(t, a, n), metadata={"truth": t})
        for a in agents
        for t in range(TASKS)
        for n in range(trials)
    ]


def shuffled(episodes, agents):
    order = {agent: Random(agent).sample(range(TASKS), TASKS) for agent in agents}
    return [replace(e, task=str(order[e.agent][int(e.task)])) if e.agent in order else e for e in episodes]


def assert_true_tasks(episodes):
    assert identify(episodes).tolist() == numbered(e.metadata["truth"] for e in episodes).tolist()


@pytest.mark.parametrize(("agents", "moved"), [("abcd", "a"), ("abcd", "c"), ("abcd", "abcd"), ("ab", "b")])
@pytest.mark.parametrize("trials", [1, 3])
def test_shuffled_ids_give_way_to_the_goals(agents, moved, trials):
    assert_true_tasks(shuffled(log(agents=agents, trials=trials), moved))


def test_two_logs_of_one_agent_in_different_orders():
    assert_true_tasks([replace(e, agent="a") for e in shuffled(log(agents="ab"), "b")])


@pytest.mark.parametrize("agents", ["ab", "abcd"])
@pytest.mark.parametrize(("goal", "trials"), [(reworded, 1), (reworded, 3), (edited, 1), (greeting, 3)])
def test_a_goal_in_other_words_does_not_split_its_task(goal, trials, agents):
    assert_true_tasks(log(goal, agents, trials))


@pytest.mark.parametrize("goal", [reworded, edited])
def test_shuffled_ids_are_found_among_goals_in_other_words(goal):
    assert_true_tasks(shuffled(log(goal, "abcde"), "c"))


@pytest.mark.parametrize(("first", "second"), [("a", "b"), ("ab", "cd"), ("ab", "ab")])
def test_two_suites_that_number_their_tasks_alike_stay_apart(first, second):
    other = [
        replace(e, goal=f"Ship parcel p{e.task} by road.", metadata={"truth": f"parcel {e.task}"})
        for e in log(agents=second)
    ]
    assert_true_tasks([*log(agents=first), *other])


def test_tasks_that_share_a_goal_stay_apart_unless_a_shuffle_hides_which_was_run():
    twins = log(lambda task, *_: stated(task // 2, "", 0))
    assert_true_tasks(twins)
    moved = [replace(e, task=str((int(e.task) + 2) % TASKS)) if e.agent == "a" else e for e in twins]
    assert identify(moved).tolist() == [e.metadata["truth"] // 2 for e in moved]
    assert_true_tasks([replace(e, steps=[Step(f"Room {e.metadata['truth']}")]) for e in moved])


def test_the_goal_is_the_task_where_ids_are_missing_or_name_episodes():
    assert_true_tasks([replace(e, task=None) for e in log()])
    assert_true_tasks([replace(e, task=str(number)) for number, e in enumerate(log())])
    assert identify([Episode([Step("(start)")])]).tolist() == [-1]


def test_a_job_numbers_its_reference_and_its_clusters_by_the_same_tasks():
    episodes = shuffled(log(), "b")
    job = Job(episodes[: 2 * TASKS], reference=episodes[2 * TASKS :])
    assert job.task_with_reference.tolist() == list(range(TASKS)) * 4
    assert job.task.tolist() == job.cluster.tolist() == list(range(TASKS)) * 2
