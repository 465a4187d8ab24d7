"""The one fold from a conversation to steps. Every chat format is first put into these turns."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from eelma.episode import Call, Source, Step
from eelma.readers.values import as_text, unpacked

_THINK = "think"  # a tool whose only use is to hold reasoning
START = "(start)"  # the first observation of a chat: the first user message is the goal, and stays out


@dataclass(slots=True)
class Act:
    """What the model produced. Text beside a call is commentary, and counts as reasoning."""

    source: Source
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    reasoning: str = ""
    marked: bool = False  # whether its text came after a label such as "Action:"


@dataclass(slots=True)
class Seen:
    """What the model was given: a tool's result, or else a turn of the user."""

    source: Source
    text: str
    result: bool = False
    call_id: str | None = None
    failed: bool | None = None


Turn = Act | Seen


def fold(turns: Iterable[Turn], *, goal_first: bool = True) -> tuple[list[Step], str | None]:
    """The steps and the goal of a conversation.

    Acts with nothing seen between them are one action, and all that is seen before the next act is one
    observation. Without `goal_first`, a conversation that opens with the agent's text has no goal in it.
    """
    opening: list[Seen] = []
    rounds: list[tuple[list[Act], list[Seen]]] = []
    for turn in turns:
        if isinstance(turn, Seen):
            if goal_first and not opening and not turn.result and _is_greeting(rounds):
                rounds.clear()
            (rounds[-1][1] if rounds else opening).append(turn)
        elif rounds and not rounds[-1][1]:
            rounds[-1][0].append(turn)
        else:
            rounds.append(([turn], []))

    goal = _lines(seen.text for seen in opening if not seen.result)
    observation, source = START, opening[0].source if opening else None
    steps = []
    for acts, following in rounds:
        calls = acts[0].calls if len(acts) == 1 else [call for act in acts for call in act.calls]
        in_order = _in_call_order(following, calls) if len(following) > 1 else following
        kept = _kept(calls, in_order) if calls else ()
        action = "\n".join([call.text for call in kept]) if kept else _lines([act.text for act in acts])
        reasoning, failed = _reasoning(acts, calls), _failed(following)
        steps.append(
            Step(observation, action, reasoning=reasoning, failed=failed, source=acts[0].source, calls=kept)
        )
        observation = in_order[0].text if len(in_order) == 1 else "\n".join([seen.text for seen in in_order])
        source = following[0].source if following else None
    if source is not None:
        steps.append(Step(observation, source=source))
    return steps, goal or None


def _is_greeting(rounds: list[tuple[list[Act], list[Seen]]]) -> bool:
    return len(rounds) == 1 and not rounds[0][1] and not any(act.calls for act in rounds[0][0])


def _failed(following: list[Seen]) -> bool | None:
    """Whether all that was tried failed, if the log says how any of it went."""
    if len(following) == 1:
        return following[0].failed
    outcomes = [seen.failed for seen in following if seen.failed is not None or seen.result]
    return all(outcomes) if outcomes.count(None) < len(outcomes) else None


def _kept(calls: list[Call], following: list[Seen]) -> tuple[Call, ...]:
    """The calls as a step holds them: arguments parsed, and with outcomes if each call has its result."""
    outcomes = [seen.failed for seen in following if seen.result]
    kept = []
    for n, call in enumerate(calls):
        is_empty = call.name == _THINK or call.arguments is None or call.arguments == ""
        arguments = {} if is_empty else unpacked(call.arguments)
        failed = outcomes[n] if len(outcomes) == len(calls) else None
        kept.append(Call(call.name, arguments, call.id, failed, f"{call.name} {as_text(arguments)}"))
    return tuple(kept)


def _reasoning(acts: list[Act], calls: list[Call]) -> str | None:
    thoughts: list[str] = []
    for act in acts:
        thoughts += act.reasoning, act.text if calls else ""
    for call in calls:
        if call.name == _THINK:
            arguments = unpacked(call.arguments)
            thoughts += map(as_text, arguments.values() if isinstance(arguments, dict) else [arguments])
    return _lines(thoughts) or None


def _in_call_order(following: list[Seen], calls: list[Call]) -> list[Seen]:
    """Results in the order of their calls, then the rest. Ids repeat, so each call is answered once."""
    waiting: dict[str | None, list[int]] = {}
    for n in reversed(range(len(calls))):
        waiting.setdefault(calls[n].id, []).append(n)
    results = [seen for seen in following if seen.result]
    if all(seen.call_id in waiting for seen in results):
        results.sort(key=lambda seen: (waiting[seen.call_id] or [len(calls)]).pop())
    return results + [seen for seen in following if not seen.result]


def _lines(texts: Iterable[str]) -> str:
    return "\n".join(filter(str.strip, texts))
