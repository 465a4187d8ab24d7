"""The pretrained encoder against sentence-transformers with its defaults, on the same distinct texts.

Both sides are timed after loading and a warm-up, and eelma starts with an empty cache. Texts are taken as
eelma measures them, with fresh ids and times masked. From benchmarks/: python -m speed.encoder --help
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from random import Random
from typing import Any
from unittest.mock import patch

from known import CASES

import eelma
from eelma import Episode
from eelma.encoders.model_files import locate
from eelma.encoders.pieces import Embedded, split
from eelma.encoders.pretrained import PretrainedEncoder
from eelma.encoders.quiet import quiet
from eelma.measures.empowerment.cohort import Cohort, Rules
from eelma.measures.job import Job, ordered

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SHORT_CHARACTERS = 512

Clock = Callable[[], float]
Figures = dict[str, float]

_WARM_UP = [f"Warming up{', and up' * count}." for count in range(32)]


def baseline_seconds(texts: Sequence[str], clock: Clock = time.perf_counter) -> float:
    """The time that sentence-transformers takes to embed the distinct texts, which it cuts at 256 tokens."""
    model, distinct = _baseline(), list(dict.fromkeys(texts))
    start = clock()
    model.encode(distinct)
    return clock() - start


def short_texts(texts: Sequence[str], clock: Clock = time.perf_counter) -> Figures:
    """Tokens per second, on those of the texts that both sides read whole and in one piece."""
    short = [text for text in dict.fromkeys(map(str.strip, texts)) if len(text) <= SHORT_CHARACTERS]
    lengths = {
        text: n for text, n in zip(short, _lengths(short), strict=True) if n < _baseline().max_seq_length
    }
    tokens = sum(lengths.values())
    (ours, conversion), baseline = _our_seconds(list(lengths), clock), baseline_seconds(list(lengths), clock)
    rates = {"ours": tokens / ours, "baseline": tokens / baseline, "ratio": baseline / ours}
    return rates | {"texts": len(lengths), "tokens": tokens, "conversion": conversion}


def long_pages(texts: Sequence[str], clock: Clock = time.perf_counter) -> Figures:
    """Seconds to read every page whole. The time to cut the baseline's windows is not counted.

    The ratio grows with the number of pages that share their lines.
    """
    pages, model = list(dict.fromkeys(texts)), _baseline()
    room, windows = model.max_seq_length - 2, []
    for page in pages:
        spans = model.tokenizer(page, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        starts = [start for start, _ in spans.offset_mapping[::room]]
        windows += [page[start:stop] for start, stop in zip(starts, [*starts[1:], None], strict=True)]
    ours, _ = _our_seconds(pages, clock)
    start = clock()
    model.encode(windows)
    baseline = clock() - start
    sizes = {"texts": len(pages), "tokens": sum(_lengths(pages))}
    return {"ours": ours, "baseline": baseline, "ratio": baseline / ours} | sizes


def second_run(episodes: Sequence[Episode]) -> Figures:
    """Tokens that `estimate` embeds for all agents, after a run without the last one.

    `baseline` is what a run without a cache embeds. `new` is in the last agent's text alone, and `repeated`
    was embedded before. The rest of `ours` is old text whose identifiers the larger log masks differently.
    """
    *earlier, _ = dict.fromkeys(episode.agent for episode in episodes)
    runs: list[list[str]] = []
    embed = PretrainedEncoder.embed

    def noting(encoder: PretrainedEncoder, pieces: Sequence[str]) -> Embedded:
        runs[-1] += pieces
        return embed(encoder, pieces)

    with _cold_cache(), patch.object(PretrainedEncoder, "embed", noting):
        for log in ([episode for episode in episodes if episode.agent in earlier], episodes):
            runs.append([])
            if any(a.bits is None for a in eelma.estimate(log, encoder=MINILM, progress=False).agents):
                raise ValueError("Every agent needs enough episodes for an estimate.")
    first, second = runs
    every, old = (set(split(texts_of(episodes, agents))[0]) for agents in (None, earlier))
    counted = {"ours": second, "baseline": every, "new": every - old, "repeated": set(first) & set(second)}
    figures: Figures = {name: sum(_lengths(pieces)) for name, pieces in counted.items()}
    return figures | {"ratio": figures["ours"] / figures["baseline"]}


def texts_of(episodes: Sequence[Episode], agents: Sequence[str] | None = None) -> list[str]:
    """The distinct observations and actions that `estimate` gives its encoder, or those of some agents."""
    job = Job(ordered(episodes))
    cohort = Cohort.of(job, Rules())
    sample = cohort.only(agents or job.agents).sample(cohort.resolver(), Rules(), job.settings)
    return list(dict.fromkeys(sample.observations + sample.actions))


def some_short_texts(paths: Sequence[str] = (), count: int = 3000) -> list[str]:
    """A sample from these logs, or from the cases with known answers."""
    logs = [eelma.load(paths)] if paths else (case.log(0, 40) for case in CASES.values())
    return _some((text for log in logs for text in texts_of(log) if len(text) <= SHORT_CHARACTERS), count)


def some_pages(paths: Sequence[str] = (), count: int = 50) -> list[str]:
    """A sample from these logs, or from a service's log with known answers."""
    log = eelma.load(paths) if paths else CASES["service-log"].log(0, 60)
    return _some((text for text in texts_of(log) if len(text) > SHORT_CHARACTERS), count)


def some_agents(count: int = 2) -> list[Episode]:
    """A small paraphrased log, in which each agent brings some text of its own."""
    logs = (CASES["reworded"].log(seed, 100) for seed in range(count))
    return [replace(episode, agent=f"agent {n}") for n, log in enumerate(logs) for episode in log]


def _some(texts: Iterable[str], count: int) -> list[str]:
    distinct = list(dict.fromkeys(texts))
    return Random(0).sample(distinct, min(count, len(distinct)))


@cache
def _baseline() -> Any:
    from sentence_transformers import SentenceTransformer

    with quiet():
        model = SentenceTransformer(str(locate(MINILM).folder))
    model.encode(_WARM_UP)
    return model


def _lengths(texts: Iterable[str]) -> list[int]:
    return [len(_baseline().tokenizer(text, verbose=False).input_ids) for text in texts]


@contextmanager
def _cold_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, EELMA_CACHE=folder):
        yield


def _our_seconds(texts: Sequence[str], clock: Clock) -> tuple[float, float]:
    """The time to encode, and the time before that to convert the loaded model to integers."""
    with _cold_cache():
        encoder = PretrainedEncoder(MINILM)
        _ = encoder.network
        start = clock()
        encoder.encode([""])
        conversion = clock() - start
        encoder.encode(_WARM_UP)
        start = clock()
        encoder.encode(texts)
        return clock() - start, conversion


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name, about in (("short", "short texts"), ("pages", "long pages"), ("agents", "two or more agents")):
        parser.add_argument(f"--{name}", nargs="+", default=(), metavar="LOG", help=f"logs with {about}")
    logs = parser.parse_args()

    def show(name: str, figures: Figures) -> None:
        print(
            f"{name}:", ", ".join(f"{key} {round(value, 2):,}" for key, value in figures.items()), flush=True
        )

    show("Short texts, tokens per second", short_texts(some_short_texts(logs.short)))
    show("Long pages, seconds", long_pages(some_pages(logs.pages)))
    show("Second run, tokens", second_run(eelma.load(logs.agents) if logs.agents else some_agents()))


if __name__ == "__main__":
    main()
