"""How often the 95% intervals hold the truth on each kind of generated world, and how wide they are.

    python benchmarks/intervals.py [--hazards] [--development] [--worlds N] [--keep FILE]

By default it runs the worlds that are kept out of all tuning. Use --development while changing the estimator.
With --hazards it runs the worlds of known/hazards.py in place of those of known/generated.py.
With --keep, results are added to FILE as they come, and those already there are not computed again.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
from known import generated, hazards

import eelma


def measured(number: int, world: generated.World) -> dict[str, Any]:
    began = time.process_time()
    result = eelma.estimate(world.log, method=world.method, measures="empowerment", progress=False)
    return {
        "number": number,
        "kind": world.kind,
        "truths": world.truths,
        "seconds": time.process_time() - began,
        "agents": {agent.name: [agent.bits, agent.low, agent.high] for agent in result.agents},
        "pairs": [[c.first, c.second, c.difference, c.low, c.high] for c in result.comparisons],
    }


def row(name: str, worlds: list[dict[str, Any]]) -> str:
    agents = [[w["truths"][agent], *found] for w in worlds for agent, found in w["agents"].items()]
    pairs = [[w["truths"][a] - w["truths"][b], *found] for w in worlds for a, b, *found in w["pairs"]]
    told = [agent for agent in agents if agent[1] is not None]
    cells = [name, str(len(worlds)), f"{len(agents) - len(told)} of {len(agents)}"]
    for rows in (told, pairs):
        truth, bits, low, high = np.array(rows, float).reshape(-1, 4).T
        held = (low - 1e-9 <= truth) & (truth <= high + 1e-9)
        medians = [f"{np.median(values):.3f}" if rows else "" for values in (high - low, abs(bits - truth))]
        cells += [f"{held.sum()} of {len(held)} ({held.mean():.0%})" if rows else "", *medians]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hazards", action="store_true")
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--worlds", type=int, metavar="N", help="only the first so many")
    parser.add_argument("--keep", type=Path, metavar="FILE")
    options = parser.parse_args()
    kept = options.keep.read_text().splitlines() if options.keep and options.keep.exists() else []
    known = {world["number"]: world for world in map(json.loads, kept)}
    worlds, source = [], hazards if options.hazards else generated
    for number in (source.DEVELOPMENT if options.development else source.HELD_OUT)[: options.worlds]:
        worlds.append(known.get(number) or measured(number, source.generate(number)))
        if options.keep and number not in known:
            with options.keep.open("a") as file:
                print(json.dumps(worlds[-1]), file=file)
    errors = ["Width", "Error"]
    head = ["Kind", "Worlds", "Cannot tell", "Values held", *errors, "Differences held", *errors]
    print(f"| {' | '.join(head)} |\n|{'---|' * len(head)}")
    for kind in source.KINDS:
        print(row(kind, [world for world in worlds if world["kind"] == kind]))
    print(row("all", worlds))
    print(f"\nMedian CPU time of a fit: {np.median([world['seconds'] for world in worlds]):.1f} s")


if __name__ == "__main__":
    main()
