"""Reading many lines as arrays gives what the rules give when they are applied plainly, line by line.

Saved estimators were fitted by these rules, so the plain version must not change.
"""

import re
from collections import Counter
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from eelma.encoders import characters
from eelma.encoders.tokens import MASK, TOKEN, WORD, Lines
from eelma.measures.empowerment.identifiers import _CODE, _LABEL, Coded, Vocabulary, read

VOCABULARY = Vocabulary(frozenset({"the 123", " 1.5", "room w12"}), frozenset({"the", "room", "key", "a.a"}))
PIECES = [
    *"§[]{}(),.;:|#-/@_=\"' \t\n\n    ,aZ17éİΣ²٢中\ud83d\xa0",
    *[
        "the ",
        "the the the the ",
        "room ",
        "rare",
        "Other ",
        "w12",
        "W12345",
        "123",
        "1.5",
        "12:30",
        ":45,678",
    ],
    *["2020-01-02", "12345678-abcd-abcd-abcd-123456789012", '"key": ', '"k123":', "'id' :", "id=", "ref = "],
    *["index=", "\n[3] ", "\n[] ", "\n - (b) ", "\n2. ", "#41", ". ", ", ", "." * 58, "long" * 16, "x " * 17],
]
TEXTS = st.lists(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), min_size=1, max_size=4)


def mask(line):
    parts, slot, fresh = _CODE.split(line), "", []
    for at in range(1, len(parts), 2):
        slot = (re.findall(r"[^\W\d_]+", parts[at - 1][-60:]) or [slot])[-1].lower()
        if f"{slot} {parts[at]}" not in VOCABULARY.codes:
            fresh.append(parts[at])
            parts[at] = MASK
    return "".join(parts), fresh


def describe(text):
    return " ".join([token for token in TOKEN.findall(text) if token != MASK][:16])


def offers(line):
    if found := _LABEL.search(line):
        rest, _ = mask(f"{line[: found.start()]} {line[found.end() :]}"[:400])
        if re.search(r"[^\W\d_]{2}", rest) or found[1] == "":
            yield found[found.lastindex], describe(rest)


def identifiers(line):
    masked, codes = mask(line)
    fields = {found.end(): found[1] for found in re.finditer(r"""["']([A-Za-z_]\w*)["']\s*:""", masked)}
    for segment in re.finditer(r"(?:[^{};|.]|\.(?!\s))+", masked):
        every, found = list(TOKEN.finditer(masked, *segment.span())), []
        rare = [token for token in every if MASK not in token[0] and VOCABULARY.is_rare(token[0])]
        terse = len(every) - len(rare) <= max(6, 2 * len(rare))
        for token in every:
            field = fields.get(max((end for end in fields if end <= token.start()), default=0))
            for at in (at for at in range(*token.span()) if masked[at] == MASK):
                code = codes.pop(0)
                found.append((code, at, at + 1, field or ("id" if code.isupper() or code.islower() else "n")))
            if token in rare and token.end() + 2 not in fields and (terse or not token[0].isalpha()):
                found.append((token[0], *token.span(), field or "id"))
        yield from described(masked, *segment.span(), found)


def described(masked, first, last, found):
    edges = [first, *(edge for _, start, end, _ in found for edge in (start, end)), last]
    gaps = [masked[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
    sizes = Counter(family for *_, family in found)
    for (value, start, end, family), (before, after) in zip(found, pairwise(gaps), strict=True):
        if sizes[family] == 1:
            about = " ".join(gaps)
        elif all("," in gap for gap in gaps[1:-1]):
            about = f"{before.split(',')[-1]} {after.split(',')[0]}"
        else:
            about = before if describe(gaps[0]) and not describe(gaps[-1]) else after
        yield value, masked[start:end], describe(about), family


@settings(derandomize=True, max_examples=300, deadline=None)
@given(TEXTS)
def test_texts_are_read_as_the_plain_rules_read_each_line(texts):
    readings = read(Coded(texts), VOCABULARY)
    for text, masked, reading in zip(texts, VOCABULARY.mask(texts), readings, strict=True):
        lines = text.replace(MASK, " ").split("\n")
        assert masked == "\n".join(mask(line)[0] for line in lines)
        assert list(reading.identifiers) == [each for line in lines for each in identifiers(line)]
        assert list(reading.offers) == [each for line in lines for each in offers(line)]
        shown = (shown for _, shown, _, _ in reading.identifiers)
        assert re.sub(MASK, lambda _, shown=shown: next(shown), reading.template) == masked


@settings(derandomize=True, max_examples=100, deadline=None)
@given(TEXTS)
def test_tokens_and_words_are_what_their_patterns_match(texts):
    lines = Lines(texts)
    tokens, held = lines.tokens
    found = [[tokens[n] for n in held.indices[start:end]] for start, end in pairwise(held.indptr)]
    assert found == [TOKEN.findall(line.lower()) for line in lines.lines]
    words, held = lines.words
    for text, row in zip(texts, held.toarray().tolist(), strict=True):
        assert +Counter(dict(zip(words, row, strict=True))) == Counter(set(WORD.findall(text.lower())))


def test_the_size_of_a_chunk_changes_nothing(monkeypatch):
    texts = [f'[{n}] room W{n}000, "key": rare{"x" * (n % 3)}\nthe 123 the {n % 4}99' for n in range(40)]
    whole = read(Coded(texts), VOCABULARY)
    monkeypatch.setattr(characters, "CHUNK", 70)
    assert read(Coded(texts), VOCABULARY) == whole
    assert all(reading.identifiers and reading.offers for reading in whole)
