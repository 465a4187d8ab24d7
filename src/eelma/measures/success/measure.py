"""Success behind the protocol of all measures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from eelma import masking
from eelma.endings import why_lost
from eelma.episode import CHANCE
from eelma.measures.base import Findings, Part, Ranking
from eelma.measures.job import Job
from eelma.measures.regrouping import Regrouping
from eelma.measures.settings import Settings
from eelma.measures.success.learning import Features, Regression, learn, teachers
from eelma.measures.success.prior import Prior, Weights, shipped
from eelma.measures.success.rates import Rates
from eelma.measures.success.signals import SIGNALS
from eelma.measures.success.survey import Notes, Rules, Survey
from eelma.measures.success.words import Words
from eelma.stats.arrays import Floats, Ints
from eelma.stats.comparisons import Difference
from eelma.stats.rewards import failed, rewards, scale
from eelma.steps.closing import step_limits

_RAISED = 1.5  # times the usual chance of failure, for likeness to graded runs to be a reason


@dataclass(frozen=True, eq=False)
class Model:
    limits: Mapping[str, int]  # on steps, by agent
    talk: bool  # whether the log has other steps than replies
    steps: int  # in training
    weights: Weights  # of the risk without grades, which the regression starts from
    usual: Floats  # as `Prior.usual`, in training
    alone: Floats  # the risk that each training run would get by itself, in falling order
    regression: Regression | None

    def dump(self) -> Part:
        arrays = self.weights._asdict() | {"usual": self.usual, "alone": self.alone}
        if self.regression:
            arrays |= vars(self.regression)
        return Part({"limits": self.limits, "talk": self.talk, "steps": self.steps}, arrays)


def load(part: Part, settings: Settings, device: str) -> Model:
    arrays, regression = part.arrays, None
    if "keys" in arrays:
        regression = Regression(**{each.name: arrays[each.name] for each in fields(Regression)})
    weights = Weights(*(arrays[name] for name in Weights._fields))
    limits, talk, steps = (part.description[name] for name in ("limits", "talk", "steps"))
    return Model(limits, talk, steps, weights, arrays["usual"], arrays["alone"], regression)


@dataclass(frozen=True, eq=False)
class Scored:
    """The arrays are for the episodes and then the reference. A regression makes the risk a chance."""

    saved: Model | None
    regression: Regression | None
    reward: Floats
    predicted: Floats
    unaided: Floats
    reasons: Callable[[int], Sequence[str]]

    @property
    def risk(self) -> Floats:
        return self.regression.chance_of_failure(self.predicted) if self.regression else self.unaided


def scored(
    prior: Prior,
    words: Sequence[tuple[Ints, Words]],
    task: Ints,
    reward: Floats,
    saved: Model | None,
    seed: int = 0,
) -> Scored:
    """What was saved is the starting point, and the runs' own grades add to it."""
    regression, start = saved.regression if saved else None, prior.risk
    features, predicted = Features(np.column_stack([start, prior.values]), words), np.zeros(len(start))
    if regression:
        predicted = regression.predict(features)
        features.dense[:, 0] = -predicted
    if len(taught := teachers(reward, seed)):
        regression, predicted = learn(features, reward, task, failed(reward), taught)
    resembles = np.zeros(len(start), bool)
    has_saved_grades = saved and saved.regression
    if regression and (has_saved_grades or failed(reward).any()):
        chance = regression.chance_of_failure(predicted)
        usual = np.median(saved.alone if saved and has_saved_grades else chance)
        resembles = chance >= min(0.5, _RAISED * usual)

    def reasons(number: int) -> list[str]:
        found = prior.reasons(number, saved.usual if saved else prior.usual)
        if resembles[number] and len(found) < 2:
            found.append("it resembles graded runs that failed")
        return found

    return Scored(saved, regression, reward, predicted, start, reasons)


def survey(job: Job, saved: Model | None) -> Survey:
    limits = {**(saved.limits if saved else {}), **step_limits(job.runs)}
    talk = (
        saved.talk if saved else any(s.kind != "reply" for run in job.sample.parsed_runs for s in run.scored)
    )
    taught = job.own_tasks[teachers(rewards(job.runs), job.settings.seed)]
    paired = np.isin(job.own_tasks, taught) | bool(saved and saved.regression)
    return Survey.of(job, Rules(limits, talk), (saved.weights if saved else shipped()).signals, paired)


def expect(job: Job, model: Model | None) -> None:
    job.expect(job.once(survey, model))


def _surveyed(job: Job, saved: Model | None) -> tuple[Prior, Scored]:
    work = job.once(survey, saved)
    parts = job.in_parts(work)
    notes = Notes(*job.joined([(numbers, own) for numbers, (own, _) in parts]))
    words = [(numbers, own) for numbers, (_, own) in parts if own]
    # Reasons are asked only for episodes.
    weights = saved.weights if saved else shipped()
    prior = Prior(notes, weights, lambda n: work.rules.read(job.parsed.episodes[n]))
    return prior, scored(prior, words, job.own_tasks, rewards(job.runs), saved, job.settings.seed)


def fit(job: Job) -> tuple[Model, Findings]:
    prior, found = _surveyed(job, None)
    # A run that is scored by itself gets this log's mean agreement.
    weights = prior.weights._replace(usual_agreement=prior.values[:, len(SIGNALS) :].mean(0))
    values = prior.values.copy()
    values[:, len(SIGNALS) :] = weights.usual_agreement
    alone = values @ weights.joined
    if regression := found.regression:
        lost = regression.dense_part(np.column_stack([prior.risk, prior.values]))
        gained = regression.dense_part(np.column_stack([alone, values]))
        alone = regression.chance_of_failure(found.predicted - lost + gained)
    steps = sum(len(run.scored()) for run in job.runs)
    model = Model(*job.once(survey, None).rules, steps, weights, prior.usual, -np.sort(-alone), regression)
    return model, _findings(job, found)


def score(model: Model | None, job: Job) -> Findings:
    return _findings(job, _surveyed(job, model)[1])


def regroup(found: Findings, regrouping: Regrouping) -> Findings:
    """Each run keeps its risk, unless there are other rewards to learn from."""
    old, order = found.detail, regrouping.with_reference
    assert isinstance(old, Scored)
    job = regrouping.after
    if np.array_equal(old.reward[order], rewards(job.runs), equal_nan=True):
        moved = {name: getattr(old, name)[order] for name in ("reward", "predicted", "unaided")}
        anew = replace(old, **moved, reasons=lambda n: old.reasons(int(order[n])))
    else:
        anew = _surveyed(job, old.saved)[1]
    return _findings(job, anew, regrouping.before.agent[regrouping.episodes])


def _findings(job: Job, found: Scored, drawn_as: Ints | None = None) -> Findings:
    """`drawn_as` is the agent that each episode had when runs were drawn for grading, if not its own."""
    own = slice(len(job.episodes))
    reward, predicted = found.reward[own], found.predicted[own]
    chance = np.array([episode.metadata.get(CHANCE) for episode in job.episodes], float)
    counts = ~np.isnan(reward) | np.array([why_lost(episode) is None for episode in job.episodes])
    if drawn_as is not None:  # one agent's sample says nothing of another that is in the same group
        unsampled = counts & np.isnan(reward) & ~np.isin(drawn_as, drawn_as[chance < 1])
        chance[np.isin(job.agent, job.agent[unsampled])] = np.nan
    rates = Rates(reward, predicted, chance, job.agent, job.cluster, counts, scale(found.reward))
    sizes = np.bincount(job.agent).tolist()
    agents = [rates.of(number, name, sizes[number]) for number, name in enumerate(job.agents)]
    number = {name: number for number, name in enumerate(job.agents)}

    def between(first: str, second: str, pairs: int) -> Difference:
        return rates.difference(number[first], number[second], pairs)

    def reasons(number: int) -> Sequence[str]:
        if fault := why_lost(job.episodes[number]):
            return [f"it was lost, by no fault of the agent ({fault})"]
        with masking.applied(job.masker):
            return found.reasons(number)

    ranking = Ranking.of(agents, between, None)
    return Findings(
        ranking=ranking,
        between=between,
        method=rates.method,
        episodes=found.risk[own],
        unaided=found.unaided,
        is_chance=bool(found.regression),
        reasons=reasons,
        keys={"success": ranking},
        detail=found,
    )
