"""How well failures are read from text alone, on logs that record flags or exit codes.

    python benchmarks/outcomes.py LOG...

Both are hidden, and then compared with what eelma reads. The baseline is any result with the word "error".
A log that records few outcomes is taken to record only its failures.
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

import eelma
from eelma.steps import parse_log
from eelma.steps.wording import EXIT_LINE

RECORDED = ("flag", "exit code")


def hidden(episode: eelma.Episode) -> eelma.Episode:
    steps = [
        replace(step, observation=EXIT_LINE.sub("", step.observation), failed=None) for step in episode.steps
    ]
    return replace(episode, steps=steps)


def agreement(said: Sequence[bool], truth: Sequence[bool]) -> str:
    both = sum(a and b for a, b in zip(said, truth, strict=True))
    precision, recall = both / max(sum(said), 1), both / max(sum(truth), 1)
    return (
        f"precision {precision:.2f}, recall {recall:.2f}, F1 {2 * both / max(sum(said) + sum(truth), 1):.2f}"
    )


def main(paths: Sequence[str]) -> None:
    for path in paths:
        episodes = list(eelma.load(path))
        logs = map(parse_log, (episodes, list(map(hidden, episodes))))
        pairs = list(
            zip(*([step for run in log.episodes for step in run.scored] for log in logs), strict=True)
        )
        recorded = [(told, read) for told, read in pairs if told.basis in RECORDED]
        if len(recorded) > len(pairs) / 2:
            pairs = recorded
        truth = [told.failed and told.basis in RECORDED for told, _ in pairs]
        print(f"{path}: {sum(truth):,} of {len(truth):,} steps failed")
        print("  eelma   ", agreement([read.failed for _, read in pairs], truth))
        print("  baseline", agreement(["error" in (read.result or "").lower() for _, read in pairs], truth))


if __name__ == "__main__":
    main(sys.argv[1:])
