"""What the real libraries write is read right. `make producers` installs them and runs this file.

They are slow to install, so the file's name keeps it out of the ordinary suite.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

from eelma import EelmaError, load

HERE = Path(__file__).parent
HOME = Path(os.environ.get("EELMA_PRODUCERS", HERE.parents[1] / ".venv/producers"))
RUN = [
    ("(start)", 'look {"at": "door"}'),
    ("a locked door", 'take {"thing": "key"}\nknock {"times": 2}'),
    ("you hold the key\nnobody comes", 'unlock {"key": "brass"}'),
    ("the lock is jammed", "I am stuck"),
]
CAPTURE, LATEST = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "OTEL_SEMCONV_STABILITY_OPT_IN"


def write(producer, folder, **variables):
    """The producer gets none of this shell's keys or settings."""
    folder.mkdir(exist_ok=True)
    if producer == "vercel":
        command = ["node", HERE / "vercel.mjs", HOME / "node", folder]
    else:
        python = HOME / ("older" if producer.startswith("older") else "latest") / "bin/python"
        command = [python, "-B", HERE / "write.py", producer, folder]
    offline = {"HF_HUB_OFFLINE": "1", "AWS_EC2_METADATA_DISABLED": "true"}
    given = {"PATH": os.environ["PATH"], "HOME": str(folder / ".home")} | offline | variables
    subprocess.run(command, env=given, check=True, timeout=300)
    return folder


def check(path, expected=RUN, warnings=()):
    log = load(path, strict=True)
    assert [[(step.observation, step.action) for step in episode.steps] for episode in log] == [expected]
    assert (log[0].goal, log[0].steps[0].reasoning) == ("GOAL get in", "THOUGHT hmm")
    assert [notice.code for notice in log.warnings] == list(warnings)
    return log[0]


@pytest.mark.parametrize(
    ("producer", "files"),
    [("langsmith", 2), ("langfuse", 1), ("datasets", 4), ("ollama", 1), ("bedrock", 1), ("openinference", 1)],
)
def test_every_way_of_saving_the_run(producer, files, tmp_path):
    assert len([check(path) for path in write(producer, tmp_path).glob("[!.]*")]) == files


@pytest.mark.parametrize(("producer", "files"), [("pydantic_ai", 2), ("vercel", 3)])
def test_a_tool_that_failed(producer, files, tmp_path):
    episodes = [check(path) for path in write(producer, tmp_path).glob("[!.]*")]
    assert [[bool(step.failed) for step in e.steps] for e in episodes] == [
        [False, False, True, False]
    ] * files


def test_langchain_and_langgraph(tmp_path):
    paths = list(write("langchain", tmp_path).glob("[!.]*"))
    agents = [check(path, warnings=["repeated-history"] * (path.stem == "history")).agent for path in paths]
    assert agents == ["scripted"] * 6


def test_gemini(tmp_path):
    results = ["\n".join(f'{{"result": "{line}"}}' for line in seen.split("\n")) for seen, _ in RUN[1:]]
    expected = [RUN[0], *zip(results, [action for _, action in RUN[1:]], strict=True)]
    check(write("gemini", tmp_path) / "history.json", expected)


def test_litellm(tmp_path):
    check(write("litellm", tmp_path) / "payloads.jsonl")
    with pytest.raises(EelmaError, match="hidden before they were logged"):
        load(tmp_path / "hidden.jsonl")


@pytest.mark.parametrize("producer", ["opentelemetry", "older_opentelemetry"])
def test_the_advice_on_a_trace_without_content_records_it(producer, tmp_path):
    with pytest.raises(EelmaError, match="recorded without the content") as refusal:
        load(write(producer, tmp_path / "default"))
    advice = dict(re.findall(r"(OTEL_\w+)=(\w+)", str(refusal.value)))
    check(write(producer, tmp_path / "advised", **advice) / "spans.json")
    for page in ("traces.md", "monitor.md"):
        text = (HERE.parents[1] / "docs" / page).read_text(encoding="utf-8")
        assert dict(re.findall(rf"export ({CAPTURE}|{LATEST})=(\w+)", text)) == advice


def test_true_serves_only_the_older_instrumentation_and_writes_log_records(tmp_path):
    older = write("older_opentelemetry", tmp_path / "older", **{CAPTURE: "true"})
    check(older)
    check(older / "logs.json")
    for path in (older / "spans.json", write("opentelemetry", tmp_path / "latest", **{CAPTURE: "true"})):
        with pytest.raises(EelmaError, match="recorded without the content"):
            load(path)


def test_log_records_without_their_spans(tmp_path):
    assert (
        check(write("opentelemetry", tmp_path, **{CAPTURE: "EVENT_ONLY"}) / "logs.json").agent == "scripted"
    )


def test_a_limit_on_length(tmp_path):
    write("opentelemetry", tmp_path, **{CAPTURE: "SPAN_ONLY", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT": "600"})
    check(tmp_path, RUN[:2], ["cut-text"])


@pytest.mark.parametrize("what", ["INPUTS", "INPUT_TEXT", "OUTPUTS", "OUTPUT_TEXT"])
def test_what_openinference_hides_is_no_content(what, tmp_path):
    write("openinference", tmp_path, **{f"OPENINFERENCE_HIDE_{what}": "true"})
    if what.startswith("INPUT"):
        with pytest.raises(EelmaError, match="recorded without the content"):
            load(tmp_path)
    else:
        log = load(tmp_path)
        assert [(step.observation, step.action) for step in log[0].steps] == [*RUN[:3], (RUN[3][0], None)]
        assert [notice.code for notice in log.warnings] == ["no-content"]
