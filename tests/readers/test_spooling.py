"""Logs that are too large to hold read as any others do."""

import copy
import gzip
import json
import pickle
import shutil
import tempfile
import tracemalloc
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from eelma import EelmaError, Episode, Step, load, spool, workers
from eelma.api import reading
from eelma.cli import main
from eelma.episode import Call, Source, StoredSteps, hashes_of
from eelma.readers import write

from . import chat_samples  # noqa: F401  (it adds to SAMPLES)
from .samples import SAMPLES


def run(n, length=4, text="", **more):
    steps = [Step(f"saw {n} {t} {text}", "look", reward=0.5) for t in range(length)]
    return Episode([*steps, Step("the end")], **{"id": f"run {n}", "task": f"task {n}"} | more)


def everything(log):
    details = [[(s.source, [(c, c.id, c.text) for c in s.calls]) for s in e.steps] for e in log]
    return list(log), details, log.warnings, log.skipped, log.origins


@pytest.fixture
def both(monkeypatch):
    """Load with room for all and with room for little, and check that the two agree."""

    def both(*paths, most=0, **options):
        held = load(paths, **options)
        with monkeypatch.context() as patch:
            patch.setattr(spool, "MOST_HELD", most)
            spooled = load(paths, **options)
        assert all(isinstance(episode.steps, list) for episode in held)
        assert all(isinstance(episode.steps, StoredSteps) for episode in spooled)
        assert everything(spooled) == everything(held)
        return spooled

    return both


@pytest.mark.parametrize("name", SAMPLES)
def test_every_format_and_its_copy(name, tmp_path, both):
    (tmp_path / "logs").mkdir()
    SAMPLES[name][0](tmp_path / "logs")
    shutil.copytree(tmp_path / "logs", tmp_path / "logs copy")
    assert len(both(tmp_path)) == 1


def test_what_was_read_before_the_limit_goes_too(tmp_path, both):
    for n in range(6):
        write([run(n), run(n + 10)], tmp_path / f"part{n}.jsonl")
    assert len(both(*tmp_path.iterdir(), most=5 * run(0).size())) == 12


def test_what_a_cluster_sends_back_goes_too(tmp_path, both, monkeypatch):
    def spread(function, shared, pieces):
        return (pickle.loads(pickle.dumps(function(shared, piece))) for piece in pieces)

    monkeypatch.setattr(workers, "current", lambda: True)
    monkeypatch.setattr(workers, "spread", spread)
    for n in range(3):
        write([run(n)], tmp_path / f"part{n}.jsonl")
    assert len(both(tmp_path, most=run(0).size())) == 3


@pytest.mark.parametrize("options", [{"rewards": {"run 0": 1}}, {"failure_pattern": "saw 1 2"}])
def test_changed_steps_stay_out_of_memory(tmp_path, both, options):
    write([run(0), run(1)], tmp_path / "log.jsonl")
    assert both(tmp_path / "log.jsonl", **options) != load(tmp_path / "log.jsonl")


def test_duplicates_clashes_and_misreadings(tmp_path, both):
    write([run(0), run(0), run(1), run(2, id="run 1")], tmp_path / "a.jsonl")
    write([Episode([Step("message", "tool_call")] * 9, agent="b")], tmp_path / "b.jsonl")
    codes = {notice.code for notice in both(tmp_path).warnings}
    assert codes == {"duplicate", "id-collision", "no-text"}


def test_no_text_is_read_back(tmp_path, monkeypatch):
    for folder in ("a", "a copy"):
        (tmp_path / folder).mkdir()
        write(map(run, range(5)), tmp_path / folder / "log.jsonl")
    monkeypatch.setattr(spool, "MOST_HELD", 0)
    monkeypatch.setattr(spool.Spool, "read", None)
    log = load(tmp_path)
    assert len(log) == len(load(log)) == len(reading.log(log)) == 5


def test_requests_that_repeat_a_small_log_leave_it_held(tmp_path, monkeypatch):
    messages = [{"role": ("user", "assistant")[n % 2], "content": f"turn {n}"} for n in range(40)]
    lines = [json.dumps({"messages": messages[:n]}) for n in range(2, 41, 2)]
    (tmp_path / "log.jsonl").write_text("\n".join(lines))
    (whole,) = load(tmp_path)
    monkeypatch.setattr(spool, "MOST_HELD", whole.size())
    assert [(episode, type(episode.steps)) for episode in load(tmp_path)] == [(whole, list)]


def test_lines_of_steps_and_messages_join_in_any_order(tmp_path, both):
    steps = [
        {"episode": f"run {n}", "step": t, "observation": f"saw {t}", "action": "look" if t < 5 else None}
        for t in (3, 0, 5, 1, 4, 2, 2)
        for n in (10, 9)
    ]
    messages = [
        {"session_id": name, "role": ("user", "assistant")[t % 2], "content": f"turn {t}"}
        for t in range(6)
        for name in "ba"
    ]
    for name, lines in (("steps", steps), ("messages", messages)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, lines)))
    log = both(tmp_path, most=400)
    assert {e.id: len(e.steps) for e in log} == {"b": 3, "a": 3, "run 9": 6, "run 10": 6}
    assert [step.observation for step in log[-1].steps] == [f"saw {t}" for t in range(6)]


LAYOUTS = {
    "episodes": lambda n, text: [{"episode": n, "steps": [{"observation": text, "action": "a"}] * 4}],
    "steps": lambda n, text: [
        {"episode": n, "step": t, "observation": text, "action": "a"} for t in range(4)
    ],
    "chats": lambda n, text: [
        {
            "messages": [{"role": role, "content": f"{n} {role}"} for role in ("user", "assistant")]
            + [{"role": role, "content": text} for role in ("user", "assistant") * 2]
        }
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_does_not_grow_with_the_text(layout, tmp_path, monkeypatch):
    monkeypatch.setattr(spool, "MOST_HELD", 1 << 20)
    lines = (json.dumps(line) for n in range(150) for line in LAYOUTS[layout](n, f"{n} " + "x" * 50_000))
    (tmp_path / "log.jsonl.gz").write_bytes(gzip.compress("\n".join(lines).encode(), 1))
    tracemalloc.start()
    log = load(tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(episode.size() for episode in log) / 3


def test_they_behave_as_a_list(tmp_path, both):
    write([run(0), run(1)], tmp_path / "log.jsonl")
    episode, other = both(tmp_path)
    steps = list(episode.steps)
    assert steps == episode.steps == run(0).steps != other.steps != episode.steps
    assert (episode.steps[1:3], episode.steps[-1], repr(episode.steps)) == (
        steps[1:3],
        steps[-1],
        repr(steps),
    )
    assert episode.steps + steps == steps + episode.steps == steps * 2
    assert copy.copy(episode) == copy.deepcopy(episode) == pickle.loads(pickle.dumps(episode)) == episode
    assert (
        replace(episode, id="run 0")
        == load({"steps": episode.steps, "episode": "run 0", "task": "task 0"})[0]
    )


@pytest.mark.parametrize("command", ["show", "convert"])
def test_commands_print_the_same(command, tmp_path, monkeypatch):
    write(map(run, range(5)), tmp_path / "log.jsonl")
    held = CliRunner().invoke(main, [command, str(tmp_path)])
    monkeypatch.setattr(spool, "MOST_HELD", 0)
    assert CliRunner().invoke(main, [command, str(tmp_path)]).stdout == held.stdout
    assert "saw 0 3" in held.stdout


TEXTS = st.text(st.characters(exclude_categories=()))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=8,
)


@given(TEXTS, VALUES)
def test_any_json_comes_back(text, value):
    step = Step(text, text, source=Source(text, text), calls=(Call(text, value, text, True, text),))
    kept = spool.Spool().keep([step])
    assert isinstance(kept, StoredSteps)
    assert (kept[0], kept[0].source, repr(kept[0].calls)) == (step, step.source, repr(step.calls))


@pytest.mark.parametrize("value", [np.float64(2), np.arange(2), bytearray(1), date(2024, 1, 1), {1}])
def test_other_values_keep_their_types(value):
    (step,) = spool.Spool().keep([Step("a", "b", calls=[Call("tool", {"x": [value]})])])
    assert type(step.calls[0].arguments["x"][0]) is type(value)


def test_hashes_tell_rewards_apart():
    assert hashes_of([Step("a", "b", reward=-1.0)]) != hashes_of([Step("a", "b", reward=-2.0)])


def test_no_room_is_not_blamed_on_a_file(tmp_path, monkeypatch):
    for n in range(2):
        write([run(n)], tmp_path / f"{n}.jsonl")
    monkeypatch.setattr(spool, "MOST_HELD", run(0).size())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    with pytest.raises(EelmaError, match=r"gone: No such file.*Set TMPDIR"):
        load(tmp_path, skip_bad=True)
