"""The critics of empowerment's format 1. Nothing here may change.

They are small neural networks, with the folds along the first axis of every array.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
from scipy.special import log_softmax, logsumexp, stdtrit

from eelma.measures.empowerment.codebook import nearest, words_held
from eelma.measures.empowerment.critics import Critics, Encoded, Model, matrices
from eelma.measures.empowerment.features import Columns, Matrix, projected
from eelma.measures.empowerment.intervals import Calibration, Measurement, Scores
from eelma.measures.empowerment.sample import TRAINING, Sample
from eelma.stats.arrays import Floats, Ints, Singles
from eelma.stats.clustered import standard_error
from eelma.stats.estimates import Interval


class NeuralModel(Model):
    def critics(self, sample: Sample, encoded: Encoded, agents: Floats) -> Sequence[Critics]:
        columns = [
            Columns(self.arrays[f"projection{n}.features"].view(np.uint64), stored["longest"])
            for n, stored in enumerate(self.description["projections"])
        ]
        words = words_held(sample.lines["observation"], self.description["words"])
        by_fold = zip(range(5), cycle(matrices(columns, encoded)))
        return [_Fold(self, fold, sample, own, words, agents) for fold, own in by_fold]


def _hardswish(values: Singles) -> Singles:
    return np.asarray(values * np.clip(values + 3, 0, 6) / 6)


class _Fold:
    def __init__(
        self, model: Model, fold: int, sample: Sample, matrices: list[Matrix], words: Matrix, agents: Floats
    ) -> None:
        self._arrays, self._fold, self._sample = model.arrays, fold, sample
        self.observations, self._actions, *goals = (
            projected(matrix, self[f"projection{n}.weights"], self[f"projection{n}.offset"], stored["linked"])
            for n, (matrix, stored) in enumerate(zip(matrices, model.description["projections"], strict=True))
        )
        centres = self["kinds.centres"]  # one that the fold did not need lies at 1000
        self.kinds, self._kinds = nearest(centres, self._actions), np.where(centres == 1e3, 0, centres).T
        self._echoes: Singles = words @ self["kinds.profiles"]
        self._agents = agents.astype(np.float32)
        self._context = [(table, sample.goal[sample.episode]) for table in goals]
        for back in range(1, model.settings.history + 1):
            self._context.append((self.observations, sample.earlier(sample.observation, back)))
            self._context.append((self._actions, sample.earlier(sample.action, back)))

    def __getitem__(self, name: str) -> Singles:
        return np.asarray(self._arrays[name][self._fold])

    def policy(self, at: Ints) -> Singles:
        hidden = self._gated("policy", self._block("policy.block", self._present("policy", at)), at)
        logits = self._logits("policy", hidden, at) + self._agent(at) @ self["policy.habits"]
        return np.asarray(log_softmax(logits, 1))

    def log_ratio(self, lag: int | None, at: Ints, future: Ints) -> Singles:
        name = "contrast" if lag is None else f"lag{lag}"
        now = self._present(name, at)
        later = _hardswish(self._linear(f"{name}.reader.text", self._seen(future)))
        if f"{name}.rivals" in self._arrays:
            action = self._actions[self._sample.action[at]]
            gate, shift = self._linear(f"{name}.action_gate", action), self._linear(f"{name}.action", action)
            return self._info_nce(name, now * (1 + gate) + shift, later) - self._info_nce(name, now, later)
        joint = self._linear(f"{name}.now", now) + self._linear(f"{name}.later", later)
        joint += self._linear(f"{name}.now_gate", now) * self._linear(f"{name}.later_gate", later) / 2
        hidden = self._gated(name, self._block(f"{name}.block", _hardswish(joint)), at)
        before = self.policy(at)
        ratios = log_softmax(before + self._logits(name, hidden, future), 1) - log_softmax(before, 1)
        return np.asarray(ratios[np.arange(len(at)), self.kinds[self._sample.action[at]]])

    def expected(self, at: Ints) -> Singles:
        hidden = self._block("expectation.block", self._present("expectation", at))
        learned = self._linear("expectation.out", self._gated("expectation", hidden, at))
        return np.asarray(learned + self._agent(at) @ self._arrays["expectation.means"])

    def _info_nce(self, name: str, condition: Singles, later: Singles) -> Singles:
        def psi(values: Singles) -> Singles:
            return self._linear(f"{name}.psi.1", self._block(f"{name}.psi.0", values))

        phi = self._block(f"{name}.phi.2", _hardswish(self._linear(f"{name}.phi.0", condition))) / 8
        rivals = psi(_hardswish(self._linear(f"{name}.reader.text", self[f"{name}.rivals"])))
        own = (phi * psi(later)).sum(1)
        return np.asarray(own - np.logaddexp(own, logsumexp(phi @ rivals.T, 1)))

    def _present(self, name: str, at: Ints) -> Singles:
        values = self._linear(f"{name}.reader.text", self._seen(at))
        if self._agents.shape[1] > 1:
            values += self._linear(f"{name}.reader.agent", self._agent(at))
        if self._context:
            parts = [table[text[at]] * (text[at, None] >= 0) for table, text in self._context]
            values += self._linear(f"{name}.reader.context", np.hstack(parts))
        return _hardswish(values)

    def _gated(self, name: str, hidden: Singles, at: Ints) -> Singles:
        if self._agents.shape[1] == 1:
            return hidden
        return hidden * (1 + self._linear(f"{name}.agent_gate.scale", self._agent(at)))

    def _logits(self, name: str, hidden: Singles, at: Ints) -> Singles:
        echo = 4 * self._linear(f"{name}.out.echo", hidden) * self._echoes[self._sample.observation[at]]
        return np.asarray(self._linear(f"{name}.out.direction", hidden) @ self._kinds + echo)

    def _block(self, name: str, values: Singles) -> Singles:
        return values + _hardswish(self._linear(f"{name}.layer", values))

    def _linear(self, name: str, values: Singles) -> Singles:
        return values @ self[f"{name}.weight"] + self[f"{name}.bias"]

    def _seen(self, at: Ints) -> Singles:
        return self.observations[self._sample.observation[at]]

    def _agent(self, at: Ints) -> Singles:
        return self._agents[self._sample.agent[self._sample.episode[at]]]


@dataclass
class NeuralCalibration(Calibration):
    open_ended: bool

    trained = TRAINING  # one slice was kept for early stopping

    def interval(self, found: Measurement, scores: Scores, rows: Ints) -> Interval:
        """Its parts are joined as independent errors."""
        cluster, allowance = found.sample.row_cluster[rows], found.undetected[found.sample.row_agent[rows[0]]]
        clusters = len(np.unique(cluster))

        def margin(values: Floats) -> float:
            sampling = stdtrit(clusters - 1, 0.975) * standard_error(values[rows], cluster)
            return math.hypot(sampling, 3 / clusters, 0.005)

        bits = float(scores.value[rows].mean())
        below, above = sorted((scores.low, scores.high), key=lambda values: values[rows].mean())
        floor, top = float(below[rows].mean()), float(above[rows].mean())
        low = bits - math.hypot((1 if self.open_ended else 0.5) * (bits - floor), margin(scores.value))
        if floor <= margin(below):
            low = min(low, floor - margin(below))
        high = bits + math.hypot((top - bits) / 2, margin(scores.value), allowance, bits / 20)
        return Interval(bits, low, high)

    def found_nothing(self, found: Measurement, rows: Ints) -> bool:
        return not found.influence.value.any()

    def may_grow(self, found: Measurement, rows: Ints) -> bool:
        return False
