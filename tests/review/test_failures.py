"""Failure modes: which failed steps are one mode, and which runs end alike."""

import json
import random

import numpy as np
import pytest

from eelma.findings.failures import Grading, modes
from eelma.measures.job import Job


@pytest.fixture
def grouped(transcript):
    """The modes of runs that each fail once, as pairs of a message and a number of runs."""

    def group(*failures):
        episodes = [transcript((action, f"{error}\nexit code 1")) for action, error in failures]
        return [(mode.message, len(mode.runs)) for mode in modes(Job(episodes))]

    return group


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (["Error: no seats on flight AB12", "Error: no seats on flight ZZ7"], "no seats on flight <*>"),
        (["Error: Table 'a.pets' is locked", "Error: Table 'cars' is locked"], "Table <*> is locked"),
        (["KeyError: 'name'", "KeyError: 7"], "KeyError: <*>"),
        (["a.b.LookupError: too few", "LookupError: too few"], "LookupError: too few"),
        (["Error: Too early. Open: 9, 10", "Error: Too early. It is shut"], "Too early."),
        (["错误：订单123不存在", "错误：订单98不存在"], "错误 ： 订单 <*> 不存在"),
        (["zsh:1: command not found: rg", "/bin/sh: 3: rg: not found"], "rg: command not found"),
        (["=== 1 failed, 2 passed in 1s ===", "FAILED (errors=3)"], "(tests failed)"),
        (
            [
                "ls: cannot access 'a': No such file or directory",
                "cat: b.txt: No such file or directory",
                "FileNotFoundError: [Errno 2] No such file or directory: 'c'",
            ],
            "No such file or directory",
        ),
        (
            [f"Error: {who} has no seat on {what}" for who, what in ("ax", "by", "cz")],
            "<*> has no seat on <*>",
        ),
    ],
)
def test_a_message_is_one_mode_whatever_it_names(grouped, errors, message):
    assert grouped(*(("run it", error) for error in errors)) == [(message, len(errors))]


@pytest.mark.parametrize(
    "errors",
    [
        ["Error: user not found", "Error: order not found", "Error: item not found"],
        ["TypeError: the list is too long", "ValueError: the list is too long"],
        ["Error: the server said 404", "Error: the server said 503"],
        ["Error: call gave ACCESS_DENIED", "Error: call gave RATE_LIMITED"],
        [f"Error: unknown column 'a' in '{part}'" for part in ("field list", "where clause", "on clause")],
    ],
)
def test_different_failures_stay_apart(grouped, errors):
    assert len(grouped(*(("run it", error) for error in errors))) == len(errors)


def test_a_name_that_the_call_gave_is_a_value(grouped):
    names = ["Ann Lee", "bob"]
    failures = [(f"find {json.dumps({'who': name})}", f"Error: User {name} is unknown") for name in names]
    assert grouped(*failures) == [("User <*> is unknown", 2)]


def test_one_missing_program_that_dominates_is_a_mode_of_its_own(grouped):
    names = ["pytest"] * 10 + ["ed", "tree", "jq"]
    found = grouped(*((name, f"bash: {name}: command not found") for name in names))
    assert found == [("pytest: command not found", 10), ("<*> command not found", 3)]


def test_a_search_that_finds_nothing_is_no_mode(grouped):
    assert grouped(("grep -r x .", ""), ("./check.sh", "")) == [("(check.sh failed with exit code 1)", 1)]


def test_the_order_of_runs_decides_nothing(grouped):
    rng, words = random.Random(0), ["ann", "bob", "cy", "lost", "the", "key", "7"]
    failures = [("run it", f"Error: {' '.join(rng.choices(words, k=5))}") for _ in range(150)]
    counts = sorted(count for _, count in grouped(*failures))
    assert sum(counts) == 150
    assert sorted(count for _, count in grouped(*rng.sample(failures, 150))) == counts


def test_runs_that_end_alike_are_modes(transcript):
    looks = [(f'look {{"at": {n}}}', f"Thing {n}.") for n in range(8)]
    episodes = [
        *[transcript(*looks)] * 3,
        transcript(looks[0], ("transferToHumanAgent {}", "Done.")),
        transcript(looks[0], ('transfer_money {"to": "agent"}', "Done.")),
        transcript(looks[0], ("Sorry, I cannot do that.", "Bye.")),
        transcript(*[looks[0]] * 6),
        transcript(looks[0], metadata={"error": "the provider was down"}),
    ]
    found = {mode.ending: mode.runs for mode in modes(Job(episodes))}
    assert found == {"step limit": [0, 1, 2], "hand-off": [3], "gave up": [5], "loop": [6], "lost": [7]}


def test_a_run_got_past_a_mode_if_the_tool_worked_after_its_last_failure(transcript):
    fails, works, other = ("pay {}", "Error: no funds"), ("pay {}", "Paid."), ("look {}", "A shop.")
    runs = [(fails, works), (fails, other), (fails, works, fails)]
    assert modes(Job([transcript(*run) for run in runs], refusals=frozenset()))[0].got_past == 1


@pytest.mark.parametrize(
    ("fails", "later", "past"),
    [
        (("python a.py", "KeyError: 'x'"), ("python a.py", "Done."), 1),
        (("python a.py", "KeyError: 'x'"), ("python b.py", "Done."), 0),
        (("sync-clock; scan", "zsh:1: command not found: scan"), ("sync-clock", "Done."), 0),
    ],
)
def test_only_a_retry_of_what_failed_gets_past_it(transcript, fails, later, past):
    assert modes(Job([transcript(fails, later)], refusals=frozenset()))[0].got_past == past


def test_only_a_clear_difference_in_grades_is_called_one():
    rng, tasks = np.random.default_rng(0), np.arange(200)
    reward = (tasks >= 60).astype(float)
    grades = Grading(reward, tasks).of
    assert grades(range(40)) == (1, 0.125, True)
    assert not grades(range(2)).clear
    assert not Grading(reward, tasks // 40).of(range(40)).clear  # all in one task
    assert Grading(np.full(200, np.nan), tasks).of(range(40)) is None
    assert sum(grades(rng.choice(200, 20, replace=False)).clear for _ in range(300)) <= 3
