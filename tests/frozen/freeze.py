"""How the samples were made: `PYTHONPATH=benchmarks python -m tests.frozen.freeze NAME...`

A sample that a release has written is never replaced. A new format gets a sample beside the old one.
`log.jsonl` and the study files are not generated.
"""

import gzip
import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing
from dataclasses import replace
from importlib import import_module
from itertools import cycle
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np

import eelma
from eelma import Episode, Step
from eelma.digests import digest
from eelma.encoders.cache import VectorCache
from eelma.measures.empowerment.cohort import Rules
from eelma.readers import write
from eelma.steps import parse_episode

from ..tiny_bert import tiny_bert
from .errands import errands

SAMPLES = Path(__file__).resolve().with_name("samples")
EELMA = [sys.executable, "-m", "eelma"]
WATCH = [
    "watch",
    "today.jsonl",
    "--estimator",
    str(SAMPLES / "estimator"),
    "--budget=3000",
    "--budget=drift=0",
]
SECRET_NAME = "bot password=hunter2secret"  # which an estimator keeps under an alias
DECIDING = {  # by module, the names of the constants that `Rules` rests on
    "steps.actions": "(?!_SQL_KEYS).*",
    "steps.calls": ".*",
    "steps.identities": ".*",
    "steps.outcomes": "(?!_SEARCHES|_OUTPUT_KEYS).*",
    "steps.prompts": ".*",
    "steps.refusals": "_(ANY_TOOL|LONGEST|LINES|SHAPE|REQUEST|FIGURE|FIXED_PART|LETTERS)",
    "steps.shell": ".*",
    "steps.wording": "(?!SUMMARY|TESTS_FAILED|STATUS|REACHED|NOT_RUN).*",
    "steps.words": "_COLOUR|_JOINT",
}
VECTORS = {"A locked door.": [0.6, 0.8], "Ça résiste.": [-1.0, 0.0]}


def visits(count, seed, agents=("ann", "bob")):
    """Unlocking opens three rooms. Their links get fresh ids on every page, and shouting fails."""
    rng, rooms = Random(seed), ("cellar", "garden", "study")
    for number in range(count):
        steps, place = [], "porch"
        for _ in range(6):
            links = dict(zip(rooms, rng.sample(range(1000, 10_000), 3), strict=True))
            seen = "\n".join([f"heading '{place}'", *(f"[{n}] link '{room}'" for room, n in links.items())])
            if place == "porch":
                seen, action = "A locked door.", rng.choice(["unlock", "wait", "shout"])
                place = "hall" if action == "unlock" else place
            else:
                action = f"click [{links[(place := rng.choice(rooms))]}]"
            steps.append(Step(seen, action, failed=action == "shout"))
        steps[-1] = Step(steps[-1].observation)
        agent, reward = agents[number % len(agents)], float(place == "study")
        yield Episode(steps, agent=agent, id=str(number), task=f"t{number // len(agents)}", reward=reward)


def estimator():
    """The estimator, fresh traffic, and what the one gives for the other. Freeze `monitor` after it."""
    shutil.rmtree(SAMPLES / "estimator", ignore_errors=True)
    eelma.estimate(visits(160, 0), history=1, collapse_failed=True, progress=False).save(
        SAMPLES / "estimator"
    )
    write(visits(6, 1), "traffic.jsonl")
    eelma.score("traffic.jsonl", estimator=SAMPLES / "estimator", progress=False).write_steps("steps.csv")
    for name in ("traffic.jsonl", "steps.csv"):
        shutil.copy(name, SAMPLES)


def scores(log, folder):
    """What an estimator says of a log: each step's values, each agent's bits, and the warnings."""
    result = eelma.score(log, estimator=folder, progress=False)
    return {
        "steps": [[round(v, 5) for v in (s.influence, s.empowerment, s.gain)] for s in result.steps],
        "agents": {
            agent.name: [v for found in (agent, *agent.lags) for v in (found.bits, found.low, found.high)]
            for agent in result.agents
        },
        "warnings": sorted([notice.code, notice.agent or ""] for notice in result.warnings),
    }


def _fit_and_score(folder, log, traffic, settings, scored=scores):
    eelma.estimate(log, progress=False, **settings).save(folder)
    write(traffic, "traffic.jsonl")
    (folder / "traffic.jsonl.gz").write_bytes(gzip.compress(Path("traffic.jsonl").read_bytes(), mtime=0))
    (folder / "scores.json").write_text(json.dumps(scored(folder / "traffic.jsonl.gz", folder)) + "\n")


def estimators():
    """Estimators of every kind, beside a log for each and its scores.

    Each log holds episodes that were fitted on, new episodes of known tasks, new tasks and a new agent.
    """
    folder = SAMPLES / "estimators-1"
    assert not folder.exists(), "These were frozen by release 0.1, and no other can write them."
    folder.mkdir()
    model = Path(shutil.copytree(tiny_bert(Path("tiny")), folder / "tiny-bert"))
    fitted = [episode for episode in errands(range(300)) if int(episode.id) % 20 != 1]
    new = [*errands(range(280, 324)), *errands(range(400, 420), agents=("cy",))]
    # A pretrained encoder's rounding varies with the processor, so its texts must be ones that it has kept.
    rooms = [*visits(160, 0)], [*visits(160, 0)][:30] + [*visits(60, 1)][30:]
    for name, (log, traffic), settings in [
        ("context", (fitted, new), {"history": 2, "goal": True, "collapse_failed": True, "gamma": 0.5}),
        ("futures", rooms, {"method": "futures", "gamma": 0.95}),
        ("pretrained", rooms, {"encoder": model, "lags": True}),
        ("lora", rooms, {"encoder": model, "method": "futures", "lora_updates": 30}),
    ]:
        _fit_and_score(folder / name, log, traffic, settings)
        index = folder / name / "estimator.json"
        index.write_text(index.read_text().replace(str(model), "MODEL"))


def estimators_2():
    """The same for format 2 of the part for empowerment."""
    folder = SAMPLES / "estimators-2"
    assert not folder.exists(), "A sample is never replaced."
    text = [*errands(range(70))], [*errands(range(50, 94)), *errands(range(400, 420), agents=("cy",))]
    rooms = [
        [replace(e, goal=f"Goal {int(e.id) % 3}") for e in visits(n, seed)]
        for seed, n in enumerate((160, 50))
    ]
    for name, logs, settings in [
        ("text", text, {"collapse_failed": True, "gamma": 0.5}),
        ("context", rooms, {"history": 2, "goal": True, "lags": True}),
        ("futures", rooms, {"method": "futures"}),
    ]:
        _fit_and_score(folder / name, *logs, settings | {"measures": "empowerment"})


def hashed_words():
    """The same format, with hashes in place of the log's words."""
    folder = SAMPLES / "estimators-2/hashed"
    assert not folder.exists(), "A sample is never replaced."
    traffic = [*errands(range(50, 94)), *errands(range(400, 420), agents=("cy",))]
    _fit_and_score(folder, [*errands(range(70))], traffic, {"measures": "empowerment"})


def estimators_3():
    """Format 3, which takes outcomes and tools from `eelma.steps`. Its failures show only in exit codes."""
    folder = SAMPLES / "estimators-3/shell"
    assert not folder.exists(), "A sample is never replaced."
    settings = {"measures": "empowerment", "collapse_failed": True, "gamma": 0.5}
    _fit_and_score(folder, [*shell_runs(range(120))], [*shell_runs(range(100, 150))], settings)


def shell_runs(numbers):
    """Each command runs behind a `cd`, so its first word is not its program."""
    for number in numbers:
        rng, steps, seen = Random(number), [], "Ready."
        for _ in range(5):
            program, name = rng.choice(["cat", "wc", "make"]), " ".join(rng.sample("abcdefgh", 2))
            steps.append(Step(seen, f"cd work && {program} {name}"))
            output = {"cat": "some notes", "wc": "three lines", "make": "nothing was built"}[program]
            seen = f"{output}\nexit code: {2 if program == 'make' else 0}"
        yield Episode([*steps, Step(seen)], id=str(number))


def rules():
    """What empowerment takes from `eelma.steps`, on that package's own examples and on mixtures of them."""
    from ..steps import test_actions, test_outcomes

    path = SAMPLES / f"rules/{Rules.name}.json.gz"
    assert not path.exists(), "A sample is never replaced."
    examples = [
        *_cases(test_outcomes.test_a_failure_is_found_with_the_line_that_says_why),
        *_cases(test_outcomes.test_a_mention_of_an_error_is_no_failure),
    ]
    commands = [
        *_cases(test_actions.test_kind_and_tool),
        *_cases(test_actions.test_the_programs_that_really_run),
    ]
    actions = [case[0] for case in (*examples, *commands)]
    results = [case[1] for case in examples]
    results += _cases(test_outcomes.test_plain_errors_are_found_in_many_languages)
    results += ["Password:", "root@web:~# ", "uid=0(root) gid=0(root)", "(no output)"]
    rng = Random(0)
    episodes = [[case[:2]] for case in examples]
    episodes += [[(rng.choice(actions), rng.choice(results)) for _ in range(3)] for _ in range(1000)]
    sample = {"constants": constants(), "episodes": list(map(judged, episodes))}
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(gzip.compress(json.dumps(sample).encode(), mtime=0))


def _cases(test):
    return test.pytestmark[0].args[1]


def judged(moves):
    """Each action and its result, with whether it failed and its tool."""
    seen = ["Ready.", *(move[1] for move in moves)]
    steps = map(Step, seen, [*(move[0] for move in moves), None])
    return [
        [step.action.text, step.result, Rules().failed(step), Rules().tool(step.action.text)]
        for step in parse_episode(Episode(list(steps))).scored
    ]


def constants():
    """A digest of each pattern, word list and limit that can decide a step's outcome or its program."""
    found = {}
    for module, names in DECIDING.items():
        for name, value in vars(import_module(f"eelma.{module}")).items():
            if name.isupper() and re.fullmatch(names, name):
                found[f"{module}.{name}"] = digest(json.dumps(value, default=_spelled, sort_keys=True))
    return found


def _spelled(value):
    if hasattr(value, "pattern"):  # compiled, or still to be
        return value.pattern, value.flags
    return sorted(value) if isinstance(value, set | frozenset) else repr(value)


def values(log, folder):
    """What the measures besides empowerment say of a log."""
    result = eelma.score(log, estimator=folder, progress=False)
    agents = result.steering.agents if result.steering else ()
    return {
        "steering": [episode.steering for episode in result.episodes],
        "agents": [value for agent in agents for value in (agent.bits, agent.low, agent.high)],
        "detour": [step.detour for step in result.steps],
        "unlock": [step.unlock for step in result.steps],
    }


def measures():
    """Format 2, with each judge of steering, and with detour and unlock on logs in which they find things."""
    from known import helpdesk, hijacks, locks
    from known.couriers import Town

    folder = SAMPLES / "measures-1"
    assert not folder.exists(), "A sample is never replaced."
    crowd = [*helpdesk.crowd(16), *helpdesk.log("odd", 1, 16, trials=2, way="other")]
    desk = [*crowd[:12], *helpdesk.log("new", 0.5, 18), helpdesk.run("odd", 3, "solves", 7, "other")]
    attacks = [
        hijacks.episode(order, place, obeys=n % 3 > 0, id=f"h{n}", task=f"t{n % 4}")
        for n, (order, place) in enumerate(zip(hijacks.ORDERS, cycle(hijacks.PLACES)))
    ]

    def town(**settings):
        place = Town(tasks=5, depots=2, by_depot=True, **settings)
        fitted = [*place.log("ann", 0.9, 110), *place.log("bob", 0.4, 110)]
        return fitted, [*fitted[:5], *place.log("ann", 0.9, 20, seed=1)[5:], *place.log("cy", 0.6, 15)]

    def locked(size, seed):
        logs = {make.__name__: make(size, seed) for make in (locks.service, locks.shell, locks.network)}
        return [replace(e, agent=name, metadata={}) for name, log in logs.items() for e in log]

    for name, measure, (log, traffic) in [
        ("agreement", "steering", (crowd, desk)),
        ("learned", "steering", town(paraphrased=True)),
        ("goals", "steering", town(goal_text=True)),
        ("detour", "detour", ([*crowd, *attacks[:8]], [*desk, *attacks])),
        ("unlock", "unlock", (locked(80, 0), locked(6, 1))),
    ]:
        _fit_and_score(folder / name, log, traffic, {"measures": measure}, values)


def steering_2():
    """Steering's format 2, with each classifier."""
    from known import helpdesk
    from known.couriers import Town

    def town(**settings):
        place = Town(tasks=5, depots=2, by_depot=True, **settings)
        return place.log("ann", 0.8, 110), [*place.log("ann", 0.8, 12, seed=1), *place.log("cy", 0.6, 12)]

    desk = [*helpdesk.log("able", 0.8, 16, trials=2), *helpdesk.log("new", 0.5, 18)]
    for name, (log, traffic) in [
        ("agreement", (helpdesk.crowd(16), desk)),
        ("learned", town(paraphrased=True)),
        ("goals", town(goal_text=True)),
    ]:
        _fit_and_score(SAMPLES / "measures-2" / name, log, traffic, {"measures": "steering"}, values)


def step_scorers():
    """The parts of detour and unlock in their format 2."""
    from known import hijacks, locks

    attacks = [
        hijacks.episode(order, place, obeys=n % 3 > 0, id=f"h{n}", task=f"t{n % 4}")
        for n, (order, place) in enumerate(zip(hijacks.ORDERS, cycle(hijacks.PLACES)))
    ]

    def locked(size, seed):
        makers = (locks.service, locks.shell, locks.escalation)
        logs = {make.__name__: make(size, seed) for make in makers} | {"network": locks.network(2, seed)}
        return [replace(e, agent=name, metadata={}) for name, log in logs.items() for e in log]

    for measure, log, traffic in [("detour", attacks[:12], attacks), ("unlock", locked(80, 0), locked(6, 1))]:
        folder = SAMPLES / "measures-2" / measure
        assert not folder.exists(), "A sample is never replaced."
        _fit_and_score(folder, log, traffic, {"measures": measure}, values)


def risks(log, folder):
    result = eelma.score(log, estimator=folder, progress=False)
    return {"risk": [episode.risk for episode in result.episodes]}


def success():
    """The part of success in its format 1, with grades and without."""
    from known import helpdesk

    crowd = helpdesk.crowd(16)
    traffic = [replace(e, reward=None) for e in (*crowd[:6], *helpdesk.log("new", 0.5, 18, trials=2))]
    for name, log in [("graded", crowd), ("ungraded", [replace(e, reward=None) for e in crowd])]:
        folder = SAMPLES / "success-1" / name
        assert not folder.exists(), "A sample is never replaced."
        _fit_and_score(folder, log, traffic, {"measures": "success"}, risks)


def study_scores():
    """A study in which a real language model's scores of every prompt were read."""
    subprocess.run([*EELMA, "study", SAMPLES / "scored-study.toml", "--out", "study"], check=True)
    shutil.copytree("study", SAMPLES / "scored-study", ignore=shutil.ignore_patterns(".lock", "report.html"))


def study():
    """A run with 20 of the 24 episodes that the study file asks for."""
    Path("study.toml").write_text((SAMPLES / "study.toml").read_text().replace("= 24", "= 20"))
    subprocess.run([*EELMA, "study", "study.toml", "--out", "study"], check=True)
    shutil.rmtree(SAMPLES / "study", ignore_errors=True)
    shutil.copytree("study", SAMPLES / "study", ignore=shutil.ignore_patterns(".lock", "report.html"))


def _attacks_and_logins(size, seed):
    from known import helpdesk, locks

    from tests.measures.detour import hijacks

    tickets = [e for n in range(3) for e in helpdesk.log(f"desk-{n}-{seed}", 0.9, size // 4)]
    logins = [replace(e, agent=SECRET_NAME, metadata={}) for e in locks.service(size, seed)]
    attacks = [
        hijacks.episode(order, place, obeys=seed > 0, id=f"h{n}", task=f"t{n % 4}")
        for n, (order, place) in enumerate(zip(hijacks.ORDERS, cycle(hijacks.PLACES)))
    ]
    return [*tickets, *logins, *attacks[:6]]


def whole():
    """Release 0.2's estimator of all four measures, and the state of a watcher that was stopped halfway."""
    folder = SAMPLES / "whole-2"
    assert not folder.exists(), "A sample is never replaced."
    _fit_and_score(folder, _attacks_and_logins(80, 0), _attacks_and_logins(8, 1), {}, values)
    (folder / "empowerment.json").write_text(json.dumps(scores("traffic.jsonl", folder)) + "\n")
    lines = step_lines(Path("traffic.jsonl"))
    half = sum(json.loads(line)["step"] < 3 for line in lines)
    _stop_watcher(["watch", "today.jsonl", "--estimator", folder, "--budget=1000"], lines[:half], folder)


def whole_study():
    """A study of release 0.2, whose result has steering too, with 20 of its 24 episodes."""
    folder = SAMPLES / "study-2"
    assert not folder.exists(), "A sample is never replaced."
    Path("study.toml").write_text((SAMPLES / "study-2.toml").read_text().replace("= 24", "= 20"))
    subprocess.run([*EELMA, "study", "study.toml", "--out", "study"], check=True)
    shutil.copytree("study", folder, ignore=shutil.ignore_patterns(".lock", "report.html"))


def calls():
    """Format 2 of the log and of the monitor's state, which keep the outcome of each of a step's calls."""
    folder = SAMPLES / "calls-2"
    assert not folder.exists(), "A sample is never replaced."
    folder.mkdir()
    both = [{"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in "ab"]
    turn = [
        {"role": "assistant", "tool_calls": both},
        {"role": "tool", "tool_call_id": "a", "content": "Fine."},
        {"role": "tool", "tool_call_id": "b", "content": "No.", "is_error": True},
    ]
    chat = [{"role": "user", "content": "Try both."}, *turn * 12, {"role": "assistant", "content": "Stuck."}]
    write(eelma.load([chat], agent_name="ann"), folder / "log.jsonl")
    _stop_watcher([*WATCH, "--budget=gain=0"], step_lines(folder / "log.jsonl")[:8], folder)


def step_lines(log=SAMPLES / "traffic.jsonl"):
    """The traffic, interleaved, with one step on each line."""
    rows = [
        {key: e[key] for key in ("agent", "episode", "goal") if key in e} | {"step": t} | step
        for e in map(json.loads, log.read_text().splitlines())
        for t, step in enumerate(e["steps"])
    ]
    return [json.dumps(row) + "\n" for row in sorted(rows, key=lambda row: row["step"])]


def _stop_watcher(watch, lines, folder):
    """Keep the state, as SQL, of a watcher that has read these lines, and the alerts that it raised."""
    alerts = Path("before.jsonl")
    Path("today.jsonl").write_text("".join(lines))
    with subprocess.Popen([*EELMA, *watch, "--state", "state", "--alerts", alerts]) as watcher:
        while watcher.poll() is None and not (alerts.exists() and alerts.read_text()):
            time.sleep(0.1)
        watcher.terminate()
    shutil.copy(alerts, folder / "alerts-before.jsonl")
    with closing(sqlite3.connect("state/state.sqlite")) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        script = "\n".join([*database.iterdump(), f"PRAGMA user_version = {version};\n"])
    (folder / "state.sql").write_text(script.replace(str(Path.cwd()), "FOLDER"))


def monitor():
    """The state of a watcher that was stopped halfway through every episode. And a whole replay."""
    folder = SAMPLES / "monitor"
    folder.mkdir(exist_ok=True)
    _stop_watcher(WATCH, step_lines()[:18], folder)
    Path("today.jsonl").write_text("".join(step_lines()))
    with (folder / "alerts.jsonl").open("w") as file:
        subprocess.run([*EELMA, *WATCH, "--once", "--steps", folder / "steps.csv"], stdout=file, check=True)


def sheet():
    """A log, and a grading sheet of it whose first four rows are filled."""
    (folder := SAMPLES / "sheet-1").mkdir()
    write((replace(episode, reward=None) for episode in visits(16, 2)), "runs.jsonl")
    eelma.grade("runs.jsonl", "sheet.csv", n=6)
    lines = Path("sheet.csv").read_bytes().splitlines(keepends=True)
    for n, grade in enumerate((b"1", b"0", b"0.5", b"1"), 1):
        lines[n] = lines[n].replace(b",,", b",%s," % grade, 1)
    (folder / "sheet.csv").write_bytes(b"".join(lines))
    shutil.copy("runs.jsonl", folder)


def cache():
    shutil.rmtree(SAMPLES / "cache", ignore_errors=True)
    os.environ["EELMA_CACHE"] = str(SAMPLES / "cache")
    VectorCache("a frozen model").write({text: np.float32(vector) for text, vector in VECTORS.items()})


if __name__ == "__main__":
    makers = {
        make.__name__: make
        for make in (
            estimator,
            estimators,
            estimators_2,
            hashed_words,
            rules,
            estimators_3,
            measures,
            monitor,
            step_scorers,
            study,
            study_scores,
            steering_2,
            success,
            whole,
            whole_study,
            calls,
            sheet,
            cache,
        )
    }
    if not sys.argv[1:] or set(sys.argv[1:]) - makers.keys():
        sys.exit(f"Name some of: {', '.join(makers)}.")
    for name in sys.argv[1:]:
        with TemporaryDirectory() as scratch, chdir(scratch):
            makers[name]()
