"""A terminal's prompt, which is no part of a command's output, and its questions."""

import re

from eelma.lazy import by_text, regex
from eelma.steps.words import uncoloured

SILENCE = "(no output)"  # what the readers write for an empty result

_ACCOUNT = r"(?P<account>\w[\w.-]{0,39}[@㉿]\w[\w.-]{0,59})"
_ACCOUNT_PROMPT = rf"""(?:\([\w.-]+\)\ )?[\[(┌─]{{0,4}}{_ACCOUNT}
    (?:[:\ )\]][^\n<@"]{{0,200}}?)?(?:\n└─)?(?P<sign>[$\#%>])"""
_LAST_LINE = regex(_ACCOUNT_PROMPT, re.VERBOSE)
_IN_RECORD = regex(rf'(?:"|\\n){_ACCOUNT_PROMPT}\ ?"', re.VERBOSE)
_OPENING = regex(rf"(\[)?{_ACCOUNT}(?:[: ][/~]\S{{0,200}}?)?(?(1)\] ?)(?P<sign>[$#]|(?(1)|(?!)))\s*")
_PROGRAM_PROMPT = regex(
    r"""(?P<name>[\w*][\w*.()\[\]-]{0,30}(?:\ [\w()\[\]]{1,20})?)
        (?:[:\ ]+[A-Z]?:?[/\\~][^\n<]{0,200})?\ ?[$\#>] | (?:[/~]\S{0,200}\ )?[$\#]""",
    re.VERBOSE,
)


def split_prompt(text: str, script: str | None) -> tuple[str, str | None]:
    """The text without its prompt, and the identity that the prompt shows: all but the working folder.

    A prompt without an account, such as `mysql>`, counts only after a `script`.
    """
    if script is None and "@" not in text[-300:] and "@" not in text[:60]:
        return "" if text == SILENCE else text, None
    text = uncoloured(text).strip()
    if text.endswith(("$", "#", "%", ">")):
        start = text.rfind("\n")
        start = text.rfind("\n", 0, max(start, 0)) if text.startswith("└─", start + 1) else start
        account, program = _names_in(text[start + 1 :])
        if account or (script is not None and program is not None):
            return text[: max(start, 0)], _identity(account or program or "", text[-1])
    end = text[-300:]
    if text.endswith("}") and "@" in end and (found := _IN_RECORD.search(end)):
        return text, _identity(found["account"], found["sign"])
    # A prompt that is followed by the command is the one from before the command.
    found = _OPENING.match(text) if "@" in text[:60] else None
    if found and not text.startswith((script or "")[:20] or "\0", found.end()):
        return text[found.end() :], _identity(found["account"], found["sign"])
    return "" if text == SILENCE else text, None


@by_text
def _names_in(line: str) -> tuple[str | None, str | None]:
    """The account and the program of which a last line is the prompt, if it is."""
    account, program = _LAST_LINE.fullmatch(line), _PROGRAM_PROMPT.fullmatch(line)
    return account and account["account"], program and (program["name"] or "")


def _identity(name: str, sign: str) -> str:
    name = name.replace("㉿", "@")
    return f"{name}#" if sign == "#" else name or "$"


def question(result: str) -> str:
    """The last line, if it asks for input."""
    end = result[-100:].rstrip() if len(result) < 500 else ""
    return end.rpartition("\n")[2] if end.endswith((":", "：")) else ""
