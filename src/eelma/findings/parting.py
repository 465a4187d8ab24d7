"""Where two runs of one task part. The report's scripts/align.js holds the same rule, for any two runs."""

from collections.abc import Callable
from functools import cached_property

from eelma.findings.similarity import Terms, ends, likeness, terms
from eelma.lazy import regex
from eelma.steps import ParsedEpisode, ParsedStep

_COMPARED = 200  # steps of each run, from its end
_SAME, _RELATED = 0.9, 0.2  # the likeness of two actions
_TELLING = 5  # words: a shorter result, such as "None", says nothing of its action
_WORD = regex(r"\w+")
_RESULT_WORD = regex(r"\w\w+|\d")  # a lone letter is mostly markup, as in b'text' or \n
_TOKEN = regex(r"[\w@]+|[<>!]=?")
_VALUE = regex(r"[\d@<>!]")  # in a number, an id, an address or a comparison


class _Move:
    def __init__(self, step: ParsedStep) -> None:
        self.step, self.written = step, "".join(step.action.text.split())
        self.result = tuple(_RESULT_WORD.findall(step.result or ""))
        # Each call that worked, so that it does not matter how many a step makes at once.
        lines = step.action.text.split("\n") if step.kind == "call" and not step.failed else []
        self.calls = frozenset("".join(line.split()) for line in lines)

    @cached_property
    def action(self) -> Terms:
        return terms(_WORD.findall(ends(self.step.action.text).lower()))

    @cached_property
    def values(self) -> frozenset[str]:
        return frozenset(filter(_VALUE.search, _TOKEN.findall(ends(self.step.action.text))))

    def equals(self, other: "_Move") -> bool:
        return self.written == other.written and self.step.failed == other.step.failed

    def matches(self, other: "_Move") -> bool:
        """Whether it is the same action, or another spelling of it with the same result.

        One value in the place of another is no spelling, and neither is a call of another tool.
        """
        if self.equals(other):
            return True
        if self.result != other.result or self.step.failed != other.step.failed:
            return False
        if self.values - other.values and other.values - self.values:
            return False
        if self.step.kind == "call" and self.step.action.tools != other.step.action.tools:
            return False
        is_telling = len(self.result) >= _TELLING and not self.step.failed
        return likeness(self.action, other.action) >= (_RELATED if is_telling else _SAME)

    def has_same_result(self, other: "_Move") -> bool:
        return self.equals(other) and self.result == other.result

    def is_synonym(self, other: "_Move") -> bool:
        return self.equals(other) or (
            self.step.action.tools != other.step.action.tools and self.matches(other)
        )


def parting(one: ParsedEpisode, other: ParsedEpisode) -> tuple[int, int]:
    """For each run, the step that begins its last stretch of steps which the other run never took.

    An early lookup that the other run did without is no parting if they meet again. A run with no step of
    its own parts where it stops. If neither has one, a small difference in an argument counts. Where the
    runs call tools, what they say to a user is not compared.

    Runs with the very same actions part at a result.
    """
    steps = [episode.scored[-_COMPARED:] for episode in (one, other)]
    calls = any(step.kind == "call" for some in steps for step in some)
    own, theirs = ([_Move(step) for step in some if not calls or step.kind != "reply"] for some in steps)
    actions = [[step.action.text for step in episode.steps] for episode in (one, other)]
    for same in [_Move.has_same_result] if actions[0] == actions[1] else [_Move.matches, _Move.is_synonym]:
        starts = _last_stretch(own, theirs, same), _last_stretch(theirs, own, same)
        if starts != (None, None):
            break
    return _or_stop(starts[0], one, own), _or_stop(starts[1], other, theirs)


def _last_stretch(
    moves: list[_Move], others: list[_Move], same: Callable[[_Move, _Move], bool]
) -> int | None:
    """Once the runs are out of step, a repeat is no meeting. If it worked, it parts them as a last resort."""
    their_calls = {call for other in others for call in other.calls if same is not _Move.has_same_result}
    in_step, start, repeat, parted = True, None, None, None
    for place, move in enumerate(moves):
        in_step = in_step and place < len(others) and same(move, others[place])
        is_new = not any(move.result == earlier.result and same(move, earlier) for earlier in moves[:place])
        is_shared = any(same(move, other) for other in others) or (move.calls and move.calls <= their_calls)
        if in_step or (is_new and is_shared):
            start = repeat = None
        elif is_new or move.step.failed:
            parted = start = start or move
        else:
            repeat = repeat or move
    found = parted or repeat
    return found.step.number if found else None


def _or_stop(start: int | None, episode: ParsedEpisode, moves: list[_Move]) -> int:
    stop = min(moves[-1].step.number + 1, len(episode.episode.steps) - 1) if moves else 0
    return stop if start is None else start
