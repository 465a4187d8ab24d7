"""Secrets that stand under a label: in a table's column, in a list, or in an indented block."""

import re
from collections import defaultdict
from collections.abc import Iterator

from eelma.lazy import regex
from eelma.masking import words
from eelma.masking.labels import ASSIGNED, Label, is_about
from eelma.masking.values import QUOTED, Place, Q, compiled, is_mixed, is_odd, value_of, with_lines

_WIDEST = 1000  # characters of a heading, on either side of its label
_CELLS = {
    "|": regex(r"(?:[^|│┃]|(?<=[^\s|])\|(?=[^\s|]{1,60}+\s+\|))+"),
    "\t": regex(r"(?:^|(?<=\t))[^\t]*"),
    ",": regex(r"""(?:^|(?<=,))(?: *"(?:[^"]|"")*"|[^,]*)"""),
    ";": regex(r"""(?:^|(?<=;))(?: *"(?:[^"]|"")*"|[^;]*)"""),
    ":": regex(r"(?:^|(?<=:))[^:]*"),
    "  ": regex(r"\S+(?: \S+)*"),
    " ": regex(r"\S+"),
}
_RULE = regex(r"[\s|:+]*+[=\u2500-\u257f-][\s|:+=\u2500-\u257f-]*+")
_NAME = regex(r"[\W_]{0,4}(?:\w[\w ./()#-]{0,40})?\W{0,4}")
_ENDS_NAME = regex(r"""(?: \(\w+\))?["'`*-]{0,2}[ \r]*(?:[|│┃\t,;\n]|  )| \w""")
_ENDS_ITEM = regex(r"""["'`]?[ ]?[,)\]]""")
_TUPLE = regex(r"""[(\[]((?:'[^'\n]*+'|"[^"\n]*+"|\b\w{1,20}+\([^()\n]*+\)|[^'"()\[\]])++)[)\]]""")
_ITEM = regex(r"""(?:'[^']*'|"[^"]*"|\b\w{1,20}+\([^()]*+\)|[^,'"])+""")
_BETWEEN_TUPLES = regex(r"""(?:[\s,\[:]|values|"rows"|"data"){0,40}""", re.IGNORECASE)
_ROW = regex(r"\s*(?:</?t(?:head|body)>\s*)*<tr[^<>]*>((?:(?!</?tr).){1,4000}+)</tr>", re.DOTALL)
_CELL = regex(r"<t[dh][^<>]*>(?:<\w+>)?([^<]*)")
_OPENED = rf"{ASSIGNED}[\[({{]"
_MEMBER = rf"""(?:\s|\\n|,|\{{|\}}(?=,\s*\{{))*+
    (?:(?:{Q})?([\w.@-]{{1,60}})(?:{Q})?:[ ]?)?(?:{QUOTED}|([^\s,'"\[\](){{}}\\]+))"""
_BLOCK = r"""["']?[:：\]][ ]*([|>][+-]?)?[ \r]*(?=\n)"""
_BLOCK_LINE = regex(r"\n( *)((?:[-*•]|\d{1,3}[.)]) +)?(?:([\w.@-]+)(?:: +| ?= ?(?=\w)))?([^\n]*)")
_EXPANDED = regex(r" +\| (.{1,500})")
_CREATED = regex(r"create table (?:if not exists )?(\S{1,99}?) ?\(([^;]*)\Z", re.IGNORECASE)
_SECRET_DATA = regex(r"^(?:data|stringData):[ \r]*((?:\n +[^\n]*)+)", re.MULTILINE)


def places(text: str, labels: list[Label]) -> Iterator[Place]:
    lines, done = with_lines(text), 0
    for label in labels:
        if label.end < done:
            continue
        for place in (*_members(text, label), *_block(lines, label)):
            done = place.end
            yield place
        yield from _column(lines, label)
        yield from _named_tuples(lines, label)
        yield from _html_column(lines, label)
    if "INSERT INTO" in text:
        yield from _dumped(lines, labels)
    if "-[ RECORD" in text:  # as psql writes a row downwards
        for label in labels:
            if value := _EXPANDED.match(lines, label.end):
                yield from _cell(lines, value.span(1), label)
    if "kind: Secret" in text:  # as Kubernetes writes one
        for data in _SECRET_DATA.finditer(lines):
            for line in _BLOCK_LINE.finditer(lines, *data.span(1)):
                if line[3] and len(line[4].strip()) > 2:
                    yield Place(*_stripped(lines, *line.span(4)), sure=False)


def _stripped(text: str, start: int, end: int) -> tuple[int, int]:
    cell = text[start:end]
    bare = cell.strip()
    if len(bare) > 1 and bare[0] == bare[-1] and bare[0] in "\"'`":
        bare = bare[1:-1]
    start += cell.find(bare)
    return start, start + len(bare)


def _cell(text: str, span: tuple[int, int], label: Label, plain: bool = True) -> Iterator[Place]:
    """Unless the label `plain`ly is this cell's, the value must look made up."""
    start, end = _stripped(text, *span)
    value = text[start:end]
    if (is_odd(value) and is_mixed(value)) or (plain and label.kind != "ambiguous" and label.fits(value)):
        yield label.place(start, value)


def _column(text: str, label: Label) -> Iterator[Place]:
    start = text.rfind("\n", max(0, label.start - _WIDEST), label.start) + 1
    end = text.find("\n", label.end, label.end + _WIDEST)
    if end < 0 or label.start - start > _WIDEST:
        return
    if not _ENDS_NAME.match(text, label.end, label.end + 60):
        return
    if not start and (opened := text.rfind(': "', 0, label.start)) >= 0:  # the table is a string in JSON
        start = opened + 3
    heading = text[start:end].replace("│", "|").replace("┃", "|").rstrip()
    sign = next((sign for sign in _CELLS if sign in heading.strip()), " ")
    if heading.startswith("  ") and sign == " ":  # a line of a program
        return
    names = list(_CELLS[sign].finditer(heading))
    own = next((n for n, name in enumerate(names) if name.start() <= label.start - start < name.end()), None)
    if own is None or heading[label.end - start : names[own].end()].partition("(")[0].strip(" \"'`*-"):
        return
    if len(names[own][0].split()) > 4 or not all(_NAME.fullmatch(name[0].strip()) for name in names):
        return
    if _continues_table(text, start, sign, len(names)):
        return
    is_whole = len(names) > 1 and (sign == "|" or not heading.startswith("  ")) and not heading.endswith(",")
    plain = is_whole and (sign in "|\t" or (sign in ",;" and f"{sign} " not in heading))
    has_accounts = any(name[0].strip().lower() in words.ACCOUNTS for name in names)
    if is_whole and has_accounts and (sign != " " or heading.isupper()) and ", " not in heading:
        plain = True
        label = label._replace(kind="password") if names[own][0].strip().lower() == "pass" else label
    for first, row in _lines(text, end):
        if _RULE.fullmatch(row):
            plain = plain or len(names) > 1 or sign == "|"
            continue
        cells = list(_CELLS[sign].finditer(row))
        if plain and sign in ",;:" and len(cells) > len(names) == own + 1:  # the last cell has the separator
            yield from _cell(text, (first + cells[own].start(), first + len(row)), label, plain=False)
            continue
        if len(cells) != len(names):  # cells are empty or hold the separator, so only their place tells
            cells = [cell for cell in cells if sign in ("  ", "|") and _is_under(cell, names[own])]
            if not cells or sign not in row.strip():
                return
        cell = cells[own if len(cells) == len(names) else 0]
        last = re.sub(r'"[,}].*', "", cell[0]) if cell[0].count('"') % 2 else cell[0]
        found = list(_cell(text, (first + cell.start(), first + cell.start() + len(last)), label, plain))
        if not found and not plain:
            return
        yield from found


def _is_under(cell: re.Match[str], name: re.Match[str]) -> bool:
    return cell.start() == name.start() or cell.end() == name.end()


def _lines(text: str, at: int) -> Iterator[tuple[int, str]]:
    """The start and the text of each line after the line end `at`, up to the first empty one."""
    while at < len(text):
        start, at = at + 1, text.find("\n", at + 1)
        at = len(text) if at < 0 else at
        if not (line := text[start:at].rstrip(" \r")):
            return
        yield start, line


def _continues_table(text: str, start: int, sign: str, width: int) -> bool:
    """Whether the line is a row, as in a table of parameters, and so no heading."""
    above = text[max(0, start - _WIDEST) : start].splitlines()[-2:]
    above = [line.rstrip() for line in above if not _RULE.fullmatch(line)]
    return bool(above) and sign in above[-1] and len(_CELLS[sign].findall(above[-1])) == width


def _named_tuples(text: str, label: Label) -> Iterator[Place]:
    """`(name, password) VALUES (…), (…)`, and a list of rows whose first holds the names."""
    if not _ENDS_ITEM.match(text, label.end):
        return
    first = max(0, label.start - _WIDEST)
    start = max(text.rfind("(", first, label.start), text.rfind("[", first, label.start))
    if start >= 0 and (names := _TUPLE.match(text, start, label.end + _WIDEST)) and names.end() > label.end:
        if text[max(0, start - 20) : start].rstrip().endswith(("],", "),", "]", ")")):
            return
        column, width = text.count(",", start, label.start), names[1].count(",") + 1
        yield from _tuples(text, names.end(), column, width, label)
        if text.startswith(" FROM stdin;", names.end()):  # PostgreSQL's COPY
            yield from _rows(text, text.find("\n", names.end()), column, width, label)


def _dumped(text: str, labels: list[Label]) -> Iterator[Place]:
    """A dump names its columns in CREATE TABLE, and not again in INSERT."""
    columns = defaultdict[str, dict[int, Label]](dict)
    for label in labels:
        table = _CREATED.search(text, max(0, label.start - 2 * _WIDEST), label.start)
        if table and re.match(r"""["`]? +\w""", text[label.end : label.end + 40]):
            columns[table[1]][re.sub(r"\([^()]*\)", "", table[2]).count(",")] = label
    for insert in re.finditer(r"INSERT INTO (\S{1,99}) (?=VALUES)", text):
        for column, label in columns[insert[1]].items():
            yield from _tuples(text, insert.end(), column, None, label)


def selected(result: str, column: int, width: int, label: Label) -> Iterator[Place]:
    """One column of what a query gave without a heading: tuples, or lines with bars or tabs."""
    yield from _tuples(result, max(0, result.find("[")), column, width, label)
    yield from _rows(result, -1, column, width, label)


def _rows(text: str, at: int, column: int, width: int, label: Label) -> Iterator[Place]:
    for first, row in _lines(text, at):
        cells = list(re.finditer(r"(?:^|(?<=[|\t]))[^|\t]*", row))
        if len(cells) == width and " " not in (cell := cells[column])[0].strip():
            yield from _cell(text, (first + cell.start(), first + cell.end()), label, width > 1)


def _tuples(text: str, at: int, column: int, width: int | None, label: Label) -> Iterator[Place]:
    """One column of the rows in brackets that follow a place."""
    while (gap := _BETWEEN_TUPLES.match(text, at)) and (
        row := _TUPLE.match(text, gap.end() - gap[0].endswith("["), gap.end() + _WIDEST)
        or _TUPLE.match(text, gap.end(), gap.end() + _WIDEST)
    ):
        items = list(_ITEM.finditer(text, *row.span(1)))
        if len(items) <= column or width not in (None, len(items)):
            return
        item = items[column]
        if item[0].strip().startswith(("'", '"')) or item[0].strip().isdigit():
            yield from _cell(text, item.span(), label)
        at = row.end()


def _html_column(text: str, label: Label) -> Iterator[Place]:
    if not text.startswith("</th>", label.end):
        return
    at = text.rfind("<tr", max(0, label.start - _WIDEST), label.start)
    if at < 0 or not (row := _ROW.match(text, at)) or "<td" in row[1]:
        return
    column = len(_CELL.findall(text, at, label.start)) - 1
    at = row.end()
    while (row := _ROW.match(text, at)) and "<td" in row[1]:
        at = row.end()
        for cell in list(_CELL.finditer(text, *row.span(1)))[column : column + 1]:
            yield from _cell(text, cell.span(1), label)


def _members(text: str, label: Label) -> Iterator[Place]:
    """`"api_keys": ["…", "…"]`, and `"passwords": {"ann": "…"}`."""
    if not (found := compiled(_OPENED).match(text, label.end)):
        return
    is_flat = True
    while found := compiled(_MEMBER).match(text, found.end()):
        start, value, quoted = value_of(found)
        is_flat = is_flat and "{" not in text[found.start() : start]
        if not quoted and not is_odd(value) and not value.isdigit():
            return
        if _is_own(found[1]):
            plain = is_flat and (label.plural or not found[1])
            yield from _cell(text, (start, start + len(value)), label, plain)


def _block(text: str, label: Label) -> Iterator[Place]:
    """The lines under a key of YAML, the heading of a list or the name of a section."""
    if not (opened := compiled(_BLOCK).match(text, label.end)):
        return
    own = text[max(0, label.start - 100) : label.start].rpartition("\n")[2]
    depth, at = len(own) - len(own.lstrip()), opened.end()
    while line := _BLOCK_LINE.match(text, at):
        if len(line[1]) + bool(line[2]) <= depth:  # a list need not be indented, nor a section
            if not label.plural or (line[3] and "]" not in opened[0]) or not is_odd(line[4].strip(" \r'\"")):
                return
            yield from _cell(text, line.span(4), label)
        elif opened[1]:
            if line[0].strip():
                yield Place(*_stripped(text, line.end(1), line.end()), label.kind != "ambiguous")
        elif not line[2] and not line[3]:
            return
        elif _is_own(line[3]):
            yield from _cell(text, line.span(4), label, label.plural and " " not in line[4].strip())
        at = line.end()


def _is_own(key: str | None) -> bool:
    """Whether a key under a label holds a secret, and not a fact about one."""
    return not key or not is_about(key)
