"""One episode in memory: as many of its latest steps as scoring still needs."""

from dataclasses import dataclass, replace

from eelma.live.ledger import Entry, Header, Ledger, Stage
from eelma.measures.empowerment.baseline import DRIFT_STEPS
from eelma.measures.empowerment.saved import Saved
from eelma.text.loops import Loop, LoopDetector
from eelma.text.sample import Measuring, Texts


@dataclass(slots=True, eq=False)
class Slot:
    number: int  # as its source gave it
    position: int  # from 0
    stage: Stage
    excess: list[float]  # in each sign of drift, once it has been judged
    entry: Entry
    observation: str  # as measured
    action: str | None = None  # as measured; None unless the step is scored
    loop: Loop | None = None


class Track:
    """It follows from the steps in the ledger alone, so it can be dropped and built again at any time."""

    def __init__(self, header: Header, saved: Saved) -> None:
        self.header = header
        self.window: list[Slot] = []
        self.gaps: list[int] = []  # the steps after which one has just been given up for lost
        self._history = saved.settings.history
        self._measuring = Measuring(saved.resolver, header.goal, saved.settings.collapse_failed)
        self._loops = LoopDetector()

    def catch_up(self, ledger: Ledger, patient: bool) -> bool:
        """Take in the steps that follow on. False if, being `patient`, it waits for a missing one."""
        key, reached = self.header.key, self.header.reached
        for number, stage, excess, entry in ledger.steps(key, self.reached):
            last = self.window[-1] if self.window else None
            if last and number == last.number:  # its action may have come since
                last.entry = entry
                self._measuring.amend(entry.step)
                continue
            if number != (last.number + 1 if last else 0):
                is_new = reached is None or number > reached
                if is_new and patient:
                    return False
                if last and ledger.is_consecutive(key):
                    self._measuring.amend(replace(last.entry.step, action=None))
                    self.gaps += [last.number] * is_new
            action, observation = self._measuring.add(entry.step)
            if last and action is not None:
                last.action, last.loop = action, self._loops.add(last.observation, action)
            self.window.append(
                Slot(number, last.position + 1 if last else 0, stage, excess, entry, observation)
            )
        return True

    @property
    def reached(self) -> int | None:
        return self.window[-1].number if self.window else None

    @property
    def characters(self) -> int:
        return sum(len(slot.observation) + len(slot.entry.step.observation) for slot in self.window)

    def unsettled(self) -> list[int]:
        """Places in the window."""
        return [i for i, s in enumerate(self.window) if s.action is not None and s.stage < Stage.SETTLED]

    def excerpt(self, wanted: list[int], horizon: int) -> tuple[Texts, list[int]]:
        """As much as it takes to score these places, and the places that scoring it gives values for."""
        start, stop = max(0, wanted[0] - self._history), wanted[-1] + 1
        slots = self.window[start : stop + horizon]
        actions = [slot.action if start + i < stop else None for i, slot in enumerate(slots)]
        scored = [start + i for i, action in enumerate(actions) if action is not None]
        return ([slot.observation for slot in slots], actions, self._measuring.goal), scored

    def scored_until(self, place: int) -> list[Slot]:
        """The latest scored steps, this one last."""
        slots: list[Slot] = []
        while place >= 0 and len(slots) < DRIFT_STEPS:
            slots += [self.window[place]] * (self.window[place].action is not None)
            place -= 1
        return slots[::-1]

    def trim(self) -> None:
        needed = next(iter(self.unsettled()), len(self.window) - 1)
        del self.window[: max(0, needed - max(self._history, 2 * DRIFT_STEPS))]
