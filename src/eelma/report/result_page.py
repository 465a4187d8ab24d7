"""The report of a result."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from eelma.errors import Notice
from eelma.measures import MEASURES
from eelma.report import agents, charts, explain, findings, notable_text, pages, runs, viewer
from eelma.report.gate import Section
from eelma.report.listing import ORDERS, Listing

# The most that a page holds of each.
_MOST = {"agents": 200, "charted": 30, "pairs": 300, "warnings": 40, "steps": 10, "matrix": 16}


def render(
    listing: Listing,
    warnings: Sequence[Notice],
    settings: Mapping[str, Any],
    title: str,
    gate: Section | None,
) -> str:
    answers, evidence = listing.answers, listing.answers.evidence
    pivotal = {by: listing.pivotal(by)[: _MOST["steps"]] for by in ORDERS}
    loops = listing.loops[: _MOST["steps"]]
    pinned = [(step.agent, step.episode, step.step) for by in ORDERS for step in pivotal[by]]
    pinned += [(loop.agent, loop.episode, loop.step) for loop in loops]
    grouped = defaultdict(list)
    for notice in warnings:
        grouped[notice.code].append(notice)
    return pages.render(
        "result.html",
        ("theme.js", "viewer.js"),
        title=title,
        answers=answers,
        listing=listing,
        agents=answers.in_order,
        numbers={agent.name: number for number, agent in enumerate(answers.in_order)},
        rewards={agent.name: agent.mean_reward for agent in answers.agents},
        measures=MEASURES,
        gate=gate,
        runs=runs,
        charted=answers.ranked[: _MOST["charted"]],
        pairs={
            name: {(p.first, p.second): p for p in ranking.comparisons}
            for name, ranking in answers.rankings.items()
        },
        pivotal=pivotal,
        loops=loops,
        notable=listing.notable,
        marks=listing.marks,
        words=notable_text,
        episodes=viewer.Viewer(evidence, listing, pinned) if evidence else None,
        warnings=grouped,
        settings=settings,
        most=_MOST,
        charts=charts,
        explain=explain,
        findings=findings,
        table=agents,
        viewer=viewer,
    )
