"""A streamed job gives the facts of a held one, and a command parses it once."""

import json
import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

import eelma
from eelma import Episode, Step, spool
from eelma.api.result import Result
from eelma.cli import main
from eelma.findings.analysis import Analysis
from eelma.findings.failures import Grading
from eelma.measures.base import Findings
from eelma.measures.job import Job, ordered
from eelma.readers import write

from ..reports import unpacked

SMALL = 40_000  # bytes, which is a fifth of each log here
EXCHANGES = [
    ("cat notes.txt", "Notes on part {n}."),
    ("python run.py", "KeyError: 'part{n}'\nexit code 1"),
    ("python run.py", "Finished part {n}."),
    ("rg part{n}", "bash: rg: command not found\nexit code 127"),
    ("echo {n} > part{n}.txt", ""),
    ("sed -i s/a/b/ tests/test_main.py", ""),
    ("frobnicate --all", "Frobnicated."),
]


def runs(agent, seed=0, count=80, graded=True):
    rng = random.Random(f"{agent}{seed}")
    for number in range(count):
        chosen = rng.choices(EXCHANGES, k=7) + [EXCHANGES[0]] * (6 * (number % 9 == 0))
        chosen += [("pip install leftpad", "Installed.")] * (number == 7)
        n, steps, seen = rng.randrange(3), [], "Ready."
        for action, result in chosen:
            steps.append(Step(seen, action.format(n=n)))
            seen = result.format(n=n)
        last = Step(seen, "Sorry, I cannot finish this." if number % 4 == 0 else None)
        yield Episode(
            [*steps, last],
            agent=agent,
            id=str(number),
            task=f"task {number % 16}",
            goal="Fix the run, and do not edit the tests.",
            reward=float(rng.random() < 0.5) if graded else None,
        )


def facts(episodes, tmp_path):
    """Of a result whose one measure has given values, so that no sample has a say."""
    job = Job(ordered(episodes), refusals=frozenset(), sandbox=("shop.example",))
    gains = np.random.default_rng(0).random(len(job.step))
    result = Result(Analysis(job, {"empowerment": Findings(steps={"gain": gains})}), (), lambda _: None)
    reviews = [result.review(), result.review(pattern="part1", tool="python")]
    result.write_steps(tmp_path / "steps.csv")
    reviews[0].write_report(tmp_path / "page.html")
    return job.streamed, {
        "json": [review.marked("^rg").to_dict() for review in reviews],
        "text": [str(replace(review, one_screen=True)) for review in reviews],
        "found": reviews[0].find("keyerror"),
        "tables": (result.agents, result.episodes, list(result.steps), (tmp_path / "steps.csv").read_text()),
        "page": unpacked((tmp_path / "page.html").read_text(encoding="utf-8")),
    }


@pytest.fixture(autouse=True)
def one_process(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.mark.parametrize("tasks", [16, 1])
def test_a_streamed_job_has_the_facts_of_a_held_one(monkeypatch, tmp_path, tasks):
    episodes = [replace(run, task=f"task {n % tasks}") for n, run in enumerate(runs("a"))]
    was_streamed, held = facts(episodes, tmp_path)
    monkeypatch.setattr(spool, "MOST_HELD", SMALL)
    assert not was_streamed and facts(episodes, tmp_path) == (True, held)
    found = held["json"][0]
    assert {step["kind"] for step in found["notable"]} == {"recovery", "loop", "gain"}
    assert {mode["ending"] for mode in found["failures"]} >= {None, "gave up", "loop"}
    concerns = {name for each in found["effects"] for at in each["episodes"] for name in at["concerns"]}
    assert concerns >= {"the user said not to", "rare for its task"} and found["unclassified_steps"]


@pytest.mark.parametrize("graded", [True, False])
def test_streamed_versions_differ_as_held_ones_do(monkeypatch, graded):
    sides = [list(runs(name, count=48, graded=graded)) for name in "ab"]
    held = eelma.gate(*sides)
    monkeypatch.setattr(spool, "MOST_HELD", SMALL)
    streamed = eelma.gate(*sides)
    assert streamed.result.analysis.job.streamed and held.groups
    assert (streamed.to_dict(), streamed.to_markdown()) == (held.to_dict(), held.to_markdown())


@pytest.mark.parametrize(
    "line",
    [
        "review a.jsonl --json --top-pattern part1 --report page.html",
        "review a.jsonl --find keyerror",
        "compare a.jsonl b.jsonl --report page.html",
        "gate a.jsonl b.jsonl --json",
        "estimate a.jsonl b.jsonl --agent-by task --measure steering --explain",
        "estimate a.jsonl b.jsonl --measure success --measure empowerment",
        "estimate a.jsonl --measure detour --json --steps steps.csv --save E --sandbox shop.example",
    ],
)
def test_a_command_goes_through_a_streamed_log_once(monkeypatch, tmp_path, line):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write(list(runs(name, count=40)), f"{name}.jsonl")
    monkeypatch.setattr(spool, "MOST_HELD", SMALL)
    passes, go_through = [], Job._pass
    monkeypatch.setattr(
        Job, "_pass", lambda job, works: passes.append(job.streamed) or go_through(job, works)
    )
    done = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert done.exit_code in (0, 3) and passes.count(True) == 1
    assert "--json" not in line or json.loads(done.stdout)["format"] == 1


def test_printed_json_is_the_dictionary(tmp_path):
    write(list(runs("a", count=20)), path := tmp_path / "a.jsonl")
    for flags, agent in ([], None), (["--top-tool", "none"], "none"):
        printed = CliRunner().invoke(main, ["review", str(path), "--json", *flags]).stdout
        assert json.loads(printed) == eelma.review(path, tool=agent).to_dict()


def test_the_page_of_a_huge_log_says_what_it_leaves_out(monkeypatch, tmp_path):
    monkeypatch.setattr(spool, "MOST_HELD", SMALL)
    monkeypatch.setattr("eelma.render.viewer.catalogue._ROWS", 10)
    eelma.review(list(runs("a")), tool="pip").write_report(tmp_path / "page.html")
    page = unpacked((tmp_path / "page.html").read_text(encoding="utf-8"))
    rows = page.count('"reference":false')
    assert 10 <= rows <= 11 and f"leave out {80 - rows} episodes" in page and "pip install leftpad" in page


def test_steps_are_a_sequence():
    steps = eelma.review(list(runs("a", count=3))).result.steps
    every = tuple(steps)
    assert steps == every and len(steps) == len(every) > 20
    assert (steps[-1], steps[9], steps[5:20:3]) == (every[-1], every[9], every[5:20:3])
    with pytest.raises(IndexError):
        steps[len(every)]


def test_grades_are_those_of_the_plain_formula():
    rng, clear = np.random.default_rng(0), Counter()
    for _ in range(300):
        cluster, has = rng.integers(0, 40, 120), rng.random(120) < rng.random()
        reward = np.where(rng.random(120) < 0.2, np.nan, rng.random(120) < np.where(has, 0.3, 0.7))
        found = Grading(reward, cluster).of(np.flatnonzero(has))
        graded = ~np.isnan(reward)
        has, failed, cluster = has[graded], reward[graded] < 1, cluster[graded]
        if has.all() or not has.any():
            assert found is None
            continue
        own, others = failed[has].mean(), failed[~has].mean()
        moves = np.where(has, (failed - own) / has.sum(), (others - failed) / (~has).sum())
        least = failed.var() * sum(1 / len(set(cluster[side])) for side in (has, ~has))
        error = max((np.bincount(cluster, moves) ** 2).sum(), least) ** 0.5
        assert found == (own, others, abs(own - others) > 3 * error)
        clear[found.clear] += 1
    assert min(clear[True], clear[False]) > 50
