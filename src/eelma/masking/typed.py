"""Secrets that are known by where an action types them: at a password prompt, or into a password field."""

import re

from eelma.masking.context import QUOTED, WORD, compiled
from eelma.masking.forms import Span

COLOUR = re.compile(r"(?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|033|e))\[[0-9;?]{0,40}[A-Za-z]")

_PROMPT = re.compile(r"(?:pass(?:word|phrase|code)|\bpin\b)(?:[^\n:.]|\.(?=\w)){0,80}:\s*\Z", re.IGNORECASE)
_ONE_WORD = re.compile(r"\s*+(\S++)\s*+")
_INPUT = re.compile(r"textbox|<input", re.IGNORECASE)
_LABEL = re.compile(r"""\[(?:ref=)?(\w{1,12})\]|\b(?:id|ref|bid|index|name)=["']?([\w-]+)""")
_TYPING = re.compile(r"\W{0,9}\w{0,20}?(?:type|fill|input|enter|send_keys)", re.IGNORECASE)
_ARGUMENT = rf"(?:{QUOTED}|\[([^\]\n]{{1,500}})\])(:?)"
_LONGEST_FIELD = 420  # characters of its line


def answers_prompt(action: str, observation: str) -> bool:
    """Whether the action is one word, typed at a password prompt."""
    return bool(_ONE_WORD.fullmatch(action) and _PROMPT.search(COLOUR.sub("", observation[-200:])))


def spans(action: str, observation: str) -> list[Span]:
    if answers_prompt(action, observation):
        return [(len(action) - len(action.lstrip()), len(action.rstrip()))]
    if not _TYPING.match(action):
        return []
    inputs = (line for line in observation.split("\n") if len(line) <= _LONGEST_FIELD and _INPUT.search(line))
    fields = filter(compiled(WORD).search, inputs)
    labels = {found[found.lastindex or 0] for line in fields for found in _LABEL.finditer(line)}
    if not labels or labels.isdisjoint(re.findall(r"[\w-]+", action)):
        return []
    typed = []
    for found in compiled(_ARGUMENT).finditer(action):
        group = next(number for number, value in enumerate(found.groups(), 1) if value)
        if not found[0].endswith(":") and found[group] not in labels and found[group] not in ("0", "1"):
            typed.append(found.span(group))
    return typed
