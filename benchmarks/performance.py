"""Speed and memory, each as a ratio to a peer in the same run, with a cold cache.

    python benchmarks/performance.py --coding PATH --dialogues PATH [--against SRC] [ROWS...]

  coding    the four commands, and the use of cores, on the log of a coding agent
  small     one session of that log, and the demo
  earlier   the dialogues and a million short steps, against the eelma in the folder SRC
  large     2 GB of coding logs against a tenth of them; with --ray, also on that cluster
  agents    400 agents against 4, on the same episodes
  encoder   the pretrained encoder against sentence-transformers, on the dialogues and on --pages

Times are CPU seconds unless a row says otherwise. In `coding`, eelma and its peer take turns, and each has
the least of --rounds times. Run it on an idle machine. Exits 1 if a target is missed.
"""

import argparse
import json
import math
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from speed import harness, logs, peers, whole

import eelma

Options = argparse.Namespace

_MOST_GIGABYTES = 1.5


class Row(NamedTuple):
    work: str
    ours: float
    peer: float
    most: float  # the target for the ratio
    gigabytes: float
    unit: str = "s"
    most_gigabytes: float = math.inf


def in_turns(arguments: list[object], peer: Callable[[], float], rounds: int) -> tuple[whole.Run, float]:
    """The quickest run of each. On a shared machine, a single one can take half as long again."""
    runs, times = zip(*((whole.eelma(*arguments), peer()) for _ in range(rounds)), strict=True)
    return min(runs, key=lambda run: run.cpu), min(times)


def coding(options: Options) -> Iterator[Row]:
    log, other = options.coding, logs.another_version(options.keep / "candidate.jsonl", options.coding)
    whole.eelma("review", logs.lines(options.keep / "session.jsonl", eelma.load(log)[:1]))  # compiles eelma
    for name, paths, most in (
        ("estimate", [log], 8),
        ("review", [log], 2),
        ("compare", [log, other], 3),
        ("gate", [log, other], 3),
    ):
        run, peer = in_turns([name, *paths, "--json"], partial(peers.counting_words, *paths), options.rounds)
        yield Row(f"`{name}`, against counting words", run.cpu, peer, most, run.gigabytes)
        if name == "estimate":
            yield Row(
                "`estimate` by the clock, against its CPU time", run.seconds, run.cpu, 0.65, run.gigabytes
            )
    folder = harness.write(eelma.load(log), options.keep / "harness")
    run, peer = in_turns(["show", folder], partial(peers.parsing, folder), options.rounds)
    yield Row("`show` on the harness's files, against orjson", run.cpu, peer, 8, run.gigabytes)


def small(options: Options) -> Iterator[Row]:
    episodes = sorted(eelma.load(options.coding), key=eelma.Episode.size)
    run = whole.eelma("review", logs.lines(options.keep / "median.jsonl", [episodes[len(episodes) // 2]]))
    yield Row("`review` of one session by the clock, against a second", run.seconds, 1, 1, run.gigabytes)
    with tempfile.TemporaryDirectory() as folder:
        run = whole.eelma("demo", "--report", Path(folder, "demo.html"))
    yield Row("`demo` by the clock, against 15 seconds", run.seconds, 15, 1, run.gigabytes)


def earlier(options: Options) -> Iterator[Row]:
    million = logs.hanoi(options.keep / f"hanoi-{options.steps}.jsonl", options.steps)
    for work, log in (("dialogues", options.dialogues), (f"{options.steps:,} short steps", million)):
        ours, peer = (whole.eelma("estimate", log, "--json", source=own) for own in (None, options.against))
        yield Row(f"`estimate` on {work}, against the other eelma", ours.cpu, peer.cpu, 1, ours.gigabytes)
        yield Row("Its memory", ours.gigabytes, peer.gigabytes, 1, ours.gigabytes, "GB")
    agent = json.loads(ours.output)["agents"][0]
    found = f"{agent['bits']:.3f} bits ({agent['low']:.3f} to {agent['high']:.3f})"
    print(f"The short steps have {found}, and exactly {logs.hanoi_truth():.3f}.", file=sys.stderr)


def large(options: Options) -> Iterator[Row]:
    sizes = options.gigabytes / 10, options.gigabytes
    paths = [logs.enlarged(options.keep / f"{size}GB.jsonl", options.coding, size * 1e9) for size in sizes]
    for name in options.commands:
        tenth, run = (whole.eelma(name, path, "--json") for path in paths)
        work = f"`{name}` on {options.gigabytes} GB by the clock, against a tenth"
        yield Row(work, run.seconds, tenth.seconds, 12, run.gigabytes, most_gigabytes=_MOST_GIGABYTES)
        yield Row("Its CPU time", run.cpu, tenth.cpu, 12, run.gigabytes)
        if options.ray:
            there = whole.eelma(name, paths[1], "--json", "--ray", options.ray)
            if there.output != run.output:
                raise SystemExit(f"`{name}` gives another result on Ray.")
            yield Row("On Ray, with the same result", there.seconds, run.seconds, math.inf, there.gigabytes)


def agents(options: Options) -> Iterator[Row]:
    episodes = eelma.load(logs.hanoi(options.keep / "hanoi-100000.jsonl", 100_000))
    runs = []
    for count in (4, 400):
        named = (replace(e, agent=f"step {n % count}") for n, e in enumerate(episodes))
        runs.append(whole.eelma("estimate", logs.lines(options.keep / f"{count}-agents.jsonl", named)))
    few, many = (run.gigabytes for run in runs)
    yield Row("The memory of `estimate` for 400 agents, against 4", many, few, 1.5, many, "GB")


def encoder(options: Options) -> Iterator[Row]:
    """Each measurement has a process to itself, for a true peak of memory."""
    for part, log, work, most in (
        ("short", options.dialogues, "The pretrained encoder on short texts", 1 / 2),
        ("pages", options.pages, "The pretrained encoder on long pages, read whole", 1 / 20),
        ("second", options.dialogues, "A second run with one more agent, against its new text", 1),
    ):
        run = whole.python(__file__, "--part", part, *(["--pages", log] if log else []))
        found = json.loads(run.output)
        if part == "second":
            yield Row(work, found["ours"], found["new"], most, run.gigabytes, "tokens")
        elif part == "short":
            yield Row(work, 1e6 / found["ours"], 1e6 / found["baseline"], most, run.gigabytes, "µs a token")
        else:
            yield Row(work, found["ours"], found["baseline"], most, run.gigabytes)


def measure_encoder(part: str, paths: list[str]) -> object:
    from speed import encoder

    if part == "short":
        return encoder.short_texts(encoder.some_short_texts(paths))
    if part == "pages":
        return encoder.long_pages(encoder.some_pages(paths))
    return encoder.second_run(eelma.load(paths) if paths else encoder.some_agents())


ROWS: dict[str, Callable[[Options], Iterator[Row]]] = {
    rows.__name__: rows for rows in (coding, small, earlier, large, agents, encoder)
}
NEEDS = {"coding": ["coding"], "small": ["coding"], "large": ["coding"], "earlier": ["dialogues", "against"]}


def parsed() -> Options:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROWS", help="by default, all that the given paths allow")
    parser.add_argument("--coding", type=Path, metavar="PATH", help="one coding agent's runs, with rewards")
    parser.add_argument("--dialogues", type=Path, metavar="PATH", help="several agents' dialogues")
    parser.add_argument("--pages", type=Path, metavar="PATH", help="a log of long pages")
    parser.add_argument("--against", type=Path, metavar="SRC", help="a folder that holds another eelma")
    parser.add_argument("--ray", metavar="ADDRESS", help="a running cluster")
    parser.add_argument("--rounds", type=int, default=5, help="for each command in `coding`")
    parser.add_argument("--gigabytes", type=float, default=2.0, help="of the large log")
    parser.add_argument("--commands", nargs="+", default=["review", "estimate"], help="for the large log")
    parser.add_argument("--steps", type=int, default=1_000_000, help="how many short steps")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the generated logs in this folder")
    parser.add_argument("--part", help=argparse.SUPPRESS)
    options = parser.parse_args()
    possible = [name for name in ROWS if all(getattr(options, path) for path in NEEDS.get(name, ()))]
    for name in options.rows:
        if name not in possible:
            parser.error(
                f"{name} needs --{' and --'.join(NEEDS[name])}" if name in ROWS else f"no rows {name}"
            )
    options.rows = options.rows or possible
    return options


def main() -> int:
    options = parsed()
    if options.part:
        print(json.dumps(measure_encoder(options.part, [str(options.pages)] if options.pages else [])))
        return 0
    print("| Work | eelma | Peer | Ratio | Target | Peak memory |\n|---|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        options.keep = options.keep or Path(folder)
        options.keep.mkdir(parents=True, exist_ok=True)
        for row in (row for name in options.rows for row in ROWS[name](options)):
            ratio = row.ours / row.peer
            met = ratio <= row.most and row.gigabytes <= row.most_gigabytes
            amounts = (f"{amount:,.2f} {row.unit}" for amount in (row.ours, row.peer))
            target = f"≤ {row.most:g}" if math.isfinite(row.most) else ""
            cells = row.work, *amounts, f"{ratio:.2f}" if met else f"**{ratio:.2f}**", target
            print(f"| {' | '.join(cells)} | {row.gigabytes:.2f} GB |", flush=True)
            missed |= not met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
