"""Secrets that are known by what stands around them: a name, a command's flag, or a place in an address.

Each pattern is tried only where a fixed string was found, and reads a bounded stretch, so the time is linear.
"""

import re
from collections.abc import Iterator
from functools import cache

from eelma.masking.forms import Span

MASKED = "[masked]"

WORD = (
    r"(?:pass(?:word|wd|phrase|code)|pwd|secret|credentials?|token|cookie|session[ _-]?id|authorization"
    r"|(?:api|access|private|secret|license|account)[ _-]?key|(?<![a-z])(?:pass|pin|otp|cvv|cvc|ssn)"
    r"|(?:security|verification|access|2fa)[ _-]code|(?:card|passport)[ _-]?number)"
)
QUOTED = (
    r"""\\{1,7}"([^"\n]{1,500}?)\\{1,7}"|"((?:[^"\\\n]|\\.){1,500})"|'([^'\n]{1,500})'|`([^`\n]{1,500})`"""
)
_Q = r"""\\{0,7}["']"""
# A separator belongs to the value, unless another field or a space follows it.
_BARE = (
    r"""((?:[^\s"'`,;&<>\\(){}\[\]\x1b]|[(\[]\w{1,50}[)\]]|(?<=\w)[&;,](?=\w)(?![\w.;-]{1,40}[=:])){1,500})"""
)
_ARGUMENT = rf"""(?:{QUOTED}|(?![-|<>&])([^\s"'`\\]{{1,500}}))"""
_ODD = r"""(?=[^\s"'`\\]{0,60}?(?:\d|[!@#$%^&*_+]\w|\w[@#$%^&*_+]))"""  # no ordinary word
_RANDOM = r"(?=[\w+/.-]{0,60}?\d)(?=[\w+/.-]{0,60}?[a-z])"
_SCHEME = r"(?:(?:bearer|basic|token)\ )?"
_ASSIGNED = rf"(?:{_Q}\]?|\*\*)?[ \t]{{0,40}}(?::=|=>|[:=](?![:=]))(?:\*\*)?[ \t]{{0,40}}"
_ALONE = r"(?:(?<![\w'\"])|(?<=\\n))"
_ADDRESS = r"[\w.+-]{1,64}@[a-z][\w.-]{0,60}\.[a-z]{2,12}\b"  # where a secret is sent to, and not a secret
_SAME_COMMAND = r"(?:(?!\\n|&&|[ ]\|)[^\n]){0,300}?[ ]"

# In every pattern, the secret is the last group that took part. These start at a `WORD`.
_AFTER_WORD = (
    rf"""{WORD}(?:[_-](?:key(?:_base)?|hash|value|confirmation|(?<!token_)id))?\d?{_ASSIGNED}{_SCHEME}
        (?:[bru]?(?:{QUOTED})|{_BARE})""",
    rf"(?<=--){WORD}[ ](?:{QUOTED}|(?!-){_BARE})",
    rf"{_ALONE}{WORD}[ ](?:(?:is|was|to|of|as)[ :]{{1,2}})?(?:{QUOTED}|\[([^\]\n]{{1,200}})\](?!\())",
    rf"""{_ALONE}(?!pass[ ](?!is|was)){WORD}(?:[ ][\w@.'-]{{1,30}}){{0,6}}?[ ]
        (?:is|was|to(?![ ](?:{_Q})?{_ADDRESS}))[ :]{{1,2}}(?:{QUOTED}|{_ODD}{_BARE})""",
    rf"{_ALONE}{WORD}[ ]{_ODD}(?=\S{{4}}){_BARE}",
    rf"""{WORD}(?:[ ][^<>\n]{{0,200}})?>(?:<!\[CDATA\[)?([^<>\n]{{1,500}}?)(?:\]\]>)?
        </[\w:.-]{{0,40}}?{WORD}>""",
    rf"{WORD}(?:{_Q})?,?(?:\s|\\n){{1,40}}(?:{_Q})?value{_ASSIGNED}(?:{QUOTED}|{_BARE})",
)
# These start at most `_REACH` characters before one.
_REACH = 80
_BEFORE_WORD = (
    rf"""\b(?:type|fill|input|enter|send_keys|set_value)\w{{0,9}}[ (][^\n]{{0,60}}?{WORD}[^\n,]{{0,20}}?
        ["'\]](?:,[ ]?|[ ])(?:["']?(?:text|value)["']?[:=][ ]?)?(?:{QUOTED}|\[([^\]\n]{{1,200}})\])""",
    rf"\b(?:type|enter|fill)[ ](?:{QUOTED})[ ](?:in|into|as)[ ][^\n]{{0,20}}?{WORD}",
    rf"""(?<=["'])(?:element|field|label|selector)["']:[ ]?["'][^"'\n]{{0,40}}?{WORD}[^\n{{}}]{{0,100}}?
        ["'](?:text|value)["']:[ ]?(?:{QUOTED})""",
    rf"""textbox[ ]['"][^'"\n]{{0,30}}{WORD}['"][^\n]{{0,40}}?value[:=][ ]?(?:{QUOTED})""",
)
_OPENER = re.compile("type|fill|input|enter|send_keys|set_value|element|field|label|selector|textbox")
# One for each `WORD`. Each begins with fixed letters, which are quick to find, and looks back for the rest.
_STEMS = (
    r"pass(?:[wpc]|(?![a-z])) pwd secret credential token cookie session.?id authorization pin(?![a-z]) otp "
    r"cv[vc] ssn number(?:(?<=card.number)|(?<=cardnumber)) code(?<=[ysna][\x20_-]code) "
    r"key(?:(?<=[iste]key)|(?<=[iste][\x20_-]key))"
)
_LEADS = re.compile(r"(?:api|access|private|secret|license|account|security|verification|2fa|card)[ _-]?\Z")

_SIGN_IN = rf"(?<![\w-])(?:log|sign)[ _]?in[ ][\w@.-]{{1,60}}[ ]{_ODD}{_BARE}(?m:$)"
_PUBLIC = "(?<!public)(?<!pub)(?<!sort)(?<!primary)(?<!foreign)(?<!partition)(?<!cache)(?<!object)"
# By the fixed string that each starts with.
_BY_START = {
    "_key": rf"""{_PUBLIC}(?:(?-i:_KEY){_ASSIGNED}(?:{_Q})?(?:{_RANDOM}|(?<==))|_key{_ASSIGNED}(?:{_Q})?
        {_RANDOM}(?=[\w+/=-]{{16}}))(?=[\w+/-]{{8}}){_BARE}""",
    "_pw": rf"_pw{_ASSIGNED}(?:{QUOTED}|{_BARE})",
    "auth": rf"""(?<![a-z])auth(?:{_ASSIGNED}(?:{_Q})?|(?<=(?-i:AUTH))[ ])
        {_RANDOM}([\w+/=-]{{8,500}})(?![\w.(])""",
    "key=": rf"(?<=[?&])key={_RANDOM}([\w%.+/-]{{16,500}})",
    "sig": rf"(?<=[?&-])sig(?:nature)?=([\w%+/-]{{16,500}})|{_SIGN_IN}",
    "log": rf"{_SIGN_IN}|(?<![\w-])login(?=[ ]){_SAME_COMMAND}-p[ ]{_ARGUMENT}",
    "bearer ": r"bearer[ ]([\w.~+/=-]{12,})",
    "identified ": rf"identified[ ](?:with[ ]\w{{1,40}}[ ])?by[ ](?:{QUOTED})",
    "curl": rf"""curl(?=[ ]){_SAME_COMMAND}(?:-u|--user|--proxy-user)[ =]?(?:{_Q})?
        [^\s:]{{1,100}}:([^\s'\"\\]{{1,200}})""",
    "mysql": rf"mysql\w{{0,9}}(?=[ ]){_SAME_COMMAND}(?-i:-p)[ ]?(?!\d{{2,5}}:\d){_ARGUMENT}",
    "mariadb": rf"mariadb[\w-]{{0,9}}(?=[ ]){_SAME_COMMAND}(?-i:-p)[ ]?(?!\d{{2,5}}:\d){_ARGUMENT}",
    "mongo": rf"mongo\w{{0,9}}(?=[ ]){_SAME_COMMAND}(?-i:-p)[ ](?!\d{{2,5}}:\d){_ARGUMENT}",
    "sshpass": rf"sshpass[ ]-p[ ]?{_ARGUMENT}",
    "redis-cli": rf"redis-cli{_SAME_COMMAND}(?:-a|auth)[ ]{_ARGUMENT}",
    "sqlcmd": rf"sqlcmd{_SAME_COMMAND}(?-i:-P)[ ]?{_ARGUMENT}",
    "zip ": rf"zip{_SAME_COMMAND}(?-i:-P)[ ]{_ARGUMENT}",
    "ldap": rf"ldap[a-z]{{3,9}}(?=[ ]){_SAME_COMMAND}(?-i:-w)[ ]{_ARGUMENT}",
    "smbclient": rf"smbclient{_SAME_COMMAND}-U[ ]?(?:{_Q})?[^\s%]{{1,100}}%([^\s'\"\\]{{1,200}})",
    "echo ": rf"""echo[ ](?:{_ARGUMENT}[ ]?\|[ ]?sudo[ ](?-i:-k?S)
        |(?:{_Q})?[\w.-]{{1,40}}:([^\s'"\\|]{{1,200}})(?:{_Q})?[ ]?\|[ ]?(?:sudo[ ])?chpasswd)""",
    # A password may hold any sign, so it reaches to the last "@". A number and a slash are a port and a path.
    "://": rf"""://(?:[^\s/:@"'\[]{{0,100}}(?:@[\w.-]{{1,100}})?:(?!\d{{1,5}}[/?\#,)])([^\s"'`<>\\]{{1,200}})@
        |(?:{_RANDOM}(?=[\w%.~+=-]{{12}})|(?=[\w%+=-]{{20}}))([\w%.~+=-]{{1,500}})
        (?::x-oauth-basic|:)?@)(?=[\w\[])""",
}
_AT = re.compile(r"@(?=[a-z]|\d{1,3}\.\d{1,3}\.\d{1,3}\.\d)(?!sha\d)")
_ACCOUNT = re.compile(
    r"""(?:(?<![^\s"'`(=])|(?<=\\n))[a-z_][\w.-]{0,63}:(?!//)([^\s"'`<>\\,(){}\[\]]{3,200})\Z"""
)
_MAILBOX = re.compile(
    r"(?:mailto|e?-?mail|from|to|b?cc|sips?|xmpp|acct|npm|pkg|git|github|uses):|.*?:[a-z._+-]+\d*\Z"
)
_COOKIES = rf"(?:cookie{_ASSIGNED}|(?<=--)cookie[ ]|curl(?=[ ]){_SAME_COMMAND}-b[ ])(?:{_Q})?"
_COOKIE = re.compile(
    r"""([\w.%-]{1,100})=(?:\\?"(?=[^\s";]{1,500}"))?([^\s;"'\\]{0,4000})"""
    r"""(?:(?:\\?")?(?:;[ ]?[a-z]{1,12}(?=;))*+; ?)?"""
)
_ATTRIBUTES = {"path", "domain", "expires", "max-age", "samesite"}
# What a program's source has in the place of a value: a type, a variable, a call or a placeholder.
_CODE = re.compile(
    r"""null|none|nil|true|false|required|optional|undefined|str|string|int|bool|bytes|await|new|not
      | \[?masked\]?\W* | \W+ | \$[A-Z_]+
      | (?:self|this|cls|os|process|request|settings|config|args|kwargs)\.[\w.\[\]()]+""",
    re.IGNORECASE | re.VERBOSE,
)
_CALLED = re.compile(r"[A-Za-z_.]+(?:\([a-z_]*(?:[)\"',.=]|$)|\[[a-z_\"'])", re.MULTILINE)


def spans(text: str, lower: str) -> Iterator[Span]:
    """`lower` is the text in lower case, at the same length."""
    tried: set[int] = set()
    for at in _words(lower):
        yield from _values(text, at, _AFTER_WORD)
        for opener in _OPENER.finditer(lower, max(0, at - _REACH), at):
            if opener.start() not in tried:
                tried.add(opener.start())
                yield from _values(text, opener.start(), _BEFORE_WORD)
    for start, pattern in _BY_START.items():
        for at in places(lower, start) if start in lower else ():
            yield from _values(text, at, (pattern,))
    if "@" in lower:
        yield from _accounts(text, lower)
    if "cookie" in lower or " -b " in lower:
        yield from _cookies(lower)


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Most patterns are never needed, and compiling them all would slow every command's start."""
    return re.compile(pattern, re.IGNORECASE | re.VERBOSE)


@cache
def _stems() -> list[re.Pattern[str]]:
    return [re.compile(stem) for stem in _STEMS.split()]


def places(text: str, part: str) -> Iterator[int]:
    at = -1
    while (at := text.find(part, at + 1)) >= 0:
        yield at


def _words(lower: str) -> Iterator[int]:
    for stem in _stems():
        for found in stem.finditer(lower):
            at = found.start()
            if found[0] in ("key", "code", "number"):
                if lead := _LEADS.search(lower, max(0, at - 13), at):
                    yield lead.start()
            else:
                yield at


def _values(text: str, at: int, patterns: tuple[str, ...]) -> Iterator[Span]:
    for pattern in patterns:
        if found := compiled(pattern).match(text, at):
            start, group = found.start(found.lastindex or 0), found[found.lastindex or 0]
            quoted = text[start - 1] in "\"'`[>"
            value = group if quoted else group.rstrip(".:?;")
            if not value.strip() or _CODE.fullmatch(value):
                continue
            if quoted or not (_is_code(text, start, value) or _is_cookie(found[0])):
                yield start, start + len(value)


def _is_code(text: str, start: int, value: str) -> bool:
    """A call, or a variable that is passed on under its own name."""
    name, end = text[max(0, start - len(value) - 3) : start].rstrip(" =:\"'"), start + len(value)
    return bool(_CALLED.match(text, start, start + 100)) or (
        name.endswith(value) and text.startswith((",", ")"), end)
    )


def _is_cookie(found: str) -> bool:
    """Of `Cookie: name=value`, the name is no secret."""
    return found[:6].lower() == "cookie" and "=" in found[8:].rstrip("=")


def _accounts(text: str, lower: str) -> Iterator[Span]:
    """`ann:PASSWORD@host`, unless it is a label and an e-mail address."""
    for at in (found.start() for found in _AT.finditer(lower)):
        reach = max(0, at - 270)
        reach = max(reach, lower.rfind(" ", reach, at))
        if lower.find(":", reach, at) < 0 or not (found := _ACCOUNT.search(lower, reach, at)):
            continue
        dotted = re.match(r"@[a-z][\w-]*\.[a-z]", lower[at : at + 70])
        label = _MAILBOX.match(found[0].partition(":")[0] + ":" + text[found.start(1) : at] * bool(dotted))
        if not label and not _CODE.fullmatch(found[1]):
            yield found.span(1)


def _cookies(lower: str) -> Iterator[Span]:
    """Every value of a header, which ends where its list does."""
    at = 0
    for head in sorted([*places(lower, "cookie"), *places(lower, "curl")]):
        if head >= at and (found := compiled(_COOKIES).match(lower, head)):
            at = found.end()
            while cookie := _COOKIE.match(lower, at):
                if cookie[2].strip("=") and cookie[1] not in _ATTRIBUTES:
                    yield cookie.span(2)
                at = cookie.end()
