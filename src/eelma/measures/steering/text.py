"""Texts as the words and phrases that they hold. Only hashes are kept, so no word of a log is saved."""

import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from eelma.encoders import checksums
from eelma.encoders.characters import Characters, Spans, chunks, tally
from eelma.encoders.hashes import Batch, Hashes, count_some
from eelma.encoders.tokens import ALPHABET, PLAIN
from eelma.measures.steering.settings import SteeringSettings, split
from eelma.stats.arrays import Flags, Floats, Ints, summing
from eelma.steps.words import plain

_ELEMENT_ID = re.compile(r"\n[ \t]*+\[\w{1,8}\]")
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, as in Fibonacci hashing


class Phrases:
    """The runs of up to `longest` words in each line. Each distinct line is read once.

    A whole text counts as a phrase too, so that a board or a map without words is told apart. It stands in a
    line of its own, after the others.
    """

    def __init__(self, texts: Sequence[str], longest: int, settings: SteeringSettings) -> None:
        self.settings, self._longest = settings, longest
        lines, held = tally(_lines(text, settings) for text in texts)
        found = (_words(lines, span, settings) for span in chunks(np.fromiter(map(len, lines), np.int64)))
        self._line, self._word = map(np.concatenate, zip(*found, strict=True))
        wordless = held @ np.bincount(self._line, minlength=len(lines)) == 0
        whole = np.flatnonzero((wordless | (longest > 1)) & np.array(list(map(bool, texts)), bool))
        self._whole = len(lines) + np.arange(len(whole)), ~_hashed(texts[number] for number in whole.tolist())
        self.lines = sparse.hstack([held.sign(), summing(whole, len(texts))], "csr")  # [text, line]

    def present(self, hashes: Hashes) -> sparse.csr_array:
        """[text, phrase]: 1 where a text holds one of these phrases, which are sorted."""
        return self._present(self._every(), hashes)

    def _every(self) -> Iterator[Batch]:
        yield from (self._whole, (self._line, phrase := self._word))
        for more in range(1, self._longest):
            phrase = phrase[:-1] * _MIXER + self._word[more:]
            yield self._line[more:], phrase, self._line[more:] == self._line[: len(phrase)]

    def _present(self, found: Iterable[Batch], hashes: Hashes) -> sparse.csr_array:
        present = self.lines @ count_some(found, self.lines.shape[1], hashes)
        present = present.tocsc().tocsr()  # a quick sort
        present.data[:] = 1
        return present

    def commonest(self, weight: Floats, barred: Flags, most: int) -> tuple[Hashes, sparse.csr_array]:
        """The `most` heaviest phrases that weigh over 1 and stand in no barred line, and `present` of them.

        A phrase weighs no more than its parts, so only heavy ones are extended (Agrawal and Srikant, 1994).
        """
        kept, weights, found, least = np.zeros(0, np.uint64), np.zeros(0), [], 2

        def heavy(line: Ints, phrase: Hashes) -> Flags:
            nonlocal kept, weights, least
            hashes, number = np.unique(phrase, return_inverse=True)
            total = np.bincount(number, weight[line])
            allowed = total >= least
            allowed[number[barred[line]]] = False
            kept, weights = np.append(kept, hashes[allowed]), np.append(weights, total[allowed])
            best = np.lexsort((kept, -weights))[:most]
            kept, weights = kept[best], weights[best]
            least = weights[-1] if len(best) == most else least
            is_heavy = (total >= least)[number]
            found.append((line[is_heavy], phrase[is_heavy]))
            return np.asarray(is_heavy)

        heavy(*self._whole)
        start, phrase = np.arange(len(self._word)), self._word
        for length in range(1, self._longest + 1):
            line = self._line[start]
            is_heavy = heavy(line, phrase)
            adjoins = (np.diff(start) == 1) & (np.diff(line) == 0)
            goes_on = np.flatnonzero(is_heavy[:-1] & is_heavy[1:] & adjoins)
            start = start[goes_on]
            phrase = phrase[goes_on] * _MIXER + self._word[start + length]
        hashes = np.unique(kept)
        return hashes, self._present(found, hashes)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The phrases that recur across episodes. It reads no task, so it can be shared by all folds."""

    hashes: Hashes
    idf: Floats

    @classmethod
    def fit(
        cls, phrases: Phrases, uses: sparse.csr_array, observations: Ints, most: int
    ) -> tuple[Self, sparse.csr_array]:
        """`uses` is [episode, text]. At `most` so many phrases are kept. Also where they are present."""
        seen, settings = phrases.lines[np.unique(observations)], phrases.settings
        everywhere = seen.sum(0) >= max(settings.boilerplate * seen.shape[0], settings.boilerplate_texts)
        hashes, present = phrases.commonest(phrases.lines.T @ uses.sign().sum(0), everywhere, most)
        episodes = np.diff((uses @ present).tocsc().indptr).astype(uses.dtype)
        recurs = episodes > 1
        return cls(hashes[recurs], np.log((uses.shape[0] + 1) / (episodes[recurs] + 0.5))), present[:, recurs]

    def vectors(self, phrases: Phrases) -> sparse.csr_array:
        return self.unit(phrases.present(self.hashes))

    def unit(self, present: sparse.csr_array) -> sparse.csr_array:
        """TF-IDF vectors of length 1."""
        entries = self.idf.astype(np.float32)[present.indices] * present.data
        return normalised(sparse.csr_array((entries, present.indices, present.indptr), present.shape))


def normalised(rows: sparse.csr_array) -> sparse.csr_array:
    """Each row at length 1, unless it is empty."""
    lengths = np.sqrt(rows.power(2).sum(1))
    return sparse.csr_array(sparse.diags_array((1 / lengths.clip(1e-12)).astype(np.float32)) @ rows)


def _lines(text: str, settings: SteeringSettings) -> list[str]:
    if len(text) > settings.characters:
        half = settings.characters // 2
        text = f"{text[:half]}\n{text[-half:]}"
    if text.count("\n") >= settings.page_lines:
        text = _ELEMENT_ID.sub("\n", f"\n{text}")[1:]
    return text.split("\n")


def _hashed(texts: Iterable[str]) -> Hashes:
    return np.fromiter((zlib.crc32(text.encode(errors="replace")) for text in texts), np.uint64)


def _words(lines: list[str], span: slice, settings: SteeringSettings) -> tuple[Ints, Hashes]:
    """The line and the `_hashed` value of each word. In ASCII, NumPy finds those that `split` would."""
    is_usual = settings.split is split  # and not the rule of a saved estimator

    def spaced(line: str) -> str:
        return (
            read.lower() if is_usual and (read := plain(line)).isascii() else " ".join(settings.split(line))
        )

    text = Characters(list(map(spaced, lines[span])), ALPHABET)
    inside, joints = text.are(PLAIN) | (text.points > 127), Spans.of(text.points == ord("_"))
    inside |= text.inside(joints.only(inside[joints.starts - 1] & inside[joints.ends] | (not is_usual)))
    spans = Spans.of(inside)
    return span.start + text.line(spans.starts), checksums.of_spans(text, spans, inside) >> np.uint64(32)
