"""Results as DataFrames, and DataFrames as logs."""

from dataclasses import fields, replace

import numpy as np
import pandas
import pytest

import eelma
from eelma import EelmaError, Episode, Step

MEASURES = ["steering", "empowerment", "detour", "unlock"]
ROWS = pandas.DataFrame(
    {"episode": n, "step": t, "observation": f"o{t}", "action": f"a{t}" if t < 2 else None, "ms": 7 * t}
    | {"model": "m", "temperature": 0.5 * n, "attack": ["none", "mail"][n], "cached": bool(n), "zip": "007"}
    for n in range(2)
    for t in range(3)
)


@pytest.mark.parametrize("name", ["agents", "episodes", "steps"])
def test_the_records_fields_come_first_then_every_measure_and_the_metadata(fitted, name):
    frame, records = fitted.to_frame(name), getattr(fitted, name)
    own = [field.name for field in fields(records[0])]
    assert list(frame)[: len(own)] == own and frame.columns.is_unique and len(frame) == len(records)
    assert frame.iloc[-1][own].dropna().to_dict() == {
        key: value for key in own if (value := getattr(records[-1], key)) is not None
    }
    assert (frame[MEASURES].dtypes == "float64").all() and frame[MEASURES].notna().all(axis=None)
    assert (frame["copy"] == frame["name" if name == "agents" else "agent"]).all()
    assert frame[["config.skill", "config.fast"]].dtypes.tolist() == [float, bool]
    assert ("half" in frame) == (name != "agents")


def test_the_three_frames_agree(fitted):
    agents, episodes, steps = map(fitted.to_frame, ("agents", "episodes", "steps"))
    columns = ["steering", "steering_low", "steering_high", "steering_rank", "steering_worst_rank"]
    assert agents[columns].to_numpy().tolist() == [
        [a.bits, a.low, a.high, a.rank, a.worst_rank] for a in fitted.steering.agents
    ]
    means = episodes.groupby("agent")[["steering", "detour", "unlock"]].mean()
    assert np.allclose(means, agents[list(means)])
    totals = (
        episodes.assign(bits=episodes["empowerment"] * episodes["length"])
        .groupby("agent")[["bits", "length"]]
        .sum()
    )
    assert np.allclose(totals["bits"] / totals["length"], agents["empowerment"])
    joined = steps.merge(episodes, on=["agent", "episode"], suffixes=("", "_own"))
    assert (joined["steering"] == joined["steering_own"]).all() and (
        joined["half"] == joined["half_own"]
    ).all()
    assert (joined["episode_reward"] == joined["reward"]).all()


def test_metadata_keeps_its_types_its_names_apart_and_its_secrets():
    facts = [
        {
            "seed": 1,
            "ok": True,
            "tags": ["a"],
            "reward": "high",
            "api_key": "abc",
            "prompt": "x" * 500,
            "big": 2**70,
        },
        {"odd": 1, "cost": 1},
        {"odd": "one", "cost": 2.5, "seed": None},
    ]
    log = [Episode([Step("x", "go"), Step("y")], id=str(n), metadata=own) for n, own in enumerate(facts)]
    result = eelma.estimate(log, measures="detour")
    for name in ("episodes", "steps"):
        frame = result.to_frame(name)
        kinds = frame[["seed", "ok", "cost", "odd", "tags", "steering", "unlock"]].dtypes.astype(str).tolist()
        assert kinds == ["Int64", "boolean", "float64", "object", "object", "float64", "float64"]
        assert frame.loc[0, ["api_key", "prompt", "big"]].tolist() == ["[masked]", "x" * 500, 2**70]
        assert result.to_frame(name, show_secrets=True)["api_key"][0] == "abc"
    assert result.to_frame("episodes")["metadata.reward"][0] == "high"


def test_a_log_without_a_scored_step_gives_an_empty_frame_of_steps():
    result = eelma.estimate([Episode([Step("x", "go")], metadata={"k": 1})], measures="detour")
    assert (len(result.to_frame("steps")), result.to_frame("episodes")["k"].tolist()) == (0, [1])


def test_the_frame_of_steps_loads_as_the_log_that_it_came_from(fitted, couriers):
    log = eelma.load(fitted.to_frame("steps"))
    assert not log.warnings
    for read, episode in zip(log, couriers, strict=True):
        assert (read.agent, read.id, read.task, read.reward) == (
            episode.agent,
            episode.id,
            episode.task,
            episode.reward,
        )
        assert [replace(step, failed=None) for step in read.steps] == episode.steps
        assert set(read.metadata) == {"copy", "half", "config.skill", "config.fast"}
    long = eelma.estimate([Episode([Step("x" * 5000, "go"), Step("y")])], measures="detour")
    assert [notice.code for notice in eelma.load(long.to_frame("steps")).warnings] == ["excerpts"]


@pytest.mark.parametrize("saved", ["frame", "indexed", "nullable", "csv", "parquet"])
def test_columns_with_one_value_in_each_episode_become_metadata(saved, tmp_path):
    given = {"indexed": ROWS.set_index(["episode", "step"]), "nullable": ROWS.convert_dtypes()}.get(
        saved, ROWS
    )
    if saved in ("csv", "parquet"):
        getattr(ROWS, f"to_{saved}")(given := tmp_path / f"log.{saved}")
    assert [episode.metadata for episode in eelma.load(given)] == [
        {"temperature": 0.0, "attack": "none", "cached": False, "zip": "007"},
        {"temperature": 0.5, "attack": "mail", "cached": True, "zip": "007"},
    ]


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["0,5", "1,25"], [0.5, 1.25]),
        (["5E-01", "n/a"], [0.5, None]),
        (["12", "1 300"], [12, 1300]),
        (["Yes", "no"], [True, False]),
        (["3.1", "3.10"], ["3.1", "3.10"]),
        (["1,300", "12"], ["1,300", "12"]),
        (["1.300", "12"], ["1.300", "12"]),
        (["1,2,3", "4"], ["1,2,3", "4"]),
    ],
)
def test_metadata_that_is_written_as_text_and_has_a_gap(written, values):
    log = eelma.load(ROWS.assign(k=["", written[0], "", *[written[1]] * 3], action=["go", "on", None] * 2))
    whole = eelma.load(ROWS.assign(k=[each for each in written for _ in range(3)]))
    assert repr([episode.metadata.get("k") for episode in whole]) == repr(values)
    assert [e.metadata.get("k") for e in log] == ([None] * 2 if values[1] is None else values)


def test_a_note_on_one_step_is_not_taken_for_the_episodes():
    log = eelma.load(ROWS.assign(error=[None, "slow", None] * 2, owner=["ann", None, None] * 2))
    assert "error" not in log[0].metadata and log[0].metadata["owner"] == "ann"


@pytest.mark.parametrize(
    "column",
    [
        {"steps": [[Step("hi", "yo"), Step("bye")]] * 2},
        {"steps": [[{"observation": "hi", "action": "yo"}, {"observation": "bye"}]] * 2},
        {
            "messages": [
                [{"role": r, "content": c} for r, c in [("user", "hi"), ("assistant", "yo"), ("user", "bye")]]
            ]
            * 2
        },
    ],
)
def test_a_row_for_each_episode(column):
    frame = pandas.DataFrame(column | {"episode": [1, 2], "reward": [1, None], "level": ["easy", "hard"]})
    result = eelma.estimate(frame, measures="detour")
    assert [(e.episode, e.reward, e.length, e.metadata) for e in result.episodes] == [
        ("1", 1, 1, {"level": "easy"}),
        ("2", None, 1, {"level": "hard"}),
    ]


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (ROWS.iloc[:0], "has no rows"),
        (ROWS.rename(columns={"action": "did"}), r"observation, did, ms.*fields=\{"),
        (ROWS[["ms", "zip"]], "Its columns are: ms, zip"),
        (pandas.concat([ROWS, ROWS[["action"]]], axis=1), "two columns called 'action'"),
        (ROWS.assign(step=[0, 1, "last"] * 2), "row 2: `step` is 'last'"),
    ],
)
def test_bad_frames(frame, message):
    with pytest.raises(EelmaError, match=message):
        eelma.load(frame)
