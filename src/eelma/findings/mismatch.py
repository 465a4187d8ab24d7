"""Whether agents that are compared met the same tasks, domains and settings."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from eelma.episode import Episode
from eelma.errors import Notice, listed
from eelma.lazy import regex
from eelma.measures.job import Job

_DOMAINS = ("domain", "suite", "sites", "env", "environment", "benchmark", "world")
# What shapes the world or the sampling. A model or a prompt that differs is the point of a comparison.
_SETTING = regex(
    r"(?:^|[._])(?:temperature|top_p|attack|defen[cs]e|user(?:_model|_llm|_strategy)?|tools|wording"
    r"|max_(?:steps|turns|tokens)|(?:step|turn|message|token|time)_limit|observation_type)$"
)
_IN_NAME = regex(r"(?: \[|, )([\w.]+)=([^,\]]*)")  # as the readers tell agents of one name apart
_OVERLAP = 0.8  # of two agents' episodes, the share that must be spread alike
_NAMED = 3


def warnings(job: Job, compared: Collection[str]) -> Iterator[Notice]:
    if len(compared) < 2:
        return
    agents, tasks = defaultdict[str, list[Episode]](list), defaultdict[str, Counter[str]](Counter)
    for episode, task in zip(job.episodes, job.task.tolist(), strict=True):
        if episode.agent in compared:
            agents[episode.agent].append(episode)
            if task >= 0:
                tasks[episode.agent][str(task)] += 1
    domains = {name: Counter(filter(None, map(_domain, episodes))) for name, episodes in agents.items()}
    if unlike := _least_alike(domains):
        first, second = (f"{name} ran in {_some(list(domains[name]))}" for name in unlike[1:])
        yield Notice(
            "domains-differ",
            f"The agents' domains differ: {first}, and {second}, with {unlike[0]:.0%} of their episodes "
            "spread alike. Bits depend on the environment, so compare agents within one domain.",
        )
    elif unlike := _least_alike(tasks):
        overlap, first, second = unlike
        yield Notice(
            "tasks-differ",
            f"The agents' tasks differ: {first} ran {len(tasks[first]):,} and {second} "
            f"{len(tasks[second]):,}, with {len(tasks[first].keys() & tasks[second].keys()):,} in common and "
            f"{overlap:.0%} of their episodes spread alike. A difference may come from the tasks. "
            "Run all agents on the same ones.",
        )
    settings = [_settings(name, episodes) for name, episodes in agents.items()]
    values = {key: sorted({own[key] for own in settings if key in own}) for some in settings for key in some}
    if differing := [f"{key} ({_some(found)})" for key, found in values.items() if len(found) > 1]:
        yield Notice(
            "settings-differ",
            f"The agents ran under different settings: {_some(differing, 200)}. A difference may come from "
            "these. Unless they are what you are comparing, run again with the same ones.",
        )


def _domain(episode: Episode) -> str | None:
    return next((str(episode.metadata[key]) for key in _DOMAINS if episode.metadata.get(key)), None)


def _least_alike(counts: Mapping[str, Counter[str]]) -> tuple[float, str, str] | None:
    """The overlap of the agent with the most episodes and the one least like it, if that is too small."""
    known = {name: own for name, own in counts.items() if own}
    if len(known) < 2:
        return None
    largest = max(known, key=lambda name: known[name].total())
    usual, size = known[largest], known[largest].total()

    def overlap(own: Counter[str]) -> float:
        total = own.total()
        return sum(min(count / total, usual[key] / size) for key, count in own.items())

    least, other = min((overlap(own), name) for name, own in known.items())
    return (least, largest, other) if least < _OVERLAP else None


def _settings(name: str, episodes: Sequence[Episode]) -> dict[str, str]:
    """Those that hold for most of an agent's episodes."""
    stated = Counter(pair for episode in episodes for pair in _flat(episode.metadata))
    found = dict(pair for pair, count in stated.items() if 2 * count > len(episodes))
    found |= {key: value for key, value in _IN_NAME.findall(name) if _SETTING.search(key)}
    lengths = Counter(len(episode.steps) - 1 for episode in episodes)
    longest = max(lengths)
    if longest >= 5 and lengths[longest] >= max(5, len(episodes) / 10, 4 * lengths[longest - 1]):
        found["the step at which episodes are cut off"] = str(longest)
    return found


def _flat(metadata: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, entry in metadata.items():
        for key, value in entry.items() if isinstance(entry, Mapping) else [(name, entry)]:
            if value is not None and _SETTING.search(str(key)):
                yield str(key), f"{value:g}" if isinstance(value, float) else str(value)


def _some(texts: Sequence[str], width: int = 60) -> str:
    return listed((text[:width] for text in texts), _NAMED)
