"""The README and the pages under docs/, and the blocks of code in them."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import dropwhile, groupby, takewhile
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.token import Token

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WALKTHROUGHS = [ROOT / "README.md", ROOT / "docs/guide.md"]  # of which nothing may be skipped

_ALIASES = {"bash": "sh", "shell": "sh", "py": "python"}
_NOT_RUN = re.compile(r"<!--\s*not run:\s*(.+?)\s*-->", re.DOTALL)
_SEPARATORS = {"&&", "||", "|", ";", "&", "(", ")"}


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    language: str
    code: str
    not_run: str | None = None  # the reason
    output: str | None = None  # the block of text that follows it at once

    def __str__(self) -> str:
        return f"{self.page.name}:{self.line}"


@cache
def tokens(page: Path) -> list[Token]:
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page: Path, *languages: str) -> Iterator[Block]:
    """Those in these languages, or else all."""
    padded = [Token("", "", 0), *tokens(page), Token("", "", 0)]
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        language = _ALIASES.get(token.info.strip(), token.info.strip())
        if token.type == "fence" and (language in languages or not languages):
            marked = before.type == "html_block" and _NOT_RUN.search(before.content)
            output = after.content if (after.type, after.info) == ("fence", "text") else None
            yield Block(
                page, token.map[0] + 2, language, token.content, marked[1] if marked else None, output
            )


def installation() -> Block:
    """The README's first block, which tests/install runs."""
    return next(blocks(ROOT / "README.md"))


def inline_commands(page: Path) -> list[str]:
    """Those that stand in a sentence or a table, and not in a block."""
    spans = (part for token in tokens(page) for part in token.children or () if part.type == "code_inline")
    return [span.content for span in spans if re.match(r"(eelma|make|pip|python|uv|git) ", span.content)]


def shell_lines(block: Block) -> Iterator[tuple[int, str]]:
    """Each line that does something, joined with those that continue it, and its number in the page."""
    for found in re.finditer(r"(?:.*\\\n)*.+", block.code):
        if words(line := found[0].replace("\\\n", " ")):
            yield block.line + block.code.count("\n", 0, found.start()), line


def words(line: str) -> list[str]:
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    return list(lexer)


def commands(line: str) -> Iterator[list[str]]:
    """The program and arguments of each command in a line, without variables and redirections."""
    for is_separator, group in groupby(words(re.sub(r" \d>", " >", line)), _SEPARATORS.__contains__):
        command = dropwhile(re.compile(r"\w+=").match, takewhile(lambda w: w[:1] not in ("<", ">"), group))
        if not is_separator and (command := list(command)):
            yield command
