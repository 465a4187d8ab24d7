"""Bytes to records: encodings, compression, archives, large lists, and what Arrow does to objects."""

import bz2
import gzip
import json
import lzma
import struct
import zipfile
import zlib

import pandas
import pyarrow
import pyarrow.parquet
import pytest
import zstandard

from eelma import EelmaError, load
from eelma.readers import limits, write
from eelma.readers.files import records
from eelma.readers.values import parse_json

from .samples import CHAT, inspect_log, openai_messages, own_episode, pairs, say

TEXTS = {
    "cp1251": "Вы стоите в тёмной комнате, а на столе лежит ключ",
    "koi8_r": "Вы стоите в тёмной комнате, а на столе лежит ключ",
    "cp1250": "Drzwi są zamknięte, więc weź żółty klucz ze stołu",
    "cp1253": "Η πόρτα είναι κλειδωμένη και το κλειδί λείπει",
    "cp932": "ドアは閉まっています。鍵は表の机の上です。",
    "gb18030": "门是锁着的。钥匙在桌子上面。",
    "cp949": "문이 잠겨 있습니다. 열쇠는 탁자 위에 있습니다",
}
PACKED = {".gz": gzip.compress, ".zst": zstandard.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
LINES = "".join(json.dumps(own_episode("a", "go", "b", episode=n)) + "\n" for n in range(3)).encode()


@pytest.fixture
def read(tmp_path):
    def read(data, name="log", **options):
        (tmp_path / name).write_bytes(data)
        return load(tmp_path / name, **options)

    return read


def codes(log):
    return [notice.code for notice in log.warnings]


def table(text):
    return f'observation,action\n"{text}",go\nb,\n'


@pytest.mark.parametrize("encoding", TEXTS)
def test_code_pages_are_read_and_named(read, encoding):
    text = TEXTS[encoding]
    for content in (table(text), json.dumps(own_episode(text, "go", "b"), ensure_ascii=False)):
        log = read(content.encode(encoding))
        assert (pairs(log[0]), codes(log)) == ([(text, "go"), ("b", None)], ["encoding"])


@pytest.mark.parametrize("text", ["£5 or €6", "naïve", "São Paulo", "Tromsø", "20 °C", "crème brûlée", "più"])
def test_a_few_accents_are_windows_1252(read, text):
    log = read(table(text).encode("cp1252"))
    assert (log[0].steps[0].observation, codes(log)) == (text, [])


def test_a_code_page_that_cannot_be_told_gets_a_warning(read):
    assert codes(read(table("ポーツマス").encode("cp932"))) == ["encoding"]


def test_a_code_page_that_shows_late_and_in_column_names(read):
    text = TEXTS["cp1251"]
    late = "observation,action\n" + ("x" * 1000 + ",go\n") * 1200 + f'"{text}",\n'
    assert read(late.encode("cp1251"))[0].steps[-1].observation == text
    named = table(text).replace("action", "действие")
    assert pairs(read(named.encode("cp1251"), fields={"action": "действие"})[0])[0] == (text, "go")


def test_a_stray_byte_in_utf8_costs_one_character_or_gets_a_warning(read):
    def with_stray_byte(rows_before):
        return read(b"observation,action\n" + "дверь,go\n".encode() * rows_before + b"caf\xe9,go\nb,\n")

    log = with_stray_byte(400)
    assert ([step.observation for step in log[0].steps[-3:]], codes(log)) == (["дверь", "caf\ufffd", "b"], [])
    assert codes(with_stray_byte(2)) == ["encoding"]


def test_a_large_list_that_is_cut_is_refused(read, monkeypatch):
    monkeypatch.setattr(records, "LARGE", 1000)
    with pytest.raises(EelmaError, match="item 29 of the list is cut"):
        read(json.dumps([own_episode("a" * 99, "go", "b", episode=n) for n in range(30)]).encode()[:-9])


def test_nuls_left_by_log_rotation(read):
    assert read(bytes(64) + LINES) == read(LINES)


@pytest.mark.parametrize("ending", PACKED)
def test_compression_is_known_by_content(read, ending, tmp_path):
    clean = read(LINES, "run.jsonl")
    assert read(PACKED[ending](LINES), f"run.jsonl{ending}") == clean
    assert read(PACKED[ending](LINES[:50]) + PACKED[ending](LINES[50:]), "run.jsonl") == clean
    assert read(LINES, f"run.jsonl{ending}") == clean  # as a browser leaves a download
    write(clean, tmp_path / f"out{ending}")
    assert (tmp_path / f"out{ending}").read_bytes()[:2] == PACKED[ending](b"")[:2]
    assert load(tmp_path / f"out{ending}") == clean
    with pytest.raises(EelmaError, match=r"data (is damaged|ends early)"):
        read(PACKED[ending](LINES)[:10] + b"\xff" * 99)


@pytest.mark.parametrize("ending", PACKED)
@pytest.mark.parametrize("content", [LINES, table("a").encode()])
def test_a_compressed_file_that_is_being_written_keeps_its_whole_records(read, ending, content):
    log = read(PACKED[ending](content) + PACKED[ending](content)[:14])
    assert (log, codes(log)) == (read(content), ["cut-line"])


def test_zstandard_that_starts_with_a_skippable_frame(read):
    assert read(b"\x50\x2a\x4d\x18\x01\0\0\0x" + zstandard.compress(LINES)) == read(LINES)


def test_an_archive_member_in_several_zstandard_frames(read, tmp_path):
    log = inspect_log()
    sample = json.dumps(log.pop("samples")[0]).encode()
    with zipfile.ZipFile(tmp_path / "log", "w") as archive:
        archive.writestr("header.json", json.dumps(log))
        archive.writestr(
            "samples/5_epoch_1.json", b"".join(map(zstandard.compress, (sample[:99], sample[99:])))
        )
    data = bytearray((tmp_path / "log").read_bytes())
    entry = data.rindex(b"PK\x01\x02")  # of the sample, in the directory: its method, size and checksum
    struct.pack_into("<H", data, entry + 10, 93)
    struct.pack_into("<I", data, entry + 24, len(sample))
    with pytest.raises(EelmaError, match="checksum"):
        read(data)
    struct.pack_into("<I", data, entry + 16, zlib.crc32(sample))
    assert pairs(read(data)[0]) == CHAT


@pytest.mark.parametrize(
    "odd", [{}, {"reward": float("nan")}, {"goal": "half \ud83d an emoji"}, {"metadata": {"n": 10**30}}]
)
def test_a_large_list_reads_as_a_small_one_does(read, monkeypatch, odd):
    episodes = [own_episode("a" * 3000, "go 😀", "b", episode=n) for n in range(60)]
    data = json.dumps([*episodes, own_episode("c", "go", "d", **odd), *episodes[:1]]).encode()
    whole = read(data)
    monkeypatch.setattr(records, "LARGE", 1000)
    log = read(data)
    assert (log, log.warnings) == (whole, whole.warnings)
    assert [episode.steps[0].source for episode in log] == [episode.steps[0].source for episode in whole]


def test_only_the_items_of_a_large_list_are_limited(read, monkeypatch):
    monkeypatch.setattr(records, "LARGE", 1000)
    assert pairs(read(json.dumps([*openai_messages(), say("system", "x" * 1000)]).encode())[0]) == CHAT
    monkeypatch.setattr(limits, "RECORD_BYTES", 2**21)
    episodes = [own_episode("a" * 2**16, "go", "b", episode=n) for n in range(64)]
    assert len(read(json.dumps(episodes).encode())) == 64
    with pytest.raises(EelmaError, match="an item of the list is larger than the limit"):
        read(json.dumps([*episodes, own_episode("a" * 2**22)]).encode())


def test_limits_on_how_many(read, monkeypatch):
    monkeypatch.setattr(limits, "CONTAINERS", 100)
    with pytest.raises(EelmaError, match="more lists and objects than the limit of 100"):
        read(json.dumps(own_episode("a", x=[{}] * 100)).encode())
    monkeypatch.setattr(limits, "RECORDS", 10)
    header, line = b"observation,action\n", b'{"observation": "a", "action": "b"}\n'
    for data in (header + b"a,b\n" * 9999, header + b"\n" * 9999, line * 9999):
        with pytest.raises(EelmaError, match="more records than the limit"):
            read(zstandard.compress(data))
    assert len(read(header + b"a,b\n" * 99)[0].steps) == 99


def calls(stored=lambda value: value):
    def call(name, **arguments):
        return say("assistant", "", tool_calls=[{"function": {"name": name, "arguments": stored(arguments)}}])

    return [
        say("user", "g"),
        call("look", at="door"),
        say("tool", "shut"),
        call("push", force="all"),
        say("tool", "ok"),
    ]


CALLED = [("(start)", 'look {"at": "door"}'), ("shut", 'push {"force": "all"}'), ("ok", None)]


@pytest.mark.parametrize(
    "messages",
    [calls(), calls(json.dumps), list(map(json.dumps, calls())), json.dumps(calls())],
    ids=["padded with nulls", "arguments as text", "messages as text", "the column as text"],
)
def test_conversations_as_arrow_stores_them(messages, tmp_path):
    stored = pyarrow.Table.from_pylist([{"messages": messages}])
    pyarrow.parquet.write_table(stored, path := tmp_path / "train.parquet")
    for given in (path, stored, pandas.read_parquet(path)):
        assert pairs(load(given)[0]) == CALLED


def test_arrows_json_type_and_nulls_that_are_meant(tmp_path):
    def stored(kind):
        messages = [say(role, json.dumps(role * 2)) for role in ("user", "assistant", "user")]
        return pyarrow.array([messages]).cast(
            pyarrow.list_(pyarrow.struct({"role": "string", "content": kind}))
        )

    pyarrow.parquet.write_table(pyarrow.table({"messages": stored(pyarrow.json_())}), tmp_path / "a.parquet")
    assert pairs(load(tmp_path / "a.parquet")[0]) == [("(start)", "assistantassistant"), ("useruser", None)]
    for rows in (
        [{"observation": {"held": None}, "action": "take"}, {"observation": {"held": "key"}, "action": None}],
        [{"steps": [{"observation": None, "action": "go"}, {"observation": "b", "action": None}]}],
    ):
        assert load(pyarrow.Table.from_pylist(rows)) == load(rows)


@pytest.mark.parametrize("text", ["NaN", "1e999", str(2**70 + 1), '"\\ud83d"', '"a\tb"', "-0.0", "0.1"])
def test_json_reads_as_python_reads_it(text):
    expected = repr(json.loads(f"[{text}]", strict=False))
    assert repr(parse_json(f"[{text}]")) == repr(parse_json(f"[{text}]".encode())) == expected
