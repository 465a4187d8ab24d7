"""Finding the identifiers in a line of text, and what the line says about each.

`room 1037` names a place that many episodes visit. `order W985440`, a timestamp or a nonce means nothing
outside its own episode. Form does not tell the two apart, so recurrence does. Saved estimators depend on
these rules: a change is a new format.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from eelma.digests import Words
from eelma.encoders import tokens
from eelma.encoders.characters import Characters, Spans
from eelma.encoders.tokens import ALPHABET, MASK, TOKEN, Lines, by_line, in_tokens
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.stats.arrays import Flags, Ints, numbered, occurring

# A code is a run of three or more characters that holds a digit. Shorter ones always recur.
_CODE = re.compile(
    r"""(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(
        [0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
      | (?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?Z?
      | \d{4}-\d\d-\d\d
      | \d+\.\d+[A-Za-z]*
      | [A-Za-z0-9]{3,}
    )(?![A-Za-z0-9])""",
    re.VERBOSE,
)
_SLOT_REACH = 60  # characters before a code in which the word of its slot is sought

# The ways in which a page or a menu numbers what it offers: [12], (b), 3., id="e7", #41.
_LABEL = re.compile(
    r"""^[ \t*-]*(?:\[(\w{0,12})\]|\(?(\d{1,3}|[A-Za-z])\)|(\d{1,3})\.(?=\s))
      | \b(?:id|ref|bid|uid|index)\s*=\s*["']?([\w-]+)
      | (?<![\w&])\#(\d{1,4})\b""",
    re.VERBOSE,
)
# A line with a label matches one of these, which are far faster to seek.
_LABEL_SIGNS = (r"\n[ \t*-]*+(?:\[\w*+\]|\(?\w{1,3}+[.)])", r"id\s*=", r"ref\s*=", r"index\s*=", r"#\d")
_LEADING_LABEL = re.compile(r"^([ \t*-]*\[)([A-Za-z]{0,3}\d+|)(?=\])", re.MULTILINE)
_PAGE_LABELS = 20  # with this many labelled lines, a text is a page and its labels are arbitrary

_JSON = re.compile(r'[\s\[]*\{\s*"')
_RECORD_END = re.compile(r"(\},)\s")
_YAML_ITEM = re.compile(r"^( *)- \w+: .*(?:\n\1  \w+: .*)+", re.MULTILINE)
_ELEMENT_END = re.compile(r"(</\w+>|/>)[ \t]*(?=<\w)")
_ELEMENTS = re.compile(r">[ \t]*<\w")  # which is far faster to seek

_FIELD = re.compile(r"""["']([A-Za-z_]\w*+)["'][^\S\n]*+:""")
_WORD = re.compile(r"[^\W\d_]{2}")
_TERSE = 6  # a rare word among at most this many common ones is a name, and not prose
_ABOUT = 16  # tokens kept of what a line says about an identifier


class _Codes(NamedTuple):
    spans: Spans
    bounds: Ints  # where each line begins among them
    names: list[str]  # each as "slot code"

    @classmethod
    def of(cls, text: Characters) -> Self:
        runs, digits = Spans.of(text.are(tokens.PLAIN)), Spans.of(text.are(tokens.DIGIT))
        starts, ends = runs.only(occurring(runs.ends.searchsorted(digits.starts)))
        # A run that ends plainly is a code if it is long enough. Only the others need the pattern.
        further = text.are(tokens.JOINER, ends)
        further[further] = text.are(tokens.WORDY, ends[further] + 1)
        further |= text.are(tokens.DECIMAL, ends)
        ends, reached = np.where(ends - starts > 2, ends, starts), 0
        for number, start in zip(np.flatnonzero(further).tolist(), starts[further].tolist(), strict=True):
            if start >= reached and (found := _CODE.match(text.text, start)):
                ends[number] = reached = found.end()
        swallowed = starts < _before(np.maximum.accumulate(ends))
        spans = Spans(starts, ends).only((ends > starts) & ~swallowed)
        names = zip(text.texts(_slots(text, spans)), text.texts(spans), strict=True)
        bounds = spans.starts.searchsorted(text.breaks)
        return cls(spans, bounds, [f"{slot.lower()} {code}" for slot, code in names])


def _before(values: Ints) -> Ints:
    """For each value the one before it, or 0."""
    return np.append(0, values)[:-1]


def _slots(text: Characters, codes: Spans) -> Spans:
    """For each code, the word just before it, or else the slot of the code before it in its line."""
    words = Spans.of(text.are(tokens.LETTER) & ~text.inside(codes))
    last = words.ends.searchsorted(codes.starts, "right")
    line_start = text.breaks[text.line(codes.starts)]
    limit = np.maximum(codes.starts - _SLOT_REACH, line_start)
    starts, ends = np.maximum(np.append(0, words.starts)[last], limit), np.append(0, words.ends)[last]
    found = ends > np.maximum(limit, _before(codes.ends))
    own = found | (line_start >= _before(codes.ends))  # the first code of a line inherits nothing
    return Spans(starts, np.where(found, ends, starts)).only(np.flatnonzero(own)[own.cumsum() - 1])


class Coded(Lines):
    """Lines with their codes, which are found once both to learn a vocabulary and to read them by it."""

    def __init__(self, texts: Sequence[str]) -> None:
        super().__init__([text.replace(MASK, " ") for text in texts])

    @cached_property
    def codes(self) -> list[_Codes]:
        """For each chunk."""
        return [_Codes.of(Characters(lines, ALPHABET)) for lines in self.chunks()]

    def with_fresh(self, vocabulary: "Vocabulary") -> Iterator[tuple[Characters, Spans]]:
        """Each chunk, with those of its codes that do not recur."""
        for lines, codes in zip(self.chunks(), self.codes, strict=True):
            recurs = _test(vocabulary.codes.__contains__, codes.names)
            yield Characters(lines, ALPHABET), codes.spans.only(~recurs)


def _test(test: Callable[[str], bool], strings: Iterable[str]) -> Flags:
    return np.fromiter(map(test, strings), bool)


@dataclass(frozen=True)
class Vocabulary:
    codes: Words  # those that recur, each as "slot code"
    tokens: Words  # those that are not rare, in lower case

    @classmethod
    def fit(cls, texts: Coded, clusters: sparse.csr_array) -> Self:
        """`clusters` is [cluster, text]. Repeats within a cluster prove nothing, and count once."""
        lines = clusters @ texts.held

        def spread(strings: list[str], in_line: sparse.csr_array) -> Iterator[tuple[str, int]]:
            return zip(strings, np.bincount((lines @ in_line).indices).tolist(), strict=True)

        slots: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for name, count in spread(*by_line((codes.bounds, codes.names) for codes in texts.codes)):
            slots[name.partition(" ")[0]][name] = count
        common = max(HYPER.rare, HYPER.rare_share * clusters.shape[0])
        return cls(
            frozenset(name for counts in slots.values() for name in _recurring(counts)),
            frozenset(token for token, count in spread(*texts.tokens) if count >= common),
        )

    def mask(self, texts: Sequence[str]) -> list[str]:
        """The texts with each fresh code masked."""
        coded = Coded(texts)
        return coded.joined(
            [line for text, fresh in coded.with_fresh(self) for line in text.replaced(fresh, MASK)]
        )

    def is_rare(self, token: str) -> bool:
        return len(token) > 2 and token.lower() not in self.tokens


def _recurring(counts: dict[str, int]) -> list[str]:
    """The values of one slot that are worth keeping, given how many clusters hold each."""
    total = sum(counts.values())
    mean = total / len(counts)
    novelty = sum(count == 1 for count in counts.values()) / total  # Good-Turing: the next value is new
    if novelty < HYPER.novelty and (len(counts) < HYPER.crowd or mean >= HYPER.familiar):
        return [code for code, count in counts.items() if count > 1]
    return [code for code, count in counts.items() if count >= HYPER.stands_out * mean]


# Its value; how it is shown, which is as a mask if it is a code; the words around it, such as "button Sign
# in"; and its family, which is its JSON field or else its form.
Identifier = tuple[str, str, str, str]
# A numbered offer's label, which is empty for an element of a page, and what it offers.
Offer = tuple[str, str]


class Reading(NamedTuple):
    template: str  # the text with a mask in the place of each identifier
    identifiers: Sequence[Identifier]
    offers: Sequence[Offer]


def arranged(text: str) -> tuple[str, list[str]]:
    """Text with what belongs together on one line. If it is a page, also its labels, which are taken out."""
    text = text.replace(MASK, " ").replace("\r\n", "\n")
    if "\n" in text and _JSON.match(text):
        text = _RECORD_END.sub("\\1\n", " ".join(line.strip() for line in text.split("\n")))
    elif _ELEMENTS.search(text):
        text = _ELEMENT_END.sub("\\1\n", text)
    if "- " in text and ":" in text:
        text = _YAML_ITEM.sub(lambda item: re.sub(r"\n\s+", ", ", item[0]), text)
    parts = _LEADING_LABEL.split(text) if "[" in text else [text]
    labels = parts[2::3]
    if len(labels) < _PAGE_LABELS:
        return text, []
    parts[2::3] = [""] * len(labels)
    return "".join(parts), labels


def read(texts: Coded, vocabulary: Vocabulary) -> list[Reading]:
    templates: list[str] = []
    identifiers: list[Identifier] = []
    lines: list[int] = []
    labelled: list[int] = []
    for text, fresh in texts.with_fresh(vocabulary):
        spans, found = _identifiers(text, fresh, vocabulary.tokens)
        identifiers += found
        lines += (text.line(spans.starts) + len(templates)).tolist()
        signs = [sign.start() + 1 for pattern in _LABEL_SIGNS for sign in re.finditer(pattern, text.text)]
        labelled += (np.unique(text.line(np.array(signs, np.int64))) + len(templates)).tolist()
        templates += text.replaced(spans, MASK)
    offers = _offers({number: texts.lines[number] for number in labelled}, vocabulary)
    by_text = texts.gathered(lines, identifiers), texts.gathered(list(offers), list(offers.values()))
    return list(map(Reading, texts.joined(templates), *by_text))


def _offers(lines: dict[int, str], vocabulary: Vocabulary) -> dict[int, Offer]:
    labels = {number: found for number, line in lines.items() if (found := _LABEL.search(line))}
    if not labels:
        return {}
    rests = [f"{lines[n][: found.start()]} {lines[n][found.end() :]}"[:400] for n, found in labels.items()]
    offers = {}
    for (number, found), rest in zip(labels.items(), vocabulary.mask(rests), strict=True):
        if _WORD.search(rest) or found[1] == "":
            words = [token for token in TOKEN.findall(rest) if token != MASK]
            offers[number] = found[found.lastindex or 0], " ".join(words[:_ABOUT])
    return offers


def _identifiers(text: Characters, fresh: Spans, common: Words) -> tuple[Spans, list[Identifier]]:
    """The fresh codes, and the rare tokens that are no keys and no mere words of prose."""
    masked, periods = text.inside(fresh), text.find(".")
    wordy = text.are(tokens.WORDY) | masked
    separators = text.are(tokens.SEPARATOR)
    separators[periods] = text.are(tokens.SPACE, periods + 1)
    cuts = np.flatnonzero(separators)  # between segments
    every = Spans.of(in_tokens(text, wordy))
    long = every.ends - every.starts > 2
    long[every.ends.searchsorted(fresh.starts, "right")] = False  # a token with a code in it is no name
    rare = every.only(long)
    rare = rare.only(~_test(common.__contains__, text.spaced(text.inside(rare)).lower().split()))
    size, rares = (np.diff(some.starts.searchsorted(cuts)) for some in (every, rare))
    terse = (size - rares <= np.maximum(_TERSE, 2 * rares))[cuts.searchsorted(rare.starts) - 1]
    fields = [found for found in _FIELD.finditer(text.text) if not masked[found.start() : found.end()].any()]
    keys = np.array([0, *(found.end() for found in fields)])
    names = rare.only(
        (terse | ~_test(str.isalpha, text.words(text.inside(rare)))) & ~np.isin(rare.ends + 2, keys)
    )

    spans = Spans(*(np.sort(np.append(*edges)) for edges in zip(fresh, names, strict=True)))
    values, coded = text.texts(spans), masked[spans.starts]
    families = {"id": 0, "n": 1}  # by form, and then the names of fields
    field = keys.searchsorted(spans.starts, "right") - 1  # the last one before it, if that is in its line
    field[keys[field] <= text.breaks[text.line(spans.starts)]] = 0
    family = np.array([0, *(families.setdefault(found[1], len(families)) for found in fields)])[field]
    family[(field == 0) & coded & ~_test(str.isupper, values) & ~_test(str.islower, values)] = families["n"]
    abouts, named = (
        _abouts(text, spans, family, cuts, wordy),
        map(list(families).__getitem__, family.tolist()),
    )
    shown = [MASK if is_code else value for value, is_code in zip(values, coded.tolist(), strict=True)]
    return spans, list(zip(values, shown, abouts, named, strict=True))


def _abouts(text: Characters, spans: Spans, family: Ints, cuts: Ints, wordy: Flags) -> list[str]:
    """A record describes its identifier as a whole. In a list of identifiers, each has its own item."""
    starts, ends = spans
    inside = in_tokens(text, wordy & ~text.inside(spans))
    place, segment = (words := Spans.of(inside)).starts.searchsorted, cuts.searchsorted(starts)
    first, last = cuts[segment - 1], cuts[segment]
    # The gaps on either side of each, which reach to its neighbours in the segment, and the nearest commas.
    left, right = np.maximum(first, _before(ends)), np.minimum(last, np.append(starts, cuts[-1])[1:])
    commas = np.concatenate([[0], text.find(","), cuts[-1:]])
    before, after = commas[commas.searchsorted(starts) - 1], commas[commas.searchsorted(ends)]

    def somewhere(flags: Flags) -> Flags:
        """For each identifier, whether this holds for any in its segment."""
        return np.bincount(segment, flags)[segment] > 0

    kind = numbered(segment, family)
    alone, listed = np.bincount(kind)[kind] == 1, ~somewhere((left > first) & (before < left))
    words_first = somewhere((left == first) & (place(left) < place(starts)))
    words_first &= somewhere((right == last) & (place(ends) == place(right)))
    begin = place(np.select([alone, listed, words_first], [first, np.maximum(left, before), left], ends))
    end = place(np.select([alone, listed, words_first], [last, np.minimum(right, after), starts], right))
    spaced, offsets = text.spaced(inside), np.append(0, (words.ends - words.starts + 1).cumsum())
    ranges = offsets[begin], (offsets[np.minimum(end, begin + _ABOUT)] - 1).clip(0)
    return [spaced[start:stop] for start, stop in zip(*map(np.ndarray.tolist, ranges), strict=True)]
