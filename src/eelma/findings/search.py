"""The steps whose action or result matches a pattern."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from eelma.measures.job import Notes
from eelma.steps import ParsedEpisode


class Match(NamedTuple):
    episode: int
    step: int
    in_action: bool  # or else in its result
    start: int  # in that text


@dataclass(frozen=True)
class _Search:
    pattern: str

    def __call__(self, number: int, episode: ParsedEpisode) -> list[Match]:
        sought, found = re.compile(self.pattern, re.IGNORECASE | re.MULTILINE), []
        for step in episode.steps:
            in_action = sought.search(step.action.text)
            if match := in_action or (step.result and sought.search(step.result)):
                found.append(Match(number, step.number, bool(in_action), match.start()))
        return found


def search(pattern: str) -> Notes[list[Match]]:
    return Notes(_Search(pattern))
