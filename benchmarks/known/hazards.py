"""Random worlds that are built to mislead an interval, each fixed by one number.

- overshadowed: a small sample of a hard agent is fitted together with a large sample of an easy one.
- wide: there are more futures, or more actions, than a critic can have classes for.
- trials: a few tasks are each run many times, so there is far less evidence than there are episodes.
- reworded: the same, where a state has so many wordings that hardly any text recurs.
- own pages: the same, where most observations belong to a few tasks and each action names its target.
- echoes: many actions are invalid, and each is quoted back above the unchanged state.

The numbers in HELD_OUT are for reporting: never look at them while changing the estimator.
"""

import json
from dataclasses import replace
from random import Random

import numpy as np

from eelma import Episode
from eelma.worlds import Process
from known.case import Case, Scene, Wording, choosing, ring, roaming, seeking
from known.development import FRUITS, TOPICS
from known.generated import World, log_uniform, played, random_moves

KINDS = ("overshadowed", "wide", "trials", "reworded", "own pages", "echoes")
DEVELOPMENT, HELD_OUT = range(200), range(7000, 7120)
_NUMBERS = ("nought", "one", "two", "three", "four", "five", "six")


def generate(number: int) -> World:
    make = (_overshadowed, _wide, _trials, _reworded, _own_pages, echoes)[number % len(KINDS)]
    return make(Random(f"hazard {number}"))


def _plain(state: int, _: Scene) -> str:
    return f"Crane over stack {state // 6}, tier {state % 6}."


def _varied(state: int, scene: Scene) -> str:
    stack, tier = "ABCDEFGH"[state // 6], state % 6
    place = scene.one(f"berth {stack}{tier}|level {tier} of pier {stack}|pier {stack}, level {tier}")
    return f"{scene.one('The hook hangs at|Load held above|Now over')} {place}"


def _lever(action: int, _: Scene) -> str:
    return f"pull lever {'UVWXYZ'[action]}"


def _buried(rng: Random) -> Wording:
    """The state among lines, fields or sentences that change by themselves."""
    wording, count = rng.choice([_plain, _varied]), int(log_uniform(4, 70, rng))
    form = rng.choice(["lines", "fields", "prose"])

    def observation(state: int, scene: Scene) -> str:
        pick, fact = scene.random.choice, wording(state, scene)
        if form == "fields":
            return json.dumps({f"gauge_{n}": scene.random.randrange(40) for n in range(count)} | {"at": fact})
        noise = [f"{pick(TOPICS)} {scene.one('buys|sells|holds')} {pick(FRUITS)}" for _ in range(count)]
        return ("\n" if form == "lines" else ". ").join(scene.shuffled([*noise, fact]))

    return observation


def _overshadowed(rng: Random) -> World:
    moves = random_moves(rng)
    easy = Case("", seeking(moves, rng.uniform(0.2, 0.8)), _plain, _lever, rng.randint(200, 700))
    hard = Case("", seeking(moves, rng.uniform(0.4, 1)), _buried(rng), _lever, int(log_uniform(22, 200, rng)))
    cases = {"easy": easy, "hard": hard}
    log = [replace(e, agent=name) for name, case in cases.items() for e in case.log(rng.getrandbits(32))]
    return World("overshadowed", log, {name: case.truth() for name, case in cases.items()})


def _wide(rng: Random) -> World:
    size, dice = int(log_uniform(24, 360, rng)), np.random.default_rng(rng.getrandbits(32))
    if rng.random() < 0.6:
        process = choosing(size, dice.dirichlet(np.full(size, rng.choice([1, 50]))))
    else:  # a few jumps around a ring
        process = roaming(ring(size, tuple(range(1, size // 2))), horizon=rng.randint(1, 3))
    varied = rng.random() < 0.4

    def shelf(state: int, scene: Scene) -> str:
        opening = scene.one("You are at|This is|Arrived at") if varied else "At"
        return f"{opening} {TOPICS[state % 12]} shelf {state // 12}"

    case = Case("", process, shelf, lambda a, _: f"fetch {FRUITS[a % 48]} {a // 48}")
    log = case.log(rng.getrandbits(32), int(size * log_uniform(3, 16, rng)))
    return World("wide", log, {log[0].agent: case.truth()}, rng.choice(["futures", "futures", "actions"]))


def _trials(rng: Random) -> World:
    moves, wording = random_moves(rng), rng.choice([_plain, _varied])
    tasks, trials = int(log_uniform(12, 70, rng)), int(log_uniform(3, 16, rng))
    return _repeated("trials", moves, wording, tasks, trials, rng)


def _reworded(rng: Random) -> World:
    moves, forms, decoy = random_moves(rng), rng.randint(2, 5), rng.choice(["none", "fixed", "moving"])

    def place(state: int, scene: Scene) -> str:
        x, y = divmod(state, 6)
        ways = [
            f"stack {x}, tier {y}",
            f"tier {y} of stack {x}",
            f"<{x}, {y}>",
            f"bay {_NUMBERS[x]} at height {y}",
        ]
        return scene.random.choice([*ways, f"level {_NUMBERS[y]} in row {_NUMBERS[x]}"][:forms])

    def wording(state: int, scene: Scene) -> str:
        what, verb = scene.one("The hook|Your load|The grab"), scene.one("hangs at|is over|has come to")
        facts = [f"{what} {verb} {place(state, scene)}", scene.one("Wind is low|Gulls circle|A horn sounds")]
        if decoy != "none":
            other = scene.random.randrange(len(moves)) if decoy == "moving" else 8
            facts.append(f"{scene.one('A lamp shines on|The foreman watches')} {place(other, scene)}")
        return ". ".join(scene.shuffled(facts)) + "."

    return _repeated("reworded", moves, wording, int(log_uniform(30, 100, rng)), rng.randint(3, 8), rng)


def echoes(rng: Random) -> World:
    moves, wording = random_moves(rng), rng.choice([_plain, _varied])
    (states, valid), invalid = moves.shape, int(log_uniform(3, 24, rng))
    seeker, share = seeking(moves, rng.uniform(0.3, 0.9)), rng.uniform(0.15, 0.6)
    # A state of the process is a place, and the number of the invalid action that is quoted, or 0.
    place, quoted = np.divmod(np.arange(states * (invalid + 1)), invalid + 1)
    stays = place[:, None] * (invalid + 1) + np.arange(1, invalid + 1)
    babbling = np.full((states, len(place), invalid), share / invalid)
    process = Process(
        np.hstack([moves[place] * (invalid + 1), stays]),
        np.concatenate([(1 - share) * seeker.policy[:, place], babbling], 2),
        seeker.starts[:, place] * (quoted == 0),
        terminal=seeker.terminal[:, place],
        horizon=seeker.horizon,
    )

    def action(number: int, scene: Scene) -> str:
        return _lever(number, scene) if number < valid else f"lift {FRUITS[number - valid]}"

    def observation(state: int, scene: Scene) -> str:
        error = f"There is no {FRUITS[quoted[state] - 1]} here.\n" if quoted[state] else ""
        return error + wording(place[state], scene)

    case = Case("", process, observation, action, int(log_uniform(120, 600, rng)))
    log = case.log(rng.getrandbits(32))
    return World("echoes", log, {log[0].agent: case.truth()})


def _repeated(kind: str, moves: np.ndarray, wording: Wording, tasks: int, trials: int, rng: Random) -> World:
    shown = rng.random() < 0.7

    def observation(state: int, scene: Scene) -> str:
        return f"Shipment for {scene.episode['client']}\n" * shown + wording(state, scene)

    processes = {f"agent {n}": seeking(moves, rng.uniform(0.3, 1)) for n in range(rng.randint(1, 2))}
    names = [f"task {rng.getrandbits(32)}" for _ in range(tasks)]
    log = [
        Episode(played(process, observation, _lever, task, rng), agent=agent, id=f"{task} {n}", task=task)
        for agent, process in processes.items()
        for task in names
        for n in range(trials)
    ]
    return World(kind, log, {agent: process.solve().bits for agent, process in processes.items()})


def _own_pages(rng: Random) -> World:
    """The tasks are all that there are, and the exact value is for them. Each has its first and last page."""
    pages, tasks, trials = rng.randint(16, 48), rng.randint(20, 50), int(log_uniform(2, 12, rng))
    links = np.array([[(page + 1) % pages, *rng.sample(range(pages), 3)] for page in range(pages)])
    routes = [rng.sample(range(pages), 2) for _ in range(tasks)]
    names = [f"{rng.choice(TOPICS)}-{fruit}" for fruit in FRUITS]
    wordings = (lambda page, _: f'{{"record": "{names[page]}"}}', lambda page, _: f"open {names[page]}")
    log, truths = [], {}
    for agent in ("agent 0", "agent 1", "agent 2")[: rng.randint(1, 3)]:
        seeker = seeking(links, rng.uniform(0.6, 1))
        policy = np.einsum("gsa,sat->gst", seeker.policy, np.eye(pages)[links])

        def process(some: list[list[int]], policy: np.ndarray = policy) -> Process:
            starts = np.zeros((pages, pages))
            np.add.at(starts, tuple(np.transpose(some)), 1)
            moves = np.tile(np.arange(pages), (pages, 1))
            return Process(moves, policy, starts, terminal=np.eye(pages, dtype=bool), horizon=8)

        truths[agent] = process(routes).solve().bits
        for task, route in enumerate(routes):
            runs = Case("", process([route]), *wordings).log(rng.getrandbits(32), trials)
            log += (replace(run, agent=agent, id=f"{task} {run.id}", task=str(task)) for run in runs)
    return World("own pages", log, truths)
