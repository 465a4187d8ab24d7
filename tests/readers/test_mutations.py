"""Whatever is done to a log, reading it ends in episodes or in an error that names the file."""

import gzip
import json
import random

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma import EelmaError, Episode, Step, load
from eelma.readers import to_line
from eelma.readers.files import streams

from . import chat_samples  # noqa: F401  (it adds to SAMPLES)
from .samples import SAMPLES, TEXT

ROUNDS = 60
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1e308,
    10**30,
    "",
    "x",
    "\ud83d",
    [],
    {},
    [None],
    [[]],
    [{}],
    {"type": []},
    "{",
    "[1]",
]
JSON_SAMPLES = [name for name in TEXT if name not in ("webarena", "csv_table", "tsv_table")]


def check(folder, path):
    try:
        log = load(folder)
    except EelmaError as error:
        assert str(folder) in str(error) or path.name in str(error)
        return
    assert log
    assert load([json.loads(to_line(episode).encode()) for episode in log]) == log


@pytest.mark.parametrize("name", SAMPLES)
def test_truncated_and_damaged_bytes(name, tmp_path):
    path = SAMPLES[name][0](tmp_path)
    clean, dice = path.read_bytes(), random.Random(name)
    for n in range(ROUNDS):
        data = bytearray([clean, clean, gzip.compress(clean, mtime=0), zstandard.compress(clean)][n % 4])
        at = dice.randrange(len(data))
        match dice.randrange(4):
            case 0:
                del data[at:]
            case 1:
                data[at] = dice.randrange(256)
            case 2:
                del data[at : at + dice.randrange(1, 30)]
            case 3:
                data[at:at] = dice.choice([b'"', b"\n", b"\0", b"\r", b"[", b"}", b",", data[:at]])
        path.write_bytes(data)
        check(tmp_path, path)


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("name", JSON_SAMPLES)
def test_values_of_the_wrong_kind(name, tmp_path):
    path = SAMPLES[name][0](tmp_path)
    texts = path.read_text().splitlines() if path.suffix == ".jsonl" else [path.read_text()]
    dice = random.Random(name)
    for _ in range(ROUNDS):
        records = [json.loads(text) for text in texts]
        holder, key = dice.choice(list(places(records)))
        if dice.random() < 0.2:
            del holder[key]
        else:
            holder[key] = dice.choice(ODD_VALUES)
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        check(tmp_path, path)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text("ab \n", max_size=6).map(str.encode)), st.booleans())
def test_lines_do_not_depend_on_where_chunks_end(chunks, blank):
    lines = list(enumerate(b"".join(chunks).split(b"\n"), 1))
    expected = [(n, line) for n, line in lines if line.strip() or (blank and n < len(lines))]
    assert list(streams.lines(chunks, blank)) == expected


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.text(), st.none() | st.text(), st.none() | st.floats(-9, 9)), min_size=1))
def test_any_text_round_trips_on_one_line(steps):
    episode = Episode([Step(seen, action, reward=reward) for seen, action, reward in steps], id="e")
    (line,) = to_line(episode).splitlines()
    assert load(json.loads(line)) == [episode]
