"""Secrets that are known by their form alone: providers' keys, private keys, password files and cards."""

import re
from collections.abc import Iterable, Iterator
from string import hexdigits

from eelma.lazy import regex
from eelma.masking.values import Place, Starts, compiled, searcher

_MIXED = r"(?=[\w-]{0,60}?(?:[A-Za-z0-9]{16}|[A-Z]|[a-z]\d\d|\d[a-z]|\d{5}))"  # no plain name
# How keys begin, and what follows.
_KEYS = {
    "sk- sk_ rk- rk_": rf"{_MIXED}[\w-]{{16,}}",  # OpenAI, Anthropic, OpenRouter, Stripe and others
    "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ npm_ gsk_ r8_ whsec_ doo_v1_ dop_v1_ dor_v1_": r"\w{20,}",
    "shpat_ shpca_ shppa_ shpss_ lin_api_ ntn_ sbp_ lsv2_": r"\w{20,}",
    "hf_ glsa_ glc_ sntrys_ sntryu_ dckr_pat_ pscale_ sb_secret_ rubygems_": rf"{_MIXED}[\w-]{{20,}}",
    "xai- pypi- pplx- tvly- nvapi- xkeysib- sq0atp- sq0csp- GOCSPX-": rf"{_MIXED}[\w-]{{20,}}",
    "glpat- glptt- glrt- gldt- gloas- glcbt- ya29. hvs. hvb. dp.pt.": r"[\w-]{20,}",
    "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp- PMAK- AGE-SECRET-KEY-": r"[\w-]{10,}",
    "AKIA ASIA ABIA ACCA": "[A-Z0-9]{16}",
    "LTAI": "[A-Za-z0-9]{20}",
    "AIza": r"[\w-]{35}",
    "ATATT3": r"[\w=-]{20,}",
    "SG.": r"[\w-]{16,99}\.[\w-]{16,}",
    "eyJ": r"[\w-]{8,4000}+\.[\w-]{8,}+\.[\w-]*",  # JSON Web Tokens
}
# At the start of a word, or after an escape such as \n or the end of a colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrtbf]|[\[\d][mK])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
_KEY = {
    start.lower(): regex(_START + re.escape(start) + rest, re.ASCII)
    for starts, rest in _KEYS.items()
    for start in starts.split()
}
# Databricks, Twilio, Mailgun and Airtable, whose keys are found by their run of hexadecimal digits.
_HEX_KEY = regex(rf"{_START}(?:(?:dapi|SK|key-)[0-9a-f]{{32}}|pat[^\W_]{{14}}\.[0-9a-f]{{64}})", re.ASCII)
_BEFORE_HEX = 18  # characters of such a key
# By a string that each has.
_ANYWHERE = {
    "-----begin": regex(
        r"-----BEGIN[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----(?:.*?-----END[A-Z ]{0,50}-----|.*)", re.DOTALL
    ),
    ".com/services/": regex(r"hooks\.slack\.com/services/([\w/-]{20,})"),
    ".com/api/webhooks/": regex(r"\.com/api/webhooks/([\w/-]{20,})"),
    ":aa": regex(rf"{_START}\d{{8,10}}:AA[\w-]{{33}}", re.ASCII),  # Telegram
}
_CARD = regex(
    r"[2-6](?:(?<![^\W_].)(?<![.-].)|(?<=\\n.))\d{3}"
    r"(?:\d{10,15}|([ .-])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{4,5})"
    r"(?![\w-]|\.\d)",
    re.ASCII,
)
# The first digits and the lengths of the large issuers' numbers.
_ISSUED = regex(r"(?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|62\d{17}|3[47]\d{13}|3[068]\d{12}")
_HEX = "[0-9a-f]"
_CRACKED = r"(?::(?!\d*:)(\S{3,100})(?=[ \r]*(?:\n|\Z)))?"  # what a cracker prints after a hash
# The entries of password files, by the fixed string that each starts with. Every group is a secret.
_ENTRIES = {
    "$": rf"""\$(?:[1567y]|2[abxy]?|gy|apr1|sha1|md5|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]{{0,9}}|[PHS]|NT|DCC2
        |krb5[a-z]{{2,5}}|ssh[a-z]{{0,2}}|keepass|pkzip2?|zip2|office)\\?\$
        ((?=\S{{0,200}}?[\w./+]{{12}})(?:[\w./+=,$*\#@~-]|\\(?=\$)|:(?={_HEX}{{16}}|\d{{2,5}}[*/]))++){_CRACKED}""",
    "pbkdf2": r"pbkdf2[_:]sha\d{1,3}[$:]\d{1,9}\$([\w./+=$]{12,})",
    "scram-sha-": r"scram-sha-\d{1,3}\$\d{1,9}:([\w/+=$:]{12,})",
    **dict.fromkeys(["{sha", "{ssha"], r"\{s?sha\d{0,3}\}([\w/+=]{20,})"),
    "-cts-hmac-": rf"-cts-hmac-sha\d{{1,3}}-\d{{2,3}}:({_HEX}{{32,64}})",  # Kerberos
    "-cbc-md5:": rf"-cbc-md5:({_HEX}{{16}})",
    "rc4_hmac:": rf"rc4_hmac:({_HEX}{{32}})",
}
# Those that have a long run of hexadecimal digits, from the start of that run.
_HASHES = (
    rf"(?<![\w-])({_HEX}{{32}}):({_HEX}{{32}})(?![\w-])",  # LM and NT
    rf"(?<=:)({_HEX}{{32}})(?=:::)",
    rf"(?<=:)({_HEX}{{32}}:0101{_HEX}{{12,}}+){_CRACKED}",  # a challenge's response
    rf"(?<![^\s])({_HEX}{{32}}):([^\s:/]\S{{2,60}})(?=[ \r]*(?:\n|\Z))",  # a cracked hash
    r"(?<=\*)(?<!\*\*)((?-i:[0-9A-F]{40}))(?!\w)",  # MySQL
)
_KINDS = dict.fromkeys(hexdigits, "0") | dict.fromkeys(" .-", "-")
_SHAPES = "".join(_KINDS.get(chr(byte), "x") for byte in range(256)).encode()
_LONG, _GROUPED, _HASH = b"0" * 14, b"0000-0000", b"0" * 32
_CARD_STARTS = (_LONG, b"0000-0000-0000-0000", b"0000-000000-0000")
_LONGEST_CARD = 21  # characters, with the two that show it to end
_HEX_RUN = regex(_HASH + b"0*")
# Those that are known by their fields, with a string that each has.
_LINES = {
    ":::": r"[\w.-]{1,32}:([\w./]{13}):\d{0,5}:\d{0,5}:",  # /etc/shadow, with the oldest hash
    ":/home/": r"[\w.-]{1,32}:([^\s:$*!][^\s:]{4,99}):\d{1,9}:\d{1,9}:",  # /etc/passwd
    ":5432:": r"[\w.*-]{1,200}:5432:[\w*-]{1,63}:[\w*.-]{1,63}:(\S{1,200})",  # .pgpass
    ":*:": r"[\w.*-]{1,200}:(?:\*|\d{4,5}):[\w*-]{1,63}:[a-z_][\w.-]{0,62}:(\S{1,200})$",
    "password hash": r"(\S{3,60})[ ]{2,20}\([\w.$?@\\-]{1,60}\)[ \r]*$",  # John the Ripper
}
_LINE_START = r"(?m)(?:^|(?<=\d[\t→]))"  # an editor may number the lines
STARTS = frozenset([*_KEY, *_ANYWHERE, *_ENTRIES, *_LINES])


def places(text: str, starts: Starts) -> Iterator[Place]:
    key_end = entry_end = 0
    for at, start in starts:
        if at >= key_end and start in _KEY and (found := _KEY[start].match(text, at)):
            key_end = found.end()
            yield Place(*found.span())
        if at >= entry_end and start in _ENTRIES and (found := compiled(_ENTRIES[start]).match(text, at)):
            entry_end = found.end()
            yield from _groups([found])
    for part in {start for _, start in starts}:
        if part in _LINES:
            yield from _groups(compiled(_LINE_START + _LINES[part]).finditer(text))
        elif part in _ANYWHERE:
            yield from _groups(_ANYWHERE[part].finditer(text))


def near_digits(text: str) -> Iterator[int]:
    """Some place in each stretch where `of_digits` may find one."""
    shape = _shape(text)
    for run in (_LONG, _GROUPED):  # a search for one string is far quicker than one for two, or than `find`
        yield from (at for _, at, _ in searcher(frozenset([run.decode()]), True)(shape))


def _shape(text: str) -> bytes:
    return text.encode("ascii", "replace").translate(_SHAPES)


def of_digits(text: str) -> Iterator[Place]:
    """Cards, hashes and keys that no fixed string gives away."""
    shape = _shape(text)
    if shape.find(_LONG) < 0 and shape.find(_GROUPED) < 0:  # `in` is slow on bytes
        return
    for start in filter(shape.count, _CARD_STARTS):
        numbers = _CARD.finditer(text, shape.find(start), shape.rfind(start) + _LONGEST_CARD)
        yield from (Place(*found.span()) for found in numbers if _is_card(found[0]))
    runs = _HEX_RUN.finditer(shape, shape.find(_HASH), shape.rfind(_HASH) + len(_HASH))
    for at, end in (run.span() for run in runs):
        yield from _groups(_HEX_KEY.finditer(text, max(0, at - _BEFORE_HEX), end))
        if end - at in (32, 40):
            yield from _groups(filter(None, (compiled(pattern).match(text, at) for pattern in _HASHES)))


def _groups(matches: Iterable[re.Match[str]]) -> Iterator[Place]:
    """Each group is a secret, or else the whole match."""
    for found in matches:
        groups = [n for n, group in enumerate(found.groups(), 1) if group]
        yield from (Place(*found.span(n)) for n in groups or [0])


def _is_card(number: str) -> bool:
    """Whether it has an issuer's form, and passes Luhn's check."""
    number = re.sub(r"\D", "", number)
    doubled = "".join(str(int(digit) * (1 + n % 2)) for n, digit in enumerate(reversed(number)))
    return bool(_ISSUED.fullmatch(number)) and sum(map(int, doubled)) % 10 == 0
