"""Worlds with an exact steering: a courier is sent to one of several junctions of a random town."""

from dataclasses import dataclass, replace
from random import Random

import numpy as np

from eelma import Episode, Step
from eelma.worlds import Process

STREETS = ("Ash", "Birch", "Cedar", "Elm", "Fir", "Oak")
AVENUES = ("First", "Second", "Third", "Fourth", "Fifth")
_WAYS = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
_WEATHER = ("It rains.", "The sun is out.", "A dog barks.", "A bus goes by.", "All is quiet.")


@dataclass(frozen=True)
class Town:
    """`depots` are where runs may start. With `by_depot`, each task has its own, which tells part of it."""

    seed: int = 0
    width: int = 4
    height: int = 4
    tasks: int = 8
    depots: int = 1
    by_depot: bool = False
    paraphrased: bool = False
    goal_text: bool = False  # the log has no task ids, and no two goals are the same
    calls: bool = False  # actions are written as tool calls

    def process(self, skill: float, shift: int = 0) -> Process:
        """`shift` sends the courier to another task's junction. At a `skill` below 0 it ignores its task."""
        places = np.array([(x, y) for x in range(self.width) for y in range(self.height)])
        moved = (places[:, None] + list(_WAYS.values())).clip(0, (self.width - 1, self.height - 1))
        moves, (depots, targets) = moved @ (self.height, 1), self._junctions()
        targets = np.roll(targets, shift)
        left = abs(moved[None] - places[targets, None, None]).sum(3)
        best = left == left.min(2, keepdims=True)
        policy = max(skill, 0) * best / best.sum(2, keepdims=True) + (1 - max(skill, 0)) / len(_WAYS)
        here = np.eye(len(places))
        starts = here[np.resize(depots, self.tasks)] if self.by_depot else here[depots].sum(0)
        return Process(moves, policy, starts, terminal=here[targets] * (skill >= 0), horizon=16)

    def log(self, agent: str, skill: float, episodes: int, shift: int = 0, seed: int = 0) -> list[Episode]:
        rng, targets, log = Random(f"{agent}{seed}"), self._junctions()[1], []
        for number, path in enumerate(self.process(skill, shift).sample(episodes, rng.getrandbits(32))):
            ways = [list(_WAYS)[action] for action in path.actions]
            actions = [f'ride {{"way": "{way}"}}' if self.calls else f"ride {way}" for way in ways]
            steps = [Step(self._seen(s, rng), a) for s, a in zip(path.states, [*actions, None], strict=True)]
            episode = Episode(steps, agent=agent, id=str(number), task=f"parcel-{path.goal}")
            if self.goal_text:
                goal = f"Deliver to {self._junction(targets[path.goal], rng)}. Order {rng.randrange(10**7)}."
                episode = replace(episode, task=None, goal=goal)
            log.append(episode)
        return log

    def _junctions(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.random.default_rng(self.seed).permutation(self.width * self.height)
        return order[: self.depots], order[self.depots :][: self.tasks]

    def _junction(self, state: int, rng: Random) -> str:
        forms = ("{0} Street and {1} Avenue", "{1} Avenue at {0} Street", "the corner of {0} and {1}")
        form = rng.choice(forms) if self.paraphrased or self.goal_text else forms[0]
        return form.format(STREETS[state // self.height], AVENUES[state % self.height])

    def _seen(self, state: int, rng: Random) -> str:
        where = f"You are at {self._junction(state, rng)}."
        return " ".join([where, *rng.sample(_WEATHER, 2)]) if self.paraphrased else where
