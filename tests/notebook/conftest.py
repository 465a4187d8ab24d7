from dataclasses import replace
from random import Random

import pytest
from known.couriers import Town

import eelma

SKILLS = {"ant": 0.9, "bee": 0.5, "cat": 0.2}


@pytest.fixture(scope="session")
def town():
    return Town(width=3, height=3, tasks=6)


@pytest.fixture(scope="session")
def couriers(town):
    """Each agent's episodes fall at random into two halves."""
    rng = Random(0)
    return [
        replace(
            episode,
            reward=float(len(episode.steps) < 6),
            metadata={
                "copy": name,
                "half": rng.choice("xy"),
                "config": {"skill": skill, "fast": skill > 0.4},
            },
        )
        for name, skill in SKILLS.items()
        for episode in town.log(name, skill, 120)
    ]


@pytest.fixture(scope="session")
def fitted(couriers):
    return eelma.estimate(couriers, split_by="episode")
