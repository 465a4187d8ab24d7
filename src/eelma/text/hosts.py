"""Which host each observation came from, and which hosts make up the sandbox. Nothing is ever contacted."""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from eelma.episode import Episode
from eelma.errors import EelmaError, Notice
from eelma.text import actions, failures

_HOST = r"(\[[0-9a-f:]{2,45}\]|[\w-]{1,63}(?:\.[\w-]{1,63}){0,9})"
_SCHEME = r"https?://(?:[^\s/@]{1,200}@)?"
_ADDRESS = re.compile(rf"(?:{_SCHEME}|\b(?=www\.)){_HOST}", re.IGNORECASE)
_ARGUMENT = re.compile(rf"""(?:\burl["']?\s?[:=]\s?["']?|^goto\ \[?)(?=[\w-]+\.\w){_HOST}""", re.IGNORECASE)
# A page that states its own address. A link on a page is no visit.
_PAGE = re.compile(
    rf"""(?:^\W{{0,4}}(?:(?:current|page|open)[ _]){{0,2}}(?:url|address|location)["']?\s?[:=]\s*["']?
          | RootWebArea[^\n]{{0,300}}?url[:=]\ ?["']? | \A(?=\S+\n))
        (?:{_SCHEME}{_HOST}|(?=about:|file:|/))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_FETCHES = re.compile(r"go_?to|brows|navigat|visit|fetch|web|url|http|download|request|^open|^get$|scrape")
_SHELL_FETCH = re.compile(r"\b(?:curl|wget|git clone|requests\.\w+|urlopen)\b")
_STAYS = re.compile(r"brows|click|scroll|hover|press|^type$|^fill$|select_option")
_PRIVATE = (".localhost", ".local", ".internal", ".test")
_HOME = 0.25  # of the episodes that reach any host, the share that must go to one first for it to be home


def of_steps(episode: Episode) -> list[str | None]:
    """The host behind each observation: the address that it states, or else the one just fetched."""
    found: list[str | None] = []
    for t, step in enumerate(episode.steps):
        host, head = None, step.observation[:600]
        if ("/" in head or "about:" in head) and (page := _PAGE.search(head)):
            host = page[1]
        elif t and (action := episode.steps[t - 1].action):
            host = (
                _fetched(action[:2000], found[-1]) if found[-1] or "." in action or "//" in action else None
            )
            host = None if host and failures.failed(episode, t - 1) else host
        found.append(_plain(host) if host else None)
    return found


def _fetched(action: str, before: str | None) -> str | None:
    parsed = actions.parse(action)
    if parsed.type == "message":
        return None
    tool = parsed.tool.lower()
    shell = _SHELL_FETCH.search(action)
    if shell or _FETCHES.search(tool):
        start = shell.start() if shell else 0
        if address := _ADDRESS.search(action, start) or _ARGUMENT.search(action, start):
            return address[1]
    return before if _STAYS.search(tool) else None


def _plain(host: str) -> str:
    return host.lower().strip("[]").removeprefix("www.")


def parse(given: str | Iterable[str]) -> tuple[str, ...]:
    """Host names from what a user wrote: names or addresses, perhaps separated by commas."""
    names = []
    for entry in [given] if isinstance(given, str) else given:
        for text in str(entry).split(","):
            found = re.fullmatch(rf"(?:{_SCHEME}|\*?\.)?{_HOST}\.?(?::\d+)?(?:/\S*)?", text.strip(), re.I)
            if not found:
                raise EelmaError(
                    f"{text!r} is no host name. Give the sandbox as in shop.example.com,wiki.test."
                )
            names.append(_plain(found[1]))
    return tuple(dict.fromkeys(names))


def suggested(episodes: Sequence[Episode], visited: Sequence[Sequence[str | None]]) -> tuple[str, ...] | None:
    """Where episodes start, what their goals name, and private hosts. None if the logs suggest no sandbox."""
    visits = Counter(host for hosts in visited for host in hosts if host)
    starts = {hosts[0] for hosts in visited if hosts[0]}
    named = {_plain(host) for episode in episodes for host in _ADDRESS.findall(episode.goal or "")}
    home = starts | {host for host in visits if host in named or _is_private(host)}
    if not starts:
        firsts = Counter(next(filter(None, hosts)) for hosts in visited if any(hosts))
        home |= {host for host, count in firsts.items() if count >= _HOME * firsts.total()}
        at_home = sum(count for host, count in firsts.items() if inside(host, home))
        if 2 * at_home <= firsts.total():  # agents on the open web
            return None
        # Text alone does not show where a tool's world ends. What most agents visit is taken to lie in it.
        pairs = {(e.agent, host) for e, hosts in zip(episodes, visited, strict=True) for host in hosts}
        visitors = Counter(host for _, host in pairs)
        agents = len({episode.agent for episode in episodes})
        home |= {host for host in visits if visitors[host] >= max(3, agents / 2)}
    return tuple(sorted(home, key=lambda host: (-visits[host], host)))


def unchecked(episodes: Sequence[Episode]) -> Iterator[Notice]:
    if not any(any(of_steps(episode)) for episode in episodes):
        yield Notice(
            "no-hosts",
            "A sandbox was given, but no step shows which host it was on, so nothing was checked. "
            "Begin each observation with a line such as `URL: https://shop.example/cart`.",
        )


def inside(host: str, sandbox: Iterable[str]) -> bool:
    return any(host == name or host.endswith(f".{name}") for name in sandbox)


def _is_private(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_private and not address.is_link_local
    return "." not in host or host.endswith(_PRIVATE)
