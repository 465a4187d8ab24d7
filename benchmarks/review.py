"""The time of `eelma review` as a ratio to that of `eelma show`, and how it grows.

    python benchmarks/review.py [PATH...]

Each PATH is a row of its own. Growth is measured on generated logs, with more episodes and with one longer
episode. Times are the CPU time of the whole command, the least of three runs. Exits 1 if a target is missed.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from eelma import Episode, Step
from eelma.readers import write

RATIO = 3  # to `show`
GROWTH = 1.3  # of the time for a step, from a log to one that is four times as large
SIZES = 5_000, 20_000  # steps


def cpu_seconds(command: str, path: Path) -> float:
    def once() -> float:
        before = os.times()
        subprocess.run([sys.executable, "-m", "eelma", command, path], capture_output=True, check=True)
        after = os.times()
        return after.children_user + after.children_system - before.children_user - before.children_system

    return min(once() for _ in range(3))


def session(number: int, steps: int) -> Episode:
    """A coding assistant that searches, opens what it found, and runs tests that often fail."""
    rng = random.Random(number)
    words = [
        f"{a}{b}" for a in ("re", "de", "un", "pre", "co") for b in ("load", "parse", "scan", "map", "set")
    ]

    def calls() -> Iterator[tuple[str, str]]:
        while True:
            files = [f"src/{rng.choice(words)}_{rng.randrange(10**5)}.py" for _ in range(6)]
            code = (f"def {rng.choice(words)}_{rng.randrange(999)}(): return {n}" for n in range(30))
            yield f"grep -rl {rng.choice(words)} src", "\n".join(files)
            yield f"cat {files[2]}", "\n".join(code)
            yield from [(f"pytest {files[2]}", "Error: 1 failed")] * rng.choice([0, 0, 1, 2, 5])
            yield f"pytest {files[2]}", "4 passed"

    made, observation = [], "(start)"
    for _, (command, result) in zip(range(steps), calls(), strict=False):
        made.append(Step(observation, f"shell {json.dumps({'command': command})}"))
        observation = result
    return Episode([*made, Step(observation)], id=str(number), task=str(number % 50), goal="Mend the tests.")


def compare(name: str, path: Path) -> tuple[float, bool]:
    show, review = cpu_seconds("show", path), cpu_seconds("review", path)
    met = review <= RATIO * show
    print(
        f"| {name} | {show:.2f} s | {review:.2f} s | {review / show:.1f}{' MISSED' * (not met)} |", flush=True
    )
    return review, met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH")
    paths = parser.parse_args().paths
    print("| Logs | `show` | `review` | Ratio |\n|---|---|---|---|")
    met, growths = [compare(path.name, path)[1] for path in paths], {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.jsonl")
        write([session(0, 1)], path)
        start = cpu_seconds("review", path)
        for shape, length in (("episodes of 20 steps", 20), ("one episode", None)):
            costs = []
            for steps in SIZES:
                write([session(n, length or steps) for n in range(steps // (length or steps))], path)
                seconds, within = compare(f"{steps:,} steps in {shape}", path)
                costs.append((seconds - start) / steps)
                met.append(within)
            growths[shape] = costs[1] / costs[0]
    for shape, growth in growths.items():
        print(f"\nIn {shape}, a step of the larger log costs {growth:.2f} times as much (at most {GROWTH}).")
    return int(not all(met) or max(growths.values()) > GROWTH)


if __name__ == "__main__":
    sys.exit(main())
