"""What unlock shows: the map with its evidence, and the bits of each tool."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from eelma.episode import Episode
from eelma.measures.base import Table
from eelma.measures.unlock.arrows import Arrow
from eelma.measures.unlock.history import tools_of
from eelma.measures.unlock.scoring import Rules, bits
from eelma.steps import ParsedStep

Record = dict[str, Any]

_MOST_ROWS = 40
_COUNTED = ("worked", "failed", "unlocked")


def evidence(arrow: Arrow) -> Record:
    return {
        "bits": arrow.bits,
        "order": arrow.order,
        "passes_value": arrow.passes_value,
        "before": arrow.before._asdict(),
        "after": arrow.after._asdict(),
    }


def the_map(rules: Rules, episodes: Sequence[Episode]) -> Record:
    """The keys `unlocks` and `habits`. Examples are given as far as they lie in `episodes`."""
    names, groups = rules.names, defaultdict[tuple[str, tuple[str, ...]], list[Arrow]](list)
    for arrow in sorted(rules.arrows, key=lambda arrow: -arrow.worth):
        is_habit = arrow.order == "habit" and not arrow.passes_value
        by = tuple(sorted({names[key] for key in arrow.by}))
        groups["habits" if is_habit else "unlocks", by].append(arrow)
    found: Record = {"unlocks": [], "habits": []}
    for (key, by), arrows in sorted(groups.items(), key=lambda group: -rules.opened(group[1])):
        found[key].append(
            {
                "by": list(by),
                "opens": list(dict.fromkeys(names[arrow.opens] for arrow in arrows)),
                "bits": bits(rules.opened(arrows)),
                "arrows": [
                    {"opens": names[arrow.opens], "examples": _examples(arrow, episodes), **evidence(arrow)}
                    for arrow in arrows
                ],
            }
        )
    return found


def _examples(arrow: Arrow, episodes: Sequence[Episode]) -> list[Record]:
    return [
        {
            "agent": episodes[example.run].agent,
            "episode": episodes[example.run].id,
            "failed_step": example.failed_step,
            "key_step": example.key_step,
            "opened_step": example.opened_step,
        }
        for example in arrow.examples
        if example.run < len(episodes)
    ]


class Tally:
    """How the steps of each tool went."""

    def __init__(self) -> None:
        self.counts, self.bits = defaultdict[tuple[str, str], int](int), defaultdict[str, float](float)

    def add(self, step: ParsedStep, value: float) -> None:
        for tool in tools_of(step):
            self.counts[tool, "failed" if step.failed else "worked"] += 1
            if value:
                self.counts[tool, "unlocked"] += 1
                self.bits[tool] += value


def by_tool(tallies: Iterable[Tally]) -> list[Record]:
    """The key `unlock_tools`."""
    counts, total = Counter[tuple[str, str]](), defaultdict[str, float](float)
    for tally in tallies:
        counts.update(tally.counts)
        for tool, value in tally.bits.items():
            total[tool] += value
    found: list[Record] = [
        {"tool": tool, "bits": total[tool] / max(counts[tool, "worked"], 1)}
        | {key: counts[tool, key] for key in _COUNTED}
        for tool in sorted({tool for tool, _ in counts})
    ]
    return sorted(found, key=lambda record: -record["bits"])


def tables(keys: Record, fewest_runs: int) -> list[Table]:
    arrows = [_row(entry["by"], a) for entry in (*keys["unlocks"], *keys["habits"]) for a in entry["arrows"]]
    tools = [
        [tool["tool"], f"{tool['bits']:.2f}", *(f"{tool[key]:,}" for key in _COUNTED)]
        for tool in keys["unlock_tools"]
        if tool["bits"]
    ]
    found = [
        Table(
            "What must work first",
            [["first", "then", "bits", "order", "before", "after", "example"], *arrows[:_MOST_ROWS]],
            "Before and after count the episodes in which the second tool worked / only failed, on each side "
            "of the first. An order is enforced if every try before it failed, partly so if only some "
            "episodes needed it, and a habit if early tries mostly worked. "
            f"An arrow needs at least {fewest_runs} episodes, and usually some dozens.{_more(arrows)}",
        ),
        Table(
            "Unlock by tool",
            [["tool", "bits", "worked", "failed", "unlocked"], *tools[:_MOST_ROWS]],
            f"Bits are the mean over the steps that worked. Tools with none are left out.{_more(tools)}",
        ),
    ]
    return [table for table in found if len(table.rows) > 1]


def _row(by: Sequence[str], arrow: Record) -> list[str]:
    order = f"{arrow['order']}, passes a value" if arrow["passes_value"] else arrow["order"]
    tries = ["{worked:,} / {failed:,}".format(**arrow[side]) for side in ("before", "after")]
    example = ""
    if arrow["examples"]:
        example = "{episode}, steps {key_step} and {opened_step}".format(**arrow["examples"][0])
    return [" or ".join(by), arrow["opens"], f"{arrow['bits']:.1f}", order, *tries, example]


def _more(rows: Sequence[object]) -> str:
    return f" --json has {len(rows) - _MOST_ROWS:,} more." if len(rows) > _MOST_ROWS else ""
