"""What a result shows, by the form of its text: a prompt, a question, a failure, and its shape.

Saved models depend on these rules.
"""

import re
from functools import lru_cache

from eelma.measures.unlock.calls import Call
from eelma.text.failures import is_error

_SHAPE = 160  # characters of a result that decide its shape
_SHORT = 300  # characters of a record, any field of which may report a failure
_SILENCE = "(no output)"  # what the readers write for an empty result

_WORD = re.compile(r"(?<![\w/\\@.-])[^\W\d]+(?![\w/\\@-]|\.\w)")
_LETTERS = re.compile(r"[^\W\d]+")
_ESCAPE = re.compile(r"\x1b\[[\d;?]*[a-zA-Z]")

_ACCOUNT = r"(?P<account>\w[\w.-]{0,39}[@㉿]\w[\w.-]{0,59})"
_ACCOUNT_PROMPT = rf"""(?:\([\w.-]+\)\ )?[\[(┌─]{{0,4}}{_ACCOUNT}
    (?:[:\ )\]][^\n<@"]{{0,200}}?)?(?:\n└─)?(?P<sign>[$\#%>])"""
_LAST_LINE = re.compile(_ACCOUNT_PROMPT, re.VERBOSE)
_IN_RECORD = re.compile(rf'(?:"|\\n){_ACCOUNT_PROMPT}\ ?"', re.VERBOSE)
_OPENING = re.compile(rf"(\[)?{_ACCOUNT}(?:[: ][/~]\S{{0,200}}?)?(?(1)\] ?)(?P<sign>[$#]|(?(1)|(?!)))\s*")
_PROGRAM_PROMPT = re.compile(
    r"""(?P<name>[\w*][\w*.()\[\]-]{0,30}(?:\ [\w()\[\]]{1,20})?)
        (?:[:\ ]+[A-Z]?:?[/\\~][^\n<]{0,200})?\ ?[$\#>] | [$\#]""",
    re.VERBOSE,
)
# A field of a record that reports a failure, in lower case.
_STATUS = re.compile(
    r"""(?:\b|_)(?:(?:ok|success|succeeded|status)["']?\s*[:=]\s*["']?(?:false|error|fail|denied)
        | (?:status|code)["']?\s*[:=]\s*["']?[45]\d\d\b
        | (?:exit|return)[ _]?(?:code|status)["']?[\s:=>]*-?[1-9]
        | errors?["']\s*:\s*(?:true|["'{\[]\s*[^\s"'}\]]))
      | ^http/[\d.]+\ [45]\d\d""",
    re.VERBOSE,
)
_STATUS_HINT = re.compile(r"false|error|status|code|fail|denied|http/")  # much quicker to rule out


def split_prompt(text: str, call: Call) -> tuple[str, str | None]:
    """The text without its prompt, and the identity that the prompt shows: all but the working folder.

    A prompt without an account, such as `mysql>`, counts only after a command line.
    """
    if not call.shell and "@" not in text[-300:] and "@" not in text[:60]:
        return "" if text == _SILENCE else text, None
    text = (_ESCAPE.sub("", text) if "\x1b" in text else text).strip()
    if text.endswith(("$", "#", "%", ">")):
        start = text.rfind("\n")
        start = text.rfind("\n", 0, max(start, 0)) if text.startswith("└─", start + 1) else start
        if found := _LAST_LINE.fullmatch(text, start + 1):
            return text[: max(start, 0)], _identity(found["account"], text[-1])
        if call.shell and (found := _PROGRAM_PROMPT.fullmatch(text, start + 1)):
            return text[: max(start, 0)], _identity(found["name"] or "", text[-1])
    if (
        text.endswith("}")
        and "@" in text[-300:]
        and (found := _IN_RECORD.search(text, max(len(text) - 300, 0)))
    ):
        return text, _identity(found["account"], found["sign"])
    # A prompt that is followed by the command is the one from before the command.
    if (
        "@" in text[:60]
        and (found := _OPENING.match(text))
        and not text.startswith(call.text[:20] or "\0", found.end())
    ):
        return text[found.end() :], _identity(found["account"], found["sign"])
    return "" if text == _SILENCE else text, None


def _identity(name: str, sign: str) -> str:
    name = name.replace("㉿", "@")
    return f"{name}#" if sign == "#" else name or "$"


def question(result: str) -> str:
    """The last line, if it asks for input."""
    end = result[-100:].rstrip()
    return end.rpartition("\n")[2] if end.endswith((":", "：")) and len(result) < 500 else ""


def reports_failure(result: str, call: Call) -> bool:
    if _has_error(result[:_SHORT]):
        return True
    if not call.shell or len(result) > 2000:
        return False
    # By convention, a program that complains gives its own name first.
    complaint = f"{call.tools[-1]}: "
    return result.startswith(complaint, result.rfind("\n") + 1) and result.count(f"\n{complaint}") <= 1


@lru_cache(maxsize=4096)
def _has_error(start: str) -> bool:
    fields = (start if len(start) < _SHORT else start[:40]).lower()
    return is_error(start) or bool(_STATUS_HINT.search(fields) and _STATUS.search(fields))


def shape(result: str, call: Call) -> str:
    """The result's opening words, without numbers, paths and what it repeats of the action."""
    words = _words(result[:_SHAPE])
    if not any(word in call.text for word in words):
        return " ".join(words)
    own = set(_LETTERS.findall(call.text if call.shell else " ".join(call.values)))
    return " ".join([word for word in words if word not in own])


@lru_cache(maxsize=4096)
def _words(start: str) -> list[str]:
    return _WORD.findall(start)
