"""A saved estimator's part for empowerment, and scoring new episodes with it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from eelma.digests import alias
from eelma.encoders.custom import CustomEncoder
from eelma.errors import EelmaError, Notice
from eelma.measures.base import Findings, Part
from eelma.measures.empowerment import drift, findings
from eelma.measures.empowerment.cohort import Cohort, Rules
from eelma.measures.empowerment.critics import Model, predict
from eelma.measures.empowerment.crossfit import Fitted
from eelma.measures.empowerment.drift import Baseline, Signs
from eelma.measures.empowerment.features import restored
from eelma.measures.empowerment.intervals import Calibration, Measurement, bracketed
from eelma.measures.empowerment.references import Resolver
from eelma.measures.empowerment.sample import HELD_OUT, Lags, Sample, Texts, fixed_lags, laid_out
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.stats.arrays import Arrays, Floats, Ints
from eelma.steps import ParsedStep

_DRIFTED = (
    "These episodes are unlike those that the estimator was fitted on, so its bits do not hold for them. "
    "Run `eelma estimate` on them."
)


@dataclass(frozen=True)
class Trained:
    """What scoring needs to know of one agent in the training data."""

    name: str
    steps: int
    undetected: float
    gaps: list[float]  # training score less held-out score: at the horizon, then at each fixed lag
    signs: list[float]  # the means of the signs of drift


@dataclass(frozen=True, eq=False, repr=False)
class Saved:
    part: Part
    model: Model
    resolver: Resolver
    agents: list[Trained]
    baseline: Baseline
    calibration: Calibration = field(default_factory=Calibration)

    @classmethod
    def of(cls, fitted: Fitted, cohort: Cohort, resolver: Resolver, encoders: Arrays) -> Self:
        """`cohort` holds the episodes that the model learned from."""
        found, model = fitted.measurement, fitted.model
        sample, agents = found.sample, []
        signs = Signs.of(sample, resolver.vocabulary, fitted.predictions.misfit[0], found.influence.low)
        for number, (name, gaps) in enumerate(zip(cohort.agents, fitted.gaps.tolist(), strict=True)):
            rows = sample.rows(number)
            agents.append(Trained(name, len(rows), float(found.undetected[number]), gaps, signs.means(rows)))
        baseline = Baseline.of(
            sample,
            HELD_OUT[:, fitted.slices[sample.scored]],
            fitted.predictions.gain,
            fitted.predictions.surprise,
            signs.strangeness,
            [loop.length for episode in cohort.parsed for loop in episode.loops],
        )
        description = {
            "rules": model.rules.name,
            "converged": found.converged,
            "agents": [asdict(agent) for agent in agents],
            "model": model.description,
            "resolver": resolver.to_json(),
        }
        known = {
            "fingerprints": cohort.fingerprints(),
            "tasks": cohort.task_fingerprints(),
            "slices": fitted.slices[np.unique(sample.first)],
        }
        part = Part(description, {**model.arrays, **encoders, **baseline.arrays(), **known})
        return cls(part, model, resolver, agents, baseline)

    def dump(self) -> Part:
        return self.part

    @property
    def settings(self) -> Settings:
        return self.model.settings

    @property
    def horizon(self) -> int:
        """The further steps on which a step's influence depends."""
        return int(Lags.geometric(self.settings.gamma).steps[-1])

    def collapses(self, step: ParsedStep) -> bool:
        return self.settings.collapse_failed and self.model.rules.failed(step)

    def saved_name(self, agent: str) -> str:
        return alias(agent) if any(each.name == alias(agent) for each in self.agents) else agent

    def unknown(self, agent: str) -> Iterator[Notice]:
        trained = {each.name for each in self.agents}
        if len(trained) > 1 and self.saved_name(agent) not in trained:
            yield Notice(
                "unknown-agent",
                f"The estimator was fitted on {len(self.agents)} agents, none of this name, and takes "
                "this one for their average. If it is one of them, say which with --agent-name.",
                agent,
            )

    def step_values(self, texts: Sequence[Texts], agents: Sequence[str]) -> "StepValues":
        """Score some episodes, each with its agent, without summing them up."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(agents))}
        sample = laid_out(texts, np.array([numbers[name] for name in agents]), np.arange(len(texts)))
        mixture = self.mixture(list(map(self.saved_name, numbers)))
        found = predict(replace(self.model, settings=replace(self.settings, lags=False)), sample, mixture)
        bits = found.influence[0].mean(0) + self.usual(mixture, "gaps")[sample.row_agent, 0] / 2
        surprise = found.surprise.mean(0)
        strangeness = Signs.of(sample, self.resolver.vocabulary, surprise, bits).strangeness
        excess = np.stack([strangeness, surprise], 1) - (mixture @ self.baseline.usual)[sample.row_agent]
        return StepValues(bits, found.empowerment.mean(0), found.gain.mean(0), excess)

    def mixture(self, names: Sequence[str]) -> Floats:
        """[agent, trained agent]: an agent is taken for its namesake, or else for the average of them all."""
        steps = np.array([agent.steps for agent in self.agents], float)
        namesake = np.array([[agent.name == name for agent in self.agents] for name in names])
        return np.where(namesake.any(1, keepdims=True), namesake, steps / steps.sum())

    def usual(self, mixture: Floats, name: str) -> Floats:
        """For each agent of the mixture, a field of `Trained`."""
        return np.asarray(mixture @ np.array([getattr(agent, name) for agent in self.agents]))

    def slices(self, kind: str, fingerprints: Ints) -> Ints:
        """The slice that each episode or task was in during the fit, or -1."""
        arrays = self.part.arrays
        slices = dict(zip(arrays[kind].tolist(), arrays["slices"].tolist(), strict=True)) | {0: -1}
        return np.array([slices.get(fingerprint, -1) for fingerprint in fingerprints.tolist()])


class StepValues(NamedTuple):
    """For each row, the values that `score` gives it, and its excess in each sign of drift."""

    influence: Floats
    empowerment: Floats
    gain: Floats
    excess: Floats  # [row, sign]


def load(part: Part, settings: Settings, device: str, rules: Rules | None = None) -> Saved:
    description, arrays = part
    rules = rules or Rules()
    if description["rules"] != rules.name:
        raise EelmaError(f"The estimator needs the rules {description['rules']!r}. Upgrade eelma.")
    encoders = restored(settings, device, arrays)
    return Saved(
        part,
        Model(settings, rules, encoders, description["model"], arrays),
        Resolver.from_json(description["resolver"]),
        [Trained(**agent) for agent in description["agents"]],
        Baseline.from_arrays(arrays),
    )


def score(saved: Saved, job: Job) -> Findings:
    """A step's values never depend on whether its episode or its task was in the training data.

    An agent's bits do: such episodes are scored fold by fold, since the folds that trained on them run high.
    """
    cohort = Cohort.of(job, saved.model.rules)
    agents = findings.counted_agents(cohort)
    if not cohort.episodes:
        return findings.nothing(agents)
    model, mixture = saved.model, saved.mixture(cohort.agents)
    custom = [encoder for encoder in model.encoders if isinstance(encoder, CustomEncoder)]
    for encoder in custom:
        encoder.attach(job.encoder)
    sample = cohort.sample(saved.resolver, model.rules, saved.settings)
    own = saved.slices("fingerprints", cohort.fingerprints())[sample.row_episode]
    slices = np.where(own < 0, saved.slices("tasks", cohort.task_fingerprints())[sample.row_episode], own)
    roles = HELD_OUT[:, slices] & (slices >= 0), saved.calibration.trained[:, slices] & (own >= 0)
    gaps = saved.usual(mixture, "gaps")[sample.row_agent].T
    applied = predict(model, sample, mixture, misfit=True)
    influence, *by_lag = (
        bracketed(values, *roles, gap, model.description["most_excess"])
        for values, gap in zip(applied.influence, gaps, strict=True)
    )
    found = Measurement(
        sample,
        influence,
        applied.empowerment.mean(0),
        applied.gain.mean(0),
        dict(zip(fixed_lags(saved.settings), by_lag, strict=True)),
        saved.usual(mixture, "undetected"),
        saved.part.description["converged"],
        model.description["ceiling"],
        model.description["capped"],
        saved.calibration,
    )
    signs = Signs.of(sample, saved.resolver.vocabulary, applied.misfit[0], influence.low)
    notices = [*_unlike(saved, cohort, sample, signs, mixture), *(n for each in custom for n in each.notices)]
    agents, cautious = findings.with_estimates(agents, cohort.agents, found)
    # New episodes are held out from every fold, so they run low by half the gap that training showed.
    as_new = applied.influence[0].mean(0) + gaps[0] / 2
    drifted = [notice.agent or "" for notice in notices if notice.code == "unlike-training"]
    withheld = {} if model.rules.scores_drifted else dict.fromkeys(drifted, _DRIFTED)
    return findings.of(agents, findings.Evidence(cohort, found, as_new, withheld), [*notices, *cautious])


def _unlike(saved: Saved, cohort: Cohort, sample: Sample, signs: Signs, mixture: Floats) -> Iterator[Notice]:
    usual = saved.usual(mixture, "signs")
    for number, name in enumerate(cohort.agents):
        yield from saved.unknown(name)
        yield from drift.warnings(name, signs, sample.rows(number), sample.row_cluster, usual[number])
