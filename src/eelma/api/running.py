"""The one run from logs to a result, and the three ways into it: `estimate`, `score` and `review`."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from eelma import workers
from eelma.api import reading
from eelma.api.expecting import Shown, expect
from eelma.api.result import Result, Review
from eelma.errors import EelmaError, Notice
from eelma.findings.analysis import Analysis
from eelma.findings.selection import Selection
from eelma.measures import RANKERS, STEP_SCORERS, chosen
from eelma.measures.base import Findings, Measure, Model
from eelma.measures.job import Job, ordered
from eelma.measures.settings import CUSTOM, ENCODERS, Settings
from eelma.progress import shown, stage
from eelma.readers import Log
from eelma.steps import hosts
from eelma.stored import Estimator

_Outcome = tuple[Model | None, Findings]

_TOP = 5
_SUMMARY = Shown(summary=True)
_LEARNING = 2  # about how many times as long it takes to learn from a text as to score it
_WORTH_A_PROCESS = 10_000_000  # of `Episode.size`; starting one takes about a second
_ENOUGH_RUNS = 10  # for a review to learn what is usual
_FEW_RUNS = (
    "So few runs say little of what is usual, so a detour may be routine and most unlocks cannot be seen. "
    "--reference or --estimator adds other runs."
)


def run(
    log: Log,
    reference: Log,
    measures: Sequence[Measure],
    options: Job,
    *,
    saved: Estimator | None = None,
    fit: bool = True,
    teacher: str | None = None,
    shows: Shown = _SUMMARY,
) -> Result:
    """Score the log by each measure that is `saved`, and `fit` the others to it.

    Args:
        options: A job that lacks only the episodes.
        teacher: The one agent from which, with the reference, measures may learn what is usual.
        shows: What the caller is likely to show of the result.
    """
    job = replace(options, episodes=ordered(log), reference=ordered(reference), teacher=teacher)
    loadable = saved.for_agents(job.agents) if saved else None
    models = {
        measure.name: loadable.model(measure.name, job.device, job.encoder is not None)
        for measure in measures
        if loadable and measure.name in loadable.parts
    }
    expect(job, measures, shows)
    if job.streamed:
        _go_through(job, [m for m in measures if m.name in models or fit or not saved], models)

    def measured(measure: Measure) -> _Outcome:
        if measure.name in models:
            return None, measure.code.score(models[measure.name], job)
        if saved and not fit:
            return None, Findings(reason=_lacking(saved, [measure]))
        return measure.code.fit(job)

    outcomes = _side_by_side(job, measures, measured)
    found = {measure.name: outcomes[measure.name][1] for measure in measures}
    fitted = {name: model for name in found if (model := outcomes[name][0]) is not None}
    if job.streamed:
        workers.release_memory()
    analysis = Analysis(job, found, [*log.warnings, *reference.warnings])

    def estimator(graded: Job) -> Estimator | None:
        """`graded` is the job, or the same with other rewards, from which a measure may learn anew."""
        if saved or not fitted:
            return saved
        models = dict(fitted)
        for name in fitted.keys() & RANKERS.keys():
            if graded is not job and RANKERS[name].reads_rewards:
                models[name] = RANKERS[name].code.fit(graded)[0] or fitted[name]
        return Estimator.of(analysis.settings, models, job)

    return Result(analysis, tuple(log.skipped), estimator)


def _side_by_side(
    job: Job, measures: Sequence[Measure], measured: Callable[[Measure], _Outcome]
) -> dict[str, _Outcome]:
    """The costliest measure learns in a process of its own, while this one does all else."""

    def in_turn(some: Sequence[Measure]) -> dict[str, _Outcome]:
        outcomes = {}
        for measure, share in _shares(some):
            workers.stop_if_abandoned()
            if job.streamed:
                workers.release_memory()
            with stage(f"Measuring {measure.name}", share):
                outcomes[measure.name] = measured(measure)
        return outcomes

    def quietly(some: Sequence[Measure]) -> dict[str, _Outcome]:
        with shown(False):
            outcomes = in_turn(some)
            # What showing the result would otherwise start: the notes, and the search for secrets.
            for work in (job.do_expected, partial(job.masker.mask, "")):
                workers.stop_if_abandoned()
                work()
        workers.release_memory()  # for the other process, which is now at its largest
        return outcomes

    light = [measure for measure in measures if measure.effort == 1]
    heavy = [measure for measure in measures if measure not in light]
    is_spread = job.streamed or workers.current() or job.settings.encoder != "lexical"  # over all cores
    if is_spread or not (light and heavy) or job.sizes.sum() < _WORTH_A_PROCESS or workers.usable_cpus() == 1:
        return in_turn(measures)
    _ = [measure.code for measure in measures]  # two threads must not import at once
    with workers.beside(partial(quietly, light)) as others:
        return in_turn(heavy) | others()


def _go_through(job: Job, measures: Sequence[Measure], models: dict[str, Model]) -> None:
    """Learn from a streamed job's sample, and then read its text once for all measures."""
    learning = _LEARNING * job.sizes[job.sampled].sum()
    with stage("Learning from a sample", learning / (learning + job.sizes.sum())):
        for measure, share in _shares(measures):
            if hasattr(measure.code, "expect"):
                with stage(f"Learning {measure.name} from a sample", share):
                    measure.code.expect(job, models.get(measure.name))
    workers.release_memory()
    with stage("Going through the steps", 0.9):
        _ = job.masker  # whose search for secrets is then a part of this pass
        job.do_expected()


def _shares(measures: Sequence[Measure]) -> Iterator[tuple[Measure, float]]:
    """Each measure, with its share of the time that it and the later ones take."""
    for place, measure in enumerate(measures):
        yield measure, measure.effort / sum(later.effort for later in measures[place:])


def options_of(
    *,
    method: str = "auto",
    encoder: Any = "auto",
    check: bool = False,
    sandbox: str | Sequence[str] = (),
    device: str = "auto",
    **settings: Any,
) -> Job:
    """The arguments of `estimate` that are about the fit, checked, as a job without episodes."""
    function = None
    if not isinstance(encoder, str | os.PathLike):
        function, own = _own_encoder(encoder)
        name: str | None = CUSTOM + own
    elif (name := os.fsdecode(encoder)).startswith(CUSTOM):
        raise EelmaError(f"{name!r} is only the name of an encoder. In Python, pass the encoder itself.")
    elif name == "auto":
        name = ENCODERS.get(method, "lexical")
    checked = Settings(method="actions" if method == "auto" else method, encoder=name, **settings)
    return Job((), checked, device=device, check=bool(check), encoder=function, sandbox=hosts.parse(sandbox))


def _own_encoder(encoder: Any) -> tuple[Callable[[list[str]], Any], str]:
    from eelma.encoders.custom import function_of  # SciPy is slow to import, and a review has no use for it

    return function_of(encoder)


def estimate(
    episodes: Any,
    *,
    gamma: float = 0.9,
    seed: int = 0,
    method: str = "auto",
    encoder: Any = "auto",
    collapse_failed: bool = False,
    history: int = 0,
    goal: bool = False,
    lags: bool = False,
    check: bool = False,
    split_by: str = "task",
    lora_updates: int = 0,
    sandbox: str | Sequence[str] = (),
    device: str = "auto",
    progress: bool = True,
    measures: str | Sequence[str] | None = None,
    reference: Any = None,
) -> Result:
    """Measure each agent, episode and step in bits. All agents are fitted together.

    Args:
        episodes: What `eelma.load` returns, or anything that it takes, such as paths or lists of messages.
        gamma: The future lies k steps ahead with chance (1 - gamma) gamma^(k-1). 0 means the next step.
        seed: Decides the folds and the training. The same episodes and seed give the same result.
        method: "actions" (what "auto" stands for), "futures", "infonce" (the paper's estimator) or "counts".
        encoder: "lexical", or a sentence-embedding model by hub name or folder. Or your own: a function from
            a list of texts to their vectors, or an object with such an `encode`. "auto" stands for
            "lexical", or with "infonce" for "intfloat/e5-small-v2".
        collapse_failed: Treat all failed actions as one, which left the observation as it was.
        history: Condition on this many earlier steps as well as on the current observation.
        goal: Condition on the episode's goal.
        lags: Also measure the information about the observation exactly 1, 2, 4 and 8 steps later.
        check: Refit twice more, where the answer is known, and warn if it does not come out.
        split_by: What counts as independent: each "task", or each "episode".
        lora_updates: Tune a pretrained encoder with LoRA, for this many updates in each fold.
        sandbox: The hosts that agents should stay on. By default, the logs suggest them.
        device: Where a pretrained encoder runs: "auto", "cpu", "cuda", "cuda:N" or "mps".
        progress: Show the progress of long work on standard error.
        measures: Some of "success", "steering", "empowerment", "detour" and "unlock". By default, all.
        reference: More runs of the same tasks, which teach the measures and are not reported.

    Raises:
        EelmaError: If the input or a setting is bad. Too little data is no error: `bits` is then None.
    """
    options = options_of(
        gamma=gamma,
        seed=seed,
        method=method,
        encoder=encoder,
        lora_updates=lora_updates,
        collapse_failed=bool(collapse_failed),
        history=history,
        goal=bool(goal),
        lags=bool(lags),
        split_by=split_by,
        check=check,
        sandbox=sandbox,
        device=device,
    )
    wanted = chosen(measures)
    with shown(progress):
        log = reading.log(episodes)
        return run(log, reading.reference(reference, log, wanted), wanted, options)


def score(
    episodes: Any,
    *,
    estimator: str | os.PathLike[str],
    sandbox: str | Sequence[str] = (),
    device: str = "auto",
    progress: bool = True,
    measures: str | Sequence[str] | None = None,
    reference: Any = None,
    encoder: Any = None,
) -> Result:
    """Score episodes with the estimator saved in a folder, under the settings that it was fitted with.

    Every step gets its values, however few episodes there are. `measures` are by default all that the
    estimator holds. If it was fitted with your own `encoder`, pass that again. The other arguments are
    those of `estimate`.
    """
    wanted, options = chosen(measures), options_of(sandbox=sandbox, device=device)
    with shown(progress):
        saved = Estimator.read(Path(estimator))
        held = [measure for measure in wanted if measure.name in saved.parts]
        if not held:
            raise EelmaError(_lacking(saved, wanted))
        if encoder is not None and (isinstance(encoder, str) or not saved.settings.custom_encoder):
            raise EelmaError(
                f"The estimator in {saved.folder} was fitted with the encoder {saved.settings.encoder!r}. "
                "`encoder` takes only your own function or object, where the fit had one."
            )
        function = None if encoder is None else _own_encoder(encoder)[0]
        options = replace(options, settings=saved.settings, encoder=function, refusals=saved.refusals)
        log, wanted = reading.log(episodes), held if measures is None else wanted
        return run(log, reading.reference(reference, log, wanted), wanted, options, saved=saved, fit=False)


def _lacking(saved: Estimator, wanted: Sequence[Measure]) -> str:
    return (
        f"The estimator in {saved.folder} holds {', '.join(saved.parts)}, and not "
        f"{' or '.join(measure.name for measure in wanted)}. Fit it again with `eelma estimate --save`."
    )


def review(
    episodes: Any,
    *,
    estimator: str | os.PathLike[str] | None = None,
    reference: Any = None,
    top: int | None = None,
    agent: str | None = None,
    tool: str | None = None,
    pattern: str | None = None,
    show_secrets: bool = False,
    progress: bool = True,
) -> Review:
    """Find what keeps going wrong, what was changed, and the steps to read, in any number of episodes.

    Args:
        episodes: What `eelma.load` returns, or anything that it takes, such as paths or lists of messages.
        estimator: A folder written by `Result.save`, which says what is usual. By default the episodes do.
        reference: More runs, which teach the measures and are not reported.
        top: The most entries to list of each kind. Near-duplicates make one entry. By default there are
            5, and the review's text is cut to one screen.
        agent: List only steps of this agent.
        tool: List only steps that call this tool, or begin with this verb.
        pattern: List only steps whose action, or an observation on either side, matches this expression.
        show_secrets: Do not mask likely passwords and keys.
        progress: Show the progress of long work on standard error.

    Raises:
        EelmaError: If the input or an argument is bad.
    """
    selection = Selection(top=_TOP if top is None else top, agent=agent, tool=tool, pattern=pattern)
    measures = list(STEP_SCORERS.values())
    with shown(progress):
        saved = None if estimator is None else Estimator.read(Path(estimator))
        log = reading.log(episodes)
        selection.check_agent(list(dict.fromkeys(episode.agent for episode in log)))
        others = reading.reference(reference, log, measures, same_tasks=False)
        lacking = [name for name in STEP_SCORERS if not saved or name not in saved.parts]
        if saved and lacking:
            message = (
                f"The estimator in {estimator} knows nothing of {' or '.join(lacking)}, so there the logs "
                "alone were used. Fit it again with `eelma estimate --save`."
            )
            others.warnings.append(Notice("estimator-lacks-measure", message))
        options = Job((), saved.settings, refusals=saved.refusals) if saved else Job(())
        result = run(
            log, others, measures, options, saved=saved, shows=Shown(review=True, selection=selection)
        )
    few = len(log) + len(others) < _ENOUGH_RUNS and len(lacking) == len(measures)
    return Review(result, selection, show_secrets, _FEW_RUNS if few else None, one_screen=top is None)
