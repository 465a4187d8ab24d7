"""Whole commands, as a user runs them: in a process of their own, from start to exit."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple

import psutil

_LOOK_SECONDS = 0.2
_NO_FAILURE = 0, 1, 3  # a gate may find a regression, and an estimate may be unable to tell


class Run(NamedTuple):
    seconds: float  # of the clock
    cpu: float  # seconds, with those of its workers
    gigabytes: float  # the peak of resident memory, of all its processes together
    output: bytes


def python(*arguments: object, source: Path | None = None) -> Run:
    """Run Python with an empty cache. `source` is a folder that holds another eelma."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile() as output:
        more = {"EELMA_CACHE": cache, "PYTHONDONTWRITEBYTECODE": ""}
        more |= {"PYTHONPATH": str(source)} if source else {}
        start = time.perf_counter()
        child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, env=os.environ | more)
        sizes, ended = [0], Event()
        Thread(target=_watch, args=(psutil.Process(child.pid), sizes, ended), daemon=True).start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        ended.set()
        if child.returncode not in _NO_FAILURE or not output.tell():
            raise subprocess.CalledProcessError(child.returncode, child.args)
        output.seek(0)
        return Run(seconds, usage.ru_utime + usage.ru_stime, max(sizes) / 1e9, output.read())


def eelma(*arguments: object, source: Path | None = None) -> Run:
    return python("-m", "eelma", *arguments, source=source)


def _watch(process: psutil.Process, sizes: list[int], ended: Event) -> None:
    while not ended.wait(_LOOK_SECONDS):
        with suppress(psutil.Error):
            sizes.append(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
