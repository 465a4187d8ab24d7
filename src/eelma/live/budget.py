"""From a budget of alerts to thresholds.

Of n scores in falling order, a new one like them exceeds the k-th with a chance of at most k / (n + 1). A
score must exceed its threshold strictly, so steps that tie are all inside the budget or all silent.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Self, get_args

from eelma.errors import EelmaError, Notice
from eelma.live.records import Kind
from eelma.measures.empowerment.base import Values
from eelma.measures.empowerment.baseline import Baseline

Budget = float | Mapping[str, float]

KINDS: tuple[str, ...] = get_args(Kind)
DEFAULT = 5.0
_PER = 10_000
_TIE = 1e-3  # scores this close count as equal: rounding differs with what else is in a batch

# A budget is a ceiling. Below these, nothing has happened, however much room it leaves.
JUMP = 0.25  # bits
_FLOORS = {"gain": JUMP, "loop": 0.0, "words": 1 / 3, "behaviour": 1.5}


def by_kind(budget: Budget) -> dict[str, float]:
    given = dict(budget) if isinstance(budget, Mapping) else dict.fromkeys(KINDS, budget)
    for kind, value in given.items():
        if kind not in KINDS:
            raise EelmaError(f"There is no kind of alert {kind!r}. Choose from: {', '.join(KINDS)}.")
        if not isinstance(value, Real) or not 0 <= float(value) <= _PER:
            raise EelmaError(
                f"A budget is a number of alerts per {_PER:,} steps, from 0 (none) to {_PER:,}, "
                f"not {value!r}."
            )
    return {kind: float(given.get(kind, DEFAULT)) for kind in KINDS}


@dataclass(frozen=True)
class Thresholds:
    budget: dict[str, float]
    baseline: Baseline
    above: dict[str, float]  # by signal; infinite where the budget is 0

    @classmethod
    def of(cls, baseline: Baseline, budget: Budget) -> Self:
        budgets = by_kind(budget)
        shares = budgets | dict.fromkeys(("words", "behaviour"), budgets["drift"] / 2)

        def threshold(signal: str, scores: Values) -> float:
            if not shares[signal]:
                return math.inf
            rank = max(1, math.floor(shares[signal] * (baseline.steps + 1) / _PER))
            return max(_FLOORS[signal], float(scores[rank - 1]) + _TIE if rank <= len(scores) else 0)

        above = {signal: threshold(signal, baseline.scores[signal]) for signal in _FLOORS}
        # Held-out folds disagree a little, and would split a tie that new steps fall into whole.
        above["gain"] = max(above["gain"], threshold("gain", baseline.scores["served_gain"]))
        if math.isfinite(above["loop"]):
            above["loop"] = math.floor(above["loop"])
        return cls(budgets, baseline, above)

    def _rate(self, signal: str, threshold: float) -> float:
        scores = self.baseline.scores["served_gain" if signal == "gain" else signal]
        return _PER * float((scores > threshold).sum()) / self.baseline.steps

    def described(self) -> Iterator[str]:
        """For each kind, what raises it, and how much of the training data the budget leaves silent."""
        above = self.above
        rules = {
            "gain": f"a jump of more than {above['gain']:.2f} bits",
            "loop": f"a loop of more than {above['loop']:.0f} steps" if above["loop"] else "any loop",
            "drift": f"{above['words']:.0%} more unfamiliar words than usual, "
            f"or actions {above['behaviour']:.1f} bits more surprising",
        }
        for kind, rule in rules.items():
            if not self.budget[kind]:
                yield f"{kind}: off"
                continue
            text = f"{kind}: {rule} (budget {self.budget[kind]:g})"
            if kind != "drift":
                raised, real = self._rate(kind, above[kind]), self._rate(kind, _FLOORS[kind])
                text += f". In training: {raised:,.0f} per {_PER:,} steps"
                text += f", and {real - raised:,.0f} more that the budget silences" if real > raised else ""
            yield f"{text}."

    def warnings(self) -> Iterator[Notice]:
        if self.budget["gain"] and not self.baseline.scores["served_gain"].any():
            yield Notice(
                "gain-not-learned",
                "The estimator gives every step a gain of 0, so it will raise no gain alert, whatever an "
                "agent does. Fit it on more episodes.",
            )
        least = min((b / 2 if k == "drift" else b for k, b in self.budget.items() if b), default=_PER)
        if least * (self.baseline.steps + 1) < _PER:
            yield Notice(
                "budget-unresolved",
                f"The estimator was fitted on {self.baseline.steps:,} steps, and a budget this small takes "
                f"{math.ceil(_PER / least):,} to vouch for. Expect more alerts than it allows, or fit on "
                "more.",
            )
