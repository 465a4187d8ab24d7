"""τ-bench results, from tool-calling, Act and ReAct agents."""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from eelma.episode import Call
from eelma.lazy import regex
from eelma.readers.chat.content import split_think
from eelma.readers.chat.fold import Act, Seen, Turn, fold
from eelma.readers.chat.messages import turns
from eelma.readers.draft import Draft, Record, numbered
from eelma.readers.files.file import LogFile
from eelma.readers.values import as_name, as_reward, as_text, dig, has, need_list, present, unpacked

# Only the file name says which model ran. The model after "_user-" is the simulated user's.
_FILE_NAME = regex(r"(?P<agent>.+?)-(?P<temperature>\d+(?:\.\d+)?)_range_.*?_user-(?P<user>.+)_\d+")
_POLICY = regex(r"#\s*(\w+) agent policy", re.IGNORECASE)
_TOOL_OUTPUT = "API output: "


def recognises(value: Any) -> bool:
    return has(value, "task_id", "traj")


def read(record: Record, file: LogFile) -> Iterator[Draft]:
    value, source = record
    messages = need_list(value, "traj")
    steps, goal = fold(_as_run(turns(numbered(messages, source, "traj"), file.notes)))
    policy = _POLICY.match(as_text(dig(messages, "0.content")).lstrip())
    domain = policy[1].lower() if policy else None
    run = _FILE_NAME.match(PurePath(file.name).name)
    task, trial = as_name(value["task_id"]), as_name(value.get("trial"))
    yield Draft(
        steps,
        source,
        agent=run["agent"] if run else None,
        id=f"{task}/{trial or 0}",
        task=f"{domain}/{task}" if domain else task,
        goal=goal,
        reward=as_reward(value.get("reward")),
        metadata=present(domain=domain, trial=value.get("trial")),
        settings=present(domain=domain, temperature=run and run["temperature"], user=run and run["user"]),
        record=value,
        named_by="its file's name",
        skip="the run crashed" if dig(value, "info.error") is not None or not messages else None,
    )


def _as_run(conversation: Iterable[Turn]) -> Iterator[Turn]:
    """The turns as the harness understood them."""
    for turn in conversation:
        if isinstance(turn, Act):
            yield _written_action(turn) if not turn.calls else turn
        elif not turn.result and turn.text.startswith(_TOOL_OUTPUT):
            yield Seen(turn.source, turn.text.removeprefix(_TOOL_OUTPUT), result=True)
        else:  # a simulated user's reasoning spells out its hidden instruction
            yield turn if turn.result else Seen(turn.source, split_think(turn.text)[1])


def _written_action(act: Act) -> Act:
    """Act and ReAct agents write JSON after the last "Action:". Anything else goes to the user."""
    thought, mark, written = act.text.rpartition("Action:")
    action = unpacked(written.strip())
    parsed = has(action, "name", "arguments")
    if not parsed and not (mark and written.lstrip().startswith("{")):
        return act
    reasoning = "\n".join(filter(None, (act.reasoning, thought.strip())))
    if not parsed:
        return Act(act.source, written.strip(), reasoning=reasoning)
    if action["name"] == "respond":
        return Act(act.source, as_text(dig(action, "arguments.content")), reasoning=reasoning)
    return Act(act.source, calls=[Call(as_text(action["name"]), action["arguments"])], reasoning=reasoning)
