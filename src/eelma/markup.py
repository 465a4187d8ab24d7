"""Small pieces of HTML for a notebook, in which text stays text. Mask it before it comes here.

Styles are inline and use the colour of the text, to outlast a notebook's sanitiser and to fit any theme.
"""

from collections.abc import Iterable, Sequence
from html import escape

from eelma.lazy import regex

# Control characters but tab and newline, marks that reorder a line, and halves of surrogate pairs.
_UNSAFE = regex("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MOST_ROWS = 60


class Html(str):
    """Markup of our own, which is not escaped again."""

    __slots__ = ()


def escaped(text: str) -> str:
    """Spell out whatever a terminal would obey or could not encode."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def tag(name: str, *content: str, style: str = "") -> Html:
    inner = "".join(part if isinstance(part, Html) else escape(escaped(part)) for part in content)
    attribute = f' style="{style}"' if style else ""
    return Html(f"<{name}{attribute}>{inner}</{name}>")


def table(rows: Sequence[Sequence[str]]) -> Html:
    """The first row is the head. Long tables are cut, and say so."""
    head, *body = rows
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in body[:_MOST_ROWS]]
    if len(body) > _MOST_ROWS:
        lines.append(tag("tr", tag("td", f"and {len(body) - _MOST_ROWS:,} more")))
    whole = tag("table", tag("thead", tag("tr", *(tag("th", cell) for cell in head))), tag("tbody", *lines))
    return tag("div", whole, style="overflow-x: auto")


def paragraphs(texts: Iterable[str]) -> list[Html]:
    return [tag("p", text, style="max-width: 60em; margin: 0.4em 0") for text in texts if text]


def folded(title: str, *content: str, is_open: bool = False) -> Html:
    inner = tag("summary", title, style="cursor: pointer") + tag("div", *content)
    return Html(f"<details{' open' if is_open else ''}>{inner}</details>")


def output(*content: str) -> str:
    """A whole output. The classes keep MathJax from reading a formula between two dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{tag("div", *content)}</div>'
