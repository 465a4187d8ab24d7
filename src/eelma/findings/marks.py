"""How well each way of ranking steps finds those that a user has marked. No fit ever sees the marks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from eelma.findings.analysis import Analysis
from eelma.stats.arrays import Flags, Floats

_FIRST_PAGE = 10  # steps


@dataclass(frozen=True, slots=True, kw_only=True)
class Cut:
    """Of the highest `steps`, the share that is marked, and the share of all marked steps that they hold."""

    steps: int
    precision: float | None  # None for no steps
    recall: float


@dataclass(frozen=True, slots=True, kw_only=True)
class MarkScore:
    """One order of the steps. Tied steps count as if they were shuffled."""

    by: str
    baseline: bool
    auc: float  # the chance that a marked step ranks above an unmarked one
    top: tuple[Cut, ...]
    notable: Cut | None  # the steps that a review finds worth reading, before they are grouped


@dataclass(frozen=True, slots=True, kw_only=True)
class Marks:
    marked: int
    steps: int  # that were judged, the marked ones included
    scores: tuple[MarkScore, ...]


def judge(analysis: Analysis, marked: Flags, judged: Flags) -> Marks:
    """Both have an entry for each row. Of the judged rows, some must be marked and some not."""
    marked = marked[judged]
    count = int(marked.sum())
    cuts = sorted({min(_FIRST_PAGE, count), count, 3 * count if 3 * count < len(marked) else count})

    def score(by: str, values: Floats, notable: float | None = None, baseline: bool = False) -> MarkScore:
        values = np.nan_to_num(values[judged], nan=-np.inf)
        sizes, hits = _ties(values, marked)
        misses = sizes - hits
        beaten = misses.sum() - np.cumsum(misses) + misses / 2

        def cut(steps: int) -> Cut:
            found = float(np.interp(steps, np.cumsum([0, *sizes]), np.cumsum([0, *hits])))
            return Cut(steps=steps, precision=found / steps if steps else None, recall=found / count)

        return MarkScore(
            by=by,
            baseline=baseline,
            auc=float(hits @ beaten / (count * misses.sum())),
            top=tuple(map(cut, cuts)),
            notable=None if notable is None else cut(int((values >= notable).sum())),
        )

    scores = (
        *(score(each.kind, each.values, None if each.pivotal else each.notable) for each in analysis.signals),
        *(score(name, values, baseline=True) for name, values in _baselines(analysis).items()),
    )
    return Marks(marked=count, steps=len(marked), scores=scores)


def _ties(values: Floats, marked: Flags) -> tuple[Floats, Floats]:
    """For each distinct value, highest first: how many steps have it, and how many of those are marked."""
    tie = np.unique(-values, return_inverse=True)[1]
    return np.bincount(tie).astype(np.float64), np.bincount(tie, marked).astype(np.float64)


def _baselines(analysis: Analysis) -> dict[str, Floats]:
    uses = Counter(tool for step in analysis.rows for tool in step.tools)
    rarities = (1 / min(uses[tool] for tool in step.tools) for step in analysis.rows)
    lengths = (len(run.steps[t].action or "") for run in analysis.job.episodes for t in run.scored())
    return {
        "tool_rarity": np.fromiter(rarities, float),
        "action_length": np.fromiter(lengths, float),
        "chance": np.zeros(len(analysis.rows)),
    }
