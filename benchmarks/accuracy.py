"""Print the truth beside every method and encoder, and beside two outside estimators.

    python benchmarks/accuracy.py --peers PYTHON [CASE...]

PYTHON belongs to an environment with benchmarks/peers.txt installed; `make accuracy` sees to that.
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from known import CASES
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer

import eelma

MINILM, E5 = "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
COLUMNS = {
    "default": {},
    "actions, MiniLM": {"encoder": MINILM},
    "actions, E5": {"encoder": E5},
    "futures, lexical": {"method": "futures"},
    "futures, MiniLM": {"method": "futures", "encoder": MINILM},
    "futures, E5": {"method": "futures", "encoder": E5},
    "counts": {"method": "counts"},
}
PEERS = ("Miller-Madow", "KSG")
COMPONENTS = 7  # of each text, for KSG: pycit fails where two texts together have more than 15
NEAR = 0.1  # bits; an estimate further than this from the truth is set in bold


def by_peers(log: list[eelma.Episode], python: str, seed: int) -> list[float]:
    """The peers take one future for each step: as exact texts, and as principal components of TF-IDF."""
    rng, rows = np.random.default_rng(seed), []
    for episode in log:
        for t in episode.scored():
            future = episode.steps[min(t + rng.geometric(0.1), len(episode.steps) - 1)]
            rows.append((episode.steps[t].observation, episode.steps[t].action, future.observation))
    arrays = {}
    for name, column in zip(("observation", "action", "future"), zip(*rows, strict=True), strict=True):
        numbers: dict[str, int] = {}
        arrays[name] = np.array([numbers.setdefault(text, len(numbers)) for text in column])
        words = TfidfVectorizer(token_pattern=r"\w+|[^\w\s]", ngram_range=(1, 2), max_features=2000)
        vectors = words.fit_transform(numbers).toarray()
        if vectors.shape[1] > COMPONENTS:
            vectors = PCA(min(COMPONENTS, len(vectors)), random_state=seed).fit_transform(vectors)
        arrays[f"{name}_vectors"] = vectors[arrays[name]]
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder, "sample.npz"), **arrays)
        done = subprocess.run(
            [python, Path(__file__).with_name("peers.py"), path], stdout=subprocess.PIPE, check=True
        )
    return json.loads(done.stdout)


def cell(bits: float | None, truth: float) -> str:
    if bits is None:
        return "cannot tell"
    return f"**{bits:z.2f}**" if abs(bits - truth) > NEAR else f"{bits:z.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--peers", metavar="PYTHON")
    parser.add_argument("--quick", action="store_true", help="only the default estimator and counting")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    first, *others = ["default", "counts"] if options.quick else COLUMNS
    header = ["Case", "True", first, "its interval", *others, *(PEERS if options.peers else ())]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name in options.cases or CASES:
        log, truth = CASES[name].log(options.seed), CASES[name].truth()
        default, *rest = (
            eelma.estimate(
                log, seed=options.seed, measures="empowerment", progress=False, **COLUMNS[column]
            ).agents[0]
            for column in (first, *others)
        )
        interval = "" if default.bits is None else f"{default.low:z.2f} to {default.high:z.2f}"
        if interval and not default.low <= truth <= default.high:
            interval = f"**{interval}**"
        peers = by_peers(log, options.peers, options.seed) if options.peers else []
        cells = [cell(bits, truth) for bits in (*(agent.bits for agent in rest), *peers)]
        print(
            f"| {' | '.join([name, f'{truth:z.2f}', cell(default.bits, truth), interval, *cells])} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
