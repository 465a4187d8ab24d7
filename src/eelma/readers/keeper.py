"""Where the steps that have been read are kept: in memory while they are few, and then in a spool."""

import gc
from collections.abc import Sequence
from dataclasses import replace

from eelma import spool
from eelma.episode import Step, StoredSteps, size_of
from eelma.readers import soundness
from eelma.readers.draft import Draft
from eelma.readers.memory import MEMORY
from eelma.readers.values import whole


class Keeper:
    """Is called with each draft as soon as it has steps, and again if it gets others."""

    def __init__(self) -> None:
        self._spool: spool.Spool | None = None
        self._held: dict[int, Draft] = {}
        self._size = 0
        self._goals: dict[str, str] = {}  # which stay in memory, each once

    def __call__(self, draft: Draft) -> None:
        is_settled = id(draft) in self._held or isinstance(draft.steps, StoredSteps)
        if is_settled or not draft.steps or draft.source.file == MEMORY:  # the caller holds that text
            return
        self._held[id(draft)] = draft
        self._size += size_of(draft.steps)
        if self._size > spool.MOST_HELD:
            self._spool, self._size = self._spool or spool.Spool(), 0
            gc.collect(0)  # which `load` has turned off, while readers leave cycles that hold text
        while self._spool and self._held:
            _, each = self._held.popitem()
            steps = encodable(each.steps)
            each.steps = self._spool.keep(steps, soundness.flaws(steps))
            each.goal = each.goal and self._goals.setdefault(each.goal, each.goal)


def encodable(steps: Sequence[Step]) -> Sequence[Step]:
    return steps if isinstance(steps, StoredSteps) else list(map(_encodable, steps))


def _encodable(step: Step) -> Step:
    if step.observation.isascii() and (step.action or "").isascii() and (step.reasoning or "").isascii():
        return step
    texts = (
        whole(step.observation),
        step.action and whole(step.action),
        step.reasoning and whole(step.reasoning),
    )
    if texts == (step.observation, step.action, step.reasoning):
        return step
    return replace(step, observation=texts[0], action=texts[1], reasoning=texts[2])
