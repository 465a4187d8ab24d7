"""Whether a result reports that its action failed, and in which line.

A failure is stated at the start or the end of a result. What a file or a search holds is no verdict.
"""

import re
from functools import lru_cache
from itertools import chain
from typing import Any

from eelma.lazy import by_text, regex
from eelma.steps import wording
from eelma.steps.actions import Action
from eelma.steps.calls import value_of
from eelma.steps.shell import SHELLS, Command
from eelma.steps.words import name_parts, uncoloured

_SHORT = 300  # characters: a result this short is a verdict on the action, and not a document
_MESSAGE = 500  # the same for a result of few lines
_END = 2000  # characters at each end of a result that are read
_FEW = 4  # lines of a message, or at the end of an output, where a program that failed says so
_FRAME = 12  # lines between an exception and the last frame above it
_QUOTE = 12  # characters that an output and its action do not share by chance
_RECORD = 20_000  # characters of a record whose fields are read

# What harnesses put before and after a result.
_BEFORE = regex(
    r"""(?:\s*+(?:<(?:output|stdout|stderr|result|observation|tool_response)> | <returncode>-?\d+</returncode>
        | (?:api\ output|observation|result|output|tool\ (?:output|result)|tool|stderr):
        | execution\ result\ of\ \[\w+\]:))*+\s*""",
    re.IGNORECASE | re.VERBOSE,
)
_AFTER = regex(r"</?\w+>|```\w*|[\[(](?:Open file|(?:Current )?(?:working )?directory): .*|hint: .*")
_USER = regex(r"(?:user|human|customer): ", re.IGNORECASE)
_PERSON = regex(r"""(?<![\w'"`/-])(?:[Mm]y|me|[Ww]e|I'm|I've)[ ,?!]""")
_SPEAKER = regex(r"-?(?:[\w./-]{0,80}/)?([\w.+-]{1,40})(?::\d+)?: (line \d+: )?")
_FIGURE = regex(r"[\w ()-]{1,60}[:=] *\$?[\d.,]+%?")  # as in "Failed logins: 3"
_DATA = regex(r"""[\[{(]\s*[\[{("'\]})]|[\[(][\d.]+,|- \w+:|(?:\w+: .*\n){2}|URL: |\d+ (?:results?|hits)\b""")
_HIT = regex(r"[\w./-]{1,200}:\d+:")  # of a search
_ASKS_FOR_HELP = regex(r"(?<!\S)(?:--?help|-h|help|/\?)(?!\S)")

# Programs and verbs whose output is the content of something else, and programs that print only names.
_PRINTS_FILE = regex(r"cat|tac|head|tail|less|more|nl|bat|zcat|type|Get-Content|gc|read|view|open")
_PRINTS_CONTENT = regex(
    rf"{_PRINTS_FILE.pattern}|sed|awk|cut|sort|uniq|tr|[efz]?grep|rg|ag|diff|strings|jq|xxd|od|journalctl"
    r"|dmesg|history|man|Select-String|sls|findstr|show|search|fetch|browse|scroll|logs?|blame"
)
_LISTS = regex(r"ls|find|tree|wc|cd|echo|printf")
_SEARCHES = regex(r"[efzp]?grep|rg|ag|which|diff|cmp")
_LOOKS_UP = regex("get|list|lookup|query|find|check|retrieve|describe|can|is|has")
_EDITS = {"edit", "editor", "replace", "insert", "patch", "write"}

_WRAPPED = regex(r"""\{\s*["'](?:output|stdout|result|message)["']""")
_OUTCOME_FIELD = regex(r"""(?:rrors?|ok|uccess|ucceeded|tatus|[cC]ode|rc|xception)["']\s*:""")
_FAILED_STATES = ("error", "fail", "failure", "denied", "forbidden", "unauthorized")
_MESSAGE_KEYS = ("error", "errors", "error_message", "exception", "message", "msg", "detail", "reason")
_OUTPUT_KEYS = ("stderr", "output", "stdout", "result", "content")


def exit_code(output: str, action: Action) -> int | None:
    """The code that a harness wrote before or after the output. -1 stands for a command that still runs."""
    if record := _record(output):
        fields = record | record["metadata"] if isinstance(record.get("metadata"), dict) else record
        codes = (value for key, value in fields.items() if wording.EXIT_KEY.fullmatch(str(key)))
        return next((code for code in codes if type(code) is int and code != -1), None)
    head = output[:_SHORT]
    if head.startswith("<") and (stated := wording.EXIT_LINE.match(head)):
        return None if stated[1] == "-1" else int(stated[1])
    tail = output[-_SHORT:].rstrip()
    hints = f"{head}{tail}".lower()
    if "exit" not in hints and "code" not in hints and "\nrc" not in hints:
        return None
    ends = [*head.split("\n")[:3], *reversed(tail.split("\n")[-_FEW:])]
    stated = wording.EXIT_LINE.search("\n".join(ends))
    if not stated or stated[1] == "-1":
        return None
    # A log that is printed may hold such a line of its own. A printer that fails says why.
    is_bare = stated[0][0].isalpha() and not head.startswith(stated[0])
    if is_bare and _prints_file(action) and not reports_failure(output.replace(stated[0], ""), action):
        return None
    return int(stated[1])


def reports_failure(output: str, action: Action) -> bool:
    return bool(_stated(output, action))


def unwrapped(output: str) -> str:
    """What a program printed, where a harness gives it as the one field of a record."""
    record = value_of(output) if len(output) <= _RECORD and _WRAPPED.match(output) else None
    if isinstance(record, dict) and len(record) == 1 and isinstance(text := next(iter(record.values())), str):
        return text
    return output


def is_data(output: str) -> bool:
    """Whether it begins as a record, a list or a page does."""
    return _DATA.match(output, 0, _SHORT) is not None and not _opening(output[:_SHORT].partition("\n")[0])


def was_run(result: str, has_acted: bool) -> bool:
    """Whether prose was answered by a program, as where a harness runs whatever its agent says."""
    line = result[:_SHORT].partition("\n")[0]
    if not has_acted:
        return line.startswith(("/bin/", "<")) and bool(_SPEAKER.match(line) or wording.EXIT_LINE.match(line))
    is_error = _opening(line) or _from_shell(line) or wording.CRASH_LINE.match(line)
    return bool(wording.EXIT_LINE.match(line) or (is_error and not _PERSON.search(line)))


def explain(result: str, action: Action) -> tuple[int, str]:
    """The line that says best what went wrong in a step that failed, after its number."""
    lines = _lines(unwrapped(result))
    error = _raised(lines, len(lines)) or _stated(result, action)
    if not error or wording.SUMMARY.search(error[:_SHORT]):
        error = _likeliest(result, lines) or error
    if _is_heading(error) and error in lines[:-1]:
        error = lines[lines.index(error) + 1]
    number = result.count("\n", 0, max(result.rfind(error), 0)) if error else 0
    return number, error.removeprefix("E  ").strip()[:_SHORT]  # pytest puts an E before an exception


def _stated(output: str, action: Action) -> str:
    """The line in which an output reports a failure, if it does."""
    output = unwrapped(output)
    if record := _record(output):
        is_file = _prints_file(action) and bool(action.scripts or "error" not in record)
        return "" if is_file else _in_record(record)
    lines = _lines(output)
    if not lines or _USER.match(output):
        return ""
    if action.kind == "reply":  # which a program has tried to run
        return lines[0]
    if action.several and not action.scripts:
        return _of_several(lines, len(action.calls))
    if action.scripts and (complaint := _complaint(lines, action)):
        return complaint
    is_program = action.kind != "call" or bool(action.scripts)
    if is_program and wording.PASSED.match(lines[-1].strip(), 0, _SHORT) and not _ending(lines):
        return ""
    error = _opening(lines[0])
    if is_program and error.startswith("Traceback") and len(lines) > 2 * _FRAME:
        error = _raised(lines, _FRAME)  # the program may have carried on
    if not error and action.kind != "sql" and not is_data(output):
        error = _ending(lines) if is_program else _raised(lines, _FEW)
    if not error and action.scripts and lines[0].startswith(("usage: ", "Usage: ")):
        error = "" if _ASKS_FOR_HELP.search(action.scripts[0]) else lines[0]
    if not error and (len(output) <= _SHORT or (len(lines) <= _FEW and len(output) <= _MESSAGE)):
        error = _refusal("\n".join(lines))
        error = "" if _is_asked_for(error, action) else error
    if not error and _is_editor(action.program):  # it refuses first, and may then show the file
        first = lines[0][:_SHORT]
        error = first if wording.NO_EDIT.match(first) else _refusal(first)
    return "" if not error or _is_quoted(error, lines, action) else error


def _lines(output: str) -> list[str]:
    """Those at both ends, without blank lines, colours and what a harness puts around them."""
    if len(output) > 2 * _END:
        output = f"{output[:_END]}\n{output[-_END:]}"
    output = uncoloured(output)
    before = _BEFORE.match(output)
    lines = list(filter(None, map(str.rstrip, output[before.end() if before else 0 :].split("\n"))))
    while lines and (_AFTER.fullmatch(lines[-1]) or lines[-1:] == lines[-2:-1]):
        lines.pop()
    return lines


@by_text
def _opening(line: str) -> str:
    return line if wording.ERROR_LINE.match(line, 0, _SHORT) else ""


@by_text
def _refusing(line: str) -> re.Match[str] | None:
    return wording.REFUSAL.search(line)


@by_text
def _refusal(text: str) -> str:
    if is_data(text) or _PERSON.search(text):
        return ""
    refusal = ""
    for line in text.split("\n"):
        if _FIGURE.fullmatch(line) or (wording.ENTRY.match(line) and not _opening(line)):
            continue
        if _opening(line) or _refusing(wording.DENIAL.sub("0", line)):
            refusal = refusal or line
        elif wording.SUCCESS.search(line):  # of a later try
            refusal = ""
    return refusal


def _is_asked_for(line: str, action: Action) -> bool:
    """Whether the word of refusal tells of the tool's own work, as "declined" does for `decline_invite`."""
    verbs = _verbs(action) if line and not _opening(line) else []
    found = wording.REFUSAL.findall(line.lower()) if verbs else []
    return len(found) == 1 and found[0][:6] == verbs[0][:6]


def _of_several(lines: list[str], calls: int) -> str:
    """Several calls have failed if the program that made them crashed, or if each gave an error."""
    errors = list(filter(_opening, lines)) if _opening(lines[0]) else []
    return errors[0] if len(errors) >= min(calls, len(lines)) else _raised(lines, _FEW)


def _ending(lines: list[str]) -> str:
    last = [line.strip()[:_SHORT] for line in reversed(lines[-2 * _FEW :])]
    verdicts = chain(filter(_is_crash, last[:_FEW]), filter(wording.TALLY.match, last))
    return next(verdicts, "") or _raised(lines, _FEW) or _opening(lines[-1])


def _raised(lines: list[str], within: int) -> str:
    """The exception of a stack trace that ends within so many lines of the end."""
    for n in reversed(range(max(len(lines) - within, 0), len(lines))):
        line = lines[n][:_SHORT]
        if wording.OTHER_FRAME.match(line):
            above = (each for each in reversed(lines[:n]) if "Error" in each or "Exception" in each)
            return next((each for each in above if not wording.OTHER_FRAME.match(each[:_SHORT])), "")
        if wording.EXCEPTION.match(line) or wording.PYTHON_EXCEPTION.match(line):
            frames = lines[max(n - _FRAME, 0) : n]
            if any(wording.PYTHON_FRAME.match(frame[:_SHORT]) for frame in frames):
                return lines[n]
    return ""


def _complaint(lines: list[str], action: Action) -> str:
    """By convention, a program that complains gives its own name first, in whatever language."""
    for line in (lines[-1], lines[0]):
        speaker = _SPEAKER.match(line)
        if not speaker:
            continue
        name, is_plain = speaker[1], bool(_refusal(line[:_SHORT]))
        is_verdict = line is lines[-1] or len(lines) <= _FEW
        if not is_plain and (not is_verdict or wording.REMARK.search(line[:_SHORT])):
            continue
        if name == action.program:
            return line
        if _from_shell(line):
            if is_verdict and (_from_shell(lines[0]) or not shows_content(action)):
                return line
        elif name in action.body and any(name in (c.program, *c.wrappers) for c in action.commands):
            return line
    return ""


def _from_shell(line: str) -> bool:
    speaker = _SPEAKER.match(line)
    return speaker is not None and (speaker[1] in SHELLS or speaker[2] is not None)


def _is_quoted(error: str, lines: list[str], action: Action) -> bool:
    """Whether the words are those of a file, a search result or the action itself, and not of the tool."""
    if _is_echo(error, action):
        return True
    if not shows_content(action):
        if action.scripts:
            return len(lines) > 1 and all(_LISTS.fullmatch(command.program) for command in action.commands)
        return _is_in_passing(error) and any(map(_LOOKS_UP.fullmatch, _verbs(action)))
    if action.scripts and not action.program.startswith(("open", "view", "read", "search", "show")):
        paths = (path for command in action.commands for path in command.paths)
        is_its_own = error.startswith("The system cannot") or any(path in error for path in paths)
        return len(lines) > 1 or not is_its_own
    # A tool that cannot show something says so at once. If it says more, it names what it was given.
    if len(lines) == 1:
        return _is_in_passing(error) or _HIT.match(error) is not None
    if error != lines[0] or not _opening(error):
        return True
    given = (text for _, _, text in action.arguments if len(text) > _FEW)
    is_brief = len(lines) <= _FEW and not _prints_file(action)
    return not (is_brief or _is_heading(error) or any(text in error for text in given))


def _is_echo(error: str, action: Action) -> bool:
    """Whether the words of failure are the action's own, as in the title of a commit or a ticket."""
    if action.scripts and len(error) > _QUOTE and error in action.body:
        return True
    found = None if _opening(error) else _refusing(error[:_SHORT])
    if not found or found[0] not in action.body:
        return False
    given = [argument for command in action.commands for argument in command.arguments]
    rest = error
    for text in given or [text for _, _, text in action.arguments]:
        if found[0] in text and len(text) > len(found[0]):
            rest = rest.replace(text, "")
    return rest != error and not _refusal(rest[:_SHORT])


def _is_heading(line: str) -> bool:
    """As "ERROR:" is, on a line of its own."""
    return line.endswith(":") and " " not in line


def _is_in_passing(line: str) -> bool:
    return not _opening(line) and not _refusing(wording.IN_PASSING.sub("", line[:_SHORT]))


def shows_content(action: Action) -> bool:
    """Whether all that it does is to print files or the results of a search."""
    if not action.scripts:
        return any(map(_PRINTS_CONTENT.fullmatch, _verbs(action)))
    verbs = [verb for verb in map(_verb, action.commands) if not _LISTS.fullmatch(verb)]
    return bool(verbs) and all(map(_PRINTS_CONTENT.fullmatch, verbs))


def is_search(action: Action) -> bool:
    """Whether it ends with a program for which the exit code 1 means "no match" or "they differ"."""
    return any(_SEARCHES.fullmatch(command.program) for command in action.commands[-1:])


def _prints_file(action: Action) -> bool:
    if not action.scripts:
        return any(map(_PRINTS_FILE.fullmatch, _verbs(action)))
    verbs = [command.program for command in action.commands if command.program != "cd"]
    return bool(verbs) and all(map(_PRINTS_FILE.fullmatch, verbs))


@lru_cache(maxsize=1024)
def _is_editor(program: str) -> bool:
    return not _EDITS.isdisjoint(name_parts(program))


def _verb(command: Command) -> str:
    if command.program in ("git", "docker", "kubectl") and command.operands:
        return command.operands[0]
    return next(iter(name_parts(command.program)), "") if "_" in command.program else command.program


def _verbs(action: Action) -> list[str]:
    """The words of a tool's name, as in read_file or readFile, and of an editor's `command`."""
    if action.kind != "call":
        return []
    commands = [text for _, name, text in action.arguments if name == "command"]
    verbs = name_parts(" ".join([*action.tools, *commands]))
    return [verb for verb in verbs if verb != "search" or "replace" not in verbs]


def _likeliest(result: str, lines: list[str]) -> str:
    if record := _record(result):
        lines = _lines(_message(record, (*_MESSAGE_KEYS, *_OUTPUT_KEYS))) or lines
    lines = [line.strip() for line in lines if not wording.EXIT_LINE.match(line)]
    for test in (wording.EXCEPTION.match, _is_last_word, _opening, _refusing):
        for line in reversed(lines):
            if test(line[:_SHORT]):
                return line
    return lines[-1] if 0 < len(lines) <= _FEW else ""


@by_text
def _is_crash(line: str) -> bool:
    return wording.CRASH_LINE.match(line) is not None


def _is_last_word(line: str) -> bool:
    return _is_crash(line) or bool(wording.TALLY.match(line))


def _record(output: str) -> dict[Any, Any] | None:
    """A result that is one object, and may have a field for its outcome."""
    return _as_record(output) if output.startswith(("{", "[{")) and len(output) <= _RECORD else None


@lru_cache(maxsize=8)
def _as_record(output: str) -> dict[Any, Any] | None:
    if not _OUTCOME_FIELD.search(output):
        return None
    if output.startswith("["):  # a list that holds nothing but an error
        value = value_of(output[1:-1]) if output.startswith("error", 3) else None
    else:
        value = value_of(output)
    return value if isinstance(value, dict) else None


def _in_record(record: dict[Any, Any]) -> str:
    fields = {str(key).lower().replace("_", ""): value for key, value in record.items()}
    status = fields.get("status", fields.get("statuscode", fields.get("code")))
    error = fields.get("error") or fields.get("errors") or fields.get("exception") or fields.get("iserror")
    if fields.get("ok") is True or fields.get("success") is True:
        error = None  # a count or a list of what it found
    if type(status) is int and status not in (0, 200) and len(fields) <= 3:  # a service's own code
        error = error or _refusal(_message(record, _MESSAGE_KEYS)[:_SHORT])
    if (
        (error and str(error).lower() not in ("none", "null", "false", "0"))
        or any(fields.get(key) is False for key in ("ok", "success", "succeeded"))
        or (type(status) is int and 400 <= status < 600)
        or str(status).lower() in _FAILED_STATES
        # A record with an id tells of a job or a payment that has failed, and was fetched well.
        or (status == "failed" and not any(key.endswith("id") for key in fields))
    ):
        message = _lines(_message(record, _MESSAGE_KEYS))
        return _raised(message, len(message)) or next(iter(message), str(record))
    return ""


def _message(record: dict[Any, Any], keys: tuple[str, ...]) -> str:
    for key in keys:
        value = record.get(key)
        if isinstance(value, list) and value:
            value = value[0]
        if isinstance(value, dict):
            value = value.get("message") or value.get("msg") or str(value)
        if isinstance(value, str) and value.strip():
            return value
    return ""
