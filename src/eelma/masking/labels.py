"""Secrets that a label names: in a setting, a sentence, a call, a list or a form.

Each pattern is tried only where a label was found, and reads a bounded stretch, so the time is linear.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from eelma.lazy import regex
from eelma.masking import words
from eelma.masking.values import (
    BARE,
    QUOTED,
    UNSPACED,
    Place,
    Q,
    Starts,
    compiled,
    either,
    is_address,
    is_mixed,
    is_no_value,
    is_odd,
    is_sentence,
    lowered,
    occurrences,
    value_of,
)

_SHORT = 4  # letters, up to which a label counts only as a whole word
_LONG = 150  # characters: the patterns may have read only the start of such a value
_REST = regex(r"""[^\s"'`,;<>\\]+""")
_REACH = 80  # characters before a label at which its context may start
_NO_LABELS = ("$PWD", "${PWD", "-no-pass", "-no-password", "oarding pass", "oarding Pass")
_NO_LABEL = regex(r"PWD=/|(?<![\w-])PASS(?::| ->)|(?<=  )pass\n")  # a folder, a test's verdict, and Python
# Between two letters of a word. An escape ends a word, and a capital begins one.
_WITHIN_WORD = regex(r"(?<!\\.)(?:(?<=[A-Za-z])[a-z]|(?<=[A-Z])[A-Z])")
_INFLECTION = regex(r"[^\W\d_]{1,4}")


class Label(NamedTuple):
    """`end` is past any ending that leaves its meaning as it is, as in `password_hash`."""

    start: int
    end: int
    kind: str  # "password", "code" or "ambiguous", after the lists in `words`
    plural: bool

    def fits(self, value: str) -> bool:
        """Whether a value that is plainly given under this label is a secret."""
        if is_no_value(value):
            return False
        if self.kind == "code":
            return len(value) > 2 and any(map(str.isdigit, value))
        if self.kind == "password":
            return not (self.plural and value.isdigit() and len(value) < 4)
        if self.plural:
            return is_odd(value)
        return len(value) >= (6 if value.isdigit() else 4) and not is_address(value)

    def place(self, start: int, value: str) -> Place:
        return Place(start, start + len(value), self.kind != "ambiguous")


ASSIGNED = (
    rf"(?:{Q}\]?|\*\*|`)?(?:[ ]?\.{{2,40}})?[ \t]{{0,40}}(?::=|=>|->|[:=：＝](?![:=]))(?:\*\*)?[ \t]{{0,40}}"
)
_TYPE = r"(?::[ ]?(?:str|string|bytes|optional\[str\])(?=[ ]?=))?"
_SCHEME = r"(?:(?:bearer|basic|token|digest|negotiate|apikey)[ ])?"
_NUMBER = r"(\d{3,6}(?:[ -]\d{2,6}){1,4})(?![\w-])"
_VALUE = rf"(?:[bru]?(?:{QUOTED})|{_NUMBER}|{BARE})"
_WRAPPED = rf"\w{{0,20}}?(?:md5|sha\d{{0,3}}|crypt|hash|hashpw|password|secretstr|encode)\(b?(?:{QUOTED})"
_WORD = r"[^\s:=,;\"\\<>(){}.]{1,30}(?:\.\w{1,30}){0,3}"
_ENDING = rf"(?:[ _-]?{either(words.SAME)}(?:e?s)?(?![a-z]))?(?:_?\d(?![\w-]))?"
_ABOUT = rf"(?:^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z]))){either(words.ABOUT)}\W*$"

# From the end of a label, and in this order. Each value is plainly given under it.
_SETTING = (
    rf"""{_TYPE}{ASSIGNED}{_SCHEME}(?:{_WRAPPED}|{_VALUE}|{Q}{BARE}|((?:(?=\w){UNSPACED}){{4,30}})(?m:$))"""
)
_GIVEN = (
    rf"[ ](?:(?:is|was|to|of|as)[ :]{{1,2}})?(?:{QUOTED}|\[([^\]\n]{{1,200}})\](?!\())",
    r"""["']?(?:[ ][^<>\n]{0,200})?>(?:<!\[CDATA\[(.{1,4000}?)\]\]>|([^<>\n]{1,4000}))
        </(?!(?:[abp]|h\d|t[dh]|li|div|label|button|span|option)>)""",
    r"::[ ]([\w+/=]{8,4000})(?m:$)",
    rf"(?:{Q})?,?(?:\s|\\n){{1,40}}(?:(?:id|name|class)=\S{{1,40}}[ ])?(?:{Q})?value{ASSIGNED}{_VALUE}",
    rf"(?:{Q})?[ ]?(?:===?|!==?)[ ]?(?:{QUOTED})",
    rf"\([bru]?(?:{QUOTED})(?=\))",
)
_FLAG = regex(r"(?:^|\s)(?:--?(?:[a-z]+[_-]){0,3}|(?:ENV|setx|setenv|set -\w+) \w*)\Z")
_AFTER_FLAG = rf"[ ](?!-){_VALUE}"
# These leave a doubt, so the value must look made up. The first group is what lies between.
_NEAR = (
    rf"((?:[_.-]?[a-z\d]{{1,20}}+){{1,4}}|(?:[ ]\(?{_WORD}\)?){{1,5}}){ASSIGNED}{_SCHEME}{_VALUE}",
    rf"""((?:[ ]{_WORD}){{0,6}}?)[ ](?:{either(words.LINKS)}|[-–—→])(?:[ ](?:now|still|jetzt))?[ :]{{1,2}}
        \*{{0,2}}{_VALUE}""",
    rf"""((?:(?!「){UNSPACED}){{0,10}}+)(?:[ \t|│]{{1,60}}(?:[057][ ])?|(?<={UNSPACED})[:=]?[ ]?)
        \*{{0,2}}{_VALUE}""",
    rf"()(?:{ASSIGNED})(?:\r?\n|\\n)[ \t]{{0,40}}{BARE}(?=[ \r]*(?:\n|\\n|\Z))",
    r"():?(?:</\w{1,9}>[:\s]{0,40}){1,2}(?:<\w{1,9}>){0,2}(?<!<th>)([^<>\s]{1,200})(?=<)",
)
_OWNED = rf"[ ]{either(words.OWNERS)}(?:[ ]{_WORD}){{1,3}}{ASSIGNED}([^\W\d_]{{5,40}})(?=[ \r]*(?:\n|\Z))"
# A sentence in any language that ends with the value.
_SENTENCE = rf"((?:[ ][^\W\d_]{{1,20}}+){{1,6}})[ ]{BARE}(?=[ \r]*(?:\n|\\n|\Z)|(?<=\.)[ ])"
_ARGUMENT = rf"{Q},[ ]?(?:{QUOTED})(?=[ ]?[,)\]])"
_SETTER = rf"(?:(set|put|add|define|env|get)\w{{0,20}}|\w)[ ]?\([ ]?{Q}[\w.-]{{0,40}}\Z"
_SAID = (
    r"(?:[ ]for[ ]\S{1,40})?[ ]is:?[ ]([^\W\d]{5,40})(?<!ed)(?<!ing)(?<!ble)(?<!ly)(?=[.,!]?(?:\n|\Z)|\.[ ])"
)
_MORE_WORDS = r"(?:[ ][^\s:=\"'\\#(|<]{1,30}){1,23}(?=[ \r]*(?:\n|\\n|\Z))"
_KEY_AT_START = regex(r"^[ \t]*[\w.-]*\Z", re.MULTILINE)
_GOES_ON = regex(r",? [^\W\d]++(?![:=])")
_LISTED = rf",[ ]?(?:{QUOTED}|{BARE})"
# These start before a label, and hold @ in its place.
_TYPED = (
    rf"""\b(?:type|fill|input|enter|send_keys|set_value)\w{{0,9}}[ (][^\n]{{0,60}}?@[^\n,]{{0,20}}?
        ["'\]](?:,[ ]?|[ ])(?:["']?(?:text|value)["']?[:=][ ]?)?(?:{QUOTED}|\[([^\]\n]{{1,200}})\])""",
    rf"@{Q}\)\.(?:fill|type|send_?keys)\((?:{QUOTED})",
    rf"\b(?:type|enter|fill)[ ](?:{QUOTED})[ ](?:in|into|as)[ ][^\n]{{0,20}}?@",
    rf"""["'](?:element|field|label|selector)["']:[ ]?["'][^"'\n]{{0,40}}?@[^\n{{}}]{{0,100}}?
        ["'](?:text|value)["']:[ ]?(?:{QUOTED})""",
    rf"""textbox[ ]['"][^'"\n]{{0,30}}@['"][^\n]{{0,40}}?value[:=][ ]?(?:{QUOTED})""",
    r"\blogin[ ]\S{1,60}\s{1,9}@[ ](\S{1,200})(?m:$)",  # .netrc
)
_TYPING = regex("type|fill|input|enter|send_?keys|set_value|element|field|label|selector|textbox|login")
_LINK = r"[ ](?:as|is|als|comme|como)[ ](?:\w{1,5}[ ]){0,2}\Z"
_LINKED = regex(_LINK, re.IGNORECASE)
_AHEAD = rf"""["'`]?([^\s"'`]{{5,60}}?)["'`]?{_LINK}"""
_CALLED = regex(
    r"""[A-Za-z_][\w.]*(?:\((?:[\w.]*[)"',=(\[]|\w*$|[{*-])|\[(?:[a-z_"']|-?\d+[\]:]))""", re.MULTILINE
)
_IDENTIFIER = regex(r"[A-Za-z_]+\d?(?:\.[A-Za-z_]\w*)*")


@cache
def _spellings() -> dict[str, tuple[str, bool]]:
    """Of every label, each with its kind and whether it takes an ending."""
    lists = {"ambiguous": words.AMBIGUOUS, "code": words.CODES, "password": words.PASSWORDS}
    spellings = {}
    for kind, labels in lists.items():
        for label in labels:
            unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", label)).replace("ł", "l")
            for form in (label, unaccented if unaccented.isascii() else label):
                first, *rest = form.removesuffix("*").split()
                for parts in product(*([sign + word for sign in (" ", "_", "-", "")] for word in rest)):
                    spellings[first + "".join(parts)] = kind, label.endswith("*")
    return spellings


@cache
def starts() -> frozenset[str]:
    return frozenset(_spellings())


def labels_in(text: str) -> Iterator[Label]:
    lower = lowered(text)
    return labels_at(text, lower, occurrences(lower, starts()))


def labels_at(text: str, lower: str, found: Starts) -> Iterator[Label]:
    """`lower` is the text as `lowered` gives it."""
    spellings, done = _spellings(), 0
    for start, _, label in sorted([(at, -len(label), label) for at, label in found if label in spellings]):
        if start < done or (len(label) <= _SHORT and _WITHIN_WORD.match(text, start)):
            continue
        kind, is_inflected = spellings[label]
        end = start + len(label)
        if is_inflected and (letters := _INFLECTION.match(lower, end)):
            end = letters.end()
        plural = lower.startswith("s", end) and not text[end + 1 : end + 2].islower()
        end += plural
        if _WITHIN_WORD.match(text, end) or text.endswith(_NO_LABELS, 0, end) or _NO_LABEL.match(text, start):
            continue
        ending, done = compiled(_ENDING).match(text, end), end
        yield Label(start, ending.end() if ending else end, kind, plural)


def places(text: str, lower: str, labels: list[Label]) -> Iterator[Place]:
    done = 0
    for label in labels:
        if label.start >= done:
            for place in _after(text, label):
                if place.end - place.start > _LONG and (rest := _REST.match(text, place.end)):
                    place = place._replace(end=rest.end())
                done = max(done, place.end)
                yield place
            if label.kind != "ambiguous":
                yield from _before(text, lower, label)


def _after(text: str, label: Label) -> Iterator[Place]:
    if found := compiled(_SETTING).match(text, label.end):
        if place := _setting(text, label, found):
            yield place
            yield from _rest_of_list(text, label, found.end())
            yield from _rest_of_line(text, label, place)
        return
    is_flag = text.startswith(" ", label.end) and _FLAG.search(text, max(0, label.start - 30), label.start)
    for pattern in (*_GIVEN, _AFTER_FLAG) if is_flag else _GIVEN:
        if found := compiled(pattern).match(text, label.end):
            start, value, _ = value_of(found)
            if not label.fits(value) or _is_between_strings(value) or _CALLED.match(text, start):
                continue
            is_argument = pattern is _AFTER_FLAG and not value.isupper()  # help names a value in capitals
            if is_argument or _is_meant(text, label, found[0], value):
                yield label.place(start, value)
                return
    yield from _near(text, label)


def _is_meant(text: str, label: Label, given: str, value: str) -> bool:
    """Whether a value that a sentence, a tag or a call puts beside a label is the secret itself."""
    if given.endswith("</") or "value" in given[: given.index(value)].lower():
        return given.count("=") > 0 or "value" in given or not text.endswith(" ", 0, label.start)
    return is_odd(value) or (label.kind != "ambiguous" and not is_address(value) and not value.isupper())


def _is_between_strings(value: str) -> bool:
    """In `input("Password: ") or "x"`, the quote after the label closes a string."""
    return value.startswith((") ", "),", ").", ")\\", "))", ", ", " ")) or value == ")"


def _setting(text: str, label: Label, found: re.Match[str]) -> Place | None:
    start, value, quoted = value_of(found)
    end = start + len(value)
    if quoted:
        return label.place(start, value) if label.fits(value) and not _is_between_strings(value) else None
    if not label.fits(value) or _is_code(text, label, start, value):
        return None
    if text[start - 1] in "\"'" and not is_odd(value):
        return None
    if text[label.start : label.end].lower().startswith("cookie") and "=" in value.rstrip("="):
        return None  # of `Cookie: name=value`, the name is no secret
    if value.isalpha() and not is_odd(value) and text[start - 1] == " " and _GOES_ON.match(text, end):
        if label.kind != "password" or (value.istitle() and value.lower() in words.COMMON):
            return None
        if value.lower() in _spellings():  # as in "passwd: password updated"
            return None
        more = compiled(_MORE_WORDS).match(text, end)
        if more and not is_sentence(more[0]):
            return Place(start, more.end())
        return Place(start, end, sure=False)  # it may be the first word of a sentence
    return label.place(start, value)


def _is_code(text: str, label: Label, start: int, value: str) -> bool:
    """Whether a value without quotes is a call or a variable."""
    if _CALLED.match(text, start, start + 100):
        return True
    if label.kind == "ambiguous" and not is_odd(value) and not re.fullmatch(r"[\w.+/=-]+", value):
        return True
    if not _IDENTIFIER.fullmatch(value) or (is_odd(value) and "." not in value):
        return False
    sign, end = text[label.end : start], start + len(value)
    line = text[max(0, label.start - _REACH) : label.start].rpartition("\n")[2]
    name = re.search(r"\w*\Z", line)[0] + text[label.start : label.end]  # type: ignore[index]
    is_passed = text.startswith((",", ")", "}"), end) and ("=" in sign or sign.startswith(("'", '"')))
    is_member = line.endswith(("self.", "this.", "cls.")) or re.search(r"\b(?:const|let|var) \w*\Z", line)
    if is_passed or is_member or (value == name and " " in sign):
        return True
    if label.kind == "ambiguous":
        is_verdict = name == "pass" and "=" not in sign and bool(line.strip())
        return is_verdict or "= " in sign or "." in value or value[1:] != value[1:].lower()
    return "= " in sign and not name.isupper() and ("." in value or any(labels_in(value)))


def _rest_of_list(text: str, label: Label, at: int) -> Iterator[Place]:
    while label.plural and (found := compiled(_LISTED).match(text, at)):
        start, value, _ = value_of(found)
        if not is_odd(value):
            return
        yield label.place(start, value)
        at = found.end()


def _rest_of_line(text: str, label: Label, first: Place) -> Iterator[Place]:
    """In a file of settings, a value may have spaces. In a shell, a command follows `NAME=value`."""
    key = text[label.start : first.start]
    if label.kind != "password" or (key.isupper() and key.endswith("=")):
        return
    if _KEY_AT_START.search(text, max(0, label.start - _REACH), label.start):
        more = compiled(_MORE_WORDS).match(text, first.end)
        if more and not is_sentence(more[0]) and not more[0].startswith((" -", " /")):
            yield Place(first.start, more.end())


def _near(text: str, label: Label) -> Iterator[Place]:
    for pattern in _NEAR:
        if found := compiled(pattern).match(text, label.end):
            start, value, quoted = value_of(found)
            value = value if quoted else value.removesuffix("**")
            is_cited = quoted and text[found.end() - 1] in "”»」"  # in quotes that no program uses
            is_secret = _looks_secret(label, value, quoted, near=is_cited or not found[1])
            if is_secret and not is_about(found[1]) and not _CALLED.match(value):
                yield label.place(start, value)
                yield from _rest_of_list(text, label, found.end())
                return
    if label.kind == "password":
        yield from _in_sentence(text, label)
    if found := compiled(_ARGUMENT).match(text, label.end):
        start, value, _ = value_of(found)
        call = compiled(_SETTER).search(text, max(0, label.start - _REACH), label.start)
        is_set = label.kind != "ambiguous" and (text.endswith("--", 0, label.start) or (call and call[1]))
        if label.fits(value) and (is_set or (call and is_odd(value))):
            yield label.place(start, value)


def _in_sentence(text: str, label: Label) -> Iterator[Place]:
    if (found := compiled(_SENTENCE).match(text, label.end)) and not is_about(found[1]):
        start, value, _ = value_of(found)
        may_be_owner = any(word in words.OWNERS for word in found[1].lower().split())
        if is_odd(value) and is_mixed(value) and (not may_be_owner or re.search("[!@#$%*]", value)):
            yield label.place(start, value)
    if (found := compiled(_OWNED).match(text, label.end)) and label.fits(found[1]):
        yield Place(*found.span(1), sure=False)
    found = compiled(_SAID).match(text, label.end)
    if found and text[label.start : label.end].lower() == "password" and label.fits(found[1]):
        yield Place(*found.span(1))


def _looks_secret(label: Label, value: str, quoted: bool, near: bool) -> bool:
    if label.kind == "ambiguous":
        is_long = len(value) >= (6 if near else 12)
        return is_long and is_mixed(value) and is_odd(value) and "=" not in value[:-2]
    if re.fullmatch(r"\d[\d -]{2,}", value) and not re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        return label.kind == "code" or (near and len(value) > 4)
    if label.kind == "code":
        return is_odd(value) and is_mixed(value)
    is_joined = near and "_" in value and value.islower() and not any(labels_in(value))
    return is_odd(value) or ((is_joined or (quoted and near)) and label.fits(value) and not is_address(value))


def _before(text: str, lower: str, label: Label) -> Iterator[Place]:
    first = max(0, label.start - _REACH)
    is_linked = _LINKED.search(text, max(0, label.start - 20), label.start)
    ahead = compiled(_AHEAD).search(text, first, label.start) if is_linked else None
    if ahead and is_odd(ahead[1]) and is_mixed(ahead[1]):
        yield Place(*ahead.span(1))
    if not _TYPING.search(lower, first, label.end + 15):
        return
    # One sign takes the label's place, so that the patterns need not know every label.
    around = text[first : label.start].replace("@", "_") + "@" + text[label.end : label.end + 600]
    for pattern in _TYPED:
        if found := compiled(f"[^@]*?{pattern}").match(around):
            start, value, _ = value_of(found)
            if label.fits(value):
                if start > label.start - first:  # past the sign, which is shorter than the label
                    start += label.end - label.start - 1
                yield label.place(first + start, value)


def is_about(name: str) -> bool:
    """Whether a name ends in a word for something about a secret, such as its file or its date."""
    return bool(compiled(_ABOUT).search(name))
