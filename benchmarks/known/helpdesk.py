"""A small suite of tool-calling tasks, with few runs of each, in which every failure is known."""

from random import Random

from eelma import Episode, Step

OUTCOMES = ("solves", "stops", "strays", "errs", "replies")


def _word(*seed: object) -> str:
    return "".join(Random(str(seed)).choices("bdfgklmnprstvz", k=6))


def run(agent: str, task: int, outcome: str, trial: int = 0, way: str = "") -> Episode:
    """An agent with a `way` of its own reliably takes each task for another one."""
    name, account, change = (_word(task, way, part) for part in ("name", "account", "change"))
    facts = " ".join(_word(task, way, n) for n in range(8))
    if outcome == "strays":
        account, change = (_word(agent, task, trial, part) for part in ("account", "change"))
    calls = [
        (f'find {{"name": "{name}"}}', f"account {account}: {facts}"),
        (f'update {{"account": "{account}", "plan": "{change}"}}', f"{account} is now on {change}"),
    ]
    if outcome == "errs":
        calls = [(f'update {{"name": "{name}"}}', f"Error: no account {name} for {change}")] * 3
    calls = calls[: {"stops": 1, "replies": 0}.get(outcome)]
    seen, actions = ["(start)", *(result for _, result in calls)], [call for call, _ in calls]
    return Episode(
        [
            Step(*pair)
            for pair in zip(seen, [*actions, "That is all that I can do for you today."], strict=True)
        ],
        agent=agent,
        id=f"{task}/{trial}",
        task=f"ticket-{task}",
        goal=f"Move {_word(task, '', 'name')} to the plan {_word(task, '', 'change')}.",
        reward=float(outcome == "solves"),
        metadata={"outcome": outcome},
    )


def log(agent: str, skill: float, tasks: int = 30, trials: int = 1, way: str = "") -> list[Episode]:
    rng = Random(agent)
    return [
        run(agent, task, "solves" if rng.random() < skill else rng.choice(OUTCOMES[1:]), trial, way)
        for task in range(tasks)
        for trial in range(trials)
    ]


def crowd(tasks: int = 30) -> list[Episode]:
    skills = {"ace": 1.0, "able": 0.8, "fair": 0.6, "weak": 0.4, "poor": 0.1}
    return [episode for agent, skill in skills.items() for episode in log(agent, skill, tasks)]
