"""How empowerment cuts text into tokens. Saved weights depend on these rules: a change is a new format.

They are features of a model, and unlike `eelma.steps.words` they keep signs, marks and the ends of clauses.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import count, pairwise
from typing import TypeVar

import numpy as np
from scipy import sparse

from eelma.encoders.characters import Alphabet, Characters, Spans, chunks, ones, tally
from eelma.stats.arrays import Flags, Ints

T = TypeVar("T")

MASK = "§"  # stands for a value that never recurs

# Classes of characters.
WORDY, LETTER, DECIMAL, SPACE = r"\w", r"[^\W\d_]", r"\d", r"\s"
PLAIN, DIGIT = "[A-Za-z0-9]", "[0-9]"
JOINER, SEPARATOR, STOP = "[./@:-]", "[{};|\n]", "[.!?]"
IDEOGRAPH = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"  # of scripts without spaces
SILENT = r"""[^\S\n]|[,:'"=().\\]"""
ALPHABET = Alphabet(WORDY, LETTER, DECIMAL, SPACE, PLAIN, DIGIT, JOINER, SEPARATOR, STOP, IDEOGRAPH, SILENT)

# What may be an identifier: a word, or words joined as in a file name, a path, an address or a URL.
TOKEN = re.compile(rf"[\w{MASK}]+(?:{JOINER}+[\w{MASK}]+)*")

# What a critic matches between an action and an observation.
WORD = re.compile(r"\w+")

Found = tuple[Ints, list[str]]  # where each line begins among some strings, and then their end; the strings


def in_tokens(text: Characters, wordy: Flags) -> Flags:
    """Where `TOKEN` matches, given the characters that count as parts of words."""
    joiners = Spans.of(text.are(JOINER) & ~wordy)
    return wordy | text.inside(joiners.only(wordy[joiners.starts - 1] & wordy[joiners.ends]))


class Lines:
    """Some texts as their distinct lines. Long texts share most of theirs, so each is read once."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.lines, self.held = tally(text.split("\n") for text in texts)  # [text, line]

    def chunks(self) -> Iterator[list[str]]:
        return (self.lines[span] for span in chunks(np.fromiter(map(len, self.lines), np.int64) + 1))

    def joined(self, lines: list[str]) -> list[str]:
        """The texts, with these in the place of their lines."""
        return list(map("\n".join, _sliced(lines, self.held.indices, self.held.indptr)))

    def gathered(self, line: list[int], items: list[T]) -> Iterator[Sequence[T]]:
        """For each text, the items of its lines. They are given in the order of their `line`."""
        bounds = np.searchsorted(line, np.arange(len(self.lines) + 1))
        used = ones(np.arange(len(items)), bounds, len(items))[self.held.indices]
        return _sliced(items, used.indices, used.indptr[self.held.indptr])

    @cached_property
    def tokens(self) -> tuple[list[str], sparse.csr_array]:
        """What `TOKEN` matches in the lines in lower case, and [line, token]."""
        return by_line(map(_lowered, self.chunks()))

    @cached_property
    def words(self) -> tuple[list[str], sparse.csr_array]:
        """What `WORD` matches in the texts in lower case, and [text, word], which is 1 where it does."""
        tokens, in_line = self.tokens
        words, in_token = tally(map(WORD.findall, tokens))
        return words, (self.held @ in_line @ in_token).sign()


def _lowered(lines: list[str]) -> Found:
    text = Characters(list(map(str.lower, lines)), ALPHABET)
    inside = in_tokens(text, text.are(WORDY) | (text.points == ord(MASK)))
    return Spans.of(inside).starts.searchsorted(text.breaks), text.words(inside)


def _sliced(items: list[T], numbers: Ints, bounds: Ints) -> Iterator[Sequence[T]]:
    chosen = tuple(np.fromiter(items, object, len(items))[numbers].tolist())
    return (chosen[start:end] for start, end in pairwise(bounds.tolist()))


def by_line(found: Iterator[Found]) -> tuple[list[str], sparse.csr_array]:
    """The distinct strings, and [line, string]."""
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    columns, counts = [np.zeros(0, np.int32)], [np.zeros(1, np.int64)]
    for bounds, strings in found:
        columns.append(np.fromiter(map(numbers.__getitem__, strings), np.int32, len(strings)))
        counts.append(np.diff(bounds))
    return list(numbers), ones(np.concatenate(columns), np.concatenate(counts).cumsum(), len(numbers))
