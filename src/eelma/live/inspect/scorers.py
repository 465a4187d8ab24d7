"""The scorers and the metrics."""

import asyncio
import json
import logging
import math
import traceback
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from inspect_ai.log import transcript
from inspect_ai.scorer import Metric, SampleScore, Score, Scorer, Target, Value, mean, metric, scorer, stderr
from inspect_ai.solver import TaskState

from eelma.episode import Episode
from eelma.errors import EelmaError, counted
from eelma.live.inspect import samples
from eelma.readers import to_line
from eelma.render.text import warning

_logger = logging.getLogger(__name__)
_FORMAT = 1
_EPISODE = "eelma_episode"
_CANNOT_TELL = (math.nan, math.nan, math.nan)


@metric(scores="unreduced")
def fitted_empowerment(gamma: float = 0.9, seed: int = 0, collapse_failed: bool = False) -> Metric:
    """Fit on all samples and epochs of the run, as `eelma estimate` does, and give `bits`, `low` and `high`.

    It reads what the `trajectory` scorer records. All three are NaN if the run is too small to tell.
    """

    settings = {"gamma": gamma, "seed": seed, "collapse_failed": collapse_failed}

    def compute(scores: list[SampleScore]) -> Value:
        return dict(zip(("bits", "low", "high"), _fitted(scores, "empowerment", settings), strict=True))

    return compute


@metric(scores="unreduced")
def fitted_steering(gamma: float = 0.9, seed: int = 0) -> Metric:
    """As `fitted_empowerment`, and give `steering`, `steering_low` and `steering_high`.

    A sample's epochs are compared with each other. With one epoch, the classifier learns from the inputs.
    """

    def compute(scores: list[SampleScore]) -> Value:
        found = _fitted(scores, "steering", {"gamma": gamma, "seed": seed})
        return dict(zip(("steering", "steering_low", "steering_high"), found, strict=True))

    return compute


def _fitted(scores: list[SampleScore], measure: str, settings: dict[str, Any]) -> tuple[float, float, float]:
    recorded = [(each.sample_id, (each.score.metadata or {}).get(_EPISODE)) for each in scores]
    lines = [line | {"task": str(sample)} for sample, line in recorded if line]
    if _is_for_progress() or not scores:
        return _CANNOT_TELL
    try:
        if not lines:
            raise EelmaError("It reads what the scorer eelma/trajectory records. Add that scorer.")
        from eelma.api import estimate

        result = estimate(lines, progress=False, measures=measure, **settings)
    except EelmaError as error:
        _logger.warning("eelma cannot tell the run's %s. %s", measure, error)
        return _CANNOT_TELL
    for notice in result.warnings:
        _logger.warning("eelma: %s", warning(notice))
    ranking = result.analysis.found[measure].ranking
    assert ranking is not None
    (agent,) = ranking.agents
    if agent.bits is None or agent.low is None or agent.high is None:
        _logger.warning("eelma cannot tell the run's %s. %s", measure, agent.reason)
        return _CANNOT_TELL
    return agent.bits, agent.low, agent.high


def _is_for_progress() -> bool:
    """Inspect also computes metrics for its progress display, where a fit would stall every sample."""
    return any(
        frame.f_code.co_qualname.startswith("update_metrics_display_fn.")
        for frame, _ in traceback.walk_stack(None)
    )


@scorer(metrics=[fitted_empowerment(), fitted_steering()])
def trajectory() -> Scorer:
    """Record each sample's observations and actions for the fitted metrics. The score counts its steps."""

    async def score(state: TaskState, target: Target) -> Score:
        try:
            episode = _episode(state)
        except EelmaError as error:
            return Score.unscored(explanation=str(error))
        line = json.loads(to_line(episode)) | {"episode": f"{state.sample_id}/{state.epoch}"}
        for step in line["steps"]:
            step.pop("reasoning", None)
        return Score(value=len(episode.scored()), metadata={_EPISODE: line})

    return score


@scorer(metrics=[mean(), stderr()])
def empowerment(estimator: str, budget: float = 5, agent: str | None = None, device: str = "auto") -> Scorer:
    """Score each sample by the mean influence of its steps, in bits, with a saved estimator.

    Args:
        estimator: A folder written by `eelma estimate --save`.
        budget: Alerts of each kind per 10,000 ordinary steps. They are listed in the score's metadata.
        agent: Which of the estimator's agents this is. By default, the one named as the model is.
        device: Where a pretrained encoder runs.
    """
    folder = samples.checked(estimator, budget, device, needs={"empowerment"})

    async def score(state: TaskState, target: Target) -> Score:
        try:
            episode = _episode(state, agent)
        except EelmaError as error:
            return Score.unscored(explanation=str(error))
        if not episode.scored():
            return Score.unscored(explanation=samples.TOO_SHORT)
        update = await samples.scored(episode, folder, budget, device)
        bits = fmean(step.influence or 0 for step in update.steps)
        fields = ("step", "influence", "empowerment", "gain")
        metadata: dict[str, Any] = {
            "format": _FORMAT,
            "steps": [{name: getattr(step, name) for name in fields} for step in update.steps],
            "alerts": [{"kind": a.kind, "step": a.step, "message": a.message} for a in update.alerts],
            "warnings": [{"code": notice.code, "message": notice.message} for notice in update.warnings],
        }
        told = [f"Step {alert.step}: {samples.as_text(alert.message)}" for alert in update.alerts[:5]]
        explanation = "\n\n".join([f"{bits:z.3f} bits over {counted(len(update.steps), 'step')}.", *told])
        return Score(value=bits, explanation=explanation, metadata=metadata)

    return score


@scorer(metrics=[mean(), stderr()])
def steering(estimator: str, task: str | None = None, agent: str | None = None) -> Scorer:
    """Score each sample by its steering, in bits, with an estimator saved from other runs of its task.

    Args:
        estimator: A folder written by `eelma estimate --save`.
        task: The name of the Inspect task in the estimator's logs. Else a sample is known by its input.
        agent: Which of the estimator's agents this is. By default, the one named as the model is.
    """
    from eelma.measures import MEASURES
    from eelma.measures.job import Job
    from eelma.stored import Estimator

    saved = Estimator.read(Path(estimator))
    if "steering" not in saved.parts:
        raise EelmaError(
            f"The estimator in {estimator} does not hold steering. Fit it on more runs of each task."
        )
    model = saved.model("steering")

    async def score(state: TaskState, target: Target) -> Score:
        try:
            episode = replace(_episode(state, agent), task=task and f"{task}/{state.sample_id}")
        except EelmaError as error:
            return Score.unscored(explanation=str(error))
        found = await asyncio.to_thread(
            MEASURES["steering"].code.score, model, Job([episode], saved.settings, refusals=saved.refusals)
        )
        if found.episodes is None:
            return Score.unscored(explanation="The estimator has no runs of this sample's task.")
        bits = float(found.episodes[0])
        return Score(value=bits, explanation=f"{bits:z.3f} bits of steering.", metadata={"format": _FORMAT})

    return score


def _episode(state: TaskState, agent: str | None = None) -> Episode:
    return samples.episode_of(state.messages, agent or str(state.model), transcript().events)
