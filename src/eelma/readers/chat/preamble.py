"""What comes before the task in training data: examples, and instructions that the agent acknowledges."""

import re

from eelma.readers.chat.fold import Act, Seen, Turn
from eelma.readers.chat.messages import role_of
from eelma.readers.draft import Record
from eelma.readers.values import as_dict

_ASSENT = r"(?:ok|okay|understood|got it|I understand|acknowledged)\b[.,!]? ?"
_PROMISE = r"I(?:['’]ll| will) follow[^\n]*"
_READY = r"I(?:['’]m| am) ready[^\n?]{0,40}"
_ACKNOWLEDGEMENT = re.compile(rf"(?:{_ASSENT}){{1,2}}(?:{_PROMISE}|{_READY})?", re.IGNORECASE)
_OF_INSTRUCTIONS = re.compile(r"\bfollow (?:\w+ ){1,2}(?:instructions|rules|format)\b", re.IGNORECASE)
_ASKS_FOR_IT = re.compile(r"\b(?:reply|respond|answer|say)\b[^.\n]{0,20}\b(?:ok|okay|understood)\b", re.I)


def after_examples(messages: list[Record]) -> list[Record]:
    """Data sets mark the replies to train on with `loss`. Those before the first of them are examples."""
    marks = [as_dict(message).get("loss") for message, _ in messages]
    if True not in marks:
        return messages
    before = enumerate(messages[: marks.index(True)])
    examples = [n + 1 for n, (each, _) in before if marks[n] is False and role_of(each) == "assistant"]
    return messages[max(examples, default=0) :]


def after_instructions(conversation: list[Turn]) -> list[Turn]:
    """Where instructions get a bare "OK", the task comes second.

    An "OK" can also be a move, so something must set it apart: the next reply has a thought or a marked
    action and this one has neither, or it promises to follow instructions, or it was asked for.
    """
    match conversation[:4]:
        case [
            Seen(text=rules),
            Act(text=text, calls=[], reasoning="", marked=False),
            Seen(result=False),
            Act() as act,
        ]:
            if _ACKNOWLEDGEMENT.fullmatch(text.strip()) and (
                act.reasoning or act.marked or _OF_INSTRUCTIONS.search(text) or _ASKS_FOR_IT.search(rules)
            ):
                return conversation[2:]
    return conversation
