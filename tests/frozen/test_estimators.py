"""A saved estimator gives the scores that it gave. If not, mend the product and leave the sample."""

import json
import shutil

import numpy as np
import pytest

import eelma

from . import freeze
from .freeze import SAMPLES

FROZEN = sorted(path.parent for path in SAMPLES.glob("estimators-*/*/scores.json"))


@pytest.mark.parametrize("frozen", FROZEN, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_estimator_gives_the_scores_that_it_gave(frozen, tmp_path):
    folder = shutil.copytree(frozen, tmp_path / "estimator")
    model = json.dumps(str(SAMPLES / "estimators-1/tiny-bert"))
    (folder / "estimator.json").write_text((folder / "estimator.json").read_text().replace('"MODEL"', model))
    then = json.loads((frozen / "scores.json").read_bytes())
    now = freeze.scores(frozen / "traffic.jsonl.gz", folder)
    assert np.std(then["steps"], 0).min() > 0.01, "A sample whose scores do not vary tests nothing."
    np.testing.assert_allclose(now["steps"], then["steps"], atol=1e-3)
    assert now["agents"] == {name: pytest.approx(bits, abs=1e-3) for name, bits in then["agents"].items()}
    assert [notice for notice in then["warnings"] if notice not in now["warnings"]] == []


@pytest.mark.parametrize("frozen", sorted(SAMPLES.glob("measures-*/*")), ids=lambda path: path.name)
def test_steering_detour_and_unlock_give_the_values_that_they_gave(frozen):
    then = json.loads((frozen / "scores.json").read_bytes())
    now = freeze.values(frozen / "traffic.jsonl.gz", frozen)
    known = [value for values in then.values() for value in values if value is not None]
    assert np.std(known) > 0.1, "A sample whose scores do not vary tests nothing."
    for name, values in then.items():
        np.testing.assert_allclose(np.array(now[name], float), np.array(values, float), atol=1e-3)


def counted_letters(texts):
    return [[text.count(letter) for letter in "abcdlnopr"] for text in texts]


def test_an_estimator_with_the_users_encoder_knows_it_again_and_gives_its_scores():
    frozen = SAMPLES / "custom-encoder"
    scored = eelma.score(frozen / "traffic.jsonl", estimator=frozen, encoder=counted_letters)
    then = json.loads((frozen / "scores.json").read_bytes())
    assert np.std(then) > 0.1 and not any(notice.code.startswith("encoder") for notice in scored.warnings)
    np.testing.assert_allclose([step.influence for step in scored.steps], then, atol=1e-3)
    with pytest.raises(eelma.EelmaError, match="not the encoder"):
        eelma.score(frozen / "traffic.jsonl", estimator=frozen, encoder=lambda t: counted_letters(t[::-1]))
