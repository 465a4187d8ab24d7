from random import Random

import numpy as np
import pytest

from eelma import Episode, Step, spool
from eelma.measures.bags import Bags, Census
from eelma.measures.job import Job


def words(job):
    return [run.steps[0].observation.split() for run in job.runs]


@pytest.mark.parametrize(("most_held", "error"), [(10**9, 0), (100_000, 0.15)])
def test_a_census_counts_the_tasks_of_the_whole_job_from_one_part(monkeypatch, most_held, error):
    monkeypatch.setattr(spool, "MOST_HELD", most_held)
    texts = [f"all own{n // 2} own{n // 2} {'some' * (Random(n // 2).random() < 0.5)}" for n in range(2000)]
    job = Job([Episode([Step(text)], id=str(n), task=str(n // 2)) for n, text in enumerate(texts)])
    census = Census(job, job.task, words(job.sample))
    part = job.select(np.arange(200)) if job.streamed else job
    bags = Bags(words(part))
    counts = dict(zip(bags.words, census.counts(part, bags), strict=True))
    assert counts.pop("all") == pytest.approx(1000)
    assert counts.pop("some") == pytest.approx(sum("some" in text for text in texts) / 2, rel=error)
    assert set(counts.values()) == {1}
