"""What the columns of a table are called, and how people write numbers and flags in its cells."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from eelma.lazy import regex
from eelma.readers.options import Options
from eelma.readers.values import Malformed, as_reward, shown

_OUTCOME_FLAGS = "success issuccess solved resolved passed won"
# For each role the usual names, the likeliest first, as `key` spells them.
_NAMES = {
    "agent": "agent agentname agentid policy model modelname modelid llm",
    "model": "model modelname modelid llm",
    "episode": "episode episodeid ep epid episodeidx episodeindex episodenumber episodenum episodeno "
    "trajectoryid trajid rolloutid conversationid sessionid session traceid gameid game runid run",
    "trial": "trial trialid epoch repeat rollout runid run",
    "task": "task taskid taskname instanceid problemid exampleid questionid sampleid",
    "goal": "goal instruction intent objective mission taskdescription",
    "step": "step stepid stepidx stepindex stepnumber stepnum stepno t timestep turn turnid turnidx "
    "turnindex turnnumber",
    "time": "timestamp time datetime createdat",
    "observation": "observation obs observationtext obstext state statetext currentstate "
    "currentobservation observationbefore screen page",
    "next": "nextobservation nextobs nextstate newstate newobservation observationafter",
    "result": "toolresult tooloutput result feedback output",  # the observation only if there is no other
    "action": "action act actiontext actiontaken agentaction command cmd toolcall move",
    "reasoning": "reasoning thought thoughts think thinking rationale cot",
    "failed": "failed actionfailed iserror",
    "done": "done terminated terminal isdone",
    "truncated": "truncated",
    "step_reward": "reward stepreward rew",
    "reward": f"episodereward finalreward totalreward return episodereturn finalscore {_OUTCOME_FLAGS} score",
}
SEEN = ("observation", "next", "result")
_FLAGS = {
    **dict.fromkeys(("true", "yes", "y", "t", "pass", "passed", "success", "wahr", "vrai", "verdadero"), 1.0),
    **dict.fromkeys(("false", "no", "n", "f", "fail", "failed", "failure", "falsch", "faux", "falso"), 0.0),
}
_BLANKS = {"", "-", "–", "—", "na", "n/a", "#n/a", "nan", "none", "null", "nil", "<na>", "\\n"}
_EITHER = regex(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 or 1.234


def key(name: str) -> str:
    """A column's name without its letter case, spaces, marks and a unit in brackets."""
    return re.sub(r"\([^()]*\)|[\W_]", "", name.casefold()) or name


def find_columns(names: Iterable[Any], options: Options) -> dict[str, tuple[str, ...]]:
    """For each role that the table has, the column or columns that hold it."""
    chosen = {**options.fields, **({"agent": options.agent_field} if options.agent_field else {})}
    return _found(tuple(map(str, names)), tuple(chosen.items()))


@lru_cache(maxsize=256)
def _found(names: tuple[str, ...], chosen: tuple[tuple[str, str], ...]) -> dict[str, tuple[str, ...]]:
    by_key = {key(name): name for name in reversed(names)}
    columns: dict[str, tuple[str, ...]] = {}
    for role, wanted in chosen:
        parts = [wanted] if wanted in names else [part.strip() for part in wanted.split(",")]
        found = [
            part if part in names or part.partition(".")[0] in names else by_key.get(key(part))
            for part in parts
        ]
        columns[role] = () if None in found else tuple(filter(None, found))
    taken = {name for group in columns.values() for name in group}
    for role, usual in _NAMES.items():
        name = next(
            (by_key[each] for each in usual.split() if each in by_key and by_key[each] not in taken), None
        )
        if role not in columns and name is not None:
            columns[role] = (name,)
            taken.add(name)
    return columns


def is_step_table(columns: dict[str, tuple[str, ...]]) -> bool:
    return bool(columns.get("action") and any(map(columns.get, SEEN)))


def is_flag(column: str) -> bool:
    """Whether a column of outcomes says yes or no, rather than how much."""
    return key(column) in _OUTCOME_FLAGS.split()


def as_id(cell: str) -> str:
    """A column with a gap in it is often saved as floats: "7.0" is 7."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def is_blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and value.strip().casefold() in _BLANKS)


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark of a column, if any of its cells shows it beyond doubt."""
    for cell in cells:
        if isinstance(cell, str) and not cell.isdecimal() and not _EITHER.fullmatch(cell.strip()):
            marks = re.findall(r"[.,]", cell)
            if marks and marks.count(marks[-1]) == 1 and re.search(r"[.,]\d", cell):
                return str(marks[-1])
    return None


def number(cell: Any, column: str, mark: str | None = None) -> float | None:
    """A cell's number, written in any usual way. `mark` is the column's decimal mark."""
    if is_blank(cell):
        return None
    if not isinstance(cell, str):
        return as_reward(cell, column)
    return _written_number(cell, column, mark)


@lru_cache(maxsize=4096)
def _written_number(cell: str, column: str, mark: str | None) -> float | None:
    text = re.sub(r"[\s'’]", "", normalize("NFKC", cell)).replace("−", "-").casefold()
    if text in _FLAGS:
        return _FLAGS[text]
    if mark is None and "," in text and _EITHER.fullmatch(text):
        either = f"{text.replace(',', '.')} or {text.replace(',', '')}"
        raise Malformed(f"`{column}` is {shown(cell)}, which may mean {either}. Write it as one of those")
    mark = mark if _EITHER.fullmatch(text) else decimal_mark([text])
    if mark == ",":
        text = text.replace(".", "").replace(",", ".")
    elif mark == "." or text.count(",") > 1:
        text = text.replace(",", "")
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    try:
        value = as_reward(text.removesuffix("%"), column)
    except Malformed:
        raise Malformed(f"`{column}` is {shown(cell)}. It must be a number, or empty") from None
    return value / 100 if value is not None and text.endswith("%") else value
