"""What a saved estimator holds for steering. Words, tasks and tools are stored as hashes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from threadpoolctl import threadpool_limits

from eelma.digests import fingerprint
from eelma.episode import Episode
from eelma.measures.base import Part
from eelma.measures.job import Job
from eelma.measures.settings import Settings
from eelma.measures.steering.agreement import Agreement
from eelma.measures.steering.classifier import Classifier, Scores
from eelma.measures.steering.design import is_foreign
from eelma.measures.steering.groups import Fit
from eelma.measures.steering.learned import Learned, Weights
from eelma.measures.steering.predictors import Linear, Predictors
from eelma.measures.steering.runs import Run, Runs
from eelma.measures.steering.settings import SteeringSettings
from eelma.measures.steering.summary import Scored
from eelma.measures.steering.survey import Notes
from eelma.measures.steering.text import Vocabulary
from eelma.measures.tasks import goal_of
from eelma.stats.arrays import Flags, Floats, Ints, under

Arrays = dict[str, NDArray[Any]]

_PREDICTORS = ("opening", "opening_centroids", "future", "future_centroids")
_CONSTANTS = ("folds", "opening_weight", "sharpness", "close", "most_trust")


@dataclass(frozen=True, eq=False)
class SavedClassifier:
    classifier: Classifier
    tasks: Ints | None  # rows of a hash from `_names` and its candidate; None if it reads goal text
    above: float  # the bias allowance
    beyond: float  # as in `Fit`

    def places(self, episodes: Sequence[Episode]) -> Ints:
        """For each episode, its task's place among the candidates, or -1 if it is not among them."""
        if self.tasks is None:
            return np.array([0 if episode.goal else -1 for episode in episodes], np.int64)
        known = dict(self.tasks.tolist())
        keys = (map(fingerprint, _names(episode)) for episode in episodes)
        return np.array([next((known[key] for key in own if key in known), -1) for own in keys], np.int64)


@dataclass(frozen=True, eq=False)
class Model:
    settings: SteeringSettings
    kind: str
    by_episode: bool
    classifiers: Sequence[SavedClassifier]  # a later one outranks an earlier one
    tools: Ints  # that the training runs used. Empty unless they stand in for an agent's own runs.
    fingerprints: Callable[[], Ints]  # [training episode, with its agent's name or without]; slow at first
    known: Floats  # their values, as in `Scored`

    @classmethod
    def of(cls, notes: Notes, fits: Sequence[Fit], scored: Scored) -> Self:
        episodes = [run.episode for run in notes.runs]
        names = _names_of_tasks(episodes, notes.task) if scored.kind != "goals" else {}
        classifiers = []
        for fit in fits[:1] if scored.kind == "goals" else fits:
            if fit.classifier:
                places = dict(zip(notes.task[fit.members].tolist(), fit.task.tolist(), strict=True))
                rows = [(fingerprint(key), n) for task, n in places.items() for key in names.get(task, ())]
                tasks = None if scored.kind == "goals" else np.array(rows, np.int64).reshape(-1, 2)
                above = float(scored.values[fit.members, 3].mean())
                classifiers.append(SavedClassifier(fit.classifier, tasks, above, fit.beyond))
        own = np.flatnonzero(~np.isnan(scored.values[:, 0])).tolist()
        tools = {tool for agent in {episodes[number].agent for number in own} for tool in notes.tools[agent]}
        return cls(
            settings=scored.settings,
            kind=scored.kind,
            by_episode=scored.by_episode,
            classifiers=classifiers,
            tools=np.array(sorted(map(fingerprint, tools)) if scored.kind == "agreement" else [], np.int64),
            fingerprints=cache(lambda: _fingerprints(episodes[number] for number in own)),
            known=scored.values[own],
        )

    @cached_property
    def scoring(self) -> "Scoring":
        return Scoring(self.classifiers, self.settings)

    def values(self, job: Job) -> Floats:
        """As in `Scored`."""
        values, fingerprints = job.joined(job.in_parts(self.scoring))
        rows = {key: number for number, keys in enumerate(self.fingerprints().tolist()) for key in keys}
        row = np.array([rows.get(named, rows.get(unnamed, -1)) for named, unnamed in fingerprints.tolist()])
        values[row >= 0] = self.known[row[row >= 0]]
        return values

    def foreign(self, notes: Notes) -> Flags:
        """The runs of agents that act by other tools than the training runs did."""
        known = set(self.tools.tolist())
        agents = {
            agent
            for agent, used in notes.tools.items()
            if known and is_foreign(used, lambda tool: fingerprint(tool) in known, self.settings)
        }
        return np.array([run.agent in agents for run in notes.runs])

    def dump(self) -> Part:
        arrays: Arrays = {"fingerprints": self.fingerprints(), "known": self.known, "tools": self.tools}
        classifiers = []
        for number, saved in enumerate(self.classifiers):
            own: Arrays = {} if saved.tasks is None else {"tasks": saved.tasks}
            classifiers.append({"above": saved.above, "beyond": saved.beyond, **_dump(saved.classifier, own)})
            arrays |= {f"{number}.{key}": array for key, array in own.items()}
        settings = asdict(self.settings)
        del settings["split"]
        description = {"kind": self.kind, "by_episode": self.by_episode, "classifiers": classifiers}
        return Part({"settings": settings, **description}, arrays)


@dataclass(frozen=True, eq=False)
class Scoring:
    """The work on each part: the values of its episodes, were they all new, and their fingerprints."""

    classifiers: Sequence[SavedClassifier]
    settings: SteeringSettings

    def __call__(self, part: Job) -> tuple[Floats, Ints]:
        values = np.full((len(part.episodes), 4), np.nan)
        for saved in self.classifiers:
            task = saved.places(part.episodes)
            if members := np.flatnonzero(task >= 0).tolist():
                runs = [Run.of(part.parsed.episodes[number], self.settings.dialogue) for number in members]
                with threadpool_limits(1):  # so that the result is the same on any number of cores
                    scores = saved.classifier.scores(Runs.of(runs, self.settings), task[members])
                values[members] = with_beyond(scores, saved.above, saved.beyond)
        return values, _fingerprints(part.episodes)


def load(part: Part, settings: Settings, device: str) -> Model:
    index, classifiers = part.description, []
    for number, stored in enumerate(index["classifiers"]):
        own = under(f"{number}.", part.arrays)
        saved = SavedClassifier(_load(stored, own), own.get("tasks"), stored["above"], stored["beyond"])
        classifiers.append(saved)
    tools, fingerprints, known = (part.arrays[key] for key in ("tools", "fingerprints", "known"))
    fitted_by, kind = SteeringSettings(**index["settings"]), index["kind"]
    return Model(fitted_by, kind, index["by_episode"], classifiers, tools, lambda: fingerprints, known)


def with_beyond(scores: Scores, above: Floats | float, beyond: float) -> Floats:
    """The values of `Scored`. The ceiling takes in other groups' tasks, as far as the start hides them."""
    bits, ceiling, entropy = scores
    left = np.clip(ceiling.mean() / max(entropy.mean(), 1e-9), 0, 1)
    return np.stack([bits, ceiling + left * beyond, entropy + beyond, np.broadcast_to(above, len(bits))], 1)


def _fingerprints(episodes: Iterable[Episode]) -> Ints:
    """By which a saved estimator knows its own training data: with the agent's name, and without it."""
    found = []
    for episode in episodes:
        steps = [(step.observation, step.action) for step in episode.steps]
        unnamed = fingerprint((episode.id, episode.goal, steps))
        found.append((fingerprint((episode.agent, unnamed)), unnamed))
    return np.array(found, np.int64)


def _names(episode: Episode) -> list[object]:
    """What its task may be known by, the surest first."""
    return [(episode.task, goal_of(episode)), *filter(None, [episode.task, goal_of(episode)])]


def _names_of_tasks(episodes: Sequence[Episode], task: Ints) -> dict[int, list[object]]:
    """For each task, the names that no other task has.

    Where most tasks have one fixed goal, an id that comes with another goal is not that task.
    """
    claims = dict.fromkeys((e.task, goal_of(e), own) for e, own in zip(episodes, task.tolist(), strict=True))
    goals = Counter(own for _, own in {(goal, own) for _, goal, own in claims})
    fixed = np.median(list(goals.values())) == 1
    owners: dict[object, set[int]] = defaultdict(set)
    for name, goal, own in claims:
        keys: list[object] = [(name, goal), (name, ""), goal] if fixed and goal else [name, goal]
        for key in keys:
            if key and key != (None, ""):
                owners[key].add(own)
    names = defaultdict(list)
    for key, (owner, *others) in owners.items():
        if not others:
            names[owner].append(key)
    return names


def _dump(classifier: Classifier, arrays: Arrays) -> dict[str, Any]:
    """Adds the classifier's arrays, and returns the rest of it."""
    assert isinstance(classifier, Agreement | Learned)
    arrays |= {**vars(classifier.vocabulary), "prior": classifier.prior}
    if isinstance(classifier, Agreement):
        arrays |= {f"opening.{key}": array for key, array in vars(classifier.opening_vocabulary).items()}
        arrays |= _of_sparse("openings", classifier.openings) | _of_sparse("endings", classifier.endings)
        return {"kind": "agreement", **{name: getattr(classifier, name) for name in _CONSTANTS}}
    predictors, weights = classifier.predictors, classifier.weights
    linear = {name: getattr(predictors, name) for name in (*_PREDICTORS, "logistic", "basis")}
    linear |= {f"own{number}": own for number, own in enumerate(predictors.own.values())}
    for name, each in linear.items():
        if each is not None:
            arrays |= {f"{name}.{key}": array for key, array in vars(each).items()}
    arrays |= _of_sparse("goals", classifier.goals)
    return {
        "kind": "learned",
        "own": list(predictors.own),
        "opening_weights": weights.opening.tolist(),
        "pooled_weights": weights.pooled.tolist(),
        "agent_weights": {name: own.tolist() for name, own in weights.by_agent.items()},
        "agent_priors": {name: own.tolist() for name, own in classifier.own_priors.items()},
    }


def _load(stored: Mapping[str, Any], arrays: Arrays) -> Classifier:
    vocabulary, prior = Vocabulary(arrays["hashes"], arrays["idf"]), arrays["prior"]

    def matrix(name: str, over: Vocabulary = vocabulary) -> sparse.csr_array:
        parts = tuple(arrays[f"{name}.{key}"] for key in ("data", "indices", "indptr"))
        found = sparse.csr_array(parts, (len(parts[2]) - 1, len(over.hashes)))
        found.check_format()
        return found

    def linear(name: str) -> Linear:
        return Linear(*(arrays[f"{name}.{key}"] for key in ("columns", "weights", "offset")))

    def by_agent(key: str) -> dict[str, Floats]:
        return {name: np.array(values) for name, values in stored[key].items()}

    if stored["kind"] == "agreement":
        opening = Vocabulary(arrays["opening.hashes"], arrays["opening.idf"])
        centroids = matrix("openings", opening), matrix("endings")
        return Agreement(vocabulary, opening, *centroids, prior, *(stored[name] for name in _CONSTANTS))
    predictors = Predictors(
        **{name: linear(name) for name in _PREDICTORS},
        own={name: linear(f"own{number}") for number, name in enumerate(stored["own"])},
        logistic=linear("logistic") if "logistic.columns" in arrays else None,
        basis=linear("basis") if "basis.columns" in arrays else None,
    )
    shared = np.array(stored["opening_weights"]), np.array(stored["pooled_weights"])
    weights = Weights(*shared, by_agent("agent_weights"))
    return Learned(vocabulary, predictors, weights, prior, by_agent("agent_priors"), matrix("goals"))


def _of_sparse(name: str, matrix: sparse.csr_array) -> Arrays:
    return {f"{name}.data": matrix.data, f"{name}.indices": matrix.indices, f"{name}.indptr": matrix.indptr}
