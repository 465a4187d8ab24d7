"""Which values that were used as a secret are plainly public elsewhere in the logs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby

from eelma.episode import Step
from eelma.lazy import regex
from eelma.masking import exchanges
from eelma.masking.finding import Known
from eelma.masking.values import compiled, is_address, lowered

_NAME = regex(r"[A-Za-z]+(?:[._-][A-Za-z]+)*\d{0,2}\$?")
_WORD = regex(r"[A-Za-z][a-z]{1,14}(?:[._-][a-z]+)*")
_BEFORE_NAME = r"""(?:[ ]-[ul][ ]|\buser(?:name:|(?:name)?(?:["']:|[ ]?=))[ ]?|\w\\{1,2}|/home/|/s?bin/
    |\b(?:su|ssh|sudo|import|class|def)[ ]|\bself\.|uid=\d{1,9}\()["']?\Z"""
_AFTER_NAME = regex(r" = \w|\\{1,2}(?![nrtux])\w|\.(?:local|internal|lan)\b", re.IGNORECASE)
_AFTER_PROGRAM = regex(r" [-/{]|\(| \w+\.\w")
_IN_SCRIPT = regex(r"""(?:(?:command|cmd)["']: ?["']|&& |\| )\Z""")
_BEFORE, _AFTER = regex(r"[^\W\d]+ \Z"), regex(r" [^\W\d]+|[.,](?!\S)")  # in a sentence
_USES = 6  # by other episodes, in different sentences or as a command, from which a word is an ordinary one


class Public:
    """Only a value with the form of a word, a name or an address can be public. Its uses decide."""

    def __init__(self) -> None:
        self.doubted = Known()
        self.names: set[str] = set()  # of programs, accounts, paths and addresses: secret in no episode
        self.words: set[str] = set()  # secret only in the episodes that use them as one
        self._uses: dict[str, set[object]] = defaultdict(set)

    def doubt(self, secret: str) -> None:
        if _NAME.fullmatch(secret) or is_address(secret):
            self.doubted.update([secret])

    def read(self, steps: Sequence[Step], own: Known) -> None:
        """Learn from steps of an episode whose secrets are `own`."""
        if not self.doubted:
            return
        for _, seen in groupby((step.observation for step in steps), str.isascii):  # ASCII is quicker to read
            self._read("\n".join(seen), own)
        if not any(self.doubted.places("\n".join([step.action or "" for step in steps]))):
            return
        for step in steps:
            if step.action and not exchanges.answers_prompt(step.action, step.observation):
                self._read(step.action, own, step.observation)

    def _read(self, text: str, own: Known, seen: str | None = None) -> None:
        for start, end, alone in self.doubted.places(text):
            value = lowered(text[start:end])
            if value in self.names or not alone:
                continue
            before = text[max(0, start - 20) : start]
            is_program = seen is not None and (
                _AFTER_PROGRAM.match(text, end)
                if not start
                else _IN_SCRIPT.search(before) and text[end : end + 1] == " "
            )
            is_name = compiled(_BEFORE_NAME).search(before) or _AFTER_NAME.match(text, end)
            if is_program or is_name or (is_address(value) and value not in own):
                self.names.add(value)
            elif value not in own and value not in self.words and _WORD.fullmatch(text, start, end):
                self._count(value, text, before, end, seen)

    def _count(self, value: str, text: str, before: str, end: int, seen: str | None) -> None:
        uses = self._uses[value]
        if seen is not None and len(text.strip()) == len(value):
            if seen.rstrip().endswith(("$", "#")):  # a shell's prompt
                self.names.add(value)
            elif not seen.rstrip().endswith((":", "?")):
                uses.add(hash(seen))
        elif seen is None and (left := _BEFORE.search(before)) and (right := _AFTER.match(text, end)):
            uses.add((left[0], right[0]))
        if len(uses) >= _USES:
            self.words.add(value)
            del self._uses[value]
