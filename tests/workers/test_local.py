import operator
import os
import threading
from concurrent.futures import CancelledError
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma import EelmaError, workers
from eelma.workers import local, usable_cpus


@settings(derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 20)), st.integers(1, 30))
def test_batches_hold_every_item_once_and_end_as_soon_as_they_are_full(sizes, most):
    batches = [sizes[span] for span in workers.batches(sizes, most)]
    assert [size for batch in batches for size in batch] == sizes
    assert all(batch and sum(batch[:-1]) < most for batch in batches)
    assert all(sum(batch) >= most for batch in batches[:-1])


def test_threads_work_side_by_side_and_keep_the_order(monkeypatch):
    monkeypatch.setattr(workers, "usable_cpus", lambda: 2)
    both = threading.Barrier(2, timeout=60)

    def work(shared, piece):
        both.wait()
        return shared + piece

    assert list(workers.spread(work, 10, range(6), threads=True)) == list(range(10, 16))


def test_a_thread_stops_when_its_result_is_no_longer_wanted(monkeypatch):
    monkeypatch.setattr(workers, "usable_cpus", lambda: 2)
    started, stopped = threading.Event(), threading.Event()

    def work(piece):
        if piece == 0:
            started.wait(60)
            raise KeyboardInterrupt
        started.set()
        try:
            for _ in range(6000):
                workers.stop_if_abandoned()
                stopped.wait(0.01)
        except CancelledError:
            stopped.set()

    with pytest.raises(KeyboardInterrupt):
        list(workers.in_threads(work, range(2)))
    assert stopped.wait(30)


@pytest.mark.parametrize(
    ("asked", "expected"), [("1", 1), ("3,2", 3), ("64", 8), ("", 8), ("0", 8), ("x", 8)]
)
def test_the_thread_count_respects_the_environment(monkeypatch, asked, expected):
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert usable_cpus() == expected


@pytest.fixture
def two_cpus(monkeypatch):
    monkeypatch.setattr(workers, "usable_cpus", lambda: 2)


def test_processes_give_each_stage_its_own_shared_value(two_cpus):
    for shared in (10, 20):
        found = workers.spread(operator.add, shared, range(7), processes=True)
        assert list(found) == list(range(shared, shared + 7))
    (process,) = workers.spread(operator.call, eval, ["__import__('os').getpid()"], processes=True)
    assert process != os.getpid()


def test_an_error_in_a_process_is_raised_here(two_cpus):
    with pytest.raises(ZeroDivisionError):
        list(workers.spread(operator.truediv, 1, [1, 0, 2], processes=True))
    assert list(workers.spread(operator.truediv, 4, [2], processes=True)) == [2]


def test_pieces_that_cannot_reach_a_process_are_done_here(two_cpus, monkeypatch):
    of_the_script = type("OfTheScript", (), {"__module__": "__main__"})
    monkeypatch.setattr("__main__.OfTheScript", of_the_script, raising=False)
    pieces = [[1, lambda: 0], [2, of_the_script()], [3, threading.Lock()], [4]]
    assert list(workers.spread(operator.contains, [[4]], pieces, processes=True)) == [False] * 3 + [True]


def test_a_process_that_dies_is_a_clear_error(two_cpus):
    with pytest.raises(EelmaError, match="want of memory"):
        list(workers.spread(operator.call, os._exit, [1], processes=True))
    assert list(workers.spread(operator.add, 1, [2], processes=True)) == [3]


def test_processes_import_nothing_from_the_working_folder(two_cpus, tmp_path, monkeypatch):
    (tmp_path / "signal.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    local.end_idle()
    assert list(workers.spread(operator.add, 1, [2], processes=True)) == [3]


def test_work_beside_a_block_runs_with_it_and_passes_its_error_on():
    meeting = threading.Barrier(2, timeout=60)
    with workers.beside(meeting.wait) as result:
        assert {meeting.wait(), result()} == {0, 1}
    with pytest.raises(ZeroDivisionError), workers.beside(lambda: 1 / 0) as result:
        result()


def test_work_goes_to_a_process_with_all_cpus_only_while_other_work_runs_beside_it(two_cpus):
    assert workers.apart(operator.call, os.getpid) == os.getpid()
    with workers.beside(partial(workers.apart, operator.call, os.getpid)) as other:
        assert workers.apart(operator.call, os.getpid) != other() == os.getpid()
        assert workers.apart(os.getenv, "OMP_NUM_THREADS") == "2"
        assert workers.apart(operator.call, lambda: os.getpid()) == os.getpid()  # which cannot travel
        with pytest.raises(ValueError, match="seven"):
            workers.apart(int, "seven")


def test_the_progress_of_work_in_a_process_arrives_here():
    program = """
from eelma import progress
with progress.task("Counting", 4, 1) as advance:
    advance(1)
    advance(2)
"""
    shares = []
    local.alone(exec, program, 1, shares.append)
    assert shares == [0.25, 0.5, 0.25]
