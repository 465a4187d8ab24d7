"""The search for secrets skips most text, keeps none, and may run in parts."""

import gc
import weakref
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eelma import Episode, Step, lazy, masking, spool
from eelma.masking import MASKED, exchanges, finding
from eelma.measures.job import Job

from .test_outputs import Planted, run, write


def episodes():
    rooms = [Episode([Step(f"room {n}\n" * 50, "look"), Step("done")], task=str(n)) for n in range(40)]
    return [
        Episode([Step("password=Xk93fakepw and pin: 4711", "su"), Step("Password:", "lantern")], task="a"),
        *rooms,
        Episode([Step("password=hodor7", "ls /home/hodor7"), Step("")], task="b"),
    ]


@pytest.mark.parametrize("cores", ["1", "2"])
def test_a_streamed_job_masks_what_a_held_one_does(monkeypatch, cores):
    monkeypatch.setenv("OMP_NUM_THREADS", cores)
    text, runs = "Xk93fakepw lantern 4711 hodor7", episodes()
    held = Job(runs).masker
    monkeypatch.setattr(spool, "MOST_HELD", 5000)
    file = spool.Spool()
    job = Job([replace(episode, steps=file.keep(episode.steps)) for episode in runs])
    assert job.streamed
    for masker, first in ((held, runs[0]), (job.masker, job.episodes[0])):
        assert masker.mask(text) == f"{MASKED} {MASKED} 4711 hodor7"
        assert masker.mask(text, own=masker.secrets_of(first)) == f"{MASKED} {MASKED} {MASKED} hodor7"


def test_a_streamed_review_searches_each_episode_once_and_shows_no_secret(monkeypatch, tmp_path):
    planted, searched, search = Planted(1), [], masking.secrets_in
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setattr(spool, "MOST_HELD", 30_000)
    monkeypatch.setattr(masking, "secrets_in", lambda episode: searched.append(1) or search(episode))
    log = write(tmp_path / "log.jsonl", planted.episodes)
    printed = run("review", log, "--json", "--top", 50)
    assert len(searched) == len(planted.episodes)
    assert MASKED in printed and not planted.leaks(printed + run("show", log, "--full"))


def test_a_search_that_is_interrupted_is_taken_up_again():
    masker, runs, tries = masking.Masker(), episodes(), []

    def search():
        tries.append(1)
        if len(tries) == 1:
            raise KeyboardInterrupt
        return map(masking.secrets_in, runs)

    masker.add(runs, search)
    with pytest.raises(KeyboardInterrupt):
        masker.mask("Xk93fakepw")
    assert masker.mask("Xk93fakepw") == MASKED


def test_only_the_latest_texts_are_kept():
    class Text(str):
        pass

    first, length = Text("a text"), lazy.by_text(len)
    kept = weakref.ref(first)
    assert length(first) == length("a text") == 6
    del first
    assert kept()
    assert sum(length(letter * 1_000_000) for letter in "abcdefg") == 7_000_000
    gc.collect()
    assert not kept()


PIECES = [
    "Password",
    "pass",
    "\x1b[0m",
    "word",
    ":",
    "?",
    " ",
    "\n",
    "echo $",
    "MY_KEY",
    "Signed in",
    "Xk93fa",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS)
def test_a_text_that_is_not_telling_names_no_secret_beside_it(text):
    named = [
        *exchanges.typed("Zq81pw!x", text),
        *exchanges.printed(text, "Zq81pw!x"),
        *exchanges.confirmed("enter ann Zq81pw!x", text),
    ]
    assert finding.read(text).is_telling or not named


UNNAMED = ["4111111111111111", "4111 1111 1111 1111", "ann:Xk93fa@db", " corp.example/ann:Xk93fa -x", "ü"]
NAMED = ["password=Xk93fa", "PASS Xk93fa", "ftp://ann:Xk93fa", "@db", "ghp_" + "a1" * 10, "pin: 4711"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.lists(st.sampled_from([*PIECES, *UNNAMED, *NAMED]), max_size=3).map("".join), max_size=6))
def test_texts_that_are_searched_together_show_what_each_does_alone(texts):
    finding._READ.clear()
    together = {text: found for text, found in finding.read_all(texts) if any(found)}
    finding._READ.clear()
    assert together == {text: found for text in texts if any(found := finding.read(text))}


@pytest.mark.parametrize(
    "key",
    [
        "dapi" + "0a" * 16,
        "SK" + "0a" * 16,
        "patAbCdEfGhIjKlMn." + "0a" * 32,
        "123456789:AA" + "x1" * 16 + "y",
        "GOCSPX-" + "a1B2" * 6,
        "3782 822463 10005",
        "4111.1111.1111.1111",
    ],
)
@pytest.mark.parametrize("before", ["", "é\\n"])
def test_keys_and_cards_are_found_by_their_digits_or_their_start(key, before):
    assert masking.masked(f"{before}{key} here") == f"{before}{MASKED} here"
