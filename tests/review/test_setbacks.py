"""Recoveries and loops, each in a single transcript."""

import json

import pytest

import eelma


def shell(command):
    return f"Bash {json.dumps({'command': command})}"


def found(kind, episode, **options):
    return [(step.step, step.count) for step in eelma.review(episode, **options).steps if step.kind == kind]


@pytest.mark.parametrize(
    "refusal",
    [
        "Error: user not found",
        "Login incorrect",
        "Wrong password, try again.",
        '{"ok": false}',
        "Checking...\nValueError: no such user",
        "login: account has expired",
        "/bin/bash: line 1: /etc/x: Is a directory",
        f"{'collected 9 items. ' * 30}\n=== 1 failed, 8 passed in 0.2s ===",
    ],
)
def test_the_first_success_after_failures_is_a_recovery(transcript, refusal):
    tries = [(f"login ann {word}", refusal) for word in ("one", "two", "three")]
    episode = transcript(*tries, ("login ann four", "Welcome"), ("login ann four", "Welcome"))
    assert found("recovery", episode) == [(3, 3)]


@pytest.mark.parametrize(
    "result", ["5 passed, 0 failed", '{"failed": 0}', "There are no failed jobs.", "Denied claims. " * 40]
)
def test_a_mention_of_failure_is_none(transcript, result):
    assert found("recovery", transcript(("check a", result), ("check a", result), ("check a", "ok"))) == []


def test_a_complaint_of_the_user_is_no_failure(transcript):
    turns = [("I think that the answer is five.", "That is incorrect.")] * 2
    assert found("recovery", transcript(*turns, ("I think that the answer is six.", "Yes."))) == []


def test_in_a_shell_the_recovery_is_the_retry_and_not_the_next_command(transcript):
    test, broken = shell("cd /repo && pytest tests/a.py"), "Traceback (most recent call last):\nKeyError: 1"
    pairs = [
        (test, broken),
        (test, broken),
        (shell("cd /repo && cat tests/a.py"), "x = 1"),
        (test, "1 passed"),
    ]
    (step,) = (step for step in eelma.review(transcript(*pairs)).steps if step.kind == "recovery")
    assert (step.kind, step.step, step.count, step.bits) == ("recovery", 3, 2, None)
    assert [(o.step, o.side, o.line, o.text) for o in step.origins] == [
        (1, "action", 1, test),
        (2, "observation", 2, "KeyError: 1"),
    ]


@pytest.mark.parametrize(
    ("last", "expected"),
    [("unlock the door", [(3, 3)]), ("eat an apple", [])],
)
def test_another_way_to_the_same_end_is_a_recovery_and_giving_up_is_none(transcript, last, expected):
    tries = [(f"{verb} the door", "Error: it does not move.") for verb in ("open", "push", "kick")]
    assert found("recovery", transcript(*tries, (last, "Done."))) == expected


def test_one_failure_or_failures_long_ago_make_no_recovery(transcript):
    bad, good = ("fetch {}", "Error: busy"), ("fetch {}", "Fine.")
    other = [(f'read {{"page": {n}}}', f"Page {n}") for n in range(40)]
    assert found("recovery", transcript(bad, good, bad, good)) == []
    assert found("recovery", transcript(bad, bad, *other, good)) == []
    assert found("recovery", transcript(bad, bad, *other[:5], good)) == [(7, 2)]


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([("status", f"12:00:{n:02} job {n * 7919 + 10000} is queued (0.{n}s)") for n in range(6)], [(0, 6)]),
        ([("look", "A hall."), *[("north", "A wall."), ("south", "A door.")] * 3], [(1, 6)]),
        ([(f"login ann guess{n}", "Access denied") for n in range(7)], [(0, 7)]),
        ([("status", "queued")] * 4, []),
        ([("right", f"You are at (0, {n}).") for n in range(8)], []),
        ([(f'order {{"id": {n + 10000}}}', f"Order {n + 10000} is sent.") for n in range(8)], []),
    ],
)
def test_a_loop_sees_nothing_new(transcript, pairs, expected):
    assert found("loop", transcript(*pairs)) == expected


def test_steps_keep_their_numbers_after_one_that_is_not_scored(transcript):
    episode = transcript((None, "Hello."), *[("fetch {}", "Error: busy")] * 5, ("fetch {}", "Fine."))
    assert (found("loop", episode), found("recovery", episode)) == ([(1, 5)], [(6, 5)])


def test_no_episode_takes_over_a_list_unless_it_is_alone(transcript):
    def stuck(name, words, times):
        return transcript(*((f"{w} {{}}", f"The {w} is idle.") for w in words for _ in range(times)), id=name)

    long = stuck("long", ["oven", "lamp", "fan", "pump", "door"], 9)
    others = [stuck(word, [word], 5) for word in ("tap", "bell", "lift")]
    listed = [step.episode for step in eelma.review([long, *others]).steps]
    assert listed == ["long", "long", "bell", "lift", "tap"]
    assert len(found("loop", long)) == 5


def test_answers_to_a_password_prompt_are_tries_of_one_thing_and_stay_masked(transcript):
    answers = [("otter", "Authentication failure"), ("badger", "Authentication failure"), ("stoat", "# ")]
    review = eelma.review(transcript(*(pair for each in answers for pair in [("su", "Password: "), each])))
    assert [(step.step, step.count) for step in review.steps if step.kind == "recovery"] == [(5, 2)]
    assert [word for word, _ in answers if word in json.dumps(review.to_dict())] == []


def test_a_filter_finds_a_loop_by_any_of_its_steps(transcript):
    episode = transcript(*[("north", "A wall."), ("south", "A door.")] * 3)
    assert (found("loop", episode, tool="south"), found("loop", episode, tool="east")) == ([(0, 6)], [])


def test_near_duplicates_in_one_transcript_are_named(transcript):
    review = eelma.review(
        transcript(*[("fetch {}", "Error: busy"), ("fetch {}", "Error: busy"), ("fetch {}", "Ok")] * 2)
    )
    (step,) = (step for step in review.steps if step.kind == "recovery")
    assert (step.step, [other.step for other in step.others]) == (2, [5])
    assert "also    step 5" in str(review)
