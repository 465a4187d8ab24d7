"""Rewards that are joined to a result."""

from dataclasses import replace

import pandas
import pytest

import eelma
from eelma import EelmaError, Episode, Step

from .test_regroup import codes, rounded

PAIRS = {("a", "0"): 1, ("a", "1"): 0, ("b", "0"): 0.5, ("b", "1"): 0.25}
TABLE = pandas.DataFrame(
    [(*key, value) for key, value in PAIRS.items()], columns=["agent", "episode", "reward"]
)


@pytest.fixture(scope="module")
def small():
    log = [Episode([Step("x", "go"), Step("y")], agent=a, id=n, task=f"t{n}", reward=9) for a, n in PAIRS]
    return eelma.estimate(log, measures="detour")


def test_it_gives_what_a_fit_with_those_rewards_gives(couriers):
    settings = {"method": "counts", "lags": True, "check": True, "split_by": "episode"}
    bare = eelma.estimate([replace(episode, reward=None) for episode in couriers], **settings)
    joined = bare.with_rewards({(episode.agent, episode.id): episode.reward for episode in couriers})
    assert rounded(joined) == rounded(eelma.estimate(couriers, **settings))
    assert joined.steps == bare.steps and joined.correlations and not bare.correlations
    assert bare.agents[0].mean_reward is None


@pytest.mark.parametrize(
    "given",
    [
        PAIRS,
        pandas.Series(PAIRS),
        TABLE,
        TABLE.astype({"episode": int}),
        TABLE.set_index(["agent", "episode"])["reward"].rename("judge"),
        "file",
    ],
)
def test_every_shape(small, given, tmp_path):
    if isinstance(given, str):
        TABLE.to_csv(given := tmp_path / "rewards.csv")
    joined = small.with_rewards(given)
    assert [episode.reward for episode in joined.episodes] == list(PAIRS.values())
    assert joined.warnings == small.warnings


def test_groups_stay_and_rewards_name_the_agents_as_fitted(small):
    joined = small.regroup("task").with_rewards(PAIRS)
    assert [(agent.name, agent.mean_reward) for agent in joined.agents] == [("t0", 0.75), ("t1", 0.125)]
    assert [agent.name for agent in joined.regroup("reward").agents][:2] == ["reward=0", "reward=0.5"]


@pytest.mark.parametrize(
    ("given", "code", "words"),
    [
        (PAIRS | {("c", "0"): 1}, "unmatched-reward", "1 reward for no episode of the logs: 0 of c"),
        ({"0": 1, "1": 0}, "shared-reward", "several episodes"),
        (pandas.Series({"t0": 1, "t1": 0}), "shared-reward", "several episodes"),
        ({("a", "0"): 1}, "no-reward", "The log's own reward stands"),
    ],
)
def test_a_doubtful_match_is_said_until_it_is_mended(small, given, code, words):
    joined = small.with_rewards(given)
    assert codes(joined) == [code, *codes(small)] and words in joined.warnings[0].message
    assert joined.with_rewards(PAIRS).warnings == small.warnings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"7": 1}, "none of its ids"),
        (TABLE["reward"], "may only number its rows"),
        (pandas.concat([TABLE, TABLE.assign(reward=2)]), "has another reward"),
        (TABLE.assign(reward=None), "all empty"),
        ({("a", "0", "x"): 1}, "neither an id nor a pair"),
        ({("a", "0"): "good"}, "must be a number"),
        ([1, 0, 0.5, 0.25], "no known shape"),
        ("missing.csv", "Cannot read"),
    ],
)
def test_bad_rewards(small, given, message):
    with pytest.raises(EelmaError, match=message):
        small.with_rewards(given)
