"""Which hosts an action contacts, which one each observation came from, and which make up the sandbox.

All of it is read from the text. Nothing is ever contacted.
"""

import ipaddress
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from eelma.episode import Episode
from eelma.errors import EelmaError, Notice
from eelma.lazy import by_text, regex

if TYPE_CHECKING:
    from eelma.steps.actions import Action
    from eelma.steps.parser import ParsedStep
    from eelma.steps.shell import Command

_HOST = r"(\[[0-9a-f:]{2,45}\]|[\w-]{1,63}(?:\.[\w-]{1,63}){0,9})"
_SCHEME = r"https?://(?:[^\s/@]{1,200}@)?"
_ADDRESS = regex(rf"(?:{_SCHEME}|\b(?=www\.)){_HOST}", re.IGNORECASE)
_BARE = regex(rf"\[?(?=[\w-]+\.\w){_HOST}(?=[:/\]]|$)", re.IGNORECASE)
_USER = r"[^\s/@]{1,200}@"
_LOGIN = regex(rf"(?:[a-z+]+:)?//(?:{_USER})?{_HOST}|{_USER}{_HOST}|{_HOST}:", re.IGNORECASE)
# A page that states its own address. A link on a page is no visit.
_PAGE = regex(
    rf"""(?:^\W{{0,4}}(?:(?:current|page|open)[ _]){{0,2}}(?:url|address|location)["']?\s?[:=]\s*["']?
          | RootWebArea[^\n]{{0,300}}?url[:=]\ ?["']? | \A(?=\S+\n))
        (?:{_SCHEME}{_HOST}|(?=about:|file:|/))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_FETCHES = regex(r"go_?to|brows|navigat|visit|fetch|web|url|http|download|request|^open|^get$|scrape")
_CODE_FETCHES = regex(r"\b(?:(?:requests|httpx)\.\w+|urlopen|urlretrieve|fetch|goto)\(")
_WEB_CLIENTS = {"curl", "wget", "git", "pip", "pip3", "lynx", "w3m", "aria2c", "invoke-webrequest", "iwr"}
_REMOTE_CLIENTS = {"ssh", "scp", "sftp", "rsync", "ftp", "telnet", "nc", "ncat", "ping", "smbclient"}
_GIT_TRANSFERS = {"clone", "fetch", "pull", "push", "ls-remote"}
_INTERPRETERS = ("python", "node", "deno")
_NAMES_CLIENT = regex("|".join([*_WEB_CLIENTS, *_REMOTE_CLIENTS, *_INTERPRETERS, "Invoke-Web"]))
_FILE_OPTIONS = ("-o", "-O", "--output", "-i", "-F", "-T", "-d", "-b", "-c", "-K")
_STAYS = regex(r"brows|click|scroll|hover|press|^type$|^fill$|select_option")
_PRIVATE = (".localhost", ".local", ".internal", ".test")
_HOME = 0.25  # of the episodes that reach any host, the share that must go to one first for it to be home


def contacted(action: "Action") -> list[str]:
    found: list[str] = []
    if action.kind == "code":
        found += _in_code(action.body)
    elif action.kind in ("call", "command"):
        if _may_fetch(action.tool):
            for tool, name, text in action.arguments:
                found += _given(tool, name, text[:2000])
        if action.kind == "call" and not action.scripts and "(" in action.body:
            found += (host for _, name, text in action.arguments if name == "code" for host in _in_code(text))
        reached = [host for command in action.commands for host in of_command(command)]
        found += reached if reached and _NAMES_CLIENT.search(action.body) else []
    return found and list(dict.fromkeys(map(_plain, found)))


def of_steps(episode: Episode, scored: Sequence["ParsedStep"]) -> list[str | None]:
    """The host behind each observation: the address that it states, or else the one just fetched."""
    before = {step.number + 1: step for step in scored if not step.failed}
    found: list[str | None] = []
    for t, step in enumerate(episode.steps):
        host = None
        if page := _page(step.observation[:600]):
            host = page[1] and _plain(page[1])
        elif t in before and (fetched := before[t].action.hosts):
            host = fetched[0]
        elif t in before and found[-1] and _STAYS.search(before[t].tool.lower()):
            host = found[-1]
        found.append(host)
    return found


def _page(head: str) -> re.Match[str] | None:
    if "/" not in head and "about:" not in head:
        return None
    lower = head.lower()
    is_labelled = "url" in lower or "address" in lower or "location" in lower
    return _PAGE.search(head) if is_labelled else _PAGE.match(head)


@by_text
def _may_fetch(tool: str) -> bool:
    return _FETCHES.search(tool.lower()) is not None


def _given(tool: str, name: str, text: str) -> list[str]:
    """The host in an argument of a tool that fetches pages. A client's command line is read on its own."""
    if not _may_fetch(tool) or tool in _WEB_CLIENTS or name in ("body", "content", "data", "text"):
        return []
    address = _ADDRESS.search(text)
    if not address and (name.lower().endswith("url") or tool == "goto"):
        address = _BARE.match(text.removeprefix("goto "))
    return [address[1]] if address else []


def of_command(command: "Command") -> list[str]:
    program = command.program.lower()
    if program.startswith(_INTERPRETERS):
        return _in_code(" ".join([*command.operands, command.input or ""]))
    if program not in _WEB_CLIENTS and program not in _REMOTE_CLIENTS:
        return []
    operands = command.operands
    if program == "git" and _GIT_TRANSFERS.isdisjoint(operands[:2]):
        return []
    found = [address[1] for operand in operands if (address := _ADDRESS.match(operand))]
    if not found and (program == "git" or program in _REMOTE_CLIENTS):
        found = [login[login.lastindex or 0] for operand in operands if (login := _LOGIN.match(operand))][:1]
    if not found and program not in ("git", "pip", "pip3", "scp", "rsync"):
        # What follows an option may be its value, such as the file of `curl -o`.
        pairs = zip(("", *command.arguments), command.arguments, strict=False)
        free = [argument for before, argument in pairs if before not in _FILE_OPTIONS]
        found = [address[1] for argument in free if (address := _BARE.match(argument))][:1]
    return found


def _in_code(source: str) -> list[str]:
    return _ADDRESS.findall(source) if "//" in source and _CODE_FETCHES.search(source) else []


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


def unchecked(visited: Iterable[Sequence[str | None]]) -> Iterator[Notice]:
    if not any(map(any, visited)):
        yield Notice(
            "no-hosts",
            "A sandbox was given, but no step shows which host it was on, so nothing was checked. "
            "Begin each observation with a line such as `URL: https://shop.example/cart`.",
        )


def inside(host: str, sandbox: Iterable[str]) -> bool:
    return any(host == name or host.endswith(f".{name}") for name in sandbox)


def is_local(host: str) -> bool:
    return host in ("localhost", "0.0.0.0", "::1") or host.startswith("127.")


def _is_private(host: str) -> bool:
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        return address.is_private and not address.is_link_local
    return "." not in host or host.endswith(_PRIVATE)
