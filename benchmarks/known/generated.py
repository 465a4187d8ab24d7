"""Random worlds with exact values, each fixed by one number.

Every world draws its size, noise, policies, wording, agents and tasks. Its *kind* forces one of these to be
hard. The numbers in HELD_OUT are for reporting: never look at them while changing the estimator.
"""

import copy
import json
import math
from dataclasses import dataclass
from random import Random

import numpy as np

from eelma import Episode, Step
from eelma.worlds import Process
from known.case import Scene, Wording, choosing, ring, roaming, seeking, slippery

KINDS = ("plain", "paraphrased", "pages", "references", "free text", "agents", "repeated tasks", "zero")
DEVELOPMENT, HELD_OUT = range(96), range(2000, 2120)


@dataclass(frozen=True)
class World:
    kind: str
    log: list[Episode]
    truths: dict[str, float]  # by agent
    method: str = "auto"


def generate(number: int) -> World:
    kind, rng = KINDS[number % len(KINDS)], Random(number)
    moves = random_moves(rng)
    agents = rng.randint(3, 6) if kind == "agents" else rng.choice([1, 2, 2, 3])
    processes = _processes(kind, moves, agents, rng)
    wording = _Wording(kind, *processes[0].policy.shape[1:], rng)
    trials = rng.randint(2, 6) if kind == "repeated tasks" else 1
    named = trials > 1 or rng.random() < 0.3  # then the agents meet the same tasks
    steps, uneven = log_uniform(600, 3000 if kind == "pages" else 6000, rng), rng.random() < 0.5
    log = []
    for agent, process in enumerate(processes):
        length = np.mean([len(path.actions) for path in process.sample(30)])
        share = log_uniform(0.2, 1.5, rng) if uneven else 1
        for episode in range(max(60, 15 * trials, min(1200, int(share * steps / agents / length)))):
            task = f"{number} {episode // trials}" if named else None
            steps_taken = played(process, wording.observation, wording.action, task, rng)
            log.append(Episode(steps_taken, agent=f"agent {agent}", id=str(episode), task=task))
    return World(kind, log, {f"agent {n}": max(p.solve().bits, 0) for n, p in enumerate(processes)})


def log_uniform(low: float, high: float, rng: Random) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def random_moves(rng: Random) -> np.ndarray:
    """[state, action]: the next state, in a ring, a grid, a tree, a row of switches or a random graph."""
    states, actions = int(log_uniform(4, 40, rng)), rng.randint(2, 6)
    shape, at = rng.choice(["ring", "grid", "tree", "switches", "graph"]), np.arange(states)
    if shape == "ring":
        return ring(states, (1, -1, 3, -2, 0, 5)[:actions])
    if shape == "grid":
        side = max(2, round(states**0.5))
        y, x = np.divmod(np.arange(side * side), side)
        ways = ((0, 1), (0, -1), (1, 0), (-1, 0))
        return np.stack(
            [(y + dy).clip(0, side - 1) * side + (x + dx).clip(0, side - 1) for dy, dx in ways], 1
        )
    if shape == "tree":
        children = (np.where(2 * at + n < states, 2 * at + n, at) for n in (1, 2))
        return np.stack([np.maximum(at - 1, 0) // 2, *children], 1)
    if shape == "switches":
        return np.arange(2 ** int(math.log2(states)))[:, None] ^ 2 ** np.arange(int(math.log2(states)))
    return np.array([[(state + 1) % states, *rng.choices(at, k=actions - 1)] for state in at])


def _processes(kind: str, moves: np.ndarray, agents: int, rng: Random) -> list[Process]:
    """One for each agent, in the same world."""
    dice, horizon = np.random.default_rng(rng.getrandbits(32)), rng.randint(3, 20)
    states, actions = moves.shape

    def leaning(*shape: int) -> np.ndarray:
        return dice.dirichlet(np.full(shape[-1], log_uniform(0.4, 5, rng)), shape[:-1])

    if kind == "zero":
        if rng.random() < 0.6:  # the world ignores the actions
            return [roaming(slippery(moves, 0), leaning(states, actions), horizon) for _ in range(agents)]
        scripts = (np.eye(actions)[dice.integers(actions, size=states)] for _ in range(agents))
        return [roaming(slippery(moves, 0.5), script, horizon) for script in scripts]
    if rng.random() < 0.1:
        options = rng.randint(2, 12)
        return [choosing(options, leaning(options)) for _ in range(agents)]
    world, goals = slippery(moves, rng.choice([1, 1, rng.uniform(0.4, 1)])), rng.random() < 0.7

    def process() -> Process:
        if not goals:
            return roaming(world, leaning(states, actions), horizon)
        sure = seeking(moves, rng.random())
        return Process(world, sure.policy, sure.starts, terminal=sure.terminal, horizon=horizon)

    return [process() for _ in range(agents)]


def played(process: Process, seen: Wording, done: Wording, task: str | None, rng: Random) -> list[Step]:
    """A task fixes the hidden goal, the first state and a name that may be shown."""
    own = Random(task) if task else rng
    first = own.choices(range(process.starts.size), process.starts.ravel())[0]
    process = copy.copy(process)
    process.starts = np.eye(1, process.starts.size, first).reshape(process.starts.shape)
    (path,), scene = process.sample(1, rng.getrandbits(32)), Scene(rng)
    scene.episode["client"] = Scene(own).word()
    return [
        Step(seen(state, scene), None if action is None else done(action, scene))
        for state, action in zip(path.states, [*path.actions, None], strict=True)
    ]


class _Wording:
    """A made-up language. Whatever varies in it is drawn without regard to the state or the action."""

    def __init__(self, kind: str, states: int, actions: int, rng: Random) -> None:
        def hard(name: str, chance: float) -> bool:
            return kind == name or (kind != "plain" and rng.random() < chance)

        def words(count: int) -> list[str]:
            syllables = [c + v for c in "bdfgklmnprstvz" for v in "aeiou"]
            return ["".join(rng.choices(syllables, k=3)) for _ in range(count)]

        varied, chatty = hard("paraphrased", 0.3), hard("free text", 0.15)
        base = rng.choice([states, math.ceil(states**0.5)])  # a state is one value, or two
        self._values = [[state] if base == states else divmod(state, base) for state in range(states)]
        forms, numbers = rng.randint(2, 4) if varied else 1, rng.random() < 0.4
        self._fields = [words(forms) for _ in range(2)]
        self._names = [[str(n)] if numbers else words(rng.randint(1, min(2, forms))) for n in range(base)]
        self._openings, self._asides = words(forms), words(rng.randint(0, 8) if varied else 0)
        self._decoy = words(1)[0] if varied and rng.random() < 0.4 else None
        self._form, self._shuffle = rng.choice(["prose", "json", "lines"]), varied
        self._style = words(rng.randint(3, 10)) if varied and rng.random() < 0.3 else []
        self._client, self._nonce = hard("repeated tasks", 0.1), kind != "plain" and rng.random() < 0.3
        self._page = [" ".join(words(3)) for _ in range(rng.randint(20, 120) if kind == "pages" else 0)]
        self._feed = words(12) if self._page and rng.random() < 0.4 else []
        self._verbs = [words(rng.randint(1, 3) if chatty else 1) for _ in range(actions)]
        self._chatter = words(rng.randint(5, 20) if chatty else 0)
        self._pointing = (
            rng.choice(["menu", "ids", "html"]) if hard("references", 0.1 * (not chatty)) else None
        )

    def observation(self, state: int, scene: Scene) -> str:
        pick = scene.random.choice
        values = zip(self._fields, self._values[state], strict=False)
        facts = [(pick(field), pick(self._names[value])) for field, value in values]
        facts += [(self._decoy, pick(pick(self._names)))] if self._decoy else []
        facts += [("weather", pick(self._asides))] if self._asides else []
        facts += [("guide", scene.lasting("style", lambda: pick(self._style)))] if self._style else []
        facts += [("client", scene.episode["client"])] if self._client else []
        facts += [("request", scene.code(8, "0123456789"))] if self._nonce else []
        facts = scene.shuffled(facts) if self._shuffle else facts
        if self._form == "json":
            text = json.dumps(dict(facts))
        else:
            joint = ". " if self._form == "prose" else "\n"
            text = f"{pick(self._openings)} " + joint.join(f"{name} is {value}" for name, value in facts)
        lines = [*self._page, *(" ".join(scene.random.sample(self._feed, 3)) for _ in self._feed)]
        lines.insert(scene.random.randint(0, len(lines)), text)
        return "\n".join([*lines, *self._offers(scene)])

    def _offers(self, scene: Scene) -> list[str]:
        if not self._pointing:
            return []
        order = scene.shuffled(range(len(self._verbs)))
        fresh = scene.random.sample(range(10**4, 10**6), len(order))
        labels = range(1, len(order) + 1) if self._pointing == "menu" else fresh
        scene.step["labels"] = dict(zip(order, labels, strict=True))
        form = {"menu": "{}. {}", "ids": "[{}] button '{}'", "html": '<a id="e{}">{}</a>'}[self._pointing]
        return [form.format(label, self._verbs[action][0]) for action, label in scene.step["labels"].items()]

    def action(self, action: int, scene: Scene) -> str:
        if self._pointing:
            form = {"menu": "choose {}", "ids": "click [{}]", "html": 'press("e{}")'}[self._pointing]
            return form.format(scene.step["labels"][action])
        chatter = scene.random.sample(self._chatter, min(3, len(self._chatter)))
        return " ".join([*chatter[:1], "do", scene.random.choice(self._verbs[action]), *chatter[1:]])
