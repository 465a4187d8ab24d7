import io
import re
import sys
from itertools import count

import pytest

from eelma import progress


@pytest.fixture
def written(monkeypatch, capsys):
    """Every move is written, and each look at the clock takes a second."""
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(progress, "time", type("Clock", (), {"monotonic": count().__next__}))
    return lambda: capsys.readouterr().err.splitlines()


def work():
    with progress.task("Reading", 1) as advance:
        advance(1)
    with progress.stage("Measuring", 1):
        for name in ("First", "Second"):
            with progress.task(name, 2) as advance, progress.task("Inner", 1) as inner:
                advance(1)
                inner(1)
                advance(1)


def test_all_tasks_fill_one_bar_and_give_the_time_left(written):
    with progress.shown():
        work()
    lines = written()
    shares = [int(re.search(r"(\d+)%", line)[1]) for line in lines]
    assert shares == sorted(shares) and {0, 10, 55, 78} <= set(shares)
    assert {line.partition(":")[0] for line in lines} == {"Reading", "Measuring", "First", "Second"}
    assert re.fullmatch(r"Second: 78%, about \d+ s left", lines[-2])
    assert lines[-1] == "Measuring: 100%"


def test_an_outer_block_keeps_it_quiet(written):
    with progress.shown(False), progress.shown():
        work()
    assert written() == []


def test_a_terminal_gets_a_bar_that_shows_names_as_text(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with progress.shown(), progress.task("Downloading [/bold]", 2, 1) as advance:
        advance(1)
    assert "Downloading [/bold]: 100%" in terminal.getvalue()
