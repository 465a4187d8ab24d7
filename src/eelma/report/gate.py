"""The gate's verdict in words, and as Markdown for a pull request or a CI summary."""

import re
from collections.abc import Mapping
from typing import Any

from eelma.report.table import span
from eelma.report.text import one_line
from eelma.stats.comparisons import Difference

_WATCHED = {"drop": "drop", "rise": "rise", "both": "change"}


def reason(verdict: str, change: Difference, margin: float, fail_on: str) -> str:
    if verdict == "regression":
        return (
            f"Empowerment {'fell' if change.bits < 0 else 'rose'} by more than the margin of {margin:g} bits."
        )
    if verdict == "pass":
        return f"A {_WATCHED[fail_on]} of more than {margin:g} bits is ruled out."
    return (
        f"A {_WATCHED[fail_on]} of more than {margin:g} bits is neither shown nor ruled out. "
        "Add episodes, on the same tasks for both sides, or widen the margin."
    )


def markdown(gate: Mapping[str, Any]) -> str:
    """For the content of `--json`."""
    lines = [f"## Empowerment gate: {gate['verdict']}", "", gate["reason"], ""]
    rows = [["", "bits", "95% interval", "episodes", "steps"], ["---", *["--:"] * 4]]
    for side in gate["agents"]:
        bits = "-" if side["bits"] is None else f"{side['bits']:z.3f}"
        rows.append(
            [
                side["name"],
                bits,
                span(side["low"], side["high"]),
                f"{side['episodes']:,}",
                f"{side['steps']:,}",
            ]
        )
    if gate["change"] is not None:
        rows.append(["change", f"{gate['change']:+z.3f}", span(gate["low"], gate["high"]), "", ""])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines += [f"| {' | '.join(map(str.rjust, row, widths))} |" for row in rows]
    if gate["detectable"] is not None:
        lines += [
            "",
            f"The smallest change that this sample could detect, four times in five, is "
            f"{gate['detectable']:.2f} bits. To fail as often, a {_WATCHED[gate['fail_on']]} has to reach "
            f"{gate['margin'] + gate['detectable']:.2f} bits.",
        ]
    lines += [""] * bool(gate["warnings"])
    for notice in gate["warnings"]:
        side = f" ({notice['agent']})" if notice["agent"] else ""
        lines.append(f"- Warning {notice['code']}{side}: {_literal(notice['message'])}")
    return "\n".join(lines)


def _literal(text: str) -> str:
    """As a code span, in which neither markup nor a link nor a mention has any effect."""
    line = one_line(text, 700)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"
