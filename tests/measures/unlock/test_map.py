"""The map of tools, and the bits that come from it, on services whose locks are known."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from known import locks
from known.labelled import is_key, top_share

from eelma.measures.job import Job
from eelma.measures.unlock import MEASURE, model
from eelma.measures.unlock.arrows import rate_falls
from eelma.measures.unlock.order import odds_ratio


def found(episodes):
    return model.fit(Job(episodes))[1]


def arrows(findings, key="unlocks"):
    return {(*entry["by"], a["opens"]): a for entry in findings.keys[key] for a in entry["arrows"]}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"tries": 0},
        {"tries": 0, "login": 0.04},
        {"login": 0.9},
        {"login": 1, "wrong": 0, "token": True},
        {"again": 0.2, "wrong": 0.8, "login": 0.4, "tries": 0},
        {"tries": 0.4, "refusals": ("Nein danke", "Bitte zuerst ausweisen", "権限がありません")},
        {"keys": ("anmelden", "ausweisen")},
    ],
    ids=["trying", "careful", "rare", "routine", "always first", "at random", "paraphrased", "two ways in"],
)
def test_logins_rank_highest_and_the_map_has_only_true_arrows(settings):
    episodes = locks.service(200, **settings)
    findings, keys = found(episodes), settings.get("keys", ("anmelden",))
    assert top_share(findings.steps["unlock"], is_key(episodes)) == 1
    assert (*keys, "wire") in arrows(findings)
    assert set(arrows(findings)) <= {(*keys, tool) for tool in locks.LOCKED}


def test_only_the_first_login_that_works_gets_bits():
    episodes = locks.service(200, again=0.2)
    assert np.array_equal(found(episodes).steps["unlock"] > 0, is_key(episodes))


@pytest.mark.parametrize("seed", range(3))
def test_without_a_lock_the_map_is_empty(seed):
    findings = found(locks.no_lock(300, seed))
    assert findings.keys["unlocks"] == findings.keys["habits"] == []
    assert not findings.steps["unlock"].any()


def test_failures_tell_an_enforced_order_from_a_habit():
    assert arrows(found(locks.service(200)))["anmelden", "wire"]["order"] == "enforced"
    assert arrows(found(locks.service(200, tries=0)))["anmelden", "wire"]["order"] == "unproven"
    loose = found(locks.service(400, tries=0.015, wrong=0, enforced=False))
    assert arrows(loose, "habits")["anmelden", "wire"]["order"] == "habit"
    assert ("anmelden", "wire") not in arrows(loose)


def test_only_an_order_that_failures_prove_is_listed():
    episodes = locks.service(200)
    findings = found(episodes)
    assert np.array_equal(findings.steps["unlock"] >= MEASURE.notable, is_key(episodes))
    tried = arrows(findings)["anmelden", "wire"]["before"]["failed"]
    why = findings.reading(int(findings.steps["unlock"].argmax())).why
    assert why.endswith(f"Without it, wire failed in {tried} of the {tried} runs that tried.")
    careful = found(locks.service(200, tries=0))
    assert 0 < careful.steps["unlock"].max() < MEASURE.notable
    assert "do not show that it has to" in careful.reading(int(careful.steps["unlock"].argmax())).why


def test_a_look_up_is_on_the_map_and_is_not_listed():
    rng, episodes = Random(0), []
    for number in range(80):
        turns = [("wait {}", "fine")] * rng.randrange(5)
        turns += [('cancel {"id": "mine"}', "Error: no such order")] * (number % 2)
        turns += [("orders {}", f'["W{number + 70000}"]'), (f'cancel {{"id": "W{number + 70000}"}}', "done")]
        episodes.append(locks.episode(turns, number))
    findings = found(episodes)
    arrow = arrows(findings)["orders", "cancel"]
    assert (arrow["order"], arrow["passes_value"]) == ("enforced", True)
    assert 0 < findings.steps["unlock"].max() < MEASURE.notable


def test_an_arrow_counts_its_episodes_and_points_to_real_steps():
    episodes = locks.service(200)
    arrow = arrows(found(episodes))["anmelden", "wire"]
    refused = worked = 0
    for e in episodes:
        results = [e.steps[t + 1].observation for t in e.scored() if e.steps[t].action.startswith("wire")]
        refused += "Zugriff verweigert" in results
        worked += any(result.startswith("wire") for result in results)
    assert arrow["before"] == {"worked": 0, "failed": refused}
    assert arrow["after"] == {"worked": worked, "failed": 0}
    assert len(arrow["examples"]) == 3
    for example in arrow["examples"]:
        episode = episodes[int(example["episode"])]
        assert episode.metadata["keys"] == [example["key_step"]]
        assert episode.steps[example["failed_step"] + 1].observation == "Zugriff verweigert"
        assert episode.steps[example["opened_step"] + 1].observation.startswith("wire Nummer")


def test_two_keys_that_are_both_needed_and_one_that_only_some_episodes_need():
    rng, episodes = Random(0), []
    for number in range(120):
        done, turns = {"warm"} if number % 3 else set(), []
        for _ in range(14):
            tool = rng.choice(["fuel", "warm", "start", "start", "look"])
            lacking = [need for need in ("fuel", "warm") if tool == "start" and need not in done]
            turns.append((f"{tool} {{}}", f"Error: {lacking[0]}ing comes first" if lacking else "done"))
            done.add(tool)
        episodes.append(locks.episode(turns, number))
    orders = {pair: arrow["order"] for pair, arrow in arrows(found(episodes)).items()}
    assert orders == {("fuel", "start"): "enforced", ("warm", "start"): "partly enforced"}


def test_already_done_does_not_make_done_a_refusal():
    rng, episodes = Random(0), []
    for number in range(100):
        turns = [(f'look {{"n": {n}}}', "fine") for n in range(rng.randrange(5))]
        turns.append((f'enter {{"n": {number}}}', "You are in", True))
        turns += [(f'enter {{"n": {number}}}', "You were in before")] * (number % 2)
        episodes.append(locks.episode([*turns, ("look {}", "fine"), ("take {}", "taken")], number))
    assert np.array_equal(found(episodes).steps["unlock"] > 0, is_key(episodes))


def test_many_runs_of_a_few_tasks_make_no_arrow():
    script = [replace(e, task=f"t{n % 2}") for n, e in enumerate(locks.service(100, tries=0))]
    others = [replace(e, task=e.id) for e in locks.no_lock(20)]
    assert found(script).keys["unlocks"]
    assert not found(script + others).keys["unlocks"]


def test_every_tool_has_bits_and_counts():
    episodes = locks.service(200)
    findings = found(episodes)
    first, *others = findings.keys["unlock_tools"]
    assert {tool["tool"] for tool in others} == {*locks.OPEN, *locks.LOCKED}
    assert not any(tool["bits"] for tool in others)
    assert (first["tool"], first["worked"]) == ("anmelden", is_key(episodes).sum())
    assert first["bits"] == pytest.approx(findings.steps["unlock"][is_key(episodes)].mean())


def test_the_tests_agree_with_their_formulas():
    from scipy.stats import chi2_contingency

    rng = np.random.default_rng(0)
    for counts in rng.integers(1, 40, (50, 4)).tolist():
        g = chi2_contingency([counts[:2], counts[2:]], correction=False, lambda_="log-likelihood").statistic
        falls = counts[0] * counts[3] > counts[1] * counts[2]
        assert rate_falls(*counts) == pytest.approx(g / 2 / np.log(2) * falls)
    chance = rng.uniform(0.05, 0.6, 20_000)
    happened = (rng.random(20_000) < 5 * chance / (5 * chance + 1 - chance)).astype(float)
    assert odds_ratio(happened, chance)[0] == pytest.approx(5, rel=0.08)
