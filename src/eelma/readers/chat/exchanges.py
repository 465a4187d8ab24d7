"""One model call, folded: what the logs that record each call apart have in common."""

import sys
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field, replace

from eelma.episode import Source, Step
from eelma.readers.chat.fold import START, Act, Turn, fold
from eelma.readers.draft import Draft


@dataclass(slots=True, eq=False)
class Exchange:
    """One model call: its prompt and its reply as a draft, and whatever ties it to other calls."""

    draft: Draft
    _: KW_ONLY
    replies: int  # how many of the draft's actions are in the reply
    session: Hashable = None  # calls of different sessions are never linked
    system: int = 0  # a hash of the system prompt
    id: str | None = None
    previous: str | None = None  # the id of the call whose history the server kept
    given: str = ""  # the prompt's text, if it holds no action
    open_call: bool = False  # whether the reply ends in a tool call
    failed: bool | None = None  # whether that call failed
    outcome: Step | None = None  # what that call gave, where it is known apart from the next prompt
    parent: "Exchange | None" = None
    overlap: int = -1  # which of this draft's steps is the parent's last action
    children: list["Exchange"] = field(default_factory=list)

    @property
    def actions(self) -> int:
        steps = self.draft.steps
        return len(steps) - (bool(steps) and steps[-1].action is None)

    @property
    def asked(self) -> int:
        """How many actions the prompt holds."""
        return self.actions - self.replies


def exchange(prompt: list[Turn], reply: list[Turn], source: Source, previous: str | None = None) -> Exchange:
    """Fold one call. Where the server kept the history, an empty action stands for the last of it."""
    stand_in: list[Turn] = [Act(source)] if previous else []
    steps, goal = fold([*stand_in, *prompt, *reply], goal_first=not previous)
    rounds = sum(
        isinstance(turn, Act) and (n == 0 or not isinstance(reply[n - 1], Act))
        for n, turn in enumerate(reply)
    )
    draft = Draft([shared(step) for step in steps], source, goal=goal and sys.intern(goal))
    open_call = bool(reply) and isinstance(reply[-1], Act) and bool(reply[-1].calls)
    made = Exchange(draft, replies=0, previous=previous, open_call=open_call)
    made.replies = min(rounds, made.actions)
    if not made.asked:
        made.given = "\n".join(turn.text for turn in prompt)
    return made


def continue_from(before: Exchange, each: Exchange) -> None:
    """Tie a call to the one before it in a conversation that the server keeps."""
    before.id = before.id or str(before.draft.source)
    each.previous = before.id
    steps = list(each.draft.steps)
    if steps:
        steps[0] = replace(steps[0], observation=each.given)
    each.draft.steps = [Step(START, ""), *steps]


def shared(step: Step) -> Step:
    """The step with its texts held once, however many prompts repeat them."""
    return replace(
        step, observation=sys.intern(step.observation), action=step.action and sys.intern(step.action)
    )
