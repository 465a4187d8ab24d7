"""Where two runs of one task part. The report's scripts/align.js holds the same rule, for any two runs."""

from typing import NamedTuple

from eelma.analysis.grouping import Terms, likeness, terms
from eelma.episode import Episode
from eelma.text import actions, failures

_COMPARED = 200  # steps of each run, from its end
_SAME = 0.9  # the likeness of two actions, or of two results, that count as the same
_TELLING = 8  # words and pairs of words: a shorter result, such as "None", says nothing of its action


class _Move(NamedTuple):
    step: int
    tools: tuple[str, ...]
    action: Terms
    result: Terms
    failed: bool

    def matches(self, other: "_Move") -> bool:
        same_result = len(self.result) >= _TELLING and likeness(self.result, other.result) >= _SAME
        same_action = self.action == other.action or likeness(self.action, other.action) >= _SAME
        return self.failed == other.failed and (same_action or (self.tools == other.tools and same_result))


def parting(one: Episode, other: Episode) -> tuple[int, int]:
    """For each run, the step that begins its last stretch of steps which the other run never took.

    An early lookup that the other run did without is no parting if they meet again. A run with no step of
    its own parts where it stops. Where the runs call tools, what they say to a user is not compared.
    """
    parsed = [{t: actions.named(e.steps[t]) for t in e.scored()[-_COMPARED:]} for e in (one, other)]
    calls = any(action.type in ("tool call", "several calls") for some in parsed for action in some.values())
    own, theirs = (
        [_move(episode, t, action) for t, action in some.items() if not calls or action.type != "message"]
        for episode, some in zip((one, other), parsed, strict=True)
    )
    return _last_stretch(one, own, theirs), _last_stretch(other, theirs, own)


def _move(episode: Episode, t: int, action: actions.Parsed) -> _Move:
    texts = terms(episode.steps[t].action or ""), terms(episode.steps[t + 1].observation)
    return _Move(t, action.tools, *texts, failures.failed(episode, t))


def _last_stretch(episode: Episode, moves: list[_Move], others: list[_Move]) -> int:
    start = None
    for move in reversed(moves):
        if not any(map(move.matches, others)):
            start = move.step
        elif start is not None:
            break
    stop = min(moves[-1].step + 1, len(episode.steps) - 1) if moves else 0
    return stop if start is None else start
