import pickle
from dataclasses import replace

import numpy as np
import pytest

from eelma import Episode, Step, spool
from eelma.measures.job import Job, Notes
from eelma.measures.settings import Settings


def episodes(count=120, tasks=15):
    return [
        Episode(
            [
                *(Step(f"page {n} {t}", f"open {t}", failed=t == n % 5) for t in range(3 + n % 4)),
                Step("the end"),
            ],
            id=str(n),
            task=f"task {n % tasks}" if tasks else None,
        )
        for n in range(count)
    ]


def failures(number, run):
    return number, run.episode.id, sum(step.failed for step in run.scored)


def tasks_of(part):
    return {run.task for run in part.runs}


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(spool, "MOST_HELD", 40_000)


@pytest.mark.parametrize("tasks", [0, 1, 15])
def test_a_streamed_job_gives_the_notes_of_a_held_one(monkeypatch, tasks):
    runs = episodes(tasks=tasks)
    notes = Notes(failures, of_reference=True)
    expected = notes.of(Job(runs[:100], reference=runs[100:]), with_reference=True)
    monkeypatch.setattr(spool, "MOST_HELD", 40_000)
    job = Job(runs[:100], reference=runs[100:])
    assert job.streamed and not job.sample.streamed
    assert notes.of(job, with_reference=True) == expected
    assert 30_000 < job.sample.sizes.sum() <= 40_000
    assert max(job.sizes[numbers].sum() for numbers, _ in job.in_parts(tasks_of)) < 50_000


def test_one_huge_run_does_not_cut_the_sample_short(small_memory):
    runs = [Episode([Step("x" * 50_000, "read"), Step("the end")], id="huge"), *episodes()]
    for seed in range(20):
        job = Job(runs, Settings(seed=seed))
        assert 0 not in job.sampled and job.sizes[job.sampled].sum() > 30_000


@pytest.mark.parametrize("few", ["episodes", "reference"])
def test_the_smaller_of_episodes_and_reference_is_not_drowned_in_the_sample(small_memory, few):
    runs = episodes(600)
    some, many = runs[:10], runs[10:]
    job = Job(some, reference=many) if few == "episodes" else Job(many, reference=some)
    assert getattr(job.sample, few) == some
    assert 30_000 < job.sample.sizes.sum() <= 40_000


def test_a_part_has_whole_tasks(small_memory):
    parts = [tasks for _, tasks in Job(episodes()).in_parts(tasks_of)]
    assert len(parts) > 5 and sum(map(len, parts)) == 15


def test_expected_work_is_done_in_the_same_pass(small_memory, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    seen, job = [], Job(episodes())

    def first(number, run):
        seen.append(run)

    job.expect(Notes(lambda number, run: seen.append(run)))
    Notes(first).of(job)
    assert len(seen) == 240 and len(set(map(id, seen))) == 120


def test_rows_of_some_runs():
    job = Job(episodes(10), reference=episodes(2))
    assert job.rows_of(np.array([1, 7, 11])).tolist() == np.flatnonzero(np.isin(job.episode, [1, 7])).tolist()


def test_spooled_steps_read_back_whole():
    episode = Episode([Step("a", "b", reward=2.0), Step("c"), Step("d", "e", reasoning="f"), Step("\ud800")])
    kept = replace(episode, steps=spool.Spool().keep(episode.steps))
    assert list(kept.steps) == pickle.loads(pickle.dumps(kept)).steps == episode.steps
    assert (kept.scored(), kept.size(), kept.total_reward()) == ([0, 2], episode.size(), 2.0)
