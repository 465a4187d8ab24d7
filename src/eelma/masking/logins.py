"""Secrets that are known by their place in a login: in a command, a call, an address or a report of one.

Each pattern is tried only where a fixed string was found, and reads a bounded stretch, so the time is linear.
"""

import re
from collections.abc import Iterator

from eelma.lazy import regex
from eelma.masking import words
from eelma.masking.labels import ASSIGNED
from eelma.masking.values import (
    ARGUMENT,
    BARE,
    QUOTED,
    Place,
    Q,
    Starts,
    compiled,
    is_address,
    is_no_value,
    is_odd,
    value_of,
)

_ODD = r"""(?=[^\s"'`\\]{0,60}?(?:\d|[!@#$%^&*_+]\w|\w[@#$%^&*_+]))"""
_RANDOM = r"(?=[\w+/.-]{0,60}?\d)(?=[\w+/.-]{0,60}?[a-z])"
_SAME_COMMAND = r"(?:(?!\\n|&&|[ ]\||;[ ])[^\n]){0,300}?[ ]"
_NO_PORT = r"""(?!["']?\d{1,5}(?:[:,-]\d|["']?(?!\S)))"""
_USER = r"""(?:"[^"\n]{0,80}"|'[^'\n]{0,80}'|[^\s-]\S{0,80})"""
_FLAGS_BETWEEN = rf"(?:[ ]--?[\w-]{{1,20}}(?:[ ]{_USER})?){{0,4}}?"
_PUBLIC = "(?<!public)(?<!pub)(?<!sort)(?<!primary)(?<!foreign)(?<!partition)(?<!cache)(?<!object)"
_PROGRAM = r"(?:(?<![\w.-])|(?<=\\n))"
_TAKES_ONE = r"(?:sudo[ ](?-i:-k?S)|su[ ]|kinit[ ]|(?:sudo[ ])?passwd[ ]|[^\n|]{0,100}--password-stdin)"

# By the fixed string that each starts with. The secret is the last group that took part.
_BY_START = {
    " -u": rf"""[ ]-u(?:ser(?:name)?)?[ ](?:{_USER}{_FLAGS_BETWEEN}[ ]
          (?:-p[ ]{_NO_PORT}{ARGUMENT}|(?-i:-H)[ ]["']?([\da-f:]{{32,65}})\b)
        |'[\w.\\/@$-]{{1,100}}%([^'\n]{{1,200}})'|(?:{Q})?[\w.\\/@$-]{{1,100}}%([^\s'"\\]{{1,200}}))""",
    " --user": rf"[ ]--user(?:name)?[ =]{_USER}{_FLAGS_BETWEEN}[ ]-p[ ]{_NO_PORT}{ARGUMENT}",
    " -l ": rf"[ ]-l[ ][a-z][\w.]{{0,40}}[ ](?-i:-p)[ ]{_NO_PORT}{ARGUMENT}",
    " -p ": rf"[ ]-p[ ]{_NO_PORT}{ARGUMENT}(?=[ ]-u[ ]\w)",
    " -hash": r"""[ ]-hash(?:es)?[ ]["']?:?([\da-f:]{32,65})\b""",
    " /p:": rf"[ ]/p:{ARGUMENT}",
    "net use": rf"""net[ ](?:user[ ]{_USER}|use{_SAME_COMMAND}/u(?:ser)?:\S{{1,80}})
        [ ](?![/*]|\d>){ARGUMENT}""",
    "securestring ": rf"securestring[ ](?:-string[ ]|-asplaintext[ ])?(?:{QUOTED})",
    "htpasswd ": rf"htpasswd[ ]-\w?b\w{{0,2}}(?:[ ]\S{{1,200}}){{1,2}}[ ]{ARGUMENT}",
    " pass:": rf"(?:(?<=-passin)|(?<=-passout)|(?<=-pass)|(?<=-password))[ ]pass:{ARGUMENT}",
    "pass ": r"\A(?-i:PASS)[ ]([^\s/.]{3,100})\s*\Z",  # FTP and POP
    "logged in as ": rf"logged[ ]in[ ]as[ ]\S{{1,80}}[ ](?:with|using)[ ]{_RANDOM}{BARE}",
    "sqlplus ": r"sqlplus[ ](?:-\w[ ])?\w{1,40}/([^\s@]{1,100})",
    "identified ": rf"identified[ ](?:with[ ]\w{{1,40}}[ ])?by[ ](?:{QUOTED})",
    "curl": rf"""curl(?=[ ]){_SAME_COMMAND}(?:-\w{{0,3}}u|--user|--proxy-user)[ =]?(?:{Q})?
        [^\s:]{{1,100}}:(?!//)([^\s'"\\]{{1,200}})""",
    "http -a ": r"""http[ ]-a[ ]["']?[^\s:]{1,100}:([^\s'"]{1,200})""",
    "lftp ": rf"""lftp{_SAME_COMMAND}-u[ ]["']?[^\s,]{{1,100}},([^\s'"]{{1,200}})""",
    "vault login ": rf"vault[ ]login[ ]{_ODD}([^\s=-][^\s=]{{7,200}})(?!\S)",
    "add_user ": rf"add_user[ ]{_USER}[ ]{ARGUMENT}",
    "--from-literal": rf"""--from-literal[ =](?![\w-]{{0,40}}(?:user|name|host)=)[\w.-]{{1,60}}=
        {_RANDOM}{ARGUMENT}""",
    "printf ": rf"""printf[ ](?:["']%s(?:\\n)?["'][ ])?["']?([^\s'"\\]{{1,200}})(?:\\n)?["']?
        [ ]?\|[ ]?{_TAKES_ONE}""",
    "echo ": rf"""echo[ ](?:-[ne][ ])?(?:{ARGUMENT}[ ]?\|[ ]?{_TAKES_ONE}
        |(?:{Q})?[\w.-]{{1,40}}:([^\s'"\\|]{{1,200}})(?:{Q})?[ ]?\|[ ]?(?:sudo[ ])?chpasswd)""",
    "sudo -s": rf"sudo[ ](?-i:-S){_SAME_COMMAND}<<<[ ]?{ARGUMENT}",
    **dict.fromkeys(
        ["login ", "signin ", "sign in ", "sign_in "],
        rf"(?<![\w-])(?:log|sign[ _]?)in[ ][\w@.-]{{1,60}}[ ]{_ODD}{BARE}(?m:$)",
    ),
    "_key": rf"""{_PUBLIC}(?:(?-i:_KEY){ASSIGNED}(?:{Q})?{_RANDOM}|_keys?{ASSIGNED}(?:{Q})?
        {_RANDOM}(?=[\w+/=-]{{16}}))(?=[\w+/-]{{8}}|base64:){BARE}""",
    "auth": rf"""(?<![a-z])auth(?:{ASSIGNED}(?:{Q})?|(?<=(?-i:AUTH))[ ])
        {_RANDOM}([\w+/=-]{{8,500}})(?![\w.(])""",
    "key=": rf"(?<=[?&])key={_RANDOM}([\w%.+/-]{{16,500}})",
    **dict.fromkeys(["sig=", "signature="], r"(?<=[?&-])sig(?:nature)?=([\w%+/-]{16,500})"),
    "bearer ": r"bearer[ ](?![a-z]{1,15}\b)([\w.~+/=-]{12,})",
    # A password may hold any sign, so it reaches to the last "@". A number and a slash are a port and a path.
    "://": rf"""://(?=[^\s@]{{0,520}}+@)
        (?:[^\s/:@"'\[]{{0,100}}(?:@[\w.-]{{1,100}})?:(?!\d{{1,5}}[/?\#,)])([^\s"'`<>\\]{{1,200}})@
        |(?:{_RANDOM}(?=[\w%.~+=-]{{12}})|(?=[\w%+=-]{{20}}))([\w%.~+=-]{{1,500}})
        (?::x-oauth-basic|:)?@)(?=[\w\[])""",
} | {
    program: rf"""{_PROGRAM}{re.escape(program)}[\w-]{{0,9}}(?=[ ]){_SAME_COMMAND}(?-i:{flags})
        (?:[ ]|(?<=-.)(?<!-[acwkN]))(?!\d{{2,5}}:\d){ARGUMENT}"""
    for program, flags in words.FLAGS.items()
}
_AT = regex(r"@(?=[a-z]|\d{1,3}\.\d{1,3}\.\d{1,3}\.\d)(?!sha\d)")
_ACCOUNT = regex(
    r"""(?:(?<![^\s"'`(=])|(?<=\\n))(?:[\w.-]{1,63}[/\\])?[a-z_][\w.$-]{0,63}["']?:(?!//)
        (?:([^\s"'`<>\\,(){}\[\]]{3,200})["']?|["']([^\s"']{3,200})["'])\Z""",
    re.VERBOSE,
)
_MAILBOX = regex(
    r"(?:mailto|e?-?mail|from|to|b?cc|sips?|xmpp|acct|npm|pkg|git|github|uses|file):|.*?:[a-z._+-]+\d*\Z"
)
_PAIR = regex(
    r"""(?<![^\s'"`])(?P<domain>[\w.-]{1,63}(?:\\{1,2}|/))?(?P<user>[A-Za-z_][\w.$@-]{0,63})
        (?P<sign>:|[ ]/[ ]|/(?![^\s:/]{0,80}[:/]))(?![/\\:])
        (?P<secret>(?:[^\s'"`\\]|['"`](?=\w)|\\(?![nrt"'\\])){3,200}+)""",
    re.VERBOSE,
)
_DOMAIN_ACCOUNT = regex(
    r"""[ '"][\w-]{1,40}+(?:\.[\w-]{2,40}){1,4}/[\w.$-]{1,40}:['"]?([^\s'"@:]{3,100})['"]?[ ](?=-|2>)"""
)
# The end of either kind of account, which is quick to seek.
NEAR_ACCOUNT = regex(r":[^\s@:]*+(?:@|(?<=[^\s:]{3}) [-2])")
_CALL = rf"""(?:login|logon|sign_?(?:in|up)|auth|authenticate|credentials?|connect|connection|(?<=\.)begin|pdo
    |bind(?:_s)?|passw(?:or)?d|(?:check|hash)pw|(?:create|add)_?(?:super)?user)
    (?:(?:{Q})?[ ]?[:=]?[ ]?[(\[]|[ ]\{{(?="))"""
_POSITIONAL = (
    rf"""[ ]?(?:"(?P<name>\w{{1,40}})":[ ]?)?(?:b?(?:{QUOTED})|\$?[\w.]{{1,40}})[ ]?(?:,|(?=[)\]}}]))"""
)
_COOKIES = rf"(?:cookie{ASSIGNED}|(?<=--)cookie[ ]|curl(?=[ ]){_SAME_COMMAND}-b[ ])(?:{Q})?"
_COOKIE = regex(
    r"""([\w.%-]{1,100})=(?:\\?"(?=[^\s";]{1,500}"))?([^\s;"'\\]{0,4000})"""
    r"""(?:(?:\\?")?(?:;[ ]?[a-z]{1,12}(?=;))*+; ?)?"""
)
_ATTRIBUTES = {"path", "domain", "expires", "max-age", "samesite"}
_CALLS, _LOGINS = frozenset(words.CALLS), frozenset(words.LOGINS)
STARTS = frozenset([*_BY_START, *_CALLS, *_LOGINS, "cookie"])
_SIGN = regex(r":(?=[^\s/\\:])| / |/(?=\w)")
# A record's key, as in {"success": true}, says nothing of a login.
_VERDICT = regex(r"""success(?!\\?["'] ?:)|\bvalid(?!\\?["'] ?:)|\[[+-]\]|logged in|cracked""")
_LONGEST_COMMAND = 2000  # characters
_SHORT_LINE = 120  # characters, up to which even a plain word is taken for the password
_LINE = 300  # characters on either side of a word that reports a login


def places(text: str, lower: str, starts: Starts) -> Iterator[Place]:
    """`lower` is the text as `lowered` gives it."""
    for at, start in starts:
        if start in _CALLS and (call := compiled(_CALL).match(text, at)):
            yield from _arguments(text, call)
        if start in _BY_START and (found := compiled(_BY_START[start]).match(text, at)):
            first, value, _ = value_of(found)
            if not is_no_value(value) and not (start.startswith(" ") and is_address(value)):
                yield Place(first, first + len(value))
    if reports := [at for at, start in starts if start in _LOGINS]:
        yield from _reported(text, lower, reports)
    if heads := [at for at, start in starts if start in ("cookie", "curl")]:
        yield from _cookies(lower, heads)


def of_accounts(text: str, lower: str) -> Iterator[Place]:
    """Passwords that follow the name of an account, which no fixed string gives away."""
    if NEAR_ACCOUNT.search(lower):
        yield from _accounts(text, lower)
        if len(lower) < _LONGEST_COMMAND and " -" in lower:
            yield from _domain_accounts(text, lower)


def _arguments(text: str, call: re.Match[str]) -> Iterator[Place]:
    """`login("ann", "…")`. Among more than two arguments, it is those that look made up."""
    end, arguments = call.end(), list[tuple[int, str, bool]]()
    while len(arguments) < 6 and (found := compiled(_POSITIONAL).match(text, end)):
        end = found.end()
        is_text = (found.lastindex or 0) > 1 and found["name"] in (None, "old", "new", "current")
        arguments.append(value_of(found) if is_text else (end, "", False))
    is_pair = len(arguments) == 2 and bool(re.fullmatch(r"(?i)(?:log|sign|auth|cred)[^(]*\(", call[0]))
    for start, value, _ in arguments if call[0].endswith(("{", "pw(")) else arguments[1:]:
        if is_odd(value) or (is_pair and not is_no_value(value) and not is_address(value)):
            yield Place(start, start + len(value))


def _reported(text: str, lower: str, reports: list[int]) -> Iterator[Place]:
    """`ann:…` on a line that reports a login. `reports` are the places of the words that may show one."""
    done = 0
    for at in reports:
        if at < done or lower.endswith("no", 0, at):
            continue
        start = max(text.rfind("\n", max(0, at - _LINE), at) + 1, at - _LINE)
        done = at + len(text[at : at + _LINE].partition("\n")[0])
        line = lower[start:done]
        for sign in _SIGN.finditer(text, start, done):
            if sign[0] == "/" and "cred" not in line:  # a path
                continue
            first = max(start, text.rfind(" ", start, sign.start()) + 1)
            if pair := _PAIR.search(text, first, sign.end() + _LINE):
                secret = pair["secret"].rstrip(".,;")
                if pair.start("sign") == sign.start() and _is_login(pair, secret, line):
                    yield Place(pair.start("secret"), pair.start("secret") + len(secret))


def _is_login(pair: re.Match[str], secret: str, line: str) -> bool:
    if pair["user"].lower() in words.FIELDS:
        return False
    if is_no_value(secret) or is_address(secret) or re.match(r"\d{1,5}(?:[:.,)]|\Z)", secret):
        return False  # a number is a port, a time or the number of a line
    domain, is_judged = pair["domain"] or "", bool(_VERDICT.search(line))
    if pair["sign"] != ":":
        is_named = "cred" in line or (is_judged and " " in pair["sign"])
        return is_named and is_odd(secret) and not domain and not is_address(pair[0])
    if is_judged and ("\\" in domain or (pair["user"].islower() and len(line) < _SHORT_LINE)):
        return True
    is_about_login = bool(domain) or len(line) < _LINE  # a long line holds words of every kind
    return is_about_login and is_odd(secret) and "=" not in secret[:-2] and (is_judged or "/" not in domain)


def _domain_accounts(text: str, lower: str) -> Iterator[Place]:
    """`corp.example/ann:…` in a command. The name of a container's image has the same form."""
    for found in _DOMAIN_ACCOUNT.finditer(text):
        if not is_no_value(found[1]) and not re.search("docker|podman|image|kubectl", lower):
            yield Place(*found.span(1))


def _accounts(text: str, lower: str) -> Iterator[Place]:
    """`ann:PASSWORD@host`, unless it is a label and an e-mail address."""
    for at in (found.start() for found in _AT.finditer(lower)):
        reach = max(0, at - 270)
        reach = max(reach, lower.rfind(" ", reach, at))
        if lower.find(":", reach, at) < 0 or not (found := _ACCOUNT.search(lower, reach, at)):
            continue
        start, end = found.span(found.lastindex or 0)
        name = found[0].partition(":")[0]
        dotted = re.match(r"@[a-z][\w-]*\.[a-z]", lower[at : at + 70]) and "/" not in name
        is_mailbox = _MAILBOX.match(f"{name}:{text[start:end] if dotted else ''}")
        if not is_mailbox and not is_no_value(text[start:end]):
            yield Place(start, end)


def _cookies(lower: str, heads: list[int]) -> Iterator[Place]:
    """Every value of a header, which ends where its list does."""
    at = 0
    for head in heads:
        if head >= at and (found := compiled(_COOKIES).match(lower, head)):
            at = found.end()
            while cookie := _COOKIE.match(lower, at):
                if cookie[2].strip("=") and cookie[1] not in _ATTRIBUTES:
                    yield Place(*cookie.span(2), sure=False)
                at = cookie.end()
