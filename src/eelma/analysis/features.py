"""Which listed steps are near-duplicates, by their text alone."""

import re
from collections.abc import Hashable
from typing import NamedTuple, Self

from eelma.analysis.attempts import attempt
from eelma.analysis.grouping import ALIKE, Terms, ends, likeness, terms
from eelma.analysis.setbacks import without_ids
from eelma.episode import Episode
from eelma.text import actions

# An e-mail address, a host in a URL, or a long code such as an account's number.
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w.-]+|(?:://|www\.)[\w.-]+|\b(?=[^\W\d]{0,40}\d)[^\W_]{10,}\b")


class Features(NamedTuple):
    name: Hashable  # the tools, with the program if there is a command line
    called: frozenset[str]  # the tools, unless the result has no part or a tool does many things
    addresses: Terms
    action: Terms
    result: Terms

    @classmethod
    def of(cls, episode: Episode, t: int, action_alone: bool) -> Self:
        """Where the action alone decides the value, its ids count: another recipient is another finding."""
        action, tried = ends(episode.steps[t].action or ""), attempt(episode, t)
        if action_alone:
            return cls(tried.name, frozenset(), _addresses(action), terms(action), frozenset())
        result = ends(episode.steps[t + 1].observation)
        texts = terms(without_ids(action)), terms(without_ids(result))
        if tried.is_call and not tried.words:
            return cls(tried.name, frozenset(actions.parse(action).tools), frozenset(), *texts)
        # A shell's last line is its prompt, and another account there is another finding too.
        return cls(tried.name, frozenset(), _addresses(result.rstrip().rpartition("\n")[2]), *texts)

    def duplicates(self, other: Self, same_bits: bool) -> bool:
        """A measure that gives two calls of one tool the very same bits has seen one thing in both."""
        if same_bits and self.called & other.called:
            return True
        if self.name != other.name:
            return False
        if self.addresses != other.addresses and likeness(self.addresses, other.addresses) < ALIKE:
            return False
        return max(likeness(self.action, other.action), likeness(self.result, other.result)) >= ALIKE


def _addresses(text: str) -> Terms:
    return frozenset(map(hash, _ADDRESS.findall(text.lower())))
