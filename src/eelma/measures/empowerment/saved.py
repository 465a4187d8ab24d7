"""A saved estimator's part for empowerment, and the values that it gives steps in flight."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from eelma.digests import alias
from eelma.errors import EelmaError, Notice
from eelma.measures.base import Part
from eelma.measures.empowerment import drift
from eelma.measures.empowerment.cohort import Cohort, Rules
from eelma.measures.empowerment.critics import Model, predict
from eelma.measures.empowerment.crossfit import Fitted
from eelma.measures.empowerment.drift import Baseline, Signs
from eelma.measures.empowerment.features import restored
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.intervals import Calibration
from eelma.measures.empowerment.references import Resolver
from eelma.measures.empowerment.sample import HELD_OUT, Lags, Texts, laid_out
from eelma.measures.settings import Settings
from eelma.stats.arrays import Arrays, Floats, Ints
from eelma.steps import ParsedStep

_THIN = (
    "The fit had so many agents, or such long episodes, that it could learn from only a few of this one's. "
    "Estimate fewer agents at a time, or join them into groups with --agent-by."
)


@dataclass(frozen=True)
class Trained:
    """What scoring needs to know of one agent in the training data."""

    name: str
    steps: int
    undetected: float
    gaps: list[float]  # training score less held-out score: at the horizon, then at each fixed lag
    signs: list[float]  # the means of the signs of drift
    is_thin: bool = False  # whether the sample had no room for enough of its episodes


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
            is_thin = (
                len(rows) < HYPER.enough_steps or int(np.sum(sample.agent == number)) < HYPER.enough_tasks
            )
            undetected = float(found.undetected[number])
            agents.append(Trained(name, len(rows), undetected, gaps, signs.means(rows), is_thin))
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
            "credits": fitted.credits,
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

    @property
    def credits(self) -> Floats:
        """[trained agent, contrast], as in `Fitted`."""
        return self.part.arrays.get("credits", np.zeros((len(self.agents), len(self.agents[0].gaps))))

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

    def withheld(self, agents: Sequence[str]) -> dict[str, str]:
        """Those of these agents whose ways the model does not know, each with why."""
        thin = {agent.name for agent in self.agents if agent.is_thin}
        return {name: _THIN for name in agents if name in thin or alias(name) in thin}

    def step_values(self, texts: Sequence[Texts], agents: Sequence[str]) -> "StepValues":
        """Score some episodes, each with its agent, without summing them up."""
        numbers = {name: number for number, name in enumerate(dict.fromkeys(agents))}
        sample = laid_out(texts, np.array([numbers[name] for name in agents]), np.arange(len(texts)))
        mixture = self.mixture(list(map(self.saved_name, numbers)))
        found = predict(replace(self.model, settings=replace(self.settings, lags=False)), sample, mixture)
        bits = found.influence[0].mean(0) + self.usual(mixture, "gaps")[sample.row_agent, 0] / 2
        surprise = found.surprise.mean(0)
        strangeness = drift.strangeness(sample, self.resolver.vocabulary)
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
