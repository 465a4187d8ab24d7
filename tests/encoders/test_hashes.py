"""Counting hashed features."""

import numpy as np
import pytest

from eelma.encoders.hashes import count_all, count_some


@pytest.mark.parametrize("size", [0, 1, 500])
def test_counts_match_a_plain_tally_even_where_hashes_share_their_leading_or_last_bits(size):
    rng = np.random.default_rng(size)
    hashes = rng.choice(rng.integers(2**64, size=9, dtype=np.uint64), size) ^ rng.choice(
        np.uint64([0, 1, 2, 1 << 40]), size
    )
    row = rng.integers(4, size=size)
    distinct, column = np.unique(hashes, return_inverse=True)
    tally = np.zeros((4, len(distinct)))
    np.add.at(tally, (row, column), 1)
    real = np.arange(2 * len(row[7:])) % 2 == 0
    found = [(row[:7], hashes[:7]), (row[7:].repeat(2), hashes[7:].repeat(2), real)]
    every, counts = count_all(found, 4)
    assert every.tolist() == distinct.tolist()
    assert counts.toarray().tolist() == tally.tolist()
    assert count_some(found, 4, distinct[::2]).toarray().tolist() == tally[:, ::2].tolist()
