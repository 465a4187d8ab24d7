"""Sections as plain text for a terminal, and as Markdown for a pull request or a CI summary."""

import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from eelma.errors import Notice
from eelma.lazy import regex
from eelma.measures.base import Table
from eelma.render.sections import Block, Entry, Field, Group, Note, Section
from eelma.render.table import columns
from eelma.render.text import one_line, printable, warning

_LONG = 1000  # characters of a line that is not cut to the terminal's width
# A word in which Markdown finds no markup, no link and no mention.
_HARMLESS = regex(r"(?!.*(?:www\.|_\b|\b_))[(“]?[+-]*[\w,.'’%-]*[,.:;)”]*")


def as_text(sections: Iterable[Section]) -> str:
    drawn = (_under("" if each.quiet else each.title, each.blocks) for each in sections if each.blocks)
    return "\n\n".join(filter(None, drawn))


def _under(heading: str, blocks: Sequence[Block]) -> str:
    """Sentences follow one another line by line, and so do short entries. All else is a paragraph."""
    parts = []
    for is_line, run in groupby(blocks, lambda block: isinstance(block, str | Note | Notice)):
        own = list(run)
        drawn = list(filter(None, (_block(block, number) for number, block in enumerate(own, 1))))
        parts += ["\n".join(drawn)] if is_line or _is_compact(own) else drawn
    gap = "\n\n" if blocks and isinstance(blocks[0], Entry) and not _is_compact(blocks[:1]) else "\n"
    return gap.join(filter(None, [printable(heading), "\n\n".join(filter(None, parts))]))


def _is_compact(blocks: Sequence[Block]) -> bool:
    return all(isinstance(block, Entry) and not block.preview for block in blocks)


def _block(block: Block, number: int) -> str:
    match block:
        case str(text) | Note(text):
            return printable(text)
        case Notice():
            return warning(block)
        case Table(title, [head, *rows], note):
            return "\n".join(filter(None, [printable(title), columns(head, rows), printable(note)]))
        case Group():
            return _under(". ".join(filter(None, [block.title, block.note])), block.blocks)
        case Entry():
            return "\n".join(_entry(block, number))
    return ""


def _entry(entry: Entry, number: int) -> Iterator[str]:
    yield f"{number}. {one_line(entry.title, _LONG)}" + (f" ({entry.facts})" if entry.facts else "")
    labels = [one_line(field.label, 200) for field in entry.fields]
    indent = 3 + max([6, *map(len, labels)]) + 2
    room = max(shutil.get_terminal_size((120, 24)).columns, 60) - indent
    for label, field in zip(labels, entry.fields, strict=True):
        for n, line in enumerate(_lines(field, room)):
            yield f"   {'' if n else label}".ljust(indent) + line


def _lines(field: Field, room: int) -> list[str]:
    if field.style == "list":
        return [one_line(line, room) for line in field.text.split("\n")]
    if field.style == "source":
        return [one_line(field.text, _LONG)]
    where = f"({field.where}) " if field.where else ""
    text = where + (one_line(field.text, room * field.lines - len(where)) or "(empty)")
    return textwrap.wrap(text, room, max_lines=field.lines, placeholder="…") if field.lines > 1 else [text]


def as_markdown(sections: Iterable[Section]) -> str:
    parts = []
    for section in sections:
        parts += [f"## {_inert(section.title)}", *_markdown(section.blocks)]
    return "\n\n".join(filter(None, parts))


def _markdown(blocks: Sequence[Block]) -> Iterator[str]:
    for kind, run in groupby(blocks, type):
        drawn = [_markdown_block(block, number) for number, block in enumerate(run, 1)]
        yield ("\n" if kind in (Entry, Notice) else "\n\n").join(filter(None, drawn))


def _markdown_block(block: Block, number: int) -> str:
    match block:
        case str(text) | Note(text):
            return _inert(text)
        case Notice():
            agent = "" if block.agent is None else f" ({_inert(block.agent)})"
            return f"- Warning {block.code}{agent}: {_literal(block.message, 700)}"
        case Table(title, rows, note):
            head, *body = ([_inert(cell).replace("|", "\\|") for cell in row] for row in rows)
            cells = [head, ["---", *["--:"] * (len(head) - 1)], *body]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            table = "\n".join(f"| {' | '.join(map(str.rjust, row, widths))} |" for row in cells)
            return "\n\n".join(filter(None, [title and f"### {_inert(title)}", table, _inert(note)]))
        case Group():
            parts = [f"### {_inert(block.title)}", _inert(block.note), *_markdown(block.blocks)]
            return "\n\n".join(filter(None, parts))
        case Entry():
            first = ", ".join(filter(None, [f"{number}. {_literal(block.title, 120)}", block.facts]))
            lines = (f"   - {_inert(field.label)}: {_literal(field.text, 140)}" for field in block.fields)
            return "\n".join([first, *lines])
    return ""


def _inert(text: str) -> str:
    """Each word that Markdown might act on becomes code."""
    words = printable(text).split()
    return " ".join(word if len(word) < 100 and _HARMLESS.fullmatch(word) else _code(word) for word in words)


def _literal(text: str, width: int) -> str:
    return _code(one_line(text, width))


def _code(line: str) -> str:
    """A code span, in which neither markup nor a link nor a mention has any effect."""
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"
