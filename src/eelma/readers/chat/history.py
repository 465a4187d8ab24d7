"""Logs with one record per model call, each of which repeats the conversation so far, to episodes.

Every call is folded on its own and then linked to the call that it continues. An episode is a chain of
such links, so that a step counts once however often it was sent.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import pairwise

from eelma.episode import Source, Step, actionless
from eelma.readers.chat.fold import START, Act, Turn, fold
from eelma.readers.draft import NO_REPLY, Draft
from eelma.readers.notes import Notes

# What OpenInference, LiteLLM and masking hooks put in place of content.
HIDDEN = ("__REDACTED__", "redacted-by-litellm", "[REDACTED]", "<redacted>")
_CHAINED = 0.9  # the share of conversations that must continue another for a log to be one of requests


@dataclass(slots=True, eq=False)
class Exchange:
    """One model call: its prompt and its reply as a draft, and whatever ties it to other calls."""

    draft: Draft
    _: KW_ONLY
    replies: int  # how many of the draft's actions are in the reply
    session: Hashable = None  # calls of different sessions are never linked
    in_trace: bool = False  # whether the session may be just one trace or request of a longer conversation
    system: int = 0  # a hash of the system prompt
    id: str | None = None
    previous: str | None = None  # the id of the call whose history the server kept
    given: str = ""  # the prompt's text, if it holds no action
    open_call: bool = False  # whether the reply ends in a tool call
    failed: bool | None = None  # whether that call failed
    outcome: Step | None = None  # what that call gave, where it is known apart from the next prompt
    parent: "Exchange | None" = None
    overlap: int = -1  # which of this draft's steps is the parent's last action
    children: list["Exchange"] = field(default_factory=list)

    @property
    def actions(self) -> int:
        steps = self.draft.steps
        return len(steps) - (len(steps) - 1 in actionless(steps))

    @property
    def asked(self) -> int:
        """How many actions the prompt holds."""
        return self.actions - self.replies


def exchange(prompt: list[Turn], reply: list[Turn], source: Source, previous: str | None = None) -> Exchange:
    """Fold one call. Where the server kept the history, an empty action stands for the last of it."""
    stand_in: list[Turn] = [Act(source)] if previous else []
    steps, goal = fold([*stand_in, *prompt, *reply], goal_first=not previous)
    rounds = sum(
        isinstance(turn, Act) and (n == 0 or not isinstance(reply[n - 1], Act))
        for n, turn in enumerate(reply)
    )
    made = Exchange(
        Draft(steps, source, goal=goal), replies=0, previous=previous, open_call=_ends_in_call(reply)
    )
    made.replies = min(rounds, made.actions)
    if not made.asked:
        made.given = "\n".join(turn.text for turn in prompt)
    return made


def _ends_in_call(reply: list[Turn]) -> bool:
    return bool(reply) and isinstance(reply[-1], Act) and bool(reply[-1].calls)


def extend(each: Exchange, reply: list[Turn]) -> None:
    """Put a longer reply in place of a call's own: one that goes on through later calls and their results."""
    asked, old = each.asked, each.draft.steps
    first, *rest = fold(reply, goal_first=False)[0]
    each.draft.steps = [*old[:asked], replace(first, observation=old[asked].observation), *rest]
    each.replies, each.open_call = each.actions - asked, _ends_in_call(reply)


def visible(turns: list[Turn]) -> list[Turn] | None:
    """The turns without any reasoning that was hidden. None if an action or an observation was."""
    for n, turn in enumerate(turns):
        if isinstance(turn, Act) and (turn.reasoning in HIDDEN or (turn.calls and turn.text in HIDDEN)):
            turn = turns[n] = replace(turn, text="" if turn.calls else turn.text, reasoning="")
        if turn.text.startswith(HIDDEN) and turn.text.partition("\n")[0] in HIDDEN:
            return None
        if isinstance(turn, Act) and any(call.arguments in HIDDEN for call in turn.calls):
            return None
    return turns


def newly_given(before: Exchange, each: Exchange) -> str:
    """A prompt that holds no messages, without the previous prompt and its reply if it opens with them."""
    action = before.draft.steps[before.actions - 1].action
    if action and each.given.startswith(before.given):
        _, found, rest = each.given[len(before.given) :].partition(action)
        if found:
            return rest.strip()
    return each.given


def continue_from(before: Exchange, each: Exchange, given: str | None = None) -> None:
    """Tie a call to the one before it in a conversation that the server keeps."""
    before.id = before.id or str(before.draft.source)
    each.previous = before.id
    steps = list(each.draft.steps)
    if steps:
        steps[0] = replace(steps[0], observation=each.given if given is None else given)
    each.draft.steps = [Step(START, ""), *steps]


def merged(exchanges: list[Exchange], notes: Notes) -> Iterator[Draft]:
    """The episodes of calls that are given in the order in which they were made."""
    links = _Links(exchanges)
    links.by_id(notes)
    links.by_prefix()
    links.by_overlap()
    links.as_branches()
    links.across_traces()
    return _episodes(exchanges, notes)


def merged_if_repeating(exchanges: list[Exchange], notes: Notes) -> Iterable[Draft]:
    """For conversations that may be whole episodes, or else the requests of fewer and longer ones."""
    links = _Links(exchanges)
    links.by_prefix()
    later = [each for each in exchanges if each.asked > 0]
    linked = sum(each.parent is not None for each in later)
    in_sessions = all(each.session is not None for each in exchanges)
    if in_sessions and linked:
        links.by_overlap()
    elif not linked or linked < _CHAINED * len(later):
        return [each.draft for each in exchanges]
    links.as_branches()
    message = "the conversations repeat one another, as requests do, so each step counts once."
    notes.warn("repeated-history", message, exchanges[0].draft.source.file)
    return _episodes(exchanges, notes)


class _Links:
    def __init__(self, exchanges: list[Exchange]) -> None:
        self.exchanges = exchanges
        self.marks = {each: _marks(each, each.session) for each in exchanges}
        self.orphans = False  # whether any call has no predecessor that it repeats in full
        self.roots: dict[Exchange, Exchange] = {}

    def by_id(self, notes: Notes) -> None:
        known = {each.id: each for each in self.exchanges}
        for each in self.exchanges:
            if each.previous and not (each.previous in known and self._link(known[each.previous], each, 0)):
                message = "continues a response that is not in the log, so its episode starts midway."
                notes.warn("missing-steps", message, each.draft.source)
                each.draft.steps = each.draft.steps[1:]

    def by_prefix(self, reworded: bool = True) -> None:
        """Link each call to one whose prompt and reply are its own prompt up to the last observation."""
        free: dict[Hashable, deque[Exchange]] = {}
        for each in self._loose():
            marks, file = self.marks[each], each.draft.source.file
            for key in (marks[-1], *([("prompt", marks[2 * each.asked])] if each.replies == 1 else [])):
                free.setdefault((key, file), deque()).append(each)
                free.setdefault((key, None), deque()).append(each)
        waiting = sorted(
            (each for each in self._loose() if each.asked > 0), key=lambda each: not each.replies
        )
        # The reply as it was given; failing that, no reply at all; failing that, a reply that was reworded.
        for back, kind in ((1, None), (2, None), (2, "prompt"))[: 3 if reworded else 2]:
            for own_file in (True, False):
                for each in (each for each in waiting if each.parent is None):
                    mark = self.marks[each][2 * each.asked - back]
                    key = (kind, mark) if kind else mark
                    parent = _take(free.get((key, each.draft.source.file if own_file else None)))
                    if parent is not None:
                        self._link(parent, each, parent.actions - 1)
            # One whose predecessor is there, and continued already, is a retry.
            waiting = [
                each
                for each in waiting
                if each.parent is None and (self.marks[each][2 * each.asked - back], None) not in free
            ]
        self.orphans = bool(waiting)

    def by_overlap(self) -> None:
        """Where prompts keep only the last few steps, link on the last action and what led to it."""
        free: dict[Hashable, deque[Exchange]] = {}
        for each in self.exchanges if self.orphans else ():
            steps, scope = each.draft.steps, each.draft.goal if each.session is None else (each.session,)
            if each.parent is None and each.asked > 0 and not each.previous:
                step = steps[each.asked - 1]
                parent = _take(free.get((scope, step.action, step.observation if each.asked > 1 else None)))
                if parent is not None:
                    self._link(parent, each, each.asked - 1)
            if each.replies:
                last = steps[each.actions - 1]
                for observation in (last.observation, None):
                    free.setdefault((scope, last.action, observation), deque()).appendleft(each)

    def as_branches(self) -> None:
        """Link what is left to any call that it repeats: it is a retry, a branch, or follows a gap."""
        ends = {self.marks[each][-1]: each for each in self._loose()}
        for each in self._loose():
            if each.parent is None:
                earlier = (ends.get(mark) for mark in reversed(self.marks[each][: 2 * each.asked]))
                if parent := next((one for one in earlier if one and (one.actions or one.children)), None):
                    self._link(parent, each, parent.actions - 1)

    def across_traces(self) -> None:
        """Link the first call of a trace to the call that it repeats in full.

        Without a span around a run, or an id from the caller, each turn or even each call is a trace.
        """
        traced = [each for each in self._loose() if each.in_trace]
        midway = [each for each in traced if each.parent is None and each.asked > 0]
        if not midway:
            return
        self.exchanges = traced
        self.marks = {each: _marks(each, (each.draft.agent, each.draft.task)) for each in traced}
        ends = {marks[-1] for marks in self.marks.values()}
        continuing = sum(
            not ends.isdisjoint(self.marks[each][2 * each.asked - 2 : 2 * each.asked]) for each in midway
        )
        if 2 * continuing < len(midway):  # these are whole runs, of which a few happen to start alike
            return
        self.by_prefix(reworded=False)
        continued = {self.marks[each][-1]: each for each in traced if each.children}
        for each in traced:
            alone = each.parent is None and each.asked > 0 and not each.children
            if alone and (parent := continued.get(self.marks[each][2 * each.asked - 1])):  # a retry
                self._link(parent, each, parent.actions - 1)

    def _loose(self) -> Iterator[Exchange]:
        return (each for each in self.exchanges if not each.previous)

    def _link(self, parent: Exchange, child: Exchange, overlap: int) -> bool:
        """False if the link would close a cycle."""
        root = parent
        while root in self.roots:
            root = self.roots[root]
        if root is child:
            return False
        self.roots[child] = root
        child.parent, child.overlap = parent, overlap
        parent.children.append(child)
        return True


def _marks(each: Exchange, scope: Hashable) -> list[int]:
    """A hash of every prefix of: the goal, action 0, observation 1, action 1 and so on."""
    marks = [hash((scope, each.draft.goal))]
    for t, step in enumerate(each.draft.steps):
        for text in (step.observation, step.action)[t == 0 :]:
            if text is not None:
                marks.append(hash((marks[-1], text.strip())))
    return marks + [hash((marks[-1],))] * (2 * each.asked + 1 - len(marks))


def action_marks(draft: Draft) -> list[int]:
    """For each action, a hash of the conversation up to it."""
    return _marks(Exchange(draft, replies=0), None)[1::2][: draft.actions]


def _take(candidates: deque[Exchange] | None) -> Exchange | None:
    """The first that nothing continues yet. Equal runs of one task are so kept apart."""
    while candidates:
        if not (candidate := candidates.popleft()).children:
            return candidate
    return None


def _episodes(exchanges: list[Exchange], notes: Notes) -> Iterator[Draft]:
    chains = [_longest_chain(each, notes) for each in exchanges if each.parent is None]
    drafts = []
    for chain in _without_retries(_in_sequence(chains), notes):
        notes.keep(draft := _joined(chain))
        drafts.append((chain[0].draft.id, draft))
    sessions, seen = Counter((draft.agent, name) for name, draft in drafts), Counter[Hashable]()
    for name, draft in drafts:
        seen[draft.agent, name] += 1
        several = name is not None and sessions[draft.agent, name] > 1
        draft.id = f"{name}/{seen[draft.agent, name]}" if several else name
        if not draft.actions:
            draft.skip = draft.skip or NO_REPLY
        yield draft


def _longest_chain(root: Exchange, notes: Notes) -> list[Exchange]:
    family = [root]
    for each in family:
        family += each.children
    length: dict[Exchange, float] = {}
    for each in reversed(family):
        length[each] = 1 + bool(each.replies) + max((length[child] for child in each.children), default=0)
    chain = [root]
    while chain[-1].children:
        chain.append(max(reversed(chain[-1].children), key=length.__getitem__))
    kept = set(chain)
    for each in family:
        if each not in kept:
            _note_retry(each, notes)
    return chain


def _note_retry(each: Exchange, notes: Notes) -> None:
    if each.replies:
        notes.skip("record", "a retry or a side branch", each.draft.source, cause="aside")
        notes.warn("branches", "a retry or a side branch. Only the longest line counts.", each.draft.source)


def _is_single(chain: list[Exchange]) -> bool:
    return len(chain) == 1 and len(chain[0].draft.steps) <= 1 and chain[0].outcome is None


def _without_retries(chains: list[list[Exchange]], notes: Notes) -> Iterator[list[Exchange]]:
    """Drop a first call that led nowhere if its prompt was sent again."""
    starts = Counter((chain[0].session, chain[0].draft.goal) for chain in chains)
    dropped = set()
    for chain in sorted(filter(_is_single, chains), key=lambda chain: chain[0].replies):
        first = chain[0]
        unfinished = first.open_call or not first.replies or first.session is not None
        if unfinished and first.draft.reward is None and starts[first.session, first.draft.goal] > 1:
            starts[first.session, first.draft.goal] -= 1
            dropped.add(first)
            _note_retry(first, notes)
    return (chain for chain in chains if chain[0] not in dropped)


def _in_sequence(chains: list[list[Exchange]]) -> list[list[Exchange]]:
    """Chain the calls of a session whose prompts hold no history: each prompt is an observation."""
    sessions: dict[Hashable, list[list[Exchange]]] = {}
    for n, chain in enumerate(chains):
        first = chain[0]
        sessions.setdefault(n if first.session is None else (first.session, first.system), []).append(chain)
    result = []
    for group in sessions.values():
        calls = [chain[0] for chain in group if chain[0].replies]
        stateless = all(len(chain) == 1 and len(chain[0].draft.steps) <= 1 for chain in group)
        if not stateless or len({each.draft.goal for each in calls}) < 2:
            result += group
            continue
        for before, each in pairwise(calls):
            continue_from(calls[0], each, newly_given(before, each))
            each.overlap = 0
        result.append(calls)
    return result


def _joined(chain: list[Exchange]) -> Draft:
    steps: list[Step] = []
    for each in chain:
        new = each.draft.steps
        if steps and steps[-1].action is None:
            steps.pop()
        if not steps or each.overlap < 0:
            steps = list(new)
        else:
            # The call that made an action has its reasoning, and the next one says how it went.
            if (told := new[each.overlap]).failed is not None:
                calls = told.calls if told.action == steps[-1].action else steps[-1].calls
                steps[-1] = replace(steps[-1], failed=told.failed, calls=calls)
            steps += new[each.overlap + 1 :]
        if each.failed and steps:
            steps[-1] = replace(steps[-1], failed=True)
    if chain[-1].outcome is not None and steps and steps[-1].action is not None:
        steps.append(chain[-1].outcome)
    first, latest = chain[0].draft, [each.draft for each in reversed(chain)]
    return replace(
        first,
        steps=steps,
        skip=None if any(step.action is not None for step in steps) else first.skip,
        agent=next((draft.agent for draft in latest if draft.agent), None),
        settings=next((draft.settings for draft in latest if draft.agent), {}),
        lost=latest[0].lost,
        graded_by=next((draft.graded_by for draft in latest if draft.graded_by), None),
        task=next((draft.task for draft in latest if draft.task), None),
        reward=next((draft.reward for draft in latest if draft.reward is not None), None),
    )
