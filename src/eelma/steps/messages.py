"""An error message without what varies in it: the program that printed it, and its ids, names and numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from eelma.digests import digest
from eelma.lazy import regex
from eelma.steps import outcomes, wording
from eelma.steps.parser import ParsedStep
from eelma.steps.words import UNSPACED, without_ids

ANY = "<*>"  # stands for a value
_WORDS = 16  # that tell a message from others
_NAME = 3  # characters: a shorter argument turns up in a message by chance

# What the system says, in whatever sentence a program wraps it.
_SYSTEM = regex(
    r"""(?:^|[:\]]\ |\()
    (no\ such\ file\ or\ directory | permission\ denied | (?:is|not)\ a\ directory | file\ exists
      | directory\ not\ empty | operation\ not\ permitted | read-only\ file\ system | broken\ pipe
      | no\ space\ left\ on\ device | connection\ (?:refused|timed\ out|reset\ by\ peer) | no\ route\ to\ host
      | network\ is\ unreachable | address\ already\ in\ use | name\ or\ service\ not\ known
      | argument\ list\ too\ long)(?:[:),]|\ \(os|\.?$)""",
    re.IGNORECASE | re.VERBOSE,
)
_NO_PROGRAM = regex(r"command not found: (\S+)|(?<!\S)(\S+): (?:command )?not found$")
# Who speaks: a label such as "Error:", or programs and places in lower case, as in "bash: line 3:".
_SPEAKERS = regex(
    r"(?:(?:[a-z/.~-][^\s:]{0,120}(?::\d+){0,2}|line \d+|\d+|(?i:error|fatal)(?: \w+ing \w+)?): |\[.\] )*+"
)
_TAG = regex(r"^<\w*error>|</\w*error>$")
_EXCEPTION = regex(r"(?:\w+\.)*+([A-Z]\w+)(?=:|$)")
_WORD = regex(
    rf"""(?<![a-zA-Z])[(\[]?(?:'.*?'(?!\w)|".*?"|`.*?[`']|‘.*?’|“.*?”|«.*?»|„.*?“)[^\s{UNSPACED}]*
      | 「.*?」 | \[[^\[\]]*\]\S* | [{UNSPACED}]+ | [^\s{UNSPACED}]+""",
    re.VERBOSE,
)
_VALUE = regex(r"""\d|[/\\@=]|\w[._]\w|^\W*['"`‘“«„「\[{#$]|^--?\w""")
_PHRASE = regex(r"""['"‘“][a-z]+(?: [a-z]+)+['"’”]""")  # wording, unless it comes from the action
_CODE = regex(r"\W*(?:[A-Z]+(?:_[A-Z]+)+|[45]\d\d)\W*")  # names a failure, as ACCESS_DENIED and 404 do


class Message(NamedTuple):
    words: tuple[str, ...]  # as the log has them. The words of one value are joined.
    template: tuple[str, ...]  # the same in lower case, with ANY for each value

    @property
    def digest(self) -> str:
        return digest(" ".join(self.template))


def error_of(step: ParsedStep) -> str | None:
    """Why a step failed, or one of its calls. None if none did, or if a search only found nothing."""
    if step.failed:
        is_search = not step.error and step.exit_code == 1 and outcomes.is_search(step.request)
        return None if is_search else step.error
    if step.action.several and step.result and any(call.failed for call in step.calls):
        return outcomes.explain(step.result, step.request)[1]
    return None


def message_of(step: ParsedStep) -> Message | None:
    error = error_of(step)
    if error is None:
        return None
    if not error:
        code = f" with exit code {step.exit_code}" if step.exit_code else ""
        who = "a script" if len(step.request.commands) > 1 else step.request.program
        return _fixed(f"({who} failed{code})")
    given = [text for _, _, text in step.request.arguments] if step.request.kind == "call" else []
    given += [phrase[1:-1] for phrase in _PHRASE.findall(error) if phrase[1:-1] in step.request.body]
    return _message(error, tuple(text for text in given if len(text) >= _NAME and text in error))


def counts(episodes: Iterable[Sequence[ParsedStep]]) -> Counter[str]:
    """By the digest of each message, the runs that met it. Under the empty name, the steps of all runs."""
    found: Counter[str] = Counter()
    for steps in episodes:
        found.update({message.digest for message in map(message_of, steps) if message})
        found[""] += len(steps)
    return found


def _fixed(text: str) -> Message:
    return Message((text,), (text.lower(),))


@lru_cache(maxsize=4096)
def _message(error: str, given: tuple[str, ...]) -> Message:
    """A word that the action has `given` to its tool is a value, whatever it looks like."""
    error = _TAG.sub("", error) or error
    if system := _SYSTEM.search(error):
        return _fixed(system[1])
    if missing := _NO_PROGRAM.search(error):
        words = [f"{missing[1] or missing[2]}:", "command", "not", "found"]
        return Message(tuple(words), (words[0].rpartition("/")[2][:-1], *words[1:]))
    if wording.TESTS_FAILED.search(error):
        return _fixed("(tests failed)")
    if not (exception := _EXCEPTION.match(error)) or exception[0].lower() in ("error", "fatal"):
        speakers = _SPEAKERS.match(error)
        error = error[speakers.end() if speakers else 0 :] or error
    elif exception[1] == "AssertionError":  # what follows is the test's own
        return _fixed(exception[1])
    else:
        error = error[exception.start(1) :]
    echoes = [found.span() for text in given for found in re.finditer(rf"\b{re.escape(text)}\b", error)]
    words, template = [], list[str]()
    for word in _WORD.finditer(error):
        is_echo = any(start < word.end() and word.start() < end for start, end in echoes)
        is_wording = not _VALUE.search(word[0]) or _CODE.fullmatch(word[0]) or _PHRASE.match(word[0])
        is_value = is_echo or not is_wording
        if is_value and template[-1:] == [ANY]:
            words[-1] += f" {word[0]}"
        else:
            words.append(word[0])
            template.append(ANY if is_value else word[0].lower().rstrip(".,"))
        if len(words) == _WORDS or (len(words) > 1 and word[0].endswith((".", ";", "。"))):
            break
    return Message(tuple(words), (without_ids(words[0]),) if template == [ANY] else tuple(template))
