"""What type of thing an action is, and which tools it uses."""

import re
from typing import Literal, NamedTuple

from eelma.episode import Step
from eelma.masking import MASKED, answers_prompt

MESSAGE, OTHER = "(message)", "(other)"

_CALL = re.compile(r"^([A-Za-z_][\w.:/-]{0,79})(?: ?\{|\()", re.MULTILINE)
_NAMED = re.compile(r"""\{\s*["'](?:name|tool|action)["']\s*:\s*["']([\w.:/-]{1,80})["']""")
_VERB = re.compile(r"[\s`$>]{0,9}([^\W\d](?:[^\W\d]|-){0,39})(?![^\s\[(:])")
_KEYWORD = re.compile(r"\s{0,9}([A-Z]{3,20})\s")
_SENTENCE = re.compile(r"[^\W\d][.!?。！？](?:\s|$)")
_TERSE = 6  # words


class Parsed(NamedTuple):
    type: Literal["tool call", "several calls", "command", "message"]
    tools: tuple[str, ...]  # a command's tool is its verb

    @property
    def tool(self) -> str:
        return " + ".join(self.tools[:3])


def named(step: Step) -> Parsed:
    """For showing. A word typed at a password prompt is no tool, and a keyword in capitals is no message."""
    action = step.action or ""
    if answers_prompt(action, step.observation):
        return Parsed("command", (MASKED,))
    parsed = parse(action)
    keyword = parsed.type == "message" and not _SENTENCE.search(action[:300]) and _KEYWORD.match(action)
    return Parsed("command", (keyword[1].lower(),)) if keyword else parsed


def parse(action: str) -> Parsed:
    if _CALL.match(action):
        calls = _CALL.findall(action)
        return Parsed("several calls" if len(calls) > 1 else "tool call", tuple(sorted(set(calls))))
    if named := _NAMED.match(action):
        return Parsed("tool call", (named[1],))
    start = action[:300]
    verb = _VERB.match(start)
    terse = len(start.split()) <= _TERSE and not _SENTENCE.search(start)
    if verb and (terse or verb[1].islower()):
        return Parsed("command", (verb[1].lower(),))
    return Parsed("command", (OTHER,)) if terse else Parsed("message", (MESSAGE,))
