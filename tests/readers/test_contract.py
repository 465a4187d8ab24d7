"""What every format promises."""

import codecs
import gzip
import io
import shutil
import sys

import pytest
import zstandard

from eelma import load
from eelma.readers import write

from . import chat_samples  # noqa: F401  (it adds to SAMPLES)
from .samples import SAMPLES, SECRETS, TEXT, THOUGHT, pairs

every_format = pytest.mark.parametrize("name", SAMPLES)


@every_format
def test_exact_pairs_and_nothing_leaks(name, tmp_path):
    build, expected = SAMPLES[name]
    build(tmp_path)
    (episode,) = load(tmp_path, strict=True)

    assert pairs(episode) == expected.pairs
    assert (episode.agent, episode.task, episode.goal) == (expected.agent, expected.task, expected.goal)
    assert episode.total_reward() == expected.reward
    assert isinstance(episode.id, str)
    assert THOUGHT in episode.steps[0].reasoning
    assert not [secret for secret in SECRETS if secret in str(pairs(episode))]
    assert all(step.source.file.startswith(str(tmp_path)) for step in episode.steps)
    assert len({step.source for step in episode.steps[:2]}) == 2


@every_format
def test_conversion_round_trips(name, tmp_path):
    (tmp_path / "logs").mkdir()
    SAMPLES[name][0](tmp_path / "logs")
    log = load(tmp_path / "logs")
    write(log, tmp_path / "own.jsonl")
    assert load(tmp_path / "own.jsonl") == log
    assert load(log) == log


@every_format
def test_a_copy_counts_once(name, tmp_path):
    (tmp_path / "logs").mkdir()
    path = SAMPLES[name][0](tmp_path / "logs")
    log = load(tmp_path / "logs")
    assert load([tmp_path / "logs", path, tmp_path / "logs"]) == log

    shutil.copytree(tmp_path / "logs", tmp_path / "logs copy")
    assert [pairs(episode) for episode in load(tmp_path)] == [pairs(log[0])]


SAVED = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "utf-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda data: data.decode().encode("utf-16-be"),
    "windows-1252": lambda data: data.decode().encode("cp1252"),
    "blank lines": lambda data: b"\n\n" + data + b"\n \n",
    "no last newline": lambda data: data.rstrip(b"\n"),
    "gzip": gzip.compress,
    "zstd in two frames": lambda data: zstandard.compress(data[:50]) + zstandard.compress(data[50:]),
}


@pytest.mark.parametrize("name", TEXT)
def test_reads_the_same_however_it_was_saved(name, tmp_path):
    path = SAMPLES[name][0](tmp_path)
    clean = path.read_bytes().replace(b"a locked door", "a “café” door".encode())
    path.write_bytes(clean)
    expected = load(tmp_path)
    assert "“café”" in expected[0].steps[1].observation
    for way, saved in SAVED.items():
        path.write_bytes(saved(clean))
        assert load(tmp_path, strict=True) == expected, way


@pytest.mark.parametrize("name", [name for name in SAMPLES if name not in ("atif", "browsergym")])
def test_standard_input(name, tmp_path, monkeypatch):
    build, expected = SAMPLES[name]
    data = build(tmp_path).read_bytes()
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(data) if name in TEXT else data))
    )
    assert [pairs(episode) for episode in load("-")] == [expected.pairs]
