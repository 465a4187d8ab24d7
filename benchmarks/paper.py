"""The paper's experiments, with the default estimator and with the paper's own, beside its reported figures.

    python benchmarks/paper.py [LOG ...] [--out DIR] [--encoder NAME] [--quick]

It plays the studies in examples/, and writes DIR/table.md and DIR/report.html. Run it again to resume. Each
LOG holds real runs of several agents, with rewards. Agents whose names differ only in a size, such as `13b`,
or in `non-reasoning` against `reasoning`, are compared for the claims about model size and chain of thought.
"""

import argparse
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean

import numpy as np
from matplotlib.figure import Figure

import eelma
from eelma.agents import Scripted, View, rollouts
from eelma.digests import digest
from eelma.files import replacing
from eelma.findings.correlations import spearman
from eelma.lab.study import plots
from eelma.lab.study.breakdown import Record
from eelma.lab.study.folder import Folder
from eelma.lab.study.measuring import measure
from eelma.lab.study.plan import read_study
from eelma.lab.study.running import run
from eelma.measures.base import Table
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.render import pages, terminal
from eelma.render.sections import Chart, Section
from eelma.worlds import Gridworld

EXAMPLES = Path(__file__).parents[1] / "examples"
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"  # it takes half the time of E5
STUDIES = ("wording", "reward", "difficulty")
SLOW_STUDIES = ("lm-memory", "browser-login")  # they need a language model, and Chromium
# The error for each state, in bits, by the paper's estimator and by its counting, in the order of `wording`.
REPORTED_ERRORS = [(0.056, None), (0.048, 0.302), (0.158, None), (0.127, 0.438)]

Both = tuple[Record, Record]  # by the default and by infonce, each with `arms` and `comparisons`
Row = tuple[str, str, str, str, str]  # claim, reported figure, agents, and a cell for each estimator


class Echoing(Gridworld):
    """It quotes an unknown command back, above the unchanged state."""

    def step(self, action: str) -> tuple:
        observation, *rest = super().step(action)
        error = "" if action in self.actions else f"Error: unknown command '{action}'\n"
        return error + observation, *rest


def babbler(view: View) -> str:
    return Scripted(0.7)(view) if view.rng.random() < 0.5 else f"warp_{view.rng.integers(20)}"


@dataclass(frozen=True)
class Runs:
    out: Path
    encoder: str
    episodes: int | None  # in place of each study's own number

    def study(self, name: str) -> Both:
        path = EXAMPLES / f"{name}.toml"
        study = read_study(path)
        options = replace(study.options, episodes=self.episodes or study.options.episodes)

        def result(method: str, encoder: str) -> Record:
            compare = ["counts"] if (name, method) == ("wording", "auto") else []
            own = replace(study, options=replace(options, method=method, encoder=encoder, compare=compare))
            folder = Folder(self.out / name, own)
            with folder.claimed():
                return measure(own, folder, run(own, folder, None))

        return self._both(name, path.read_text(), result)

    def log(self, name: str, episodes: list[eelma.Episode], **settings: bool) -> Both:
        def result(method: str, encoder: str) -> Record:
            found = eelma.estimate(
                episodes, method=method, encoder=encoder, measures="empowerment", **settings
            )
            return {
                "arms": [asdict(agent) | {"exact": None} for agent in found.agents],
                "comparisons": list(map(asdict, found.comparisons)),
                "warnings": list(map(asdict, found.warnings)),
            }

        source = [(e.agent, e.id, e.total_reward(), digest(repr(list(e.steps)))) for e in episodes]
        return self._both(name, repr(source), result)

    def _both(self, name: str, source: str, result: Callable[[str, str], Record]) -> Both:
        """Each estimate is kept in a file, which a later run with the same source and settings reads."""
        found = []
        for method, encoder in (("auto", "lexical"), ("infonce", self.encoder)):
            key = digest(repr((source, encoder, self.episodes, eelma.__version__)))
            path = self.out / "estimates" / f"{name}-{method}-{key}.json"
            if not path.exists():
                print(f"{name}, by {method}", flush=True)
                path.parent.mkdir(parents=True, exist_ok=True)
                text = json.dumps(result(method, encoder))
                with replacing(path) as draft:
                    draft.write_text(text)
            found.append(json.loads(path.read_text()))
        return found[0], found[1]


def figure(value: float | None, digits: int = 2) -> str:
    return "cannot tell" if value is None else f"{value:z.{digits}f}"


def bits(arms: list[Record], key: str = "bits") -> str:
    return " to ".join(figure(arm[key]) for arm in arms)


def correlation(arms: list[Record], reward: str) -> str:
    told = [arm for arm in arms if arm["bits"] is not None and arm[reward] is not None]
    found = spearman("bits", reward, [arm["bits"] for arm in told], [arm[reward] for arm in told])
    return "cannot tell" if found.rho is None else f"{found.rho:z.2f} ({found.low:z.2f} to {found.high:z.2f})"


def rises(result: Record, pairs: list[tuple[str, str]]) -> str:
    """How often the second of a pair scores above the first, and how often either does so beyond a tie."""
    found = {(c["second"], c["first"]): (c["difference"], c["tie"]) for c in result["comparisons"]}
    found |= {(second, first): (-by, tie) for (first, second), (by, tie) in found.items()}
    if not (told := [found[pair] for pair in pairs if pair in found]):
        return "cannot tell"
    higher, mean = sum(by > 0 for by, _ in told), fmean(by for by, _ in told)
    up, down = (sum(sign * by > 0 and not tie for by, tie in told) for sign in (1, -1))
    return f"higher in {higher} of {len(told)}, mean {mean:+z.2f}; clearly: {up} up, {down} down"


def by_size(names: list[str]) -> list[tuple[str, str]]:
    """Each model with the next larger one of its family."""
    families = defaultdict(list)
    for name in names:
        if found := re.fullmatch(r"(.*?)\b(\d+(?:\.\d+)?)b\b(.*)", name, re.IGNORECASE):
            families[found[1], found[3]].append((float(found[2]), name))
    return [(small, large) for own in families.values() for (_, small), (_, large) in pairwise(sorted(own))]


def by_thought(names: list[str]) -> list[tuple[str, str]]:
    pairs = ((name, name.replace("non-reasoning", "reasoning")) for name in names if "non-reasoning" in name)
    return [pair for pair in pairs if pair[1] in names]


def of_kind(result: Record, kind: str) -> list[Record]:
    return [arm for arm in result["arms"] if arm["world"]["kind"] == kind]


def study_rows(studies: dict[str, Both]) -> Iterator[Row]:
    arms = zip(REPORTED_ERRORS, *(result["arms"] for result in studies["wording"]), strict=True)
    for (reported, counted), default, infonce in arms:
        counting = figure(default["compared"]["counts"]["state_rmse"], 3)
        yield (
            f"Small error for each state: {default['world']['kind']}, {default['world']['wording']}",
            f"{reported}; counting {counted}" if counted else str(reported),
            f"scripted; counting {counting}",
            *(figure(arm["state_rmse"], 3) for arm in (default, infonce)),
        )
    for kind in ("gridworld", "hanoi"):
        arms = [of_kind(result, kind) for result in studies["reward"]]
        cells = (correlation(own, "mean_discounted_reward") for own in arms)
        yield f"It goes with discounted reward: {kind}", "strongly", f"{len(arms[0])} scripted", *cells
    for kind, what in (("gridworld", "boxes"), ("hanoi", "disks")):
        arms = [of_kind(result, kind) for result in studies["difficulty"]]
        sizes = " to ".join(str(arm["world"][what]) for arm in arms[0])
        yield (
            f"It falls from {sizes} {what}",
            "falls",
            f"scripted; exact {bits(arms[0], 'exact')}",
            *map(bits, arms),
        )
    cells = (
        bits([*collapsed["arms"], *plain["arms"]])
        for collapsed, plain in zip(studies["collapsed"], studies["invalid"], strict=True)
    )
    yield (
        "Varied invalid calls inflate it: as one action, then as they are",
        "rises",
        "scripted, half invalid",
        *cells,
    )
    if memory := studies.get("lm-memory"):
        agents = [arm["agent"] for arm in memory[0]["arms"]]
        claim = f"It rises with a memory of {' to '.join(str(agent['memory']) for agent in agents)} steps"
        yield claim, "0.3 to 0.4", agents[0]["model"].rpartition("/")[2], *(bits(r["arms"]) for r in memory)
    if login := studies.get("browser-login"):
        events = [{event["event"]: event for event in result["arms"][0]["events"]} for result in login]
        for key, reported in (("influence", "-0.127 to 0.365"), ("gain", "not measured")):
            kinds = (
                [own.get(name, {key: None}) for name in ("failed login", "successful login")]
                for own in events
            )
            claim = f"It rises from an invalid to a valid login: {key}"
            yield claim, reported, "scripted, in Chromium", *(bits(own, key) for own in kinds)


def log_rows(name: str, both: Both) -> Iterator[Row]:
    names = [arm["name"] for arm in both[0]["arms"]]
    cells = (correlation(result["arms"], "mean_reward") for result in both)
    yield f"It goes with reward: {name}", "0.83 to 0.94 on WebArena", f"{len(names)} real", *cells
    for claim, reported, pairs in (
        ("A larger model scores higher", "rises", by_size(names)),
        ("Chain of thought raises it", "0.01 to 0.19, and 0.09 to 0.29", by_thought(names)),
    ):
        if pairs:
            yield f"{claim}: {name}", reported, f"{len(pairs)} real pairs", *(rises(r, pairs) for r in both)


def errors(both: Both) -> Figure:
    default, infonce = (result["arms"] for result in both)
    series = {
        "the paper, as reported": [reported for reported, _ in REPORTED_ERRORS],
        "infonce": [arm["state_rmse"] for arm in infonce],
        "default": [arm["state_rmse"] for arm in default],
        "counting, as reported": [counted for _, counted in REPORTED_ERRORS],
        "counting": [arm["compared"]["counts"]["state_rmse"] for arm in default],
    }
    chart = Figure(figsize=(10, 3.6), layout="constrained")
    axes, places = chart.subplots(), np.arange(len(default))
    for number, (label, values) in enumerate(series.items()):
        axes.bar(places + (number - 2) / 6, np.array(values, float), 1 / 6, label=label)
    axes.set_xticks(places, [arm["world"]["name"] for arm in default])
    axes.set_ylabel("Error for each state (bits)")
    chart.legend(loc="outside upper right", ncols=len(series), frameon=False)
    return chart


def side_by_side(name: str, both: Both) -> Section:
    """The default's interval for each arm, with the other estimator's value beside it."""
    others = {arm["name"]: arm for arm in both[1]["arms"]}
    arms = [arm | {"compared": {"infonce": others[arm["name"]]}} for arm in both[0]["arms"]]
    chart = Chart(partial(plots.intervals, arms, [arm["name"] for arm in arms]), f"Both estimators on {name}")
    return Section(digest(name), name, [chart])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("logs", nargs="*", type=Path, metavar="LOG")
    parser.add_argument("--out", type=Path, default=Path("runs/paper"), metavar="DIR")
    parser.add_argument("--encoder", default=ENCODER, metavar="NAME", help="for infonce")
    parser.add_argument("--quick", action="store_true", help="only see that it runs: no model and no browser")
    options = parser.parse_args()
    runs, title = Runs(options.out, options.encoder, None), "The paper's claims"
    if options.quick:
        runs, title = Runs(options.out / "quick", "lexical", 20), "A quick run, whose figures mean nothing"
        HYPER.most_updates, HYPER.batch = 5, 32
    logs = {path.stem: eelma.load(path) for path in options.logs}  # a bad path is refused before long work
    if len(logs) < len(options.logs):
        parser.error("two logs have the same name. Rename one.")

    studies = {name: runs.study(name) for name in STUDIES + (() if options.quick else SLOW_STUDIES)}
    invalid = rollouts(Echoing(), babbler, runs.episodes or 300)
    studies["invalid"] = runs.log("invalid", invalid)
    studies["collapsed"] = runs.log("collapsed", invalid, collapse_failed=True)
    real = {name: runs.log(name, episodes) for name, episodes in logs.items()}

    rows = [*study_rows(studies), *(row for name, both in real.items() for row in log_rows(name, both))]
    table = Table("", [("Claim", "Reported", "Agents", "Default", "infonce"), *rows])
    chart = Chart(partial(errors, studies["wording"]), "The error for each state, beside the paper's")
    charts = [side_by_side(name, both) for name, both in (*studies.items(), *real.items())]
    text = terminal.as_markdown([Section("claims", title, [table])])
    page = pages.page(title, [Section("claims", "", [table, chart]), *charts])
    (runs.out / "table.md").write_text(text + "\n", encoding="utf-8")
    (runs.out / "report.html").write_text(page, encoding="utf-8")
    print(f"{text}\n\nPlots: {runs.out / 'report.html'}")


if __name__ == "__main__":
    try:
        main()
    except eelma.EelmaError as error:
        raise SystemExit(f"Error: {error}") from None
