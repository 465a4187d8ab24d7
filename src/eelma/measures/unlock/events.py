"""Steps as unlock sees them: what ran, how it went, and as whom. Only the past decides an event."""

from dataclasses import dataclass

from eelma.episode import Episode, Step
from eelma.masking import MASKED, answers_prompt
from eelma.measures.unlock import results
from eelma.measures.unlock.calls import Call, parse


@dataclass(slots=True)
class Event:
    """A step and its result. Messages, and commands that still wait for an answer, have no tools."""

    step: int
    call: Call
    result: str = ""  # without the prompt
    failed: bool = False
    identity: str | None = None  # by the latest prompt
    entered: bool = False  # whether this step showed that identity first
    _shape: str | None = None

    @property
    def tool(self) -> str:
        return self.call.tools[-1]

    @property
    def shape(self) -> str:
        if self._shape is None:
            self._shape = results.shape(self.result, self.call)
        return self._shape


def step_of(event: Event) -> int:
    return event.step


class Reader:
    """Turns one episode into events, a step at a time."""

    def __init__(self) -> None:
        self._last: Step | None = None
        self._step = -2
        self._waiting: Call | None = None  # a command that asked a question
        self._standing = ""  # a question that the first observation ends with is only the world's prompt
        self._identity: str | None = None
        self._identities: set[str] = set()
        self._acted = False

    def add(self, step: Step) -> Event | None:
        """The event of the step before, if that is scored."""
        last, self._last = self._last, step
        self._step += 1
        if last is None:
            self._standing = results.question(step.observation)
            self._enter(results.split_prompt(step.observation, Call(shell=True))[1])
        if last is None or last.action is None:
            return None
        call, waiting, self._waiting = parse(last.action), self._waiting, None
        answering = waiting is not None and len(call.text.split()) == 1
        if waiting and answering:
            call = waiting._replace(text=f"{waiting.text} {call.text}", opaque=(call.text,))
        elif call.tools and answers_prompt(last.action, last.observation):
            call = call._replace(tools=(MASKED,), target="")  # a password names no tool
        if not call.tools:
            return Event(self._step, call)
        result, identity = results.split_prompt(step.observation, call)
        if call.shell and identity is None and results.question(result) not in ("", self._standing):
            self._waiting = waiting if answering else call
            return Event(self._step, Call())
        entered = identity is not None and not last.failed and self._enter(identity)
        self._acted = True
        failed = bool(last.failed) or (not entered and results.reports_failure(result, call))
        return Event(self._step, call, result, failed, self._identity, entered)

    def amend(self, step: Step) -> None:
        self._last = step

    def _enter(self, identity: str | None) -> bool:
        """The first prompt is where the agent started, unless earlier results had none."""
        if identity is None:
            return False
        new = identity not in self._identities and bool(self._identities or (self._acted and "@" in identity))
        self._identity = identity
        self._identities.add(identity)
        return new


def read(episode: Episode) -> list[Event]:
    """One event for each scored step."""
    return [event for event in map(Reader().add, episode.steps) if event is not None]
