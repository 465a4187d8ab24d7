"""What is particular to each benchmark's and harness's logs."""

import argparse
import gzip
import json
import os
import pickle
import sys
import zipfile
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import pytest

from eelma import EelmaError, load
from eelma.episode import Source
from eelma.readers.files.pickles import read_pickle

from . import samples
from .samples import (
    atif_document,
    dialogue,
    openai_messages,
    pairs,
    render,
    save,
    say,
    tau2_results,
    tau_record,
)


def codes(log):
    return [notice.code for notice in log.warnings]


def test_a_crashed_tau_episode_is_not_a_reward_of_0():
    crashed = {"task_id": 1, "trial": 0, "reward": 0.0, "info": {"error": "boom"}, "traj": []}
    log = load([tau_record(openai_messages()), crashed])
    assert [episode.reward for episode in log] == [1]
    assert [(entry.kind, entry.reason, entry.count) for entry in log.skipped] == [
        ("episode", "the run crashed", 1)
    ]


def test_tau_shards_are_one_agent_and_temperatures_are_two(tmp_path):
    for task, name in enumerate(("act-m-0.0_range_0-1", "act-m-0.0_range_1-2", "act-m-1.0_range_0-1")):
        save(tmp_path / f"{name}_user-sim-llm_01{task}.json", [tau_record(openai_messages(), task)])
    assert [episode.agent for episode in load(tmp_path)] == ["act-m [temperature=0.0]"] * 2 + [
        "act-m [temperature=1.0]"
    ]


def test_tau_keeps_reasoning_out_of_broken_actions_and_user_turns():
    messages = [
        say("system", ""),
        *dialogue("<think>secret</think>goal", 'Hmm.\nAction:\n{"name": "f", ', "<think>secret</think>What?"),
    ]
    (episode,) = load(tau_record(messages))
    assert (episode.goal, pairs(episode)) == ("goal", [("(start)", '{"name": "f",'), ("What?", None)])


def test_one_of_twenty_tau2_simulations_is_usable():
    log = load(tau2_results("user_stop", *["infrastructure_error"] * 19))
    assert [(entry.agent, entry.count) for entry in log.skipped] == [("m", 19)]
    assert log.warnings[0].message == "1 of 20 episodes usable. Skipped: 19 (ended in infrastructure_error)."
    with pytest.raises(EelmaError, match="0 of 2 episodes usable"):
        load(tau2_results(*["infrastructure_error"] * 2))


def test_tau2_settings_tell_agents_apart_and_keys_stay_out_of_names():
    runs = [
        tau2_results("user_stop", llm_args={"reasoning_effort": e, "api_key": e}) for e in ("low", "high")
    ]
    assert [episode.agent for episode in load(runs)] == [
        "m [reasoning_effort=low]",
        "m [reasoning_effort=high]",
    ]


def test_tau2_bare_lists_null_rewards_and_voice_runs():
    (run,) = tau2_results("max_steps")["simulations"]
    assert load([run | {"reward_info": None}])[0].reward is None
    with pytest.raises(EelmaError, match="voice run"):
        load([run | {"messages": None, "ticks": [{}]}])


def test_an_agentdojo_server_error_has_no_reward(tmp_path):
    path = samples.agentdojo(tmp_path)
    save(path, json.loads(path.read_text()) | {"error": "internal server error", "utility": False})
    log = load(path)
    assert (log[0].reward, codes(log)) == (None, ["crashed"])


def delegating(reference):
    call = {"function_name": "delegate", "arguments": {}}
    results = [{"content": "ok", "subagent_trajectory_ref": [reference]}]
    return [
        {"source": "user", "message": "g"},
        {"source": "agent", "tool_calls": [call], "observation": {"results": results}},
    ]


def test_atif_subagents_are_agents_of_their_own(tmp_path):
    save(tmp_path / "sub.json", atif_document())
    embedded = atif_document(name="b", trajectory_id="x")
    save(
        tmp_path / "trajectory.json",
        atif_document(delegating({"trajectory_path": "sub.json"}), subagent_trajectories=[embedded]),
    )
    assert [(episode.agent, len(episode.steps)) for episode in load(tmp_path)] == [
        ("a (m)", 2),
        ("b (m)", 3),
        ("a (m) subagent", 3),
    ]


@pytest.mark.parametrize("way", ["dots", "absolute", "link"])
def test_references_stay_inside_the_folder(way, tmp_path):
    outside = save(tmp_path / "outside.json", atif_document(name="outsider"))
    name = {"dots": "../outside.json", "absolute": str(outside), "link": "link.json"}[way]
    path = save(
        tmp_path / "logs/trajectory.json",
        atif_document(delegating({"trajectory_path": name}), continued_trajectory_ref=name),
    )
    (tmp_path / "logs/link.json").symlink_to(outside)
    log = load(path)
    assert ([(episode.agent, len(episode.steps)) for episode in log], codes(log)) == (
        [("a (m)", 2)],
        ["missing-file"],
    )


def test_a_cycle_of_continuations_is_read_once(tmp_path):
    steps = atif_document()["steps"]
    save(
        tmp_path / "trajectory.json",
        atif_document(steps[:3], continued_trajectory_ref="trajectory.cont-1.json"),
    )
    save(
        tmp_path / "trajectory.cont-1.json",
        atif_document(steps[3:], continued_trajectory_ref="trajectory.json"),
    )
    assert [pairs(episode) for episode in load(tmp_path)] == [samples.CHAT]


def test_terminus_commands_scripted_steps_and_sidechains():
    reply = json.dumps({"analysis": "why", "plan": "how", "commands": [{"keystrokes": "ls\n"}]})
    steps = [
        {"source": "user", "message": "g"},
        {"source": "agent", "message": reply, "observation": {"results": [{"content": "files"}]}},
        {"source": "agent", "message": "aside", "extra": {"is_sidechain": True}},
        {
            "source": "agent",
            "message": "auto",
            "llm_call_count": 0,
            "observation": {"results": [{"content": "saved"}]},
        },
    ]
    main, aside = load(atif_document(steps))
    assert pairs(main) == [("(start)", 'bash_command {"keystrokes": "ls\\n"}'), ("files\nsaved", None)]
    assert (main.steps[0].reasoning, aside.agent) == ("why\nhow", "a (m) subagent")


def test_a_harbor_trial_in_stages(tmp_path):
    stages = [
        {"step_name": name, "verifier_result": {"rewards": {"tests": n}}} for n, name in enumerate("ab")
    ]
    save(tmp_path / "result.json", {"task_name": "t", "trial_name": "x", "step_results": stages})
    for name in "ab":
        save(tmp_path / f"steps/{name}/agent/trajectory.json", atif_document())
    assert [(episode.id, episode.reward) for episode in load(tmp_path)] == [("x/a", 0), ("x/b", 1)]


def test_an_early_mini_swe_agent_file(tmp_path):
    save(
        tmp_path / "bug.traj.json",
        dialogue("g", "why\n```bash\nls\n```", "files", "I forgot the block", "Format error"),
    )
    (episode,) = load(tmp_path)
    assert (episode.task, [step.action for step in episode.steps]) == ("bug", ["ls", "(no command)", None])


def test_webarena_failures_and_a_run_log_outside_the_folder(tmp_path):
    run_log = save(tmp_path / "run.log", "[Result] (PASS) config_files/4.json")
    save(tmp_path / "results/log_files.txt", "../run.log\n")
    save(
        tmp_path / "results/render_4.html",
        render(("a", "none"), ("a", "click [9] where [9] is No match found"), ("a", "stop [done]")),
    )
    log = load(tmp_path / "results")
    assert [(step.action, step.failed) for step in log[0].steps] == [
        ("none", True),
        ("click [9]", True),
        ("stop [done]", None),
    ]
    assert (log[0].reward, codes(log)) == (None, ["no-reward"])
    assert load(tmp_path / "results", rewards=run_log)[0].reward == 1


def test_a_playwright_recording_points_to_the_render_files(tmp_path):
    with zipfile.ZipFile(tmp_path / "4.zip", "w") as archive:
        archive.writestr("trace.trace", "{}")
    with pytest.raises(EelmaError, match=r"render_\*\.html"):
        load(tmp_path / "4.zip")


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_pickles_of_every_protocol(protocol):
    shared = ["é" * 300, "x"]
    value = {
        "a": shared,
        "b": shared,
        "n": [0, 300, -70_000, 2**70, 0.5, None, True],
        "t": (1, (2, 3)),
        "many": [{"k": str(n)} for n in range(2000)],
    }
    extras = {
        "ordered": OrderedDict(a=1),
        "object": argparse.Namespace(x=1),
        "slots": Source("f", "p"),
        "array": np.zeros(3),
        "number": np.float32(0.5),
    }
    read = read_pickle(pickle.dumps(value | extras, protocol))
    assert {key: read[key] for key in value} == value | {"t": [1, [2, 3]]}
    assert (read["ordered"], read["object"], read["number"]) == ({"a": 1}, {"x": 1}, 0.5)


def test_nothing_that_a_pickle_names_is_imported_or_called(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    path = samples.browsergym(tmp_path, protocol=2, extra=MakesAFolder())
    path.write_bytes(path.read_bytes().replace(b"ctypes\nSimpleNamespace", b"cthis\nAgentArgs"))
    assert b"cthis\n" in path.read_bytes()
    assert len(load(tmp_path)[0].steps) == 3
    assert not (tmp_path / "made").exists()
    assert "this" not in sys.modules


def test_browsergym_order_errors_and_bare_trees(tmp_path):
    run = samples.browsergym(tmp_path).parent
    for t in range(12):
        nodes = [
            {"nodeId": "1", "role": {"value": "generic"}, "childIds": ["2", "1"]},
            {"nodeId": "2", "role": {"value": "button"}, "name": {"value": str(t)}, "browsergym_id": "b"},
        ]
        info = {
            "obs": {"axtree_object": {"nodes": nodes}, "last_action_error": "gone" * (t == 11)},
            "action": "click('b')",
        }
        info["agent_info"] = info
        (run / f"step_{t}.pkl.gz").write_bytes(gzip.compress(pickle.dumps(info)))
    (episode,) = load(tmp_path)
    assert [step.observation for step in episode.steps[9:]] == [
        "[b] button '9'",
        "[b] button '10'",
        "[b] button '11'\nError: gone",
    ]
    assert [step.failed for step in episode.steps[9:]] == [False, True, None]


def test_agentlab_flags_tell_agents_apart_and_old_runs_are_passed_over(tmp_path):
    for memory in (True, False):
        run = samples.browsergym(tmp_path / str(memory), flags=SimpleNamespace(use_memory=memory)).parent
    samples.browsergym(tmp_path).parent.rename(run.with_name("_old"))
    assert [episode.agent for episode in load(tmp_path)] == [
        "m [flags.use_memory=false]",
        "m [flags.use_memory=true]",
    ]


@pytest.mark.parametrize(
    ("key", "values", "agents"),
    [
        ("base_model", ("a", "b"), 2),
        ("database", ("a", "b"), 2),
        ("keyword", ("a", "b"), 2),
        ("use_url", (True, False), 2),
        ("subsets", (["bid"], ["bid", "nav"]), 2),
        ("flags", [{"action": {"set": {"strict": each}}} for each in (True, False)], 2),
        ("subsets", (["nav", "bid"], ["bid", "nav"]), 1),
        ("api_key", ("a", "b"), 1),
        ("apiBase", ("a", "b"), 1),
        ("server_base", ("http://a", "http://b"), 1),
        ("flags", [{"model": {"client": {"secret": each}}} for each in "ab"], 1),
    ],
)
def test_what_tells_browsergym_agents_apart(tmp_path, key, values, agents):
    for n, value in enumerate(values):
        samples.browsergym(tmp_path / str(n), **{key: value})
    assert len({episode.agent for episode in load(tmp_path)}) == agents


def test_settings_that_are_shared_or_hold_themselves_are_compared_by_value(tmp_path):
    tools, loop = ["click"], {}
    loop |= dict.fromkeys("abcdefgh", loop)
    for n, again in enumerate((tools, list(tools))):
        samples.browsergym(tmp_path / str(n), tools=tools, again=again, loop=loop)
    assert {episode.agent for episode in load(tmp_path)} == {"m"}


@pytest.mark.parametrize(("code", "failed"), [(0, False), ("0", False), ("2", True)])
def test_mini_swe_agent_return_codes_may_be_text(code, failed):
    messages = [
        {"role": "user", "content": "Mend it."},
        {"role": "assistant", "content": "```bash\nls\n```"},
        {"role": "user", "content": "a.py", "extra": {"returncode": code}},
    ]
    (episode,) = load({"messages": messages, "trajectory_format": "mini-swe-agent-1"})
    assert episode.steps[0].failed is failed
