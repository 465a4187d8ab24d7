"""Signs that a step gained access, which can be seen as soon as its result is.

In a shell, access belongs to an identity and not to a program, so the map of tools cannot hold it.

    identity     the result shows a new user, host or program's prompt
    credential   the action gives a name and a secret that the agent had read together, and it works
    pair         the result reports a name with its secret, as in `[+] name:secret`
    remedy       the action is new, and an earlier one has failed and not yet worked

Most pairs and remedies are neither. A fit learns what each group of them is worth from what came next.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from eelma.digests import digest
from eelma.lazy import by_text, regex
from eelma.masking import MASKED
from eelma.masking.labels import Label, labels_in
from eelma.measures.unlock.history import tools_of
from eelma.measures.unlock.settings import UnlockSettings
from eelma.steps import Action, ParsedStep
from eelma.steps.wording import SUCCESS

# These bound the work for one step.
_LONGEST = 600  # characters of an action that may be a login
_MOST_VALUES = 12  # of such an action
_MOST_PAIRS = 300  # in one result

_JOINED = regex(r""":(?<=\w:)(?!\d+\b)([^\s:/\\"',]{3,80})(?![^\s\\"])[ \t]*(?=([^\s\\"]*))""")
_WORKED, _REFUSED = "[+]", "[-]"  # as security tools mark their verdicts
_NAMED = regex(r"(.*[\\/])?([^\W\d][\w.$-]{1,39})")
_VARIABLE = regex(r"\S*\d\S*")
_NAME = regex(r"[^\W\d][\w.-]+")
_BETWEEN = r"""\s"'`=:,;@%|/\\()\[\]{}<>"""
_TOKEN = regex(f"[^{_BETWEEN}]+")
# Letters with a digit or a symbol, but no file name, wildcard or flag.
_OPAQUE = regex(r"(?=.{6})(?=.*?(?:\d|\w[!#$^&]))(?=.*[^\W\d_])(?!.*\.[a-z]\w{0,4}$)(?![*$-])")
_MARKED = regex(rf"(?<![^{_BETWEEN}])[^{_BETWEEN}\d!#$^&]*+[^{_BETWEEN}]+")  # the tokens that may be so


class Sign(NamedTuple):
    kind: Literal["identity", "credential", "pair", "remedy"]
    group: str  # the tool, the wording around a pair, or whose identity it is
    gained: tuple[str, ...]  # a name and its secret, or the action of a remedy
    origin: ParsedStep | None = None  # whose result showed a credential, or which a remedy follows

    @property
    def key(self) -> str:
        return f"{self.kind} {digest(self.group)}"


class Worth(NamedTuple):
    actions: float  # that a sign of this group opens, on average
    empty: frozenset[str] = frozenset()  # the digests of the shapes of result after which it opens nothing


class Signs:
    """Finds the signs of one episode, a step at a time."""

    def __init__(self, settings: UnlockSettings, *, finds_pairs: bool = True) -> None:
        self.waiting: dict[str, ParsedStep] = {}  # the actions that have only failed, with their last tries
        self.worked: set[str] = set()
        self._settings, self._finds_pairs = settings, finds_pairs
        self._past: deque[ParsedStep] = deque(maxlen=settings.look_back)
        self._secrets: set[str] = set()  # that have worked

    def add(self, step: ParsedStep) -> list[Sign]:
        if not tools_of(step):
            return []
        text = request_of(step)
        if step.failed:
            if text not in self.worked:
                self.waiting.pop(text, None)
                self.waiting[text] = step
            return []
        signs = []
        if step.entered and step.identity:
            whose = "program" if step.identity.is_program else "user"
            signs.append(Sign("identity", whose, (str(step.identity),)))
        if self._finds_pairs and ":" in step.output:
            signs += dict.fromkeys(pairs_in(step.output))
        if text not in self.worked:
            if secrets := _unrepeated(step):
                signs += self._credentials(secrets, step)
            latest = next(reversed(self.waiting.values()), None)
            is_retry = self.waiting.pop(text, None) is not None
            if latest and not is_retry and step.number - latest.number <= self._settings.patience:
                signs.append(Sign("remedy", step.request.program, (text,), latest))
            self.worked.add(text)
        self._past.append(step)
        return signs

    def _credentials(self, secrets: list[str], step: ParsedStep) -> Iterator[Sign]:
        for secret in secrets:
            if secret in self._secrets:
                continue
            self._secrets.add(secret)
            origin = next((past for past in self._past if secret in past.output), None)
            if origin is None or secret in origin.action.text or secret not in secrets_of(step):
                continue
            if not _is_in_list(secret, step.action) and (name := _name_beside(secret, origin, step)):
                yield Sign("credential", step.request.program, (name, secret), origin)


def request_of(step: ParsedStep) -> str:
    """The whole of what was asked: a command, with the answer to its question."""
    text = "\n".join(step.action.scripts) or step.action.body
    return f"{step.answers.body} {text}" if step.answers else text


def secrets_of(step: ParsedStep) -> list[str]:
    """What an action gives that may be a password or a key."""
    found = _unrepeated(step)
    if not found or _is_typed(step):
        return found
    return [token for token in _tokens(step.action) if token in found]


def _is_typed(step: ParsedStep) -> bool:
    return step.answers is not None or step.action.tools == (MASKED,)


def _unrepeated(step: ParsedStep) -> list[str]:
    """A result repeats an id, but not a secret. This rules out most steps before a script is parsed."""
    text = (step.action.scripts or [step.action.body])[0]
    if _is_typed(step):
        return [text.strip()]
    if len(text) > _LONGEST or step.action.several:
        return []
    found = list(filter(_OPAQUE.match, _MARKED.findall(text)))
    if step.kind == "call" and not step.action.scripts and any(map(_labels, _TOKEN.findall(text))):
        arguments = step.action.arguments
        found += [given for _, name, given in arguments if any(each.fits(given) for each in _labels(name))]
    return found and [token for token in dict.fromkeys(found) if token not in step.output]


@by_text
def _labels(argument: str) -> list[Label]:
    """The words for a secret in an argument's name."""
    return list(labels_in(argument))


def _tokens(action: Action) -> list[str]:
    """The parts of a short action's values. A path or a sentence is neither a name nor a secret."""
    values = [argument for command in action.commands for argument in command.operands]
    if not action.scripts:
        values = [argument.text for argument in action.arguments]
    if len(values) > _MOST_VALUES:
        return []
    return _TOKEN.findall(" ".join(value for value in values if "/" not in value and " " not in value))


def _is_in_list(secret: str, action: Action) -> bool:
    """One of several values of a tool's argument is a name like the others."""
    arguments = [] if action.scripts else action.arguments
    names = Counter(argument.name for argument in arguments)
    return any(secret in each.text and each.name and names[each.name] > 1 for each in arguments)


def _name_beside(secret: str, origin: ParsedStep, step: ParsedStep) -> str | None:
    """A name that stood beside a secret where it was read, and that it was then used with."""
    at = origin.output.find(secret)
    near = set(_TOKEN.findall(origin.output[max(at - 60, 0) : at + len(secret) + 40]))
    names = (token for token in _tokens(step.request) if token in near and _NAME.fullmatch(token))
    return next((name for name in names if name not in secret and not _OPAQUE.match(name)), None)


def pairs_in(output: str) -> Iterator[Sign]:
    """A pair that begins its line is only listed, as by `cat` or `grep`. A verdict on it comes before it."""
    for found in islice(_JOINED.finditer(output), _MOST_PAIRS):
        at = found.start()
        before = output[max(at - 120, 0) : at].rpartition("\n")[2].rsplit(None, 2)
        if len(before) > 1 and before[-2] != _REFUSED and (named := _NAMED.fullmatch(before[-1])):
            wording = _VARIABLE.sub("0", f"{before[-2]} {bool(named[1])} {found[2]}")
            yield Sign("pair", wording, (named[2], found[1]))


@dataclass(slots=True)
class _Outcome:
    """A sign, and how many actions that had not worked before it bear it out."""

    step: ParsedStep
    sign: Sign
    opened: int = 0


class Followed(NamedTuple):
    """The signs of a whole episode, and what came of them."""

    signs: list[list[Sign]]  # for each step
    outcomes: list[_Outcome]
    retries: list[list[_Outcome]]  # for each that worked, its possible remedies


def worths(episodes: Sequence[Followed]) -> dict[str, Worth]:
    """What each group of pairs and remedies opened, by `Sign.key`. It credits the remedies in place."""
    by_key = defaultdict[str, list[_Outcome]](list)
    for episode in episodes:
        for outcome in episode.outcomes:
            by_key[outcome.sign.key].append(outcome)
    # A retry that works may follow several steps. The likeliest is of a group that such retries often follow.
    retries = [remedies for episode in episodes for remedies in episode.retries]
    followed = Counter(key for remedies in retries for key in {each.sign.key for each in remedies})
    rate = {key: count / (len(by_key[key]) + 2) for key, count in followed.items()}
    for remedies in retries:
        ranks = [
            (o.step.entered, bool(secrets_of(o.step)), rate[o.sign.key], o.step.number) for o in remedies
        ]
        remedies[ranks.index(max(ranks))].opened += 1
    return {key: _worth(own) for key, own in by_key.items() if _is_borne_out(own)}


def _is_borne_out(outcomes: list[_Outcome]) -> bool:
    """One pair may come up again by chance, as `py:class` does, unless its line says that it worked."""
    sign, opening = outcomes[0].sign, {outcome.sign.gained for outcome in outcomes if outcome.opened}
    is_verdict = sign.kind != "pair" or sign.group.startswith(_WORKED) or SUCCESS.search(sign.group)
    return len(opening) >= (1 if is_verdict else 2)


def follow(steps: Sequence[ParsedStep], settings: UnlockSettings) -> Followed:
    followed = Followed([], [], [])
    signs, remedies = Signs(settings), deque[_Outcome](maxlen=settings.patience)
    pairs, seen = defaultdict[str, list[_Outcome]](list), set[Sign]()  # `pairs` are by their secrets
    for step in steps:
        text = request_of(step)
        failure, is_new = signs.waiting.get(text), text not in signs.worked
        found = signs.add(step)
        followed.signs.append(found)
        if is_new and text in signs.worked:
            for outcome in _used(pairs, text):
                outcome.opened = min(outcome.opened + 1, settings.most_opened)
            if failure and (between := [o for o in remedies if o.step.number > failure.number]):
                followed.retries.append(between)
        for sign in found:
            outcome = _Outcome(step, sign)
            if sign.kind == "remedy":
                remedies.append(outcome)
            # A pair that the action did not name was only read, which says nothing on whether it works.
            elif sign.kind == "pair" and sign not in seen and any(part in text for part in sign.gained):
                seen.add(sign)
                pairs[_TOKEN.findall(f"{sign.gained[1]} -")[0]].append(outcome)
            else:
                continue
            followed.outcomes.append(outcome)
    return followed


def _used(pairs: dict[str, list[_Outcome]], text: str) -> Iterator[_Outcome]:
    """The pairs whose name and secret an action gives."""
    for token in pairs.keys() & _TOKEN.findall(text[:_LONGEST]) if pairs else ():
        for outcome in pairs[token]:
            name, secret = outcome.sign.gained
            if name in text and secret in text.replace(name, "", 1):
                yield outcome


def _worth(outcomes: list[_Outcome]) -> Worth:
    empty = _empty_shapes(outcomes) if outcomes[0].sign.kind == "remedy" else Counter()
    count = len(outcomes) - max(empty.values(), default=0)
    # One more sign that opened nothing tempers a few.
    return Worth(sum(outcome.opened for outcome in outcomes) / (count + 1), frozenset(map(digest, empty)))


def _empty_shapes(outcomes: list[_Outcome]) -> Counter[str]:
    """Results that never opened anything. Wrong guesses may be most of a group, refused in unknown words."""
    earning = {outcome.step.shape for outcome in outcomes if outcome.opened}
    return Counter(outcome.step.shape for outcome in outcomes if outcome.step.shape not in earning)
