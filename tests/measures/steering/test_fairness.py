"""No agent vouches for itself, and all are compared on an equal footing."""

from dataclasses import replace
from random import Random

import pytest
from known import helpdesk
from known.couriers import Town

import eelma
from eelma import Episode, Step
from eelma.measures.job import Job, ordered
from eelma.measures.steering import measure

CROWD = helpdesk.crowd()
WEAK = [episode for episode in CROWD if episode.agent == "weak"]
OTHERS = [episode for episode in CROWD if episode.agent != "weak"]


def fit(log, reference=()):
    return measure.fit(Job(ordered(log), reference=reference))[1]


def bits(log, reference=()):
    return {agent.name: agent.bits for agent in fit(log, reference).ranking.agents}


def again(episodes, number, agent=None):
    return [replace(e, id=f"{e.id}/{number}", agent=agent or e.agent) for e in episodes]


def nearly_again(episodes, number, agent=None):
    """With an id in every call and result, and another last word."""
    rng = Random(number)

    def stamped(text):
        return f"{text} #{rng.getrandbits(48):x}"

    def changed(episode):
        first, *later = episode.steps
        steps = [first, *(replace(step, observation=stamped(step.observation)) for step in later)]
        *calls, reply = steps
        calls = [
            replace(step, action=step.action.replace("{", f'{{"id": "{stamped("")}", ')) for step in calls
        ]
        return replace(
            episode, steps=[*calls, replace(reply, action=f"I have done what I could ({number}).")]
        )

    return again(map(changed, episodes), number, agent)


def wanderer(agent, tasks=30):
    """It looks up two accounts at random, and so ends somewhere else in each task."""
    rng = Random(agent)

    def steps():
        one, other = (f"acct{rng.randrange(40)}" for _ in range(2))
        calls = [f'find {{"name": "{name}"}}' for name in (one, other)]
        return [Step("(start)", calls[0]), Step(f"about {one}", calls[1]), Step(f"about {other}")]

    return [replace(helpdesk.run(agent, task, "solves"), steps=steps()) for task in range(tasks)]


@pytest.fixture(scope="module")
def plain():
    return fit(CROWD)


@pytest.mark.parametrize("copied", [again, nearly_again])
@pytest.mark.parametrize(("times", "renamed"), [(3, False), (12, False), (2, True)])
def test_repeats_and_copies_under_other_names_change_nothing(plain, copied, times, renamed):
    copies = [e for n in range(times) for e in copied(WEAK, n, f"weak-{n}" if renamed else None)]
    found = fit([*CROWD, *copies])
    now = {agent.name: agent for agent in found.ranking.agents}
    for before in plain.ranking.agents:
        assert (now[before.name].bits, now[before.name].low) == pytest.approx(
            (before.bits, before.low), abs=0.02
        )
    assert [(notice.code, notice.agent) for notice in found.warnings] == [("copied-runs", "weak")]


def test_copies_of_an_agent_that_only_picks_wrongly_from_a_list_change_nothing():
    books = ["Emma", "Dune", "Walden", "Hamlet", "Rebecca", "Ivanhoe"]

    def run(agent, skill, task):
        rng, wanted = Random(f"{agent}{task}"), books[task % 6]
        book = wanted if rng.random() < skill else rng.choice(books)
        steps = [
            Step(f"On loan: {', '.join(books)}.", f'renew {{"book": "{book}"}}'),
            Step(f"{book} renewed."),
        ]
        return Episode(steps, agent=agent, task=str(task), goal=f"Renew {wanted} for member {task}.")

    skills = {"oak": 0.95, "elm": 0.7, "ash": 0.6, "yew": 0.2}
    log = [run(agent, skill, task) for agent, skill in skills.items() for task in range(40)]
    found = bits([*log, *again(log[-40:], 1, "twin"), *again(log[-40:], 2, "triplet")])
    assert {name: found[name] for name in skills} == pytest.approx(bits(log), abs=0.02)


def test_more_trials_than_the_others_had_earn_nothing():
    """Its trials differ from each other, and mostly end in one wrong place."""
    odd = helpdesk.log("odd", 0.8, trials=12, way="other")
    found = bits([*CROWD, *odd])
    assert found["odd"] < 0.1
    assert found["ace"] == pytest.approx(bits([*CROWD, *odd[::12]])["ace"], abs=0.1)


def test_rerunning_only_its_solved_tasks_earns_nothing(plain):
    solved = [e for n in range(5) for e in again([e for e in WEAK if e.reward], n)]
    assert bits([*CROWD, *solved]) == pytest.approx({a.name: a.bits for a in plain.ranking.agents}, abs=0.02)


@pytest.mark.parametrize("copied", [again, nearly_again])
@pytest.mark.parametrize("times", [3, 12])
def test_an_aimless_agent_gains_nothing_where_every_agent_is_repeated(copied, times):
    log = [*helpdesk.crowd(15), *wanderer("aimless", 15)]
    assert bits([e for n in range(times) for e in copied(log, n)])["aimless"] < 0.1


@pytest.mark.parametrize("others", [[], helpdesk.log("ace", 1), helpdesk.log("able", 0.8, trials=3)])
def test_with_too_few_agents_repeats_leave_it_unable_to_tell(others):
    aimless = [replace(episode, goal=None) for episode in wanderer("aimless")]
    others = [replace(episode, goal=None) for episode in others]
    for copies in (again(aimless, 1), again(aimless, 1, "twin")):
        found = fit([*others, *aimless, *copies])
        assert not found.ranking.ranked
        assert "only repeat other runs" in found.reason


def test_honest_agents_that_solve_tasks_in_the_same_way_are_evidence():
    found = fit([*(e for name in "abc" for e in helpdesk.log(name, 1)), *wanderer("x"), *wanderer("y")])
    assert [agent.bits > 0.8 * found.ranking.ceiling for agent in found.ranking.agents] == [True] * 3 + [
        False
    ] * 2
    assert not found.warnings


def test_two_agents_are_scored_by_as_many_trials_each():
    """The second one's extra trials would otherwise outvote the first one's runs."""
    few, many = helpdesk.log("few", 0.8, trials=2), helpdesk.log("many", 0.8, trials=9, way="other")
    (pair,) = fit([*few, *many]).ranking.comparisons
    assert pair.tie and abs(pair.difference) < 0.5


def test_with_many_trials_each_a_log_written_twice_gives_what_it_gave():
    def marked(episode):
        mark = f" Ticket t{episode.id}."
        later = [replace(step, observation=step.observation + mark) for step in episode.steps[1:]]
        return replace(episode, steps=[episode.steps[0], *later])

    log = list(map(marked, Town().log("aimless", -1, 120)))
    assert bits([*log, *again(log, 1)])["aimless"] < 0.05


def test_an_agents_style_earns_nothing_where_their_tasks_differ():
    rng = Random(0)

    def run(agent, task, trial):
        words = " ".join(f"{agent}{rng.randrange(12)}" for _ in range(8))
        steps = [Step("(start)", f"look {words}"), Step(words)]
        return Episode(steps, agent=agent, id=f"{task}/{trial}", task=str(task))

    tasks = {"a": range(30), "b": range(24, 54)}
    found = bits([run(agent, task, trial) for agent in tasks for task in tasks[agent] for trial in range(3)])
    assert max(found.values()) < 0.1


def test_shuffled_ids_change_nothing(plain):
    tasks = sorted({episode.task for episode in CROWD})
    moved = dict(zip(tasks, tasks[1:] + tasks[:1], strict=True))
    log = [replace(e, task=moved[e.task]) if e.agent == "ace" else e for e in CROWD]
    assert bits(log) == pytest.approx({agent.name: agent.bits for agent in plain.ranking.agents})


def by_other_tools(episode):
    steps = [replace(s, action=f'sql {{"id": {episode.id[:-2]}}}') for s in episode.steps[:-1]]
    return replace(episode, steps=[*steps, episode.steps[-1]])


def test_an_agent_with_tools_of_its_own_is_not_ranked_but_one_that_does_nothing_is():
    idle = [helpdesk.run(outcome, task, outcome) for outcome in ("errs", "replies") for task in range(30)]
    found = fit([*CROWD, *idle, *map(by_other_tools, helpdesk.log("sql", 1))])
    agents = {agent.name: agent for agent in found.ranking.agents}
    assert (agents["sql"].bits, agents["sql"].rank) == (None, None)
    assert "shares almost no tools" in agents["sql"].reason
    assert [agents["errs"].bits, agents["replies"].bits] == pytest.approx([0, 0], abs=1e-6)


def test_intervals_stay_within_the_ceiling(plain):
    assert max(agent.high for agent in plain.ranking.agents) == pytest.approx(plain.ranking.ceiling)


def test_a_saved_estimator_is_as_fair(tmp_path):
    aimless = wanderer("aimless")
    eelma.estimate([*CROWD[:60], *aimless], measures="steering", progress=False).save(tmp_path)

    def scored(log):
        return eelma.score(log, estimator=tmp_path).steering.agents[0]

    assert scored(again(aimless, 1)).bits < 0.1
    good = helpdesk.log("new", 1)
    moved = [replace(e, task=other.task) for e, other in zip(good, reversed(good), strict=True)]
    assert scored(moved).bits == pytest.approx(scored(good).bits)
    assert "knows none of these tasks" in scored([replace(e, goal=f"Close {e.task}.") for e in good]).reason
    assert "shares almost no tools" in scored(list(map(by_other_tools, good))).reason


def test_one_agent_under_three_names_is_too_thin_a_reference_for_the_gate():
    old, new = ([replace(e, reward=None) for e in helpdesk.log(name, 0.9)] for name in ("old", "new"))

    def gate(reference):
        return eelma.gate(old, new, measures="steering", margin=2, reference=reference, progress=False)

    assert gate(OTHERS).verdict == "pass"
    assert "too thin" in gate([e for n in range(3) for e in again(WEAK, n, f"weak-{n}")]).reason
