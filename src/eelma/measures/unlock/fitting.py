"""Learning the rules that scoring follows: the refusals, the map, and what each kind of claim is worth."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from eelma.measures.unlock import arrows, hindsight, refusals
from eelma.measures.unlock.arrows import Arrow
from eelma.measures.unlock.events import Event
from eelma.measures.unlock.history import History, Task, name
from eelma.measures.unlock.scoring import Link, Rules, digest, kind_of

# How far an arrow counts. One that passes a value counts in full.
_BELIEF = {"enforced": 1.0, "partly enforced": 1.0, "unproven": 0.5, "habit": 0.25}
_ONWARD = 0.5  # the share of what an opened thing opens in turn that goes back to its key
_DEPTH = 4  # arrows along which that share goes back


def learn(episodes: Sequence[Sequence[Event]], tasks: Sequence[Task]) -> tuple[Rules, list[Arrow]]:
    """The rules, and an arrow for each of their links. Events that are refusals are marked as failed."""
    rules = Rules(frozenset(digest(*refusal) for refusal in refusals.learn(episodes, tasks)))
    for event in (event for events in episodes for event in events) if rules.refusals else ():
        event.failed = rules.failed(event)
    found = arrows.find(History(episodes, tasks))
    worths = {
        kind_of(*kind): replace(worth, empty=frozenset(map(digest, worth.empty)))
        for kind, worth in hindsight.worths(episodes).items()
    }
    return Rules(rules.refusals, _links(found), worths), found


def _links(found: Sequence[Arrow]) -> list[Link]:
    worths = direct = [_direct(arrow) for arrow in found]
    for _ in range(_DEPTH):
        onward = defaultdict[str, float](float)
        for arrow, worth in zip(found, worths, strict=True):
            for key in arrow.by:
                onward[name(key)] += worth
        worths = [
            own * (1 + (1 if arrow.supplied else _ONWARD) * onward[arrow.opens])
            for arrow, own in zip(found, direct, strict=True)
        ]
    return [Link(tuple(map(digest, a.by)), digest(a.opens), w) for a, w in zip(found, worths, strict=True)]


def _direct(arrow: Arrow) -> float:
    """The chance that the thing works after its key, and would not have without it."""
    chance = arrow.after.worked / arrow.episodes * (1 - 2**-arrow.bits)
    # A key is needed once. A tool that is called again and again, such as a listing, shares its credit out.
    shared = 1 if arrow.order.endswith("enforced") else arrow.uses
    return chance * (1 if arrow.supplied else _BELIEF[arrow.order]) / shared
