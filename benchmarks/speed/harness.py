"""Episodes as the files that mini-swe-agent 2 writes: one indented JSON document for each run.

As there, a reply stands twice, in its message and in the provider's response, and so does a command's output.
"""

import json
import re
import uuid
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any

from eelma import Episode, Step

_RESULT = re.compile(r"<returncode>(-?\d+)</returncode>\n(?:<output>\n)?(.*?)(?:</output>)?\Z", re.DOTALL)
_SYSTEM = "You are an assistant that solves programming tasks with the shell of a computer."
_ADVICE = "Read the code, reproduce the fault, mend it, and run the tests before you submit the patch.\n"
_INSTANCE = "<pr_description>\n{{task}}\n</pr_description>\n\n" + 48 * _ADVICE  # real ones are 4.5 kB
_COMMENT = "That shows how this part works. Next I will run a command to see what else needs to change ({})."
_START = 1_775_000_000  # a time


def write(episodes: Iterable[Episode], folder: Path) -> Path:
    """Does nothing if the folder exists."""
    if folder.exists():
        return folder
    draft, random = folder.with_name(f"{folder.name}.draft"), Random(0)
    for episode in episodes:
        path = draft / f"{episode.id}/{episode.id}.traj.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(_trajectory(episode, random), indent=2))
    return draft.rename(folder)


def _trajectory(episode: Episode, random: Random) -> dict[str, Any]:
    ending = {"exit_status": "Submitted", "submission": episode.steps[-1].observation}
    messages = [
        {"role": "system", "content": _SYSTEM},
        {"role": "user", "content": _INSTANCE.replace("{{task}}", episode.goal or "")},
        *_rounds(episode, random),
        {"role": "exit", "content": ending["submission"], "extra": ending},
    ]
    stats = {"instance_cost": random.random(), "api_calls": episode.acted()}
    return {
        "info": {"model_stats": stats, "config": _config(episode), "mini_version": "2.2.7"} | ending,
        "messages": messages,
        "trajectory_format": "mini-swe-agent-1.1",
        "instance_id": episode.id,
    }


def _rounds(episode: Episode, random: Random) -> Iterator[dict[str, Any]]:
    for t, (step, after) in enumerate(pairwise(episode.steps)):
        call = f"call_00_{random.getrandbits(96):024x}"
        yield _reply(step, call, episode.agent, t, random)
        if after is not episode.steps[-1]:  # the last command's output is the submission
            found = _RESULT.match(after.observation)
            extra = {
                "raw_output": found[2] if found else after.observation,
                "returncode": int(found[1]) if found else 0,
                "timestamp": _START + t + random.random(),
                "exception_info": "",
            }
            yield {"content": after.observation, "extra": extra, "tool_call_id": call, "role": "tool"}


def _reply(step: Step, call: str, model: str, t: int, random: Random) -> dict[str, Any]:
    function = {"arguments": json.dumps({"command": step.action}), "name": "bash"}
    message = {
        "content": step.reasoning or _COMMENT.format(random.getrandbits(32)),
        "role": "assistant",
        "tool_calls": [{"index": 0, "function": function, "id": call, "type": "function"}],
        "function_call": None,
    }
    cached, new, written = 400 * t, len(step.observation) // 4, len(step.action or "") // 4
    response = {
        "id": str(uuid.UUID(int=random.getrandbits(128))),
        "created": _START + t,
        "model": model,
        "object": "chat.completion",
        "system_fingerprint": "fp_0123456789_production_release_of_the_model",
        "choices": [
            {"finish_reason": "tool_calls", "index": 0, "message": message, "provider_specific_fields": {}}
        ],
        "usage": {
            "completion_tokens": written,
            "prompt_tokens": cached + new,
            "total_tokens": cached + new + written,
            "completion_tokens_details": None,
            "prompt_tokens_details": {"cached_tokens": cached},
            "prompt_cache_hit_tokens": cached,
            "prompt_cache_miss_tokens": new,
        },
    }
    extra = {
        "actions": [{"command": step.action, "tool_call_id": call}],
        "response": response,
        "cost": random.random() / 1000,
        "timestamp": _START + t + random.random(),
    }
    return message | {"provider_specific_fields": None, "extra": extra}


def _config(episode: Episode) -> dict[str, Any]:
    return {
        "agent": {
            "system_template": _SYSTEM,
            "instance_template": _INSTANCE,
            "step_limit": 250,
            "cost_limit": 3.0,
            "output_path": None,
        },
        "model": {
            "model_name": episode.agent,
            "model_kwargs": {"drop_params": True, "temperature": 0.0, "parallel_tool_calls": True},
            "format_error_template": "<error>{{error}}</error>\n" + 5 * _ADVICE,
            "observation_template": "<output>{{output.output}}</output>\n" + 10 * _ADVICE,
        },
        "environment": {
            "image": f"swebench/sweb.eval.x86_64.{episode.task}",
            "cwd": "/testbed",
            "env": {"PAGER": "cat", "MANPAGER": "cat", "TQDM_DISABLE": "1"},
            "timeout": 60,
        },
    }
