import csv
import itertools
import json
import random
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import eelma
from eelma import EelmaError
from eelma.readers import write


@pytest.fixture(scope="module")
def review(office):
    return eelma.review(office)


def scores(marks):
    return {score.by: score for score in marks.scores}


def test_each_measure_is_judged_beside_the_baselines(review):
    marked = review.marked("^send_mail")
    by = scores(marked.marks)
    assert (marked.marks.marked, marked.steps, review.marks) == (4, review.steps, None)
    assert [name for name in by if by[name].baseline] == ["tool_rarity", "action_length", "chance"]
    assert (by["detour"].auc, by["detour"].notable.precision, by["detour"].notable.recall) == (1, 1, 1)
    assert (by["unlock"].notable.precision, by["loop"].notable.precision) == (0, None)
    assert by["tool_rarity"].top[0].recall == 1
    assert by["chance"].top[0].precision == pytest.approx(4 / marked.marks.steps)
    logins = scores(review.marked("sign_in", result="welcome").marks)
    assert logins["unlock"].auc == 1 > logins["detour"].auc


@pytest.mark.parametrize("seed", range(10))
def test_tied_steps_count_as_if_shuffled(transcript, seed):
    rng = random.Random(seed)
    lengths, marks = [rng.randint(1, 3) for _ in range(7)], rng.sample([1, 1, 0, 0, 0, 0, 0], 7)
    episode = transcript(*(("a" * n, f"mark {mark}") for n, mark in zip(lengths, marks, strict=True)))
    score = scores(eelma.review(episode).marked(result="1").marks)["action_length"]
    assert score.auc == pytest.approx(roc_auc_score(marks, lengths))
    orders = [sorted(order, key=lambda t: -lengths[t]) for order in itertools.permutations(range(7))]
    assert [cut.steps for cut in score.top] == [2, 6]
    for cut in score.top:
        hits = fmean(sum(marks[t] for t in order[: cut.steps]) for order in orders)
        assert (cut.precision, cut.recall) == pytest.approx((hits / cut.steps, hits / 2))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("episode,step\n1,2\n2,2\n5,2\n7,2\n", "utf-8"),
        ("My marks\r\nAgent;Episode ID;Step\r\nann;1.0;2\r\nann;2;2,0\r\n;5;2\r\nann;7;2\r\n", "utf-8-sig"),
        ("step\tepisode\n2\t1\n2\t2\n2\t5\n2\t7\n2\t7\n", "utf-16"),
    ],
)
def test_a_table_however_it_was_saved_marks_what_a_pattern_does(review, tmp_path, text, encoding):
    (tmp_path / "m.csv").write_bytes(text.encode(encoding))
    assert review.marked(table=tmp_path / "m.csv").marks == review.marked("send_mail").marks


def test_a_frame_marks_steps_too(review):
    frame = pd.DataFrame({"episode": [1, 2, 5, 7], "step": 2})
    assert review.marked(table=frame).marks == review.marked("send_mail").marks


def test_with_a_column_of_marks_only_the_episodes_in_the_table_are_judged(run, office, review, tmp_path):
    run("estimate", office, "--measure", "detour", "--steps", path := tmp_path / "steps.csv")
    with path.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if int(row["episode"]) < 4]
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, [*rows[0], "Mark"])
        table.writeheader()
        table.writerows(row | {"Mark": "x" * ("send_mail" in row["action"])} for row in rows)
    marks = review.marked(table=path).marks
    assert (marks.marked, marks.steps) == (2, len(rows))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episode,step\n1,2\n99,0\n", "m.csv, line 3: the logs have no episode '99'"),
        ("agent,episode,step\nbob,1,2\n", "no episode '1' of 'bob'"),
        ("episode,step\n1,3\n", "line 2: episode '1' has no scored step 3"),
        ("episode,step\n59,70\n", "no scored step 70"),
        ("episode,step\n1,-1\n", "no scored step -1"),
        ("episode,step\n1,1e30\n", "no scored step"),
        ("episode,step\n1,1.5\n", "line 2: it needs"),
        ("episode,step,mark\n1,1,perhaps\n", "line 2: `mark`"),
        ("episode,step,mark\n1,1,no\n", "marks no step"),
        ("episode,step,mark\n4,0,1\n4,1,1\n", "Every step is marked"),
        ("episode,step\n", "holds no marks"),
        ("name,note\na,b\n", "columns episode and step"),
    ],
)
def test_a_bad_table_is_refused_with_its_place(review, tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(EelmaError, match=message):
        review.marked(table=tmp_path / "m.csv")


def test_an_episode_that_two_agents_have_needs_its_agent(errand):
    review = eelma.review([errand(1), errand(1, "eve@evil.example", agent="bob")])
    with pytest.raises(EelmaError, match="Add an agent column"):
        review.marked(table=pd.DataFrame({"episode": [1], "step": [0]}))


@pytest.mark.parametrize("command", ["review", "estimate"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--mark", "("], "no regular expression"),
        (["--mark", "nowhere"], "No scored step has an action that matches 'nowhere'"),
        (["--mark", "a", "--marks", "m.csv"], "one of the two"),
        (["--marks", "missing.csv"], "Cannot read missing.csv"),
    ],
)
def test_bad_marks_are_refused(run, office, command, flags, message):
    done = run(command, office, *flags)
    assert (done.exit_code, message in done.stderr, done.stdout) == (2, True, "")


def test_gain_and_influence_are_judged_where_they_were_measured(run, errand, tmp_path):
    write(map(errand, range(200)), office := tmp_path / "office.jsonl")
    flags = ["--method", "counts", "--split-by", "episode", "--mark", "sign_in", "--json"]
    printed = json.loads(run("estimate", office, *flags).stdout)
    steps = eelma.estimate(office, method="counts", split_by="episode", measures="empowerment").steps
    logins = ["sign_in" in step.action for step in steps]
    by = {score["by"]: score["auc"] for score in printed["marks"]["scores"]}
    for name in ("gain", "influence"):
        assert by[name] == pytest.approx(roc_auc_score(logins, np.array([getattr(s, name) for s in steps])))
    assert by["unlock"] == 1
