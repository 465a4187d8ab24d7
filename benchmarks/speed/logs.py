"""The logs that speed is measured on. Each is written once, and one that is already there is used again."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import wraps
from itertools import product
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import eelma
from eelma import Episode
from eelma.agents import Scripted, exact
from eelma.agents.playing import play
from eelma.readers import to_line
from eelma.worlds import Hanoi

_WORD = re.compile(r"(?<![\w\\-])[A-Za-z_]\w{3,}")
_COMMON = 0.2  # a word that this share of the episodes hold belongs to the harness or the language
_MARK = "\ue000"


def _written(lines: Callable[..., Iterable[str]]) -> Callable[..., Path]:
    @wraps(lines)
    def write(path: Path, *arguments: Any) -> Path:
        if not path.exists():
            with path.with_suffix(".part").open("w", encoding="utf-8") as log:
                log.writelines(f"{line}\n" for line in lines(*arguments))
            path.with_suffix(".part").rename(path)
        return path

    return write


@_written
def lines(episodes: Iterable[Episode]) -> Iterator[str]:
    return map(to_line, episodes)


@_written
def hanoi(steps: int) -> Iterator[str]:
    """Paraphrased Hanoi, with at least this many steps."""
    world, agent = _hanoi()
    number = 0
    while steps > 0:
        episode = play(world, agent, name="agent", seed=0, number=number)
        yield to_line(episode)
        steps, number = steps - len(episode.scored()), number + 1


def hanoi_truth() -> float:
    return exact(*_hanoi()).bits


def _hanoi() -> tuple[Hanoi, Scripted]:
    return Hanoi(disks=4, wording="paraphrased"), Scripted(0.6)


@_written
def enlarged(log: Path, size: float) -> Iterator[str]:
    """So many bytes of new tasks. Each copy of the log has its own form of every word that is not common."""
    marked = [
        json.dumps(json.loads(to_line(replace(e, id=_MARK + str(e.id), task=_MARK + str(e.task)))))
        for e in _marked(eelma.load(log))
    ]
    for letters in product(ascii_lowercase, repeat=2):
        for line in marked:
            yield (line := line.replace(json.dumps(_MARK)[1:-1], "".join(letters)))
            if (size := size - len(line)) <= 0:
                return


@_written
def another_version(log: Path) -> Iterator[str]:
    """The same tasks in other words, in which every third run lacks its first step."""
    episodes = eelma.load(log)
    for number, (own, marked) in enumerate(zip(episodes, _marked(episodes), strict=True)):
        steps = marked.steps[1:] if number % 3 == 0 and len(marked.steps) > 2 else marked.steps
        line = json.dumps(json.loads(to_line(replace(own, steps=steps, agent="candidate"))))
        yield line.replace(json.dumps(_MARK)[1:-1], "x")


def _marked(episodes: list[Episode]) -> Iterator[Episode]:
    counts = Counter[str]()
    for episode in episodes:
        counts.update({w for s in episode.steps for w in _WORD.findall(f"{s.observation} {s.action or ''}")})

    def mark(text: Any) -> Any:
        most = _COMMON * len(episodes)
        return text and _WORD.sub(lambda word: word[0] if counts[word[0]] >= most else _MARK + word[0], text)

    for episode in episodes:
        steps = [replace(s, observation=mark(s.observation), action=mark(s.action)) for s in episode.steps]
        yield replace(episode, steps=steps, goal=mark(episode.goal))
