"""WebArena result folders: a render_<task>.html for each episode, and the rewards in the run's log.

The pages are not escaped and their tags do not balance, so they are cut at literal marks, never parsed.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import PurePath, PureWindowsPath

from eelma.episode import Source, Step
from eelma.lazy import regex
from eelma.readers.draft import Draft
from eelma.readers.files import streams
from eelma.readers.files.file import LogFile
from eelma.readers.values import as_dict, as_name, as_text, present

_PAGE = regex(r"<h2>New Page</h2>\s*<h3 class='url'>")
_RESULT = regex(rb"\[Result\] \((PASS|FAIL)\) (.{1,4096}?)\.json")
_CRASH = regex(r"^\[Config file\]: (.+?)\.json", re.MULTILINE)
_RUN_LOG = regex(r".*\.log|.*log.*\.txt", re.IGNORECASE)
_TARGET = regex(r" where \[[^\]]{,200}\] is .*", re.DOTALL)  # the harness's gloss, copied from the page
_SETTINGS = ("temperature", "top_p", "observation_type", "action_set_tag")


def recognises(file: LogFile, head: bytes) -> bool:
    return head.lstrip()[:1] == b"<" and (
        b"class='state_obv'" in head or bool(re.search(rb"<pre>.*?\ntask_id: ", head[:4096], re.DOTALL))
    )


def read(file: LogFile) -> Iterator[Draft]:
    opening, *pages = _PAGE.split(file.text())
    task = dict(re.findall(r"^(\w+): (.*)$", _between(opening, "<pre>", "</pre>"), re.MULTILINE))
    number = task.get("task_id") or PurePath(file.name).name.partition(".")[0].removeprefix("render_")
    sites = "+".join(re.findall(r"\w+", task.get("sites", "")))
    steps = [_step(page, Source(file.name, f"page {n + 1}")) for n, page in enumerate(pages)]
    for step in (step for step in steps[:-1] if step.action is None):
        file.notes.warn("missing-steps", "the page is cut short, so its action is missing.", step.source)

    config = as_dict(file.json_beside("config.json"))
    rewards, crashed = file.once_per_folder("webarena", lambda: _results(file))
    prompt = PureWindowsPath(as_text(config.get("instruction_path"))).stem or None
    yield Draft(
        steps,
        file.source,
        agent=as_name(config.get("model")),
        id=number,
        task=f"{sites}/{number}" if sites else number,
        goal=task.get("intent"),
        reward=rewards.get(number),
        metadata=present(sites=sites or None),
        settings=present(prompt=prompt, **{key: config.get(key) for key in _SETTINGS}),
        record=config | task,
        lost="the run crashed" if number in crashed and number not in rewards else None,
        named_by="the model in config.json",
        graded_by="the run log",
    )


def _step(page: str, source: Source) -> Step:
    url = _between(page, ">URL: ", "</a></h3>")
    body = page.partition("<div class='state_obv'><pre>")[2]
    seen, mark, decision = body.rpartition("<div class='predict_action'>")
    seen = (seen if mark else body).partition("<div class='prev_action'")[0]
    end = max(seen.rfind("</pre><div>"), seen.rfind("</pre></div>"))
    tree = seen[:end] if end >= 0 else seen.partition("<img src='data:")[0]
    observation = f"URL: {url}\n{tree}" if url else tree
    if "class='parsed_action'" in decision:
        written = _between(decision.rpartition("class='parsed_action'")[2], "<pre>", "</pre></div>")
    else:  # with the playwright action set, the code stands alone
        written = "" if "class='raw_parsed" in decision else decision.rpartition("</div>")[0]
    if not written or written.startswith(
        ("stop [Early stop: ", "stop [ERROR: ")
    ):  # the harness's, not the model's
        return Step(observation, source=source)
    reply = _between(decision.partition("class='raw_parsed_prediction'")[2], "<pre>", "</pre></div>")
    pointed = written.startswith(("click ", "type ", "hover "))
    failed = written == "none" or (pointed and written.endswith(" is No match found"))
    action = _TARGET.sub("", written) if pointed else written
    return Step(observation, action.strip(), reasoning=reply or None, failed=failed or None, source=source)


def _between(text: str, start: str, end: str) -> str:
    inner, found, _ = text.partition(start)[2].partition(end)
    return inner if found else ""


def _results(file: LogFile) -> tuple[dict[str, float], set[str]]:
    """The rewards in the run logs that lie in the result folder, and the tasks that crashed."""
    listing, errors = file.beside("log_files.txt"), file.beside("error.txt")
    listed = [name for line in (listing.text() if listing else "").splitlines() if (name := line.strip())]
    logs = filter(None, map(file.beside, [*listed, *filter(_RUN_LOG.fullmatch, file.neighbours())]))
    rewards = {task: reward for log in logs for task, reward in results_in(log.utf8()).items()}
    if listed and not rewards:
        message = (
            f"the rewards are in {listed[-1]}, outside the folder. Copy it in, or name it with --rewards."
        )
        file.notes.warn("no-reward", message, listing and listing.name)
    return rewards, {PureWindowsPath(path).name for path in _CRASH.findall(errors.text() if errors else "")}


def results_in(run_log: Iterable[bytes]) -> dict[str, float]:
    """Each task's last result in a run log."""
    found = filter(None, (_RESULT.search(line) for _, line in streams.lines(run_log)))
    return {PureWindowsPath(result[2].decode()).name: float(result[1] == b"PASS") for result in found}
