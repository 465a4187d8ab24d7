"""The contract and the mutations of every reader, on the sessions of coding assistants."""

import pytest

from . import assistant_logs as logs
from . import test_contract as contract
from . import test_mutations as mutations
from .samples import CHAT, GOAL, SAMPLES, Expected, save


def lines(write, agent="m", goal=GOAL):
    return lambda folder: save(folder / "log.jsonl", write(logs.RUN)), Expected(CHAT, agent, goal=goal)


def document(value, **expected):
    return lambda folder: save(folder / "log.json", value), Expected(CHAT, "m", **expected)


EVALUATION = {"instance_id": "t", "history": logs.openhands(logs.RUN), "report": {"resolved": True}}
ASSISTANTS = {write.__name__: lines(write) for write in logs.APPENDING} | {
    "codex_early": lines(logs.codex_early, "log"),
    "codex_exec": lines(logs.codex_exec, "log", None),
    "openhands_sdk": lines(logs.openhands_sdk, "log"),
    "agent_sdk": document({"messages": list(logs.anthropic_rows(logs.RUN))}),
    "gemini_document": document(logs.gemini_document(logs.RUN)),
    "opencode": document(logs.opencode(logs.RUN)),
    "openhands_evaluation": document(EVALUATION, task="t", reward=1),
    "opencode_database": (
        lambda folder: logs.save_database(folder / "opencode.db", logs.opencode(logs.RUN)),
        Expected(CHAT, "m"),
    ),
}
TEXT = [name for name in ASSISTANTS if name != "opencode_database"]


@pytest.fixture(autouse=True)
def _registered(monkeypatch, name):
    monkeypatch.setitem(SAMPLES, name, ASSISTANTS[name])
    monkeypatch.setattr(mutations, "ROUNDS", 30)


@pytest.mark.parametrize("name", ASSISTANTS)
def test_contract(name, tmp_path_factory, monkeypatch):
    contract.test_exact_pairs_and_nothing_leaks(name, tmp_path_factory.mktemp("exact"))
    contract.test_conversion_round_trips(name, tmp_path_factory.mktemp("converted"))
    contract.test_a_copy_counts_once(name, tmp_path_factory.mktemp("copied"))
    contract.test_standard_input(name, tmp_path_factory.mktemp("piped"), monkeypatch)
    if name in TEXT:
        contract.test_reads_the_same_however_it_was_saved(name, tmp_path_factory.mktemp("saved"))


@pytest.mark.parametrize("name", ASSISTANTS)
def test_mutations(name, tmp_path_factory):
    mutations.test_truncated_and_damaged_bytes(name, tmp_path_factory.mktemp("bytes"))
    if name in TEXT:
        mutations.test_values_of_the_wrong_kind(name, tmp_path_factory.mktemp("values"))
