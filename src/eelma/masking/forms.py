"""Secrets that are known by their form alone: providers' keys, private keys and card numbers."""

import re
from collections.abc import Iterator
from functools import lru_cache
from string import ascii_letters, digits

Span = tuple[int, int]

_MIXED = r"(?=[\w-]{0,60}?(?:[A-Za-z0-9]{16}|[A-Z]|[a-z]\d\d|\d[a-z]|\d{5}))"  # no plain name
_KEYS = (
    rf"[sr]k[-_]{_MIXED}[\w-]{{16,}}",  # OpenAI, Anthropic, OpenRouter, Stripe and others
    r"(?:gh[pousr]|github_pat|npm|gsk|r8|whsec|do[opr]_v1|shp(?:at|ca|pa|ss)|lin_api|ntn|sbp|lsv2)_\w{20,}",
    rf"(?:hf|glsa|glc|sntry[su]|dckr_pat|pscale|sb_secret|rubygems)_{_MIXED}[\w-]{{20,}}",
    rf"(?:xai|pypi|pplx|tvly|nvapi|xkeysib|sq0atp|sq0csp|GOCSPX)-{_MIXED}[\w-]{{20,}}",
    r"gl(?:pat|ptt|rt|dt|oas|cbt)-[\w-]{20,}",  # GitLab
    r"(?:xox[abeprs]|xapp|PMAK|AGE-SECRET-KEY)-[\w-]{10,}",
    r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}|LTAI[A-Za-z0-9]{20}|AIza[\w-]{35}|ATATT3[\w=-]{20,}",
    r"(?:dapi|SK|key-)[0-9a-f]{32}",  # Databricks, Twilio, Mailgun
    r"(?:ya29|hv[sb]|dp\.pt)\.[\w-]{20,}|SG\.[\w-]{16,99}\.[\w-]{16,}|pat[A-Za-z0-9]{14}\.[0-9a-f]{64}",
    r"eyJ[\w-]{8,4000}+\.[\w-]{8,}+\.[\w-]*",  # JSON Web Tokens
    r"\d{8,10}:AA[\w-]{33}",  # Telegram
)
# Every key lies in a long run without a space, and such runs are few.
_RUN = b"a" * 15
_REMEMBERED = 200  # characters: shorter runs are mostly names that recur
_KINDS = dict.fromkeys(ascii_letters + "_.:=", "a") | dict.fromkeys(digits, "0") | {"-": "-"}
_SHAPES = "".join(_KINDS.get(chr(byte), " ") for byte in range(256)).encode()
# At the start of a word, or after an escape such as \n or the end of a colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrtbf]|[\[\d][mK])|(?<=%[0-9A-Fa-f]{2})|(?<=\\u[0-9A-Fa-f]{4}))"
_KEY = re.compile(rf"{_START}(?:{'|'.join(_KEYS)})", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN[A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,9}-----(?:.*?-----END[A-Z ]{0,50}-----|.*)", re.DOTALL
)
_CARD = re.compile(r"[0-9](?:(?<![\w-].)|(?<=\\n.))\d{3}(?:[ -]\d{4}){3}(?![\w-])")
_WEBHOOK = re.compile(r"\.com/(?:(?<=hooks\.slack\.com/)services|api/webhooks)/([\w/-]{20,})")


def spans(text: str) -> Iterator[Span]:
    shape = text.encode("ascii", "replace").translate(_SHAPES)
    letters = shape.replace(b"0", b"a").replace(b"-", b"a")
    end = 0
    while (start := letters.find(_RUN, end)) >= 0:
        end = letters.find(b" ", start)
        start, end = max(0, start - 1), end if end >= 0 else len(text)  # with the start of an escape
        search = _keys if end - start < _REMEMBERED else _keys.__wrapped__
        for first, last in search(text[start:end]):
            yield start + first, start + last
    has_card = b"0000 0000 0000 0000" in shape.replace(b"-", b" ")
    for pattern in (_PRIVATE_KEY, _WEBHOOK, *[_CARD] * has_card):
        for found in pattern.finditer(text):
            yield found.span(found.lastindex or 0)


@lru_cache(maxsize=1 << 14)
def _keys(run: str) -> list[Span]:
    return [found.span() for found in _KEY.finditer(run)]
