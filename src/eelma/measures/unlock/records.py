"""What unlock shows: the map with its evidence, the bits of each tool, and a sentence for a step."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from eelma.episode import Episode
from eelma.measures.base import Origin, Reading, Table
from eelma.measures.unlock.arrows import Arrow
from eelma.measures.unlock.events import Event
from eelma.measures.unlock.history import FEWEST, tool_of
from eelma.measures.unlock.scoring import Credit, Link, bits

Record = dict[str, Any]

_MOST_ROWS = 40


def evidence(arrow: Arrow) -> Record:
    """What is kept of an arrow beside its link. It holds no text of the log."""
    return {
        "bits": arrow.bits,
        "order": arrow.order,
        "passes_value": arrow.supplied,
        "before": asdict(arrow.before),
        "after": asdict(arrow.after),
    }


def examples(arrow: Arrow, episodes: Sequence[Episode]) -> list[Record]:
    return [
        {
            "agent": episodes[case.run].agent,
            "episode": episodes[case.run].id,
            "failed_step": case.failure,
            "key_step": case.key,
            "opened_step": case.success,
        }
        for case in arrow.cases
        if case.run < len(episodes)
    ]


def the_map(links: Sequence[Link], records: Sequence[Record], names: Mapping[str, str]) -> Record:
    """The keys `unlocks` and `habits`. An order is mere habit if it can be broken and passes no value."""
    groups = defaultdict[tuple[bool, tuple[str, ...]], list[tuple[Link, Record]]](list)
    for link, record in sorted(zip(links, records, strict=True), key=lambda pair: -pair[0].worth):
        habit = record["order"] == "habit" and not record["passes_value"]
        groups[habit, tuple(sorted({names[key] for key in link.by}))].append((link, record))
    found: Record = {"unlocks": [], "habits": []}
    for (habit, by), arrows in groups.items():
        found["habits" if habit else "unlocks"].append(
            {
                "by": list(by),
                "opens": list(dict.fromkeys(names[link.opens] for link, _ in arrows)),
                "bits": bits(sum(link.worth for link, _ in arrows)),
                "arrows": [{"opens": names[link.opens], "examples": []} | record for link, record in arrows],
            }
        )
    return {key: sorted(entries, key=lambda entry: -entry["bits"]) for key, entries in found.items()}


class Tools:
    """The bits of each tool, gathered over its steps."""

    def __init__(self) -> None:
        self._worked, self._failed = defaultdict[str, int](int), defaultdict[str, int](int)
        self._credited = defaultdict[str, list[float]](list)

    def add(self, event: Event, value: float) -> None:
        for tool in event.call.tools:
            (self._failed if event.failed else self._worked)[tool] += 1
            if value:
                self._credited[tool].append(value)

    def records(self) -> list[Record]:
        found: list[Record] = [
            {
                "tool": tool,
                "bits": sum(self._credited[tool]) / max(self._worked[tool], 1),
                "worked": self._worked[tool],
                "failed": self._failed[tool],
                "unlocked": len(self._credited[tool]),
            }
            for tool in sorted({*self._worked, *self._failed})
        ]
        return sorted(found, key=lambda record: -record["bits"])


def tables(keys: Record) -> list[Table]:
    arrows = [
        [
            " or ".join(entry["by"]),
            arrow["opens"],
            f"{arrow['bits']:.1f}",
            arrow["order"] + ", passes a value" * arrow["passes_value"],
            *("{worked:,} / {failed:,}".format(**arrow[side]) for side in ("before", "after")),
            "".join(
                f"{case['episode']}, steps {case['key_step']} and {case['opened_step']}"
                for case in arrow["examples"][:1]
            ),
        ]
        for entry in [*keys["unlocks"], *keys["habits"]]
        for arrow in entry["arrows"]
    ]
    tools = [
        [tool["tool"], f"{tool['bits']:.2f}", *(f"{tool[key]:,}" for key in ("worked", "failed", "unlocked"))]
        for tool in keys["unlock_tools"]
        if tool["bits"]
    ]
    found = [
        Table(
            "What must work first",
            [["first", "then", "bits", "order", "before", "after", "example"], *arrows[:_MOST_ROWS]],
            "Before and after count the episodes in which the second tool worked / only failed, on each side "
            "of the first. An order is enforced if tries before it failed, partly so if only some episodes "
            "needed it, and a habit if they worked. "
            f"An arrow needs at least {FEWEST} episodes, and usually some dozens.{_more(arrows)}",
        ),
        Table(
            "Unlock by tool",
            [["tool", "bits", "worked", "failed", "unlocked"], *tools[:_MOST_ROWS]],
            f"Bits are the mean over the steps that worked. Tools with none are left out.{_more(tools)}",
        ),
    ]
    return [table for table in found if len(table.rows) > 1]


def _more(rows: Sequence[object]) -> str:
    return f" --json has {len(rows) - _MOST_ROWS:,} more." if len(rows) > _MOST_ROWS else ""


def reading(event: Event, credit: Credit, names: Mapping[str, str]) -> Reading:
    """The sentence names no secret: a pair's value and an opaque value are never quoted."""
    if not credit.opens:
        return Reading(0.0)
    value, claim = bits(credit.opens), credit.claim
    if claim is None:
        opened = _listed(names[link.opens] for link in credit.links)
        keys = {tool_of(names[key]) for link in credit.links for key in link.by}
        tools = [tool for tool in event.call.tools if tool in keys] or [event.tool]
        return Reading(value, f"{' and '.join(tools)} worked, which opens {opened}.")
    if claim.sign == "prompt":
        return Reading(value, f"After {event.tool}, the prompt shows a new identity: {claim.values[0]}.")
    if claim.sign == "pair":
        why = (
            f"The result confirms a value for {claim.values[0]}, in the wording of pairs that get used again."
        )
        return Reading(value, why)
    if claim.sign == "account":
        return Reading(value, f"{event.tool} first worked with a new account, and such steps are built on.")
    if claim.sign == "secret":
        return Reading(
            value, f"{event.tool} first worked with a secret value, of a kind that later actions rely on."
        )
    assert credit.refused is not None
    failure = credit.refused
    line = failure.result.strip().partition("\n")[0][:200]
    why = (
        f"{event.tool} is the likely remedy for what failed before it ({failure.tool}, step {failure.step})."
    )
    return Reading(value, why, (Origin(failure.step + 1, "observation", 0, line),))


def _listed(names: Iterable[str]) -> str:
    """A program that is opened as a whole is not named again with its arguments."""
    every = dict.fromkeys(names)
    distinct = [name for name in every if " " not in name or tool_of(name) not in every]
    return ", ".join(distinct[:4]) + (f" and {len(distinct) - 4} more" if len(distinct) > 4 else "")
