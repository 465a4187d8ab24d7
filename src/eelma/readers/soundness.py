"""The check behind every reader: a file whose texts say nothing was probably misread, and is not measured.

Such a file would score 0 bits whatever its agent did. `load` warns of it and keeps its episodes, so that
`eelma show` can print what was read, and `measurable` takes them out before any measure sees them.
Episodes that a program built cannot have been misread. They get the warning, and are measured.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from eelma.episode import Episode, Flaws, Step, StoredSteps, source_of
from eelma.errors import EelmaError, Notice, counted
from eelma.lazy import regex
from eelma.readers.chat.fold import START
from eelma.readers.log import Log, Skipped
from eelma.readers.memory import is_built
from eelma.readers.notes import Notes
from eelma.readers.values import as_dict, as_list, as_text, first, grouped, unpacked

_EMPTY = "empty"
_MEDIA = "marks such as [image], with no text"
_NAMES = "bare type names"
_ENVELOPES = "the JSON of a message, and not its text"
_HIDDEN = "placeholders for hidden text"
_MAYBE_NAME = "a type name, if the other text of its step is one too"

# Sound logs have some empty texts: a shell command that works often prints nothing. They are set aside only
# if nearly all are empty, and a file of a few steps is judged together with its agent's other small files.
_NEARLY_ALL = 0.9
_FEW_STEPS = 8
_LIVE_STEPS, _LIVE_AGENTS = 32, 100
_NOTHING = {"", "null", "None", "undefined", "{}", '""'}
_ONLY_MEDIA = regex(r"(?:\[(?:image|audio|video|document|file|blob|uri|media)\]\s*)+")
_PLACEHOLDER = regex(r"[\W_]*(?:redacted(?:-by-litellm)?|masked|omitted)[\W_]*", re.IGNORECASE)
_TYPE_NAME = regex(
    r"text|message|user|assistant|human|ai|tool|function|action|observation|event|request|response|constructor"
    r"|\[object Object\]|(?:input|output)_text"
    r"|(?:[a-z]+[_.-])*(?:tool|function)[_.-]?(?:[Uu]se|[Cc]all|[Rr]esult|[Rr]eturn|[Oo]utput|[Rr]esponse)(?:_output)?"
    r"|(?:user|agent|assistant)[_.]message|(?:[A-Z][A-Za-z]*)Observation"
    r"|(?:AI|Human|User|Assistant|Agent|System|Chat|Tool|Function|Text|Thinking|Content|Image)"
    r"(?:Use|Call|Result|Return|Prompt)?(?:Message|Part|Block)(?:Chunk|Event)?"
    r"|(?:Action|Observation|Message)Event"
)
# These name the events of agent frameworks, but an agent may well say "run" too, or be told "error".
_VERB = regex(
    r"run(?:_ipython)?|read|write|edit|browse(?:_interactive)?|think|recall|finish|error|command|exec|shell"
    r"|call|result|output|[A-Z][A-Za-z]*(?:Action|Event|Call|Result|Message|Part|Block)"
)
_ROLE_KEYS = ("role", "type", "kind", "part_kind")
_CONTENT_KEYS = {"content", "parts", "text", "message", "payload", "kwargs", "tool_calls"}
_CALL_IDS = {"tool_call_id", "tool_use_id", "toolCallId", "toolUseId", "call_id"}
_ENVELOPE_KEYS = {"candidates", "choices", "functionResponse", "toolResult"}
_ENVELOPE_MARKS = regex("|".join(f'"{key}"' for key in (*_ROLE_KEYS, *_CALL_IDS, *_ENVELOPE_KEYS)))
_MAY_BE_ENVELOPE = regex(r"""\s*(?:\[\s*)?\{\s*["']""")
_PYTHON_MESSAGE = regex(r"""\[?\{'role': '|\[?[A-Za-z]+(?:Message|Block)\((?:content|text|id)=""")


@dataclass(frozen=True, slots=True)
class _Fault:
    episodes: list[Episode]
    unusable: list[Episode]
    cause: str  # such as "most actions are empty"


def check(episodes: Sequence[Episode], notes: Notes) -> None:
    """Warn of each file in which most actions or observations say nothing."""
    for fault in _faults(episodes):
        if all(map(is_built, fault.episodes)):
            message = f"{fault.cause}, so the measures have little to go on. Check the steps' texts."
            notes.warn("no-text", message, _file(fault.episodes[0]))
            continue
        misread = "so it was probably misread, and is not measured"
        verdict = misread if fault.unusable else "which may be a misreading"
        advice = "Compare `eelma show` with the file. If the text is in other fields, name them with --field."
        for file in dict.fromkeys(map(_file, fault.episodes)):
            notes.warn("no-text", f"{fault.cause}, {verdict}. {advice}", file)


def measurable(log: Log) -> Log:
    """The log without the episodes that were probably misread. Raises EelmaError if that leaves none."""
    faults = [fault for fault in _faults([each for each in log if not is_built(each)]) if fault.unusable]
    if not faults:
        return log
    unusable = {id(episode): fault.cause for fault in faults for episode in fault.unusable}
    kept = [episode for episode in log if id(episode) not in unusable]
    if not any(episode.scored() for episode in kept):
        notes = Notes()
        check(log, notes)
        reasons = [notice.message for notice in notes.warnings()[:5]]
        raise EelmaError("\n  ".join(["The logs hold no text to measure.", *reasons]))
    groups = grouped((e for e in log if id(e) in unusable), lambda e: (e.agent, unusable[id(e)]))
    skipped = [
        Skipped("episode", why, _file(lost[0]), len(lost), agent) for (agent, why), lost in groups.items()
    ]
    notices = [
        Notice(
            "skipped-episodes", f"Left out {counted(s.count, 'episode')} of {s.agent}: {s.reason}.", s.agent
        )
        for s in skipped
    ]
    return Log(kept, [*log.warnings, *notices], [*log.skipped, *skipped], log.origins)


class LiveCheck:
    """The same check on steps that arrive one by one. It warns once of an agent, and holds no step back."""

    def __init__(self) -> None:
        self._steps: dict[str, list[Episode]] = {}  # each as an episode of its own
        self._warned: set[str] = set()
        self._known: set[str] = set()  # the agents whose first few steps were sound

    def add(self, agent: str, step: Step, after: Step) -> Notice | None:
        if agent in self._warned or (agent not in self._steps and len(self._steps) >= _LIVE_AGENTS):
            return None
        steps = self._steps.setdefault(agent, [])
        steps.append(Episode([step, after]))
        if len(steps) < (_LIVE_STEPS if agent in self._known else _FEW_STEPS):
            return None
        self._steps[agent] = []
        self._known.add(agent)
        if not (fault := _fault(steps)) or not fault.unusable:
            return None
        self._warned.add(agent)
        message = (
            f"{_file(steps[-1]) or 'The latest steps'}: {fault.cause}, so the values may mean nothing, and a "
            "lack of alerts too. Compare `eelma show` with the log."
        )
        return Notice("no-text", message, agent)


def _file(episode: Episode) -> str:
    source = source_of(episode.steps)
    return source.file if source else ""


def _is_chat(episode: Episode) -> bool:
    return episode.steps[0].observation == START


def _faults(episodes: Sequence[Episode]) -> Iterator[_Fault]:
    small: dict[str, list[Episode]] = {}
    for group in grouped(episodes, lambda episode: (_file(episode), episode.agent)).values():
        few = sum(len(episode.steps) - 1 for episode in group) < _FEW_STEPS
        if fault := _fault(group, quiet_is_fine=few):
            yield fault
        elif few:
            small.setdefault(group[0].agent, []).extend(group)
    yield from filter(None, map(_fault, small.values()))


def _fault(episodes: list[Episode], quiet_is_fine: bool = False) -> _Fault | None:
    """The worse of what is wrong with the actions and with the observations."""
    most, sound, found = sum(len(episode.steps) - 1 for episode in episodes), 0, []
    for episode in episodes:
        found.append(flaws(episode.steps))
        sound += found[-1].get((None, None), 0)
        if 2 * sound >= most:
            return None
    pairs = sum(map(Counter, found), Counter[tuple[str | None, str | None]]())
    steps, faults = pairs.total(), []
    for side, name in enumerate(("actions", "observations")):
        of_side = Counter(pair[side] for pair in pairs.elements() if pair[side])
        flawed = of_side.total()
        if 2 * flawed <= steps or (steps == 1 and not all(next(iter(pairs)))):
            continue
        ((flaw, _),) = of_side.most_common(1)
        cause, enough = f"most {name} are {flaw}", _FEW_STEPS if name == "observations" else 1
        if name == "observations" and flaw == _EMPTY and flawed < steps and not any(map(_is_chat, episodes)):
            # A world may seldom answer. Leaving out its silent episodes would inflate the estimate.
            faults += [] if quiet_is_fine else [_Fault(episodes, [], cause)]
        elif flaw not in (_EMPTY, _MEDIA) or (flawed >= _NEARLY_ALL * steps and steps >= enough):
            faults.append(_Fault(episodes, episodes, cause))
        elif name == "actions" or not quiet_is_fine:
            blank = [
                episode
                for episode, some in zip(episodes, found, strict=True)
                if sum(some.values()) >= max(enough, 2) and all(pair[side] for pair in some)
            ]
            faults.append(_Fault(episodes, blank, cause))
    return max(faults, key=lambda fault: len(fault.unusable), default=None)


def flaws(steps: Sequence[Step]) -> Flaws:
    """Of the scored steps: what is wrong with the action, and with the observation after it."""
    if isinstance(steps, StoredSteps) and steps.outline.flaws is not None:
        return steps.outline.flaws
    pairs = [
        (_flaw(step.action), _flaw(after.observation))
        for step, after in pairwise(steps)
        if step.action is not None
    ]
    return dict(Counter(_with_verbs(pair) if _MAYBE_NAME in pair else pair for pair in pairs))


def _with_verbs(pair: tuple[str | None, str | None]) -> tuple[str | None, str | None]:
    if set(pair) <= {_MAYBE_NAME, _NAMES}:
        return _NAMES, _NAMES
    action, observation = (None if flaw == _MAYBE_NAME else flaw for flaw in pair)
    return action, observation


def _flaw(text: str) -> str | None:
    text = text.strip()
    if len(text) < 50:
        if text in _NOTHING:
            return _EMPTY
        if " " not in text or text[0] == "[":
            for pattern, flaw in ((_TYPE_NAME, _NAMES), (_VERB, _MAYBE_NAME), (_PLACEHOLDER, _HIDDEN)):
                if pattern.fullmatch(text):
                    return flaw
    if text[0] == "[" and _ONLY_MEDIA.fullmatch(text):
        return _MEDIA
    if text[-1] not in "}])":
        return None
    if _PYTHON_MESSAGE.match(text):
        return _ENVELOPES
    named = text[0] in "[{" and _MAY_BE_ENVELOPE.match(text) and _ENVELOPE_MARKS.search(text)
    return _ENVELOPES if named and _is_envelope(unpacked(text)) else None


def _is_envelope(value: Any) -> bool:
    fields = as_dict(next(iter(as_list(value)), value))
    kind = as_text(first(fields, *_ROLE_KEYS))
    if fields.keys() & _CALL_IDS and (kind or fields.keys() & _CONTENT_KEYS):
        return True
    if any(
        key in fields and first(fields, f"{key}.0.message", f"{key}.0.content", f"{key}.name")
        for key in _ENVELOPE_KEYS
    ):
        return True
    typed = len(kind) < 50 and (kind == "model" or _TYPE_NAME.fullmatch(kind) is not None)
    return typed and (len(fields) == 1 or bool(fields.keys() & {*_CONTENT_KEYS, "id"}))
