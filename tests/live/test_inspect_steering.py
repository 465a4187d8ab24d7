"""Steering inside a real Inspect run."""

import math

import pytest
from inspect_ai import Task
from inspect_ai import eval as evaluate
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, ChatMessageUser
from inspect_ai.solver import solver

import eelma
from eelma.live.inspect import fitted_steering, steering, trajectory


@solver
def fetching():
    """In its third epoch it fetches the wrong parcel."""

    async def solve(state, generate):
        parcel = f"p{state.sample_id}" if state.epoch < 3 else "lost"
        state.messages += [
            ChatMessageAssistant(content=f"fetch {parcel}"),
            ChatMessageUser(content=f"Got {parcel}."),
        ]
        return state

    return solve


def run(folder, samples, scorer, **options):
    dataset = [Sample(f"Bring parcel {n}.", id=n) for n in range(1, samples + 1)]
    task = Task(dataset, solver=fetching(), scorer=scorer, epochs=3, name="post", **options)
    (log,) = evaluate(task, model="mockllm/model", log_dir=str(folder), display="none")
    return log


def test_the_metric_and_the_scorer_agree_with_the_command(tmp_path):
    log = run(tmp_path / "first", 8, trajectory(), metrics=[fitted_steering()])
    result = eelma.estimate(log.location, measures="steering", progress=False)
    (agent,), metrics = result.steering.agents, log.results.scores[0].metrics
    found = [metrics[f"steering{end}"].value for end in ("", "_low", "_high")]
    assert found == pytest.approx([agent.bits, agent.low, agent.high], abs=1e-4)
    assert agent.low < 2 < agent.high

    result.save(tmp_path / "saved")
    for sample in run(tmp_path / "second", 9, steering(str(tmp_path / "saved"))).samples:
        bits = sample.scores["steering"].value
        assert math.isnan(bits) if sample.id == 9 else (bits > 2) == (sample.epoch < 3)
