import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from known import CASES
from known.case import roaming
from known.development import YARD

import eelma
from eelma import EelmaError
from eelma.measures.empowerment.cohort import FAILED
from eelma.measures.empowerment.drift import Signs
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.identifiers import Vocabulary
from eelma.measures.empowerment.sample import laid_out

CASE = CASES["yard"]


def codes(result):
    return [notice.code for notice in result.warnings]


@pytest.fixture(scope="module")
def fitted():
    return eelma.estimate(CASE.log(0, 600))


@pytest.fixture(scope="module")
def folder(fitted, tmp_path_factory):
    fitted.save(folder := tmp_path_factory.mktemp("saved"))
    return folder


@pytest.fixture
def copy(folder, tmp_path):
    return Path(shutil.copytree(folder, tmp_path / "copy"))


def test_the_training_data_scores_as_it_was_estimated(fitted, folder):
    scored = eelma.score(CASE.log(0, 600), estimator=folder)
    assert scored.agents[0].bits == pytest.approx(fitted.agents[0].bits, abs=1e-6)
    assert [step.gain for step in scored.steps] == pytest.approx(
        [step.gain for step in fitted.steps], abs=1e-5
    )
    assert scored.settings == fitted.settings


def test_new_episodes_of_the_same_agent_raise_no_warning(folder):
    result = eelma.score(CASE.log(1, 400), estimator=folder)
    assert result.agents[0].low < CASE.truth() < result.agents[0].high
    assert "unlike-training" not in codes(result)


def test_one_episode_gets_the_step_values_that_it_has_among_many(folder):
    log = CASE.log(1, 30)
    one, many = eelma.score(log[:1], estimator=folder), eelma.score(log, estimator=folder)
    assert one.agents[0].bits is None
    assert [s.influence for s in one.steps] == pytest.approx(
        [s.influence for s in many.steps[: len(one.steps)]], abs=1e-5
    )


@pytest.mark.parametrize(
    ("case", "sign"),
    [
        (CASES["styles"], "words are unfamiliar"),
        (replace(CASE, process=roaming(YARD, np.eye(4)[np.arange(16) % 4])), "chooses other actions"),
        (replace(CASE, process=roaming(YARD[:, ::-1].copy())), "other futures"),
    ],
)
def test_unlike_episodes_are_flagged_and_give_their_agent_no_bits(folder, case, sign):
    result = eelma.score(case.log(1, 100), estimator=folder)
    assert any(notice.code == "unlike-training" and sign in notice.message for notice in result.warnings)
    for same in (result, result.regroup(lambda episode: int(episode.id) % 2)):
        assert all(agent.bits is None and "eelma estimate" in agent.reason for agent in same.agents)
    assert all(step.gain is not None for step in result.steps)


def test_a_collapsed_failure_is_no_unfamiliar_word():
    sample = laid_out([(["hall", "hall", "hall"], [FAILED, "jump", None], "")], *np.zeros((2, 1), int))
    signs = Signs.of(sample, Vocabulary(frozenset(), frozenset({"hall"})), np.zeros(2), np.zeros(2))
    assert signs.strangeness.tolist() == [0, 1]


def test_the_folder_holds_versioned_json_and_safetensors_only(folder):
    assert sorted(path.suffix for path in folder.iterdir()) == [".json", ".lock", ".safetensors"]
    assert (folder / "estimator.json").read_text().startswith('{"format": 3')


def test_an_interrupted_save_leaves_the_old_estimator(copy, monkeypatch):
    log, other = CASE.log(1, 30), eelma.estimate(CASES["files"].log(0, 60))
    before = eelma.score(log, estimator=copy).agents

    def interrupt(draft, target, replace=Path.replace):
        if target.name == "estimator.json":  # the new weights are in place by then
            raise KeyboardInterrupt
        return replace(draft, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", interrupt)
        other.save(copy)
    assert eelma.score(log, estimator=copy).agents == before
    (copy / "notes.txt").write_text("mine")
    other.save(copy)
    assert eelma.score(log, estimator=copy).agents != before
    assert sorted(path.suffix for path in copy.iterdir()) == [".json", ".lock", ".safetensors", ".txt"]


def _edit(**changes):
    def damage(folder):
        index = folder / "estimator.json"
        index.write_text(json.dumps(json.loads(index.read_text()) | changes))

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_edit(format=4), "Upgrade eelma"),
        (_edit(weights="../elsewhere"), "damaged"),
        (_edit(measures={"empowerment": {"format": 1}}), "damaged"),
        (_edit(measures={"empowerment": {"format": 99}}), "Upgrade eelma"),
        (lambda folder: (folder / "estimator.json").write_text("{"), "damaged"),
        (lambda folder: (folder / "estimator.json").unlink(), "no estimator.json"),
        (lambda folder: next(folder.glob("*.safetensors")).write_bytes(b"cut"), "checksum"),
    ],
)
def test_a_damaged_estimator_is_refused(copy, damage, message):
    damage(copy)
    with pytest.raises(EelmaError, match=message):
        eelma.score(CASE.log(1, 2), estimator=copy)


@pytest.mark.parametrize("method", ["futures", "infonce"])
def test_a_tuned_encoder_is_saved_with_its_adapters_and_its_conditioning(
    method, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.setattr(HYPER, "most_updates", 10)
    log = [replace(episode, goal=f"goal {int(episode.id) % 2}") for episode in CASES["vault"].log(0, 30)]
    settings = {"method": method, "encoder": tiny_model, "lora_updates": 2, "history": 1, "goal": True}
    fitted = eelma.estimate(log, **settings)
    fitted.save(tmp_path / "saved")
    assert eelma.score(log, estimator=tmp_path / "saved").agents[0].bits == pytest.approx(
        fitted.agents[0].bits, abs=1e-5
    )
