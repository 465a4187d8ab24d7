"""The words that steering finds in arrays are those that its settings split off."""

import zlib

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from eelma.measures.steering.settings import SteeringSettings, split
from eelma.measures.steering.text import Phrases
from eelma.stored import steering as stored

PIECES = [*"aZ09__.-@ \\\t\r\x00é語学İ²\u200b\ud800", "www.", "\\n", "\\u00e9", "\\u000a", "long" * 9]
LINES = st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), max_size=5)


@pytest.mark.parametrize("rule", [split, stored._split])
@settings(derandomize=True, deadline=None, max_examples=50)
@given(LINES)
@example(["__init__ a__b _ c_", "", "_語_x é_é"])
def test_each_text_holds_its_own_words_and_no_others(rule, lines):
    expected = [{zlib.crc32(word.encode()) for word in rule(line)} for line in lines]
    phrases = Phrases(lines, 1, SteeringSettings(split=rule))
    hashes = np.unique(phrases._word)
    assert set(hashes.tolist()) == set().union(*expected)
    assert [set(hashes[row > 0].tolist()) for row in phrases.present(hashes).toarray()] == expected
