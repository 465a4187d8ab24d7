"""The CPU time of reading logs, as a ratio to a peer in the same run.

    python benchmarks/reading.py [PATH...] [--against SRC]

Each path is read by `eelma.load`. The peer only decompresses and parses its files: orjson for JSON, and
`pickle.loads` for the pickles of a BrowserGym run that is made here in Chromium. With --against, the peer is
the eelma in that folder, such as the `src` of an earlier release, and the time to import is compared too.
Exits 1 if a target is missed.
"""

import argparse
import csv
import gzip
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

ROUNDS = 3  # of turns for each side, and of readings in a turn
NOISE = 1.1  # the most that counts as no slower
PICKLES = 2.0  # the most for pickles, against pickle.loads


def fastest(work: Callable[[], object], rounds: int = ROUNDS) -> float:
    seconds = []
    for _ in range(rounds):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return min(seconds)


def measure(how: str, path: str) -> float:
    if how != "load":
        return fastest(lambda: PEERS[how](Path(path)))
    if not path:
        return fastest(lambda: __import__("eelma.readers"), rounds=1)
    import eelma

    return fastest(lambda: eelma.load(path))


def apart(*arguments: str, source: Path | None = None) -> float:
    """A time that this script measures in a process of its own, with the eelma in `source`."""
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    return float(
        subprocess.check_output([sys.executable, __file__, "--measure", *arguments], env=environment)
    )


def parse_json(folder: Path) -> None:
    import orjson

    for path in [folder, *folder.rglob("*")]:
        if path.suffix in (".json", ".jsonl"):
            data = path.read_bytes()
            for text in data.splitlines() if path.suffix == ".jsonl" else [data]:
                with suppress(orjson.JSONDecodeError):
                    orjson.loads(text)


def parse_table(path: Path) -> None:
    with path.open(newline="", encoding="utf-8") as text:
        list(csv.DictReader(text))


def unpickle(folder: Path) -> None:
    """Only for the run that `browsergym_run` wrote: `pickle.loads` runs what a file tells it to."""
    for path in folder.glob("step_*.pkl.gz"):
        pickle.loads(gzip.decompress(path.read_bytes()))


PEERS = {"json": parse_json, "table": parse_table, "pickles": unpickle}


def step_table(folder: Path) -> Path:
    path = folder / "steps.csv"
    with path.open("w", newline="", encoding="utf-8") as text:
        rows = (
            (n // 10, n % 10, f"Room {n % 97}, with a door.", "go" * (n % 10 < 9), n % 2)
            for n in range(20_000)
        )
        csv.writer(text).writerows([("episode", "step", "observation", "action", "reward"), *rows])
    return path


def browsergym_run(folder: Path) -> Path:
    """Ten steps with what BrowserGym extracts from a page of 300 products."""
    from browsergym.core import observation
    from browsergym.utils.obs import flatten_axtree_to_str
    from playwright.sync_api import sync_playwright

    from eelma.worlds.browser import find_chromium

    item = (
        '<li class="item"><a href="/p/{0}">Product {0}</a><p>Costs <b>{0}</b> €</p><button>Add</button></li>'
    )
    with sync_playwright() as playwright:
        playwright.selectors.set_test_id_attribute("bid")
        page = playwright.chromium.launch(executable_path=find_chromium()).new_page()
        page.set_content(f"<ul>{''.join(map(item.format, range(300)))}</ul>")
        observation._pre_extract(page)
        dom, tree = observation.extract_dom_snapshot(page), observation.extract_merged_axtree(page)
        extra = observation.extract_dom_extra_properties(dom, 1.0)
    seen = {"dom_object": dom, "axtree_object": tree, "extra_element_properties": extra}
    seen["axtree_txt"] = flatten_axtree_to_str(tree)
    run = folder / "browsergym"
    run.mkdir()
    (run / "exp_args.pkl").write_bytes(pickle.dumps(SimpleNamespace(agent_args={"agent_name": "a"})))
    (run / "summary_info.json").write_text(json.dumps({"cum_reward": 1}))
    for t in range(10):
        step = SimpleNamespace(obs=seen | {"url": f"/{t}"}, action=f"click('{t}')", reward=0)
        (run / f"step_{t}.pkl.gz").write_bytes(gzip.compress(pickle.dumps(step)))
    return run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="JSON logs, as files or folders")
    parser.add_argument("--against", type=Path, metavar="SRC", help="a folder that holds another eelma")
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure is not None:
        print(measure(*options.measure))
        return 0
    print("| Log | eelma | Peer | Ratio | Target |\n|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as name:
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=name)  # compiled, as when installed
        work = [(path.name, str(path), "json") for path in options.paths]
        work += [("A step table", str(step_table(Path(name))), "table")]
        work += [("BrowserGym", str(browsergym_run(Path(name))), "pickles")]
        work += [("Importing", "", "load")] if options.against else []
        for title, path, how in work:
            other = partial(apart, "load" if options.against else how, path, source=options.against)
            turns = [(apart("load", path), other()) for _ in range(ROUNDS)]
            ours, peer = map(min, zip(*turns, strict=True))
            most = NOISE if options.against else PICKLES if how == "pickles" else None
            target = f"≤ {most}" if most else ""
            print(f"| {title} | {ours:.3f} s | {peer:.3f} s | {ours / peer:.2f} | {target} |", flush=True)
            missed |= most is not None and ours / peer > most
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
