"""Secrets that the other side of a step names: what an action types at a prompt, and what it has printed."""

import re
from collections.abc import Iterator

from eelma.lazy import by_text, regex
from eelma.masking import tables
from eelma.masking.labels import Label, is_about, labels_in
from eelma.masking.values import (
    QUOTED,
    Place,
    compiled,
    is_address,
    is_no_value,
    is_odd,
    is_sentence,
    with_lines,
)

COLOUR = regex(r"((?:\x1b|\\{1,4}(?:u001[bB]|x1[bB]|033|e))\[[0-9;?]{0,40}[A-Za-z])")
COLOUR_STARTS = ("\x1b[", "\\u001b[", "\\x1b[", "\\033[", "\\e[")

_PROMPT = regex(r"""(?:[^\n:.]|\.(?=\w)){0,80}[:：](?:\s|\\n)*(?:["']\}|</\w+>)?\s*""")
_QUESTION = regex(r"[^\n.]{0,40}[?？>.]\s*")
_ONE_WORD = regex(r"\s*+(\S++)\s*+")
_PHRASE = regex(r"\s*+([^\W\d_]++(?: [^\W\d_]++){2,23})\s*+")
_SENT = r"""\b(?:keys|keystrokes|text|input|chars|command|line)["']?[:=(][ ]?
    ["']([^\s"'\\]{1,200})(?:\\[rn])*["']"""
_INPUT = regex(r"textbox|<input", re.IGNORECASE)
_ID = regex(r"""\[(?:ref=)?(\w{1,12})\]|\b(?:id|ref|bid|index|name)=["']?([\w-]+)""")
_TYPING = regex(r"\W{0,9}\w{0,20}?(?:type|fill|input|enter|send_keys)", re.IGNORECASE)
_ARGUMENT = rf"(?:{QUOTED}|\[([^\]\n]{{1,500}})\])(:?)"
_LONGEST_FIELD = 420  # characters of its line

_LONGEST_REQUEST = 400  # characters of an action that asks for a secret
_ECHO = r"""(?:\b(?:echo|printf|write-(?:host|output))[ ][^\n|;>]*?(?:\$(?:\{|env:)?|%)|\bprintenv[ ]|^\$env:
    |(?:environ(?:\.get)?|getenv|process\.env)[\[(.]\\?["']?)\w*\Z"""
_KEY = regex(r"(?<=[A-Z])(?<!PUBLIC)(?<!PUB)_KEY\b")  # as a variable's name ends
_FETCH = r"(?:\b|_)(?:cat|head|tail|grep|jq|yq|type|print|get|read|show|view|auth|generate)(?![a-z])"
_ASKING = r"\w[?？](?!\w)|\bplease[ ](?:provide|enter|tell|give|share|confirm)"
_LONGEST_ANSWER = 120  # characters
_LOGGED_IN = r"""(?<!not[ ])\b(?:logged|signed)[ ]in\b|\b(?:log[io]n|authentication)[ ](?:was[ ])?succe
    |\bsuccessfully[ ]authenticated"""
_LAST_ARGUMENT = regex(r"""[\w-]++(?:[ (]++[^\s(]++){1,3}? ["']?([^\s"'=]++)["']?\)?\s*""")
_SELECT = r"\bselect\s+(?:distinct\s+)?([^;()]{1,300}?)\s+from\b"
_WRAPPING = r"</?\w{1,20}>|^\W{0,2}(?:exit[ _]code|return[ _]?code|observation|output|stdout)\W.*?(?<=[:\d])"
_JSON = regex(r'"\w+": ?(?:-?\d+|null|true|false|")?|"?[,}] ?(?="|\Z)|^[{"]|"\Z')
_LINE = regex(r"\S(?:.*\S)?")
# A prompt or a status.
_NO_OUTPUT = regex(r"(?:[\w.-]++@[\w.-]++:\S{0,200})?[$#>](?: |\Z)|\d{1,3}\Z|\[\S*+ .*\]\Z|.* \w+:\Z")
_TOKEN = regex(r"""[^\s"'<>]+""")


def answers_prompt(action: str, observation: str) -> bool:
    """Whether the action is one word, typed at a password prompt."""
    return bool(_ONE_WORD.fullmatch(action)) and _ends_with(_PROMPT, observation)


def _ends_with(pattern: re.Pattern[str], observation: str) -> bool:
    """Whether the observation ends in a label, and then this."""
    end = observation[-200:]
    end = (COLOUR.sub("", end) if "\x1b" in end or "\\" in end else end).rstrip().rpartition("\n")[2]
    if not end.removesuffix('"}').endswith((":", ": ", "：", "?", "？", ">", ".")):
        return False
    return any(label.kind != "ambiguous" and pattern.fullmatch(end, label.end) for label in _names(end))


def typed(action: str, observation: str) -> list[Place]:
    """What an action types at a password prompt, or into a password field."""
    word = _ONE_WORD.fullmatch(action)
    if _ends_with(_PROMPT, observation):
        found = compiled(_SENT).search(action[:500]) or word or _PHRASE.fullmatch(action)
        if found and not is_no_value(found[1]) and (" " not in found[1] or not is_sentence(found[1])):
            return [Place(*found.span(1))]
    elif word and is_odd(word[1]) and "(" not in word[1] and _ends_with(_QUESTION, observation):
        return [Place(*word.span(1))]
    return list(_filled_in(action, observation)) if _TYPING.match(action) else []


def _filled_in(action: str, observation: str) -> Iterator[Place]:
    inputs = (line for line in observation.split("\n") if len(line) <= _LONGEST_FIELD and _INPUT.search(line))
    fields = (line for line in inputs if any(labels_in(line)))
    ids = {found[found.lastindex or 0] for line in fields for found in _ID.finditer(line)}
    if not ids or ids.isdisjoint(re.findall(r"[\w-]+", action)):
        return
    for found in compiled(_ARGUMENT).finditer(action):
        group = next(number for number, value in enumerate(found.groups(), 1) if value)
        if not found[0].endswith(":") and found[group] not in ids and found[group] not in ("0", "1"):
            yield Place(*found.span(group))


def printed(action: str, result: str) -> Iterator[Place]:
    """What a result holds of a secret that its action asked for: a variable, a file, a key or a column."""
    if len(action) > _LONGEST_REQUEST:
        return
    for label in _names(action):
        name = re.match(r"\w*", action[label.end :])
        if name and is_about(name[0]):
            continue
        query = compiled(_SELECT).search(action)
        if query and query.start(1) <= label.start < query.end(1):
            column = action.count(",", query.start(1), label.start)
            yield from tables.selected(result, column, query[1].count(",") + 1, label)
        elif label.kind != "ambiguous" and compiled(_ASKING).search(action):
            yield from _answer(action, result, label)
        elif compiled(_ECHO).search(action, 0, label.start):
            yield from _echoed(action, result, label)
        elif compiled(_FETCH).search(action, 0, label.end):
            yield from _alone_on_lines(result, label)


def confirmed(action: str, result: str) -> Iterator[Place]:
    """The last argument of a short action, if it looks made up and its result is a login."""
    found = _LAST_ARGUMENT.fullmatch(action) if len(action) <= _LONGEST_ANSWER else None
    if found and is_odd(found[1]) and found[1] not in result and compiled(_LOGGED_IN).search(result[:200]):
        yield Place(*found.span(1))


def _answer(question: str, answer: str, label: Label) -> Iterator[Place]:
    """What a person answers when the agent asks for a secret. It must ask for nothing else."""
    if len(answer) <= _LONGEST_ANSWER and not re.search(r"\b(?:and|or)\b", question):
        for token in _TOKEN.finditer(answer):
            value = token[0].rstrip(".,")
            if (is_odd(value) or (value.isdigit() and label.kind == "code")) and value not in question:
                yield label.place(token.start(), value)


@by_text
def _names(text: str) -> list[Label]:
    keys = (Label(key.start() + 1, key.end(), "ambiguous", plural=True) for key in _KEY.finditer(text))
    return [*labels_in(text), *keys]


def _unwrapped(result: str) -> str:
    """At the same length, with blanks for what a harness or a terminal puts around an output."""
    result = COLOUR.sub(lambda found: " " * len(found[0]), result)
    if result.startswith(('{"', '"')):
        result = _JSON.sub(_line_break, with_lines(result))
    return re.sub(_WRAPPING, _line_break, result, flags=re.IGNORECASE | re.MULTILINE)


def _line_break(found: re.Match[str]) -> str:
    return "\n" * len(found[0])


def _lines(result: str) -> list[re.Match[str]]:
    return [line for line in _LINE.finditer(result) if not _NO_OUTPUT.match(line[0])]


def _echoed(action: str, result: str, label: Label) -> Iterator[Place]:
    result = _unwrapped(result[:2000])
    lines = [line for line in _lines(result) if line[0] not in action]
    is_all = action.count("$") <= 1 and not re.search(r"[|;&]", action.replace("import os;", ""))
    if len(lines) == 1 and is_all and label.fits(value := lines[0][0]) and not _is_message(value, action):
        yield Place(*lines[0].span())
        return
    if re.search(r"[;&\n]", action.strip()):  # the other lines may be what other commands printed
        lines = [line for line in lines if " " not in line[0] or any(labels_in(line[0]))]
    for line in lines[:5]:
        for token in _TOKEN.finditer(result, *line.span()):
            if is_odd(token[0]) and token[0] not in action and "=" not in token[0][:-2]:
                yield label.place(token.start(), token[0])


def _is_message(line: str, action: str) -> bool:
    return " " in line and (is_sentence(line) or ":" in line or "=" in line or line.split()[0] in action)


def _alone_on_lines(result: str, label: Label) -> Iterator[Place]:
    """A file of secrets has one on each line, perhaps after a name. Any other line shows it to be none."""
    result = _unwrapped(result[:20_000])
    lines = _lines(result)
    if any(" " in line[0] for line in lines) or (len(lines) > 3 and label.kind == "ambiguous"):
        return
    for line in lines:
        value = line[0].partition(":")[2] if line[0].count(":") == 1 else line[0]
        if ":" not in value and "=" not in value[:-2] and not is_address(line[0]):
            is_word = value.isalpha() and value.islower() and len(value) > 5 and not is_sentence(value)
            if is_odd(value) or (is_word and label.kind == "password" and len(lines) == 1):
                yield label.place(line.end() - len(value), value)
