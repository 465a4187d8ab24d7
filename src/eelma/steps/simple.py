"""Scripts of simple commands, which most are. They are read as the grammar reads them, but sooner."""

import re

from eelma.lazy import regex

_PIECE = r"""[\w./:,@%+~*?^=-]++|'[^']*+'|"(?:[^"\\$`]++|\\[^\n])*+\""""
_WORD = rf"(?!=)(?:{_PIECE})++"
_REDIRECT = rf"\ ++(?:[12]?>>?\ *+(?!-){_WORD}|[12]?>&[12])"
_RESERVED = """for|select|while|until|do|done|if|then|elif|else|fi|case|in|esac|function
    |declare|typeset|export|readonly|local|unset|unsetenv"""
# The grammar drops a lone dash before some redirections, and the space that a here-document begins with.
# It ends one at any line that begins with the delimiter.
_COMMAND = regex(
    rf"""(?:[\ \n]|\#.*\n)*+ (?:[A-Z]\w*+={_WORD}\ ++)*+ (?!(?:{_RESERVED})\b)
        (?P<words>[A-Za-z./][\w./+-]*+(?:\ ++(?!-\ ++[<12]){_WORD}(?!>))*+) (?P<before>(?:{_REDIRECT})*+)
        (?: \ *+(?:(?P<joint>&&|\|\|?+)(?=\ *+[\w./])|;|\n|\Z)
          | \ ++<<\ ?(?P<quote>['"])(?P<end>[A-Z]\w*+)(?P=quote) (?P<after>(?:{_REDIRECT})*+) \n[\ \n]*+
            (?![\s\\]) (?P<input>(?:(?![^\S\n]*+(?P=end)).*+\n)*+) (?P=end)(?:\n|\Z)
        ) [\ \n]*+""",
    re.VERBOSE | re.ASCII,
)
_WORDS = regex(_WORD)
_QUOTED = regex(r"""'([^']*)'|"((?:[^"\\]|\\.)*+)\"""")
_ESCAPED = regex(r'\\(["\\$`])')
_FILES = regex(rf"(>[>&]?) *({_WORD})")

# A command's words, each operator with its file, its here-document, and whether it reads from a pipe.
Simple = tuple[list[str], list[tuple[str, str]], str | None, bool]


def read(script: str) -> list[Simple] | None:
    """None if the script has any other syntax, such as a variable, a loop or a subshell."""
    if not script.isascii() or "\0" in script or "\r" in script:
        return None
    commands: list[Simple] = []
    at = pipes = 0
    while at < len(script):
        if not (found := _COMMAND.match(script, at)):
            return None
        text, before, joint, _, _, after, given = found.groups()
        words = list(map(_unquoted, _WORDS.findall(text))) if "'" in text or '"' in text else text.split()
        files = []
        if before or after:
            files = [(sign, _unquoted(file)) for sign, file in _FILES.findall(before + (after or ""))]
        commands.append((words, files, given, pipes > 0))
        at = found.end()
        if pipes > 1 and joint != "|" and at < len(script):  # the grammar may run on into the next line
            return None
        pipes = pipes + 1 if joint == "|" else 0
    return commands


def _unquoted(word: str) -> str:
    if '"' not in word:
        return word.replace("'", "")
    return _QUOTED.sub(_inside, word) if "'" in word or "\\" in word else word.replace('"', "")


def _inside(quoted: re.Match[str]) -> str:
    return _ESCAPED.sub(r"\1", quoted[2]) if "\\" in (quoted[2] or "") else quoted[0][1:-1]
