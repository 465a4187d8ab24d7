"""Risk with no grades: a weighted sum of signals, and then of the agreement with the task's other runs.

`benchmarks/success.py` fits the weights on public suites, and writes them to `weights.json`.
"""

import json
from collections.abc import Callable
from functools import cache, cached_property
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from eelma.measures.success.agreement import ASPECTS
from eelma.measures.success.signals import SIGNALS, Run
from eelma.measures.success.survey import Notes
from eelma.stats.arrays import Floats

_REASONS = 3
_SOUND = 0.25  # the quantile of a signal that counts as sound
_TELLING = 0.1  # the least that a signal must add to the risk, to be a reason


class Weights(NamedTuple):
    signals: Floats
    agreement: Floats
    usual_agreement: Floats  # it stands in where no run of a log has another of its task

    @property
    def joined(self) -> Floats:
        return np.concatenate([self.signals, self.agreement])


@cache
def shipped() -> Weights:
    stored = json.loads((files(__package__) / "weights.json").read_bytes())
    return Weights(
        np.array([stored["signals"][name] for name in SIGNALS]),
        *(np.array([stored[key][name] for name in ASPECTS]) for key in Weights._fields[1:]),
    )


class Prior:
    """`run` reads one run again, for its reasons."""

    def __init__(self, notes: Notes, weights: Weights, run: Callable[[int], Run]) -> None:
        self.weights, self._odd, self._run = weights, notes.odd, run
        lacking = np.isnan(notes.agreements)
        usual = weights.usual_agreement if lacking.all() else np.nanmean(notes.agreements, 0)
        self.values = np.hstack([notes.signals, np.where(lacking, usual, notes.agreements)])

    @property
    def risk(self) -> Floats:
        """Higher where failure is likelier. Only its order means anything."""
        return np.asarray(self.values @ self.weights.joined)

    @cached_property
    def usual(self) -> Floats:
        """For each signal and aspect: its median, and what it adds to the risk of a sound run."""
        terms = self.values * self.weights.joined
        return np.stack([np.median(self.values, 0), np.quantile(terms, _SOUND, axis=0)])

    def reasons(self, number: int, usual: Floats) -> list[str]:
        """The facts that raise a run's risk most, going by what is `usual` in this log or another."""
        added, names = self.values[number] * self.weights.joined - usual[1], [*SIGNALS, *ASPECTS]
        found: dict[str, str] = {}  # by topic
        run = cache(lambda: self._run(number))
        for place in np.argsort(-added)[: (added >= _TELLING).sum()].tolist():
            name = names[place]
            topic = SIGNALS[name].topic or name if name in SIGNALS else "agreement"
            if topic in found:
                continue
            if name in SIGNALS:
                reason = SIGNALS[name].reason(run(), usual[0, place])
            else:
                reason = _unlike(name, *self._odd[number, place - len(SIGNALS)].tolist())
            if reason:
                found[topic] = reason
        strongest = list(found)[:_REASONS]
        return [found[topic] for topic in sorted(strongest, key=lambda topic: topic == "agreement")]


def _unlike(aspect: str, unlike: int, others: int) -> str:
    which = f"{unlike} of {others}"
    if unlike == others:
        which = "both" if others == 2 else f"all {others}"
    return f"{ASPECTS[aspect].unlike} of {which} other runs of the task" if unlike else ""
