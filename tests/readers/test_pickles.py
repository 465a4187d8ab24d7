"""Pickles are read as data, whatever they hold."""

import enum
import gc
import pickle
import random
from collections import deque

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma.readers.files.pickles import read_pickle
from eelma.readers.values import Malformed

PROTOCOLS = range(2, pickle.HIGHEST_PROTOCOL + 1)
DATA = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=20,
)


class Colour(enum.Enum):
    RED = "red"


@settings(derandomize=True, max_examples=100, deadline=None)
@given(DATA, st.sampled_from(PROTOCOLS))
def test_plain_data_comes_back(value, protocol):
    assert read_pickle(pickle.dumps([value, value], protocol)) == [value, value]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_odd_keys_and_containers_do_not_hide_the_rest(protocol):
    odd = {(1, 2): {3}, Colour.RED: deque([1]), frozenset([4]): bytearray(99), "big": 10**99}
    assert read_pickle(pickle.dumps([odd, b"x" * 2**17, "é" * 2**17], protocol))[2] == "é" * 2**17
    assert gc.isenabled()


@pytest.mark.parametrize(
    "body",
    [
        b"Nr\xff\xff\xff\x7f",  # a place in the memo that would take 32 GB
        b"\x8e" + (2**40).to_bytes(8, "little"),  # a terabyte of bytes
        b"NQ",  # a persistent id
        b"\x82\x01",  # a class by its registered number
        b"(ios\ngetcwd\n",
    ],
)
def test_what_the_unpickler_would_act_on_is_refused(body):
    with pytest.raises(Malformed):
        read_pickle(b"\x80\x04" + body + b".")


def test_a_tuple_of_itself_many_times_over_is_not_hashed():
    doubled = b"N\x94" + b"".join(b"h%c\x86\x94" % n for n in range(200))
    assert len(read_pickle(b"\x80\x04}" + doubled + b"Ns.")) == 1


def test_damage_ends_in_data_or_a_refusal():
    clean, dice = pickle.dumps({"a": [(1, 2.5), {"b"}, Colour.RED, deque("xy")], "c": b"d"}), random.Random(0)
    refused = 0
    for _ in range(3000):
        data = bytearray(clean)
        data[dice.randrange(len(data))] = dice.randrange(256)
        try:
            read_pickle(bytes(data))
        except Malformed:
            refused += 1
    assert 1000 < refused < 3000
