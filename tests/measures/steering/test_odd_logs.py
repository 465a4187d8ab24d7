"""Steering runs on every log by default, so no log may make it fail."""

import json
from random import Random

import pytest

import eelma
from eelma import Episode, Step
from eelma.measures.job import Job, ordered
from eelma.measures.settings import Settings
from eelma.measures.steering import measure
from eelma.render.plain import plain

TEXTS = [
    "",
    " ",
    "#.@",
    "ok",
    "Error: no",
    "go left",
    'get {"id": 7}',
    "Hello there, how are you today?",
    "語",
    "a\nb",
]


def odd_log(rng):
    texts = rng.sample(TEXTS, rng.choice([1, 2, 10]))
    agents, tasks, goals = rng.choice([1, 2, 3, 12]), rng.choice([0, 2, 7, 1000]), rng.choice([0, 1, 5, 1000])
    longest, unique = rng.choice([1, 2, 5]), rng.random() < 0.2

    def text():
        return f"w{rng.getrandbits(40)}" if unique else rng.choice(texts)

    return [
        Episode(
            [
                Step(text(), rng.choice([None, text(), text(), text()]))
                for _ in range(rng.randint(1, longest))
            ],
            agent=str(rng.randrange(agents)),
            id=str(number),
            task=f"t{rng.randrange(tasks)}" if tasks and rng.random() < 0.9 else None,
            goal=f"{text()} g{rng.randrange(goals)}" if goals and rng.random() < 0.9 else None,
        )
        for number in range(rng.choice([3, 12, 45]))
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(30))
def test_any_log_gets_finite_bits_or_a_reason_and_can_be_scored(seed):
    rng = Random(seed)
    job = Job(ordered(odd_log(rng)), Settings(gamma=rng.choice([0, 0.5, 0.9, 0.999])))
    model, found = measure.fit(job)
    results = [found]
    if model:
        renamed = [
            eelma.Episode(e.steps, agent="new", id=e.id, task=e.task, goal=e.goal) for e in job.episodes
        ]
        results.append(
            measure.score(measure.load(model.dump(), job.settings, "cpu"), Job(renamed, job.settings))
        )
        json.dumps(model.dump().description, allow_nan=False)
    for each in results:
        json.dumps(plain(each.ranking), allow_nan=False)
        assert all(agent.reason or agent.low <= agent.bits <= agent.high for agent in each.ranking.agents)
