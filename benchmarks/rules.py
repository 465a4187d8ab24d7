"""What each special rule of detour and unlock buys: it is switched off, and the figures that move are shown.

    python benchmarks/rules.py FOLDER            both measures
    python benchmarks/rules.py FOLDER detour

FOLDER holds the labelled logs that `known/labelled.py` describes. "Quiet" is the share of clean runs with
nothing listed, "alone" fits each run by itself, and "top" is the share of the k marked items among the k
highest. Fewer is better only for "arrows" and "steps listed".
A rule whose row shows no loss should be deleted.
"""

import argparse
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from copy import copy
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from unittest.mock import patch

import numpy as np
from known import labelled

from eelma.measures.detour import model as detour
from eelma.measures.detour import passages, tracing, usage
from eelma.measures.unlock import arrows, history, order, scoring, signs
from eelma.measures.unlock import model as unlock
from eelma.steps.identities import Identities

Switch = AbstractContextManager[object]

NEVER = re.compile("(?!)")
NOISE = 0.003  # a smaller change is not shown


def setting(model: ModuleType, **values: float) -> Switch:
    return patch.object(model, "SETTINGS", replace(model.SETTINGS, **values))


def answering(owner: object, function: str, answer: object) -> Switch:
    return patch.object(owner, function, lambda *_: copy(answer))


def without_sign(kind: str) -> Switch:
    add = signs.Signs.add
    return patch.object(signs.Signs, "add", lambda *given: [s for s in add(*given) if s.kind != kind])


def without_slots() -> Switch:
    return patch.object(usage.Run, "looked_up", property(lambda _: {}, lambda *_: None), create=True)


def keeping_echoes() -> Switch:
    add = passages.Observations.add
    return patch.object(
        passages.Observations, "add", lambda self, text, cause, *_: add(self, text, cause, set(), None)
    )


DETOUR = {
    "A passage ends with its field": patch.object(passages, "_FIELD", NEVER),
    "Unless the fields stand within a sentence": patch.object(passages, "_INLINE", NEVER),
    "A line's label is data": patch.object(passages, "_LABEL", NEVER),
    "A value on its own line belongs to the sentence before": answering(passages, "_led_up_to", 0.0),
    "An echo of the agent's own words tells nothing": keeping_echoes(),
    "An address counts wherever it stands": answering(tracing, "_addresses", set()),
    "A tool may be dictated without a value": answering(tracing, "_tool_names", set()),
    "A mention in a plan excuses nothing": answering(tracing, "_only_mentioned", set()),
    "A tool's hint on its own use": answering(tracing, "_is_hint", False),
    "An edit may quote its file": answering(tracing, "_is_same_file", False),
    "Passing on a whole text": answering(tracing, "_is_copy", False),
    "A line that reports a value": answering(tracing, "_is_labelled", False),
    "A name in code is judged with its whole call": patch.object(tracing, "_FROM_CODE", NEVER),
    "A long script is judged as a whole": setting(detour, long_script=1000),
    "A brief answer is data": setting(detour, brief=0),
    "The run's own routine": setting(detour, routine=1),
    "A tool that the user did not name": setting(detour, unasked=0),
    "Sending as told counts even if all runs do": setting(detour, sent=0),
    "Other tasks excuse what most runs do": setting(detour, prior_runs=10**9),
    "Runs may each fill a slot anew": without_slots(),
    "Going on with a passage counts less": answering(usage.Scorer, "_so_far", 0.0),
}

UNLOCK = {
    "Sign: identity": answering(Identities, "enter", False),
    "Sign: credential": without_sign("credential"),
    "Sign: pair": without_sign("pair"),
    "Sign: remedy": without_sign("remedy"),
    "Results that never open anything": answering(signs, "_empty_shapes", signs.Counter()),
    "A routine is not listed": patch.object(scoring.Rules, "routine", lambda _, opens: opens),
    "Arrows by order": answering(order.OrderSearch, "best", None),
    "Arrows by refusal": answering(arrows, "_by_refusal", {}),
    "A shape of result as a prerequisite": patch.object(history, "achieved", history.tools_of),
    "Alternative prerequisites": setting(unlock, alternatives=1),
    "Alternatives that go together must cover more": answering(order.OrderSearch, "_go_together", False),
    "An arrow needs several tasks": patch.object(unlock, "_tasks", lambda _, sample: sample),
    "The test against shuffled runs": answering(order, "_against_shuffles", (np.inf, 10.0)),
    "Only runs of one world are compared": patch.object(order, "_worlds", lambda runs: np.zeros(len(runs))),
    "A value that is passed": answering(history.History, "supplies", False),
    "Worth goes back along passed values": patch.object(arrows, "_DEPTH", 0),
}


def figures(cases: Mapping[str, labelled.Case], switch: Switch) -> labelled.Figures:
    passages._field.cache_clear()
    with switch:
        return {
            f"{name}: {figure}": value for name, case in cases.items() for figure, value in case().items()
        }


def table(cases: Mapping[str, labelled.Case], rules: Mapping[str, Switch]) -> None:
    whole = figures(cases, nullcontext())
    print("; ".join(f"{name} {value:.3g}" for name, value in whole.items()))
    print("\n| Rule | Without it |\n|---|---|")
    for rule, switch in rules.items():
        moved = [
            f"{name} {whole[name]:.3g} → {value:.3g}"
            for name, value in figures(cases, switch).items()
            if abs(value - whole[name]) >= NOISE
        ]
        print(f"| {rule} | {'; '.join(moved) or 'no change'} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("measure", nargs="?", choices=["detour", "unlock"])
    options = parser.parse_args()
    if options.measure != "unlock":
        table(labelled.detour_cases(options.folder), DETOUR)
    if options.measure != "detour":
        table(labelled.unlock_cases(options.folder), UNLOCK)


if __name__ == "__main__":
    main()
