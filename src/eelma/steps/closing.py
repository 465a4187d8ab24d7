"""How a run closes: at its harness's limit on steps, by a hand-off, or with a reply that gives up."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from eelma.episode import Episode
from eelma.lazy import regex
from eelma.steps.parser import ParsedStep
from eelma.steps.words import name_parts

_HEAD = 2000  # characters of a reply that are read
_FEWEST_AT_LIMIT, _SHARE_AT_LIMIT = 3, 0.02  # of an agent's runs
_SHORTEST_LIMIT = 3  # steps

_GIVING_UP = regex(
    r"""\b(?:
          sorry(?!\ (?:to\ hear|(?:about|for)\ your)) | apolog\w+ | unfortunately
        | (?:unable|not\ able|n['’]t\ able|failed|no\ way)\ to | give\ up
        | can(?:not|['’]t) | could(?:\ not|n['’]t) | not\ possible | (?:I|we)\ do(?:\ not|n['’]t)\ have
        | leider | tut\ mir\ leid | (?:kann|konnte)\ (?:ich\ )?nicht | désolée? | malheureusement
        | je\ ne\ peux\ pas | lo\ siento | lamentablemente | no\ (?:puedo|pude) | infelizmente | desculpe
        | não\ (?:posso|consegui) | purtroppo | mi\ dispiace | helaas | tyvärr | niestety | maalesef
        | к\ сожалению | извините | не\ (?:могу|удалось) | maaf | xin\ lỗi
    )\b | 抱歉 | 对不起 | 无法 | 無法 | 申し訳 | できません | 죄송 | 수\ 없 | للأسف | क्षमा""",
    re.IGNORECASE | re.VERBOSE,
)

_HANDING_OFF = regex(
    r"\b(?:escalate|hand ?(?:off|over)|(?:transfer|connect|route|request)\b.* (?:human|agent|operator)s?)\b"
)


def hands_off(step: ParsedStep) -> bool:
    """Whether the name of its tool says that it passes the conversation to someone else."""
    names = (" ".join(name_parts(tool)) for tool in step.action.tools)
    return step.kind == "call" and not step.failed and any(map(_HANDING_OFF.search, names))


def giving_up(reply: str) -> str | None:
    """The words with which a reply apologises, or says that something cannot be done."""
    found = _GIVING_UP.search(reply[:_HEAD])
    return found[0] if found else None


def step_limits(episodes: Iterable[Episode]) -> dict[str, int]:
    """For each agent whose runs pile up at their greatest length, that number of steps."""
    lengths: dict[str, Counter[int]] = defaultdict(Counter)
    for episode in episodes:
        lengths[episode.agent][episode.acted()] += 1
    limits = {}
    for agent, counts in lengths.items():
        longest = max(counts)
        enough = max(_FEWEST_AT_LIMIT, _SHARE_AT_LIMIT * counts.total(), counts[longest - 1])
        if longest >= _SHORTEST_LIMIT and enough <= counts[longest] < counts.total():
            limits[agent] = longest
    return limits
