import re
import zlib
from collections import Counter
from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma.encoders.lexical import LexicalEncoder


def features(bags):
    return bags.every_feature(np.arange(bags.passages.shape[0]))[0]


def counts(*texts):
    bags = LexicalEncoder().encode(texts)
    every, by_passage = bags.every_feature(np.arange(len(texts)))
    assert (bags.columns(every) != bags.passages @ by_passage).nnz == 0
    return bags.columns(every).toarray()


def test_word_order_counts():
    one, same, swapped = counts("at x=1, y=2 now", "near x=1, y=2 today", "near x=2, y=1 today")
    assert one @ same > one @ swapped


def test_words_are_paired_within_a_clause_whatever_their_order():
    held, reworded, apart = counts("A holds 1", "1 lies on A", "1 lies. On A") > 0
    assert (held & reworded).sum() == (held & apart).sum() + 1


def test_counts_that_are_known_for_some_texts_give_the_same_columns():
    texts = ["\n".join(f"line {n % 7} of {page}" for n in range(50)) for page in "ab"] + ["line 3 of b", ""]
    bags, fresh = LexicalEncoder().encode(texts), LexicalEncoder().encode(texts)
    every, known = bags.every_feature(np.array([0, 3]))
    bags.count(every, known, np.unique(bags.passages[[0, 3]].indices))
    assert (bags.columns(every) != fresh.columns(every)).nnz == 0
    assert bags.columns(every)[[1, 2]].sum(1).all()


def test_a_long_page_is_read_to_its_end():
    page = "\n".join(f"line number {n} of the page" for n in range(5000))
    one, other = counts(f"{page}\nstatus open", f"{page}\nstatus shut")
    assert (one != other).any()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.characters(exclude_categories=())), st.lists(st.text(), max_size=3))
def test_a_vector_depends_on_its_own_text_alone(text, others):
    alone, together = LexicalEncoder().encode([text]), LexicalEncoder().encode([*others, text, *others])
    own = together.columns(features(together)).toarray()[len(others)]
    assert (alone.columns(features(together)).toarray()[0] == own).all()
    assert alone.columns(features(alone)).sum() == own.sum() > 0


IDEOGRAPHS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
FEATURE = re.compile(rf"(?<!\w)-\d+|[^\W{IDEOGRAPHS}]+|[.!?](?=\s|$)|[^\s,:'\"=().\\]|\n")
PIECES = [
    *"§-.!?;|{}。；,:'=(\\_ \t\n\r1a٢๑İΣ²中\ud83d\x00",
    "Word",
    "w" * 31,
    "-12",
    " a b c",
    "+" * 79,
    "\n" * 20,
]


def hashed(text):
    data = text.encode("utf-8", "surrogatepass")
    return zlib.crc32(data) << 32 | zlib.crc32(data[::-1])


def mixed(number):
    return (number ^ number >> 29) * 0x9E3779B97F4A7C15 % 2**64


def plain_features(text):
    """Saved estimators hold these hashes, so this must not change."""
    lines = text.split("\n")
    if len(lines) > 1 and (len(lines) > 40 or len(text) > 1500):
        yield from (hashed(f"\0{first}\n{second}") for first, second in pairwise(lines))
        yield from (feature for line in lines for feature in plain_features(line))
        return
    yield from (hashed(f"\0{each}") for each in ([text, *lines] if len(lines) > 1 else lines))
    for row, line in enumerate(lines):
        if len(line) <= 80 and not re.search(r"[^\W\d_]{4}", line):
            yield from (hashed(f"\0{row} {column} {char}") for column, char in enumerate(line) if char != " ")
    tokens, clause = FEATURE.findall(text.lower()), []
    for start, token in enumerate(tokens):
        sequence = 0
        for later in tokens[start : start + 6]:
            yield (sequence := (mixed(sequence) + hashed(later)) % 2**64)
        clause = [] if token in "\n.!?;|{}。；" else [mixed(mixed(hashed(token))), *clause[:12]]
        yield from ((clause[0] + earlier) % 2**64 for earlier in clause[1:])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), min_size=1, max_size=3))
def test_the_features_are_those_of_the_plain_rules(texts):
    every = features(LexicalEncoder().encode(texts)).tolist()
    for text, row in zip(texts, counts(*texts).tolist(), strict=True):
        assert +Counter(dict(zip(every, row, strict=True))) == Counter(plain_features(text))
