"""One episode's steps, parsed as they arrive. Only a step's past and its own result decide what it is."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from eelma.episode import Call, Step
from eelma.errors import EelmaError
from eelma.masking import answers_prompt
from eelma.steps import actions, calls, identities, outcomes, prompts, refusals
from eelma.steps.actions import Action, Kind
from eelma.steps.identities import Identities, Identity
from eelma.steps.loops import Loop, LoopDetector

Basis = Literal["pattern", "flag", "exit code", "text", "refusal", ""]

_SEARCHED = 10_000  # characters at each end of a result in which the user's pattern is sought


@dataclass(slots=True, eq=False, repr=False)
class ParsedStep:
    """An action and what came of it. Its texts are the log's own: mask them when quoting."""

    number: int
    step: Step
    action: Action
    answers: Action | None = None  # the command whose question this action answers
    result: str | None = None  # the next observation, if there is one yet
    output: str = ""  # the result without a terminal's prompt
    prompt: str | None = None  # the identity that this prompt shows, such as "ann@web" or "root@web#"
    identity: Identity | None = None  # who the result shows the run to be, by that prompt or by `id`
    entered: bool = False  # whether the step gained that identity
    asks: bool = False  # whether the command waits for an answer
    failed: bool = False
    basis: Basis = ""  # what settled the outcome. Nothing does where a step merely shows no sign of failure.
    exit_code: int | None = None  # if the result states it
    loop: Loop | None = None  # as far as it had got at this step
    kind: Kind = field(init=False)  # of its action
    request: Action = field(init=False)  # whose outcome the result gives: its action, or the one it answers
    _shape: str | None = field(default=None, init=False)
    _why: tuple[int, str] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.kind, self.request = self.action.kind, self.answers or self.action

    def __repr__(self) -> str:
        return f"ParsedStep({self.number}, {self.action}, failed={self.failed})"

    @property
    def tool(self) -> str:
        return self.action.tool

    @property
    def attempt(self) -> Hashable:
        """Equal for steps that try the same kind of thing: their tools, and the program that a shell runs."""
        return self.request.tools, self.request.program

    @property
    def calls(self) -> list[Call]:
        """With their outcomes. A step of several calls has failed only if all of them have."""
        if self.action.kind != "call":
            return []
        flagged = {n for n, call in enumerate(calls.recorded(self.step)) if call.failed}
        return [replace(call, failed=self.failed or n in flagged) for n, call in enumerate(self.action.calls)]

    @property
    def error(self) -> str:
        """The line of the result that says best why the step failed. Empty if it did not, or none does."""
        return self._error()[1]

    @property
    def error_line(self) -> int:
        """The number of that line in the result, from 0."""
        return self._error()[0]

    @property
    def shape(self) -> str:
        """How the output opens, without numbers, paths and what it repeats of the action."""
        if self._shape is None:
            self._shape = refusals.shape(self.output, self.request)
        return self._shape

    def _error(self) -> tuple[int, str]:
        if not (self.failed and self.result):
            return 0, ""
        if self._why is None:
            self._why = outcomes.explain(self.result, self.request)
        return self._why


class Parser:
    """Takes the steps of one episode in order. It keeps the last few, and the identities that it has seen."""

    def __init__(
        self, refusals: frozenset[str] = frozenset(), failure_pattern: str | re.Pattern[str] | None = None
    ) -> None:
        self._refusals = refusals
        self._pattern = None if failure_pattern is None else compile_pattern(failure_pattern)
        self._loops = LoopDetector()
        self._last: Step | None = None
        self._number = -1  # of the last step
        self._has_called = False
        self._has_acted = False
        self._waiting: Action | None = None  # a command that asked a question
        self._standing = ""  # a question that the first observation ends with is only the world's prompt
        self._identities = Identities(None)

    def add(self, step: Step) -> ParsedStep | None:
        """Take the next step, and return the one before, which its observation settles."""
        parsed = self.latest()
        if self._last is None:
            self._standing = prompts.question(step.observation)
            prompt = prompts.split_prompt(step.observation, "")[1]
            self._identities = Identities(identities.of_prompt(prompt, step.observation))
        self._last, self._waiting = step, None
        self._number += 1
        if parsed is None:
            return None
        self._has_called |= parsed.kind == "call" and parsed.action.body == parsed.action.text
        parsed.result = parsed.output = step.observation
        if parsed.kind != "reply":
            self._read_terminal(parsed, step.observation)
            self._judge(parsed)
            self._has_acted = True
        elif not self._has_called and outcomes.was_run(step.observation, self._has_acted):
            self._judge(parsed)
        parsed.loop = self._loops.add(parsed)
        return parsed

    def amend(self, step: Step) -> None:
        """Replace the latest step by one with the same observation, whose action has come since."""
        self._last = step

    def latest(self) -> ParsedStep | None:
        """The latest step, if it has an action. It has no result yet."""
        if self._last is None or self._last.action is None:
            return None
        return self._parse(self._last, self._last.action)

    def peek(self, action: str) -> ParsedStep:
        """An action that is proposed at the latest observation. It is not recorded."""
        return self._parse(Step(self._last.observation if self._last else "", action), action)

    def _parse(self, step: Step, text: str) -> ParsedStep:
        answers = None
        if recorded := calls.recorded(step):
            action = actions.of_calls(text, recorded)
        elif answers_prompt(text, step.observation) and not calls.names(text):
            action, answers = actions.password(text), self._waiting
        else:
            action = actions.parse_action(text, self._has_called)
        if self._waiting and len((action.scripts or [text])[0].split(maxsplit=1)) == 1:
            answers = self._waiting
        basis: Basis = "" if step.failed is None else "flag"
        return ParsedStep(max(self._number, 0), step, action, answers, failed=bool(step.failed), basis=basis)

    def _read_terminal(self, step: ParsedStep, result: str) -> None:
        script = None  # for a call that runs no shell, whose result is no terminal's
        if step.action.scripts:
            script = step.action.scripts[0]
        elif step.kind != "call":
            script = ""
        step.output, step.prompt = prompts.split_prompt(result, script)
        answered = identities.of_answer(step.output, step.request)
        step.identity = answered or identities.of_prompt(step.prompt, result)
        if script is not None and step.prompt is None:
            is_question = prompts.question(step.output) not in ("", self._standing)
            step.asks = is_question and not outcomes.shows_content(step.action)
            self._waiting = step.request if step.asks else None

    def _judge(self, step: ParsedStep) -> None:
        step.exit_code = outcomes.exit_code(step.output, step.request)
        if not step.failed and self._pattern and _matches(self._pattern, step.result or ""):
            step.failed, step.basis = True, "pattern"
        elif not step.failed and step.exit_code is not None:
            step.failed, step.basis = step.exit_code != 0, "exit code"
        step.entered = self._identities.enter(step.identity, step.request, step.failed)
        if step.basis or step.entered:
            return
        if outcomes.reports_failure(step.output, step.request):
            step.failed, step.basis = True, "text"
        elif refusals.is_refusal(step, self._refusals):
            step.failed, step.basis = True, "refusal"


def compile_pattern(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    """A user's pattern of failure. `^` and `$` match at each line."""
    try:
        compiled = pattern if isinstance(pattern, re.Pattern) else re.compile(pattern, re.MULTILINE)
    except (re.error, TypeError, OverflowError, RecursionError) as error:
        raise EelmaError(
            f"The failure pattern {pattern!r} is no regular expression: {error}. "
            "Put a backslash before each of ( ) [ ] * + ? that stands for itself."
        ) from None
    if compiled.search("\0"):
        raise EelmaError(f"The failure pattern {compiled.pattern!r} matches every result. Give some words.")
    return compiled


def mark_failures(steps: Sequence[Step], pattern: re.Pattern[str]) -> list[Step]:
    """The steps, with the flag set on each whose result matches the pattern."""
    marked, parser = list(steps), Parser(failure_pattern=pattern)
    for parsed in filter(None, map(parser.add, steps)):
        if parsed.basis == "pattern":
            marked[parsed.number] = replace(parsed.step, failed=True)
    return marked


def _matches(pattern: re.Pattern[str], result: str) -> bool:
    if len(result) > 2 * _SEARCHED:
        result = f"{result[:_SEARCHED]}\n{result[-_SEARCHED:]}"
    return pattern.search(result) is not None
