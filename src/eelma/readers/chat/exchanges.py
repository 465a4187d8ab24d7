"""One model call, folded: what the logs that record each call apart have in common."""

import sys
from collections.abc import Hashable
from dataclasses import KW_ONLY, dataclass, field, replace

from eelma.episode import Source, Step
from eelma.readers.chat.fold import START, Act, Turn, fold
from eelma.readers.draft import Draft

# What OpenInference, LiteLLM and masking hooks put in place of content.
HIDDEN = ("__REDACTED__", "redacted-by-litellm", "[REDACTED]", "<redacted>")


@dataclass(slots=True, eq=False)
class Exchange:
    """One model call: its prompt and its reply as a draft, and whatever ties it to other calls."""

    draft: Draft
    _: KW_ONLY
    replies: int  # how many of the draft's actions are in the reply
    session: Hashable = None  # calls of different sessions are never linked
    in_trace: bool = False  # whether the session may be just one trace or request of a longer conversation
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
    made = Exchange(draft, replies=0, previous=previous, open_call=_ends_in_call(reply))
    made.replies = min(rounds, made.actions)
    if not made.asked:
        made.given = "\n".join(turn.text for turn in prompt)
    return made


def _ends_in_call(reply: list[Turn]) -> bool:
    return bool(reply) and isinstance(reply[-1], Act) and bool(reply[-1].calls)


def extend(each: Exchange, reply: list[Turn]) -> None:
    """Put a longer reply in place of a call's own: one that goes on through later calls and their results."""
    asked, old = each.asked, each.draft.steps
    first, *rest = fold(reply, goal_first=False)[0]
    each.draft.steps = [*old[:asked], replace(first, observation=old[asked].observation), *rest]
    each.replies, each.open_call = each.actions - asked, _ends_in_call(reply)


def visible(turns: list[Turn]) -> list[Turn] | None:
    """The turns without any reasoning that was hidden. None if an action or an observation was."""
    for n, turn in enumerate(turns):
        if isinstance(turn, Act) and (turn.reasoning in HIDDEN or (turn.calls and turn.text in HIDDEN)):
            turn = turns[n] = replace(turn, text="" if turn.calls else turn.text, reasoning="")
        if turn.text.startswith(HIDDEN) and turn.text.partition("\n")[0] in HIDDEN:
            return None
        if isinstance(turn, Act) and any(call.arguments in HIDDEN for call in turn.calls):
            return None
    return turns


def newly_given(before: Exchange, each: Exchange) -> str:
    """A prompt that holds no messages, without the previous prompt and its reply if it opens with them."""
    action = before.draft.steps[before.actions - 1].action
    if action and each.given.startswith(before.given):
        _, found, rest = each.given[len(before.given) :].partition(action)
        if found:
            return rest.strip()
    return each.given


def continue_from(before: Exchange, each: Exchange, given: str | None = None) -> None:
    """Tie a call to the one before it in a conversation that the server keeps."""
    before.id = before.id or str(before.draft.source)
    each.previous = before.id
    steps = list(each.draft.steps)
    if steps:
        steps[0] = replace(steps[0], observation=each.given if given is None else given)
    each.draft.steps = [Step(START, ""), *steps]


def shared(step: Step) -> Step:
    """The step with its texts held once, however many prompts repeat them."""
    observation, action = sys.intern(step.observation), step.action and sys.intern(step.action)
    if observation is step.observation and action is step.action:
        return step
    return replace(step, observation=observation, action=action)
