"""Threads to episodes. Steps that a resumed or forked session repeats count once, across all files."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from eelma.endings import lost_to
from eelma.episode import Step
from eelma.lazy import regex
from eelma.readers.chat.fold import START, Seen, Turn, fold
from eelma.readers.chat.labels import SESSION, describe, label
from eelma.readers.draft import NO_REPLY, Attempt, Draft, Piece
from eelma.readers.notes import Notes
from eelma.readers.sessions.thread import Round, Thread
from eelma.readers.sessions.transcript import Transcript
from eelma.readers.values import as_name, as_reward, as_text, first, present

# The files of an OpenHands evaluation.
_OUTPUT = regex(r"output(_errors|\.critic_attempt_(\d+)|\.with_completions)?\.jsonl")
_VERDICTS = ("report.resolved", "test_result.report.resolved", "test_result.score")
_WITH_KEYS = ("llm_config", "llm")  # settings in the metadata of OpenHands' evaluations, API keys included


class ModelCall(NamedTuple):
    """What is known of a step besides its text. Both digests are None in a log without ids."""

    opened: str | None  # the same in every copy, even one that was made before the results came
    identity: str | None  # the same in every copy that has the same results
    model: str | None
    prompt: str  # what the user said just before it


@dataclass(slots=True)
class Conversation:
    """A thread as steps, with one model call for each step that has an action."""

    draft: Draft
    calls: list[ModelCall]
    assistant: str
    subagent: bool
    parent: str | None
    may_repeat: bool
    began: str
    awaits_results: bool

    def agent(self) -> str | None:
        """The model that made most of the steps."""
        models = Counter(call.model for call in self.calls if call.model)
        name = self.draft.agent or next((model for model, _ in models.most_common(1)), None)
        return f"{name} subagent" if name and self.subagent else name

    def after(self, shared: int) -> "Conversation":
        """Without the first steps. A subagent that is given its parent's history has a goal of its own."""
        steps, goal = list(self.draft.steps[shared:]), self.draft.goal
        if self.subagent and 0 < shared < len(self.calls) and (prompt := self.calls[shared].prompt):
            steps[0], goal = replace(steps[0], observation=START), prompt
        return replace(self, draft=replace(self.draft, steps=steps, goal=goal), calls=self.calls[shared:])


def conversation(thread: Thread, transcript: Transcript) -> Conversation:
    opening, rounds, rewound = thread.rounds()
    if rewound:
        transcript.notes.warn("branches", "steps that were rewound are left out.", rewound)
    turns: list[Turn] = [*opening]
    for each in rounds:
        turns += each.acts
        turns += each.seen
    steps, goal = fold(turns, goal_first=False)
    return Conversation(
        Draft(
            steps, thread.source, id=thread.id, goal=goal or thread.goal, skip=thread.skip, lost=thread.lost
        ),
        list(_model_calls(opening, rounds, steps)),
        transcript.assistant,
        thread.subagent,
        thread.parent,
        thread.may_repeat,
        thread.began,
        awaits_results=bool(rounds) and rounds[-1].awaits_results(),
    )


def _model_calls(before: list[Seen], rounds: list[Round], steps: list[Step]) -> Iterator[ModelCall]:
    """Ids alone do not do, as some writers count from 1 in every session."""
    identity = None
    for each, step in zip(rounds, steps, strict=False):
        prompt = "\n".join(seen.text for seen in before if not seen.result)
        stamp = each.stamp or identity  # a reply without an id is known by the step before it
        identity = opened = stamp and _digest(stamp, prompt, step.action or "")
        if opened and (results := sorted(seen.text for seen in each.seen if seen.result)):
            identity = _digest(opened, *results)
        yield ModelCall(opened, identity, each.model, prompt)
        before = each.seen


def _digest(*texts: str) -> str:
    return hashlib.blake2b("\0".join(texts).encode(errors="surrogatepass"), digest_size=12).hexdigest()


def pieces(transcript: Transcript, holder: dict[str, Any] | None = None) -> Iterator[Piece | Draft]:
    """`holder` is the record around the rows, which may give the run's id, task, model and reward."""
    threads, found = transcript.threads(), []
    for thread in [thread for thread in threads if thread.last_turns()] or threads[:1]:
        found.append(conversation(thread, transcript))
        _label(found[-1], holder or {}, transcript.fields.get(thread, {}), transcript.notes)
        transcript.notes.keep(found[-1].draft)
    if holder and "instance_id" in holder:  # a whole run, which resumes no other
        yield from (_evaluated(draft, holder) for draft in _join(found, transcript.notes))
    else:
        yield from (Piece(each, _join, across_files=True) for each in found)


def _evaluated(draft: Draft, run: dict[str, Any]) -> Draft:
    """OpenHands keeps every attempt at a task, and copies the one that counts to output.jsonl."""
    path = Path(draft.source.file).absolute()
    model = as_name(first(run, *(f"metadata.{key}.model" for key in _WITH_KEYS)))
    if name := _OUTPUT.match(path.name):
        rank = not name[1], name[1] == "_errors", int(name[2] or 0)
        draft.attempt, draft.job = Attempt(path.parent / as_text(draft.task), rank), path.parent
    if not draft.is_subagent:
        draft.lost = lost_to(run.get("error")) if run.get("error") else draft.lost
        draft.owner = model and (path.parent, model)
        draft.graded_by = None if draft.reward is None else "the evaluation's result"
    if draft.skip and not model:  # the record of a run that never started may lack the metadata
        draft.agent = None
    return draft


def _label(found: Conversation, holder: dict[str, Any], fields: dict[str, Any], notes: Notes) -> None:
    draft, fields = found.draft, fields | holder
    describe(draft, fields, notes)
    draft.agent = label(fields, "agent", "agent_name")
    draft.metadata = {key: value for key, value in draft.metadata.items() if key not in _WITH_KEYS}
    model = as_name(first(holder, *(f"metadata.{key}.model" for key in _WITH_KEYS))) or label(holder, "model")
    found.calls = [call._replace(model=call.model or model) for call in found.calls]
    draft.agent = draft.agent or (None if found.calls else model)
    draft.settings = {}
    if found.subagent:
        draft.reward = None
        return
    draft.id = draft.id or label(holder, *SESSION, "id")
    if draft.reward is None and isinstance(verdict := first(holder, *_VERDICTS), int | float):
        draft.reward = as_reward(verdict)


def _join(found: list[Conversation], notes: Notes) -> Iterator[Draft]:
    """Originals come first, and keep their steps. A copy goes on from the end of one, or branches off."""
    homes: dict[str | None, list[Conversation]] = {}
    kept: dict[int, Conversation] = {}
    agents = {each.draft.id: each.agent() for each in found}
    for n, each in sorted(enumerate(found), key=lambda pair: _age(pair[1])):
        shared, home = _shared(each, homes)
        own = each.after(shared) if shared else each
        if home is not None:
            message = "a session repeats steps of the one that it resumes or forks, and they count once."
            notes.warn("duplicate", message, each.draft.source.file)
        if home is not None and _goes_on(home, each, shared):
            own = home
        elif own.calls or not shared:
            kept[n] = own
        notes.keep(own.draft)
        for call in each.calls[max(shared - (own is home), 0) :]:
            for digest in {call.opened, call.identity} - {None}:
                homes.setdefault(digest, []).append(own)
    for _, each in sorted(kept.items()):
        yield _finished(each, agents.get(each.parent) if each.parent else None, notes)


def _age(each: Conversation) -> tuple[bool, bool, str, int]:
    return each.subagent, each.may_repeat, each.began, -len(each.draft.steps)


def _shared(
    each: Conversation, homes: dict[str | None, list[Conversation]]
) -> tuple[int, Conversation | None]:
    """How many steps at the start are known, and the episode that has the last of them."""
    shared, home = 0, None
    for call in each.calls:
        others = (other for other in homes.get(call.identity, ()) if _are_related(each, other))
        alike = (other for other in homes.get(call.opened, ()) if _are_related(each, other))
        cut = (other for other in alike if _ends_within(each, call) or _ends_within(other, call))
        if (other := next(chain(others, cut), None)) is None:
            break
        shared, home = shared + 1, other
    return shared, home


def _ends_within(each: Conversation, call: ModelCall) -> bool:
    """Whether it stops at this call, before all of the results came."""
    return each.awaits_results and each.calls[-1].opened == call.opened


def _are_related(one: Conversation, other: Conversation) -> bool:
    return one.may_repeat or other.may_repeat or one.draft.id == other.draft.id


def _goes_on(home: Conversation, each: Conversation, shared: int) -> bool:
    """Lengthen `home` if the other takes up where it ends."""
    last = len(home.calls) - 1
    if home.calls[last].opened != each.calls[shared - 1].opened or home.subagent != each.subagent:
        return False
    rest = each.draft.steps[shared:]
    is_longer = len(each.calls) > shared or len(rest) >= len(home.draft.steps) - last
    if not is_longer or (each.subagent and each.draft.id != home.draft.id):
        return False
    joint = replace(each.draft.steps[shared - 1], observation=home.draft.steps[last].observation)
    home.draft.steps, home.draft.id = [*home.draft.steps[:last], joint, *rest], each.draft.id
    home.draft.lost = each.draft.lost
    home.calls, home.awaits_results = home.calls[:last] + each.calls[shared - 1 :], each.awaits_results
    return True


def _finished(each: Conversation, parent: str | None, notes: Notes) -> Draft:
    draft, models = each.draft, list(dict.fromkeys(call.model for call in each.calls if call.model))
    draft.agent = each.agent()
    draft.metadata |= present(subagent_of=parent, parent=each.parent)
    if len(models) > 1:
        draft.metadata["models"] = models
        message = "the model changed within the session, which counts for the one that made most steps."
        notes.warn("several-models", message, draft.source)
    if not each.calls:
        draft.skip = draft.skip or (NO_REPLY if draft.goal else "no prompt and no reply")
        draft.cause = "lost" if draft.goal or draft.task else "aside"
    if draft.skip:
        draft.agent = draft.agent or each.assistant
    elif draft.agent:
        draft.settings |= {"assistant": each.assistant, "model": draft.agent}
    return draft
