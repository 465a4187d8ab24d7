import itertools
import random
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.numpy import load, save

from eelma import EelmaError
from eelma.encoders import adapted, devices
from eelma.encoders.adapted import AdaptedEncoder
from eelma.encoders.pretrained import PretrainedEncoder
from eelma.measures.empowerment.hyperparameters import HYPER
from eelma.measures.empowerment.lora import restore, tune
from eelma.measures.empowerment.networks import Heads, Triples, fit_heads

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
OPENERS = ["now", "at", "reached", "position", "standing", "located", "here", "square", "seen", "robot"]
NUMBERS = [["1", "one"], ["2", "two"], ["3", "three"], ["4", "four"]]
MOVES = [["wait", "stay"], ["go right", "step east"]]


def walks(rows, seed=0):
    """One step each on a 4 by 4 board, whose squares have 160 wordings apiece."""
    choose = random.Random(seed).choice

    def describe(row, column):
        parts = [f"row {choose(NUMBERS[row])}", f"{choose(['column', 'file'])} {choose(NUMBERS[column])}"]
        return " ".join([choose(OPENERS), *parts[:: choose([1, -1])]])

    observations, actions = [], []
    for _ in range(rows):
        row, column, move = choose(range(4)), choose(range(4)), choose(range(2))
        observations += [describe(row, column), describe(row, (column + move) % 4)]
        actions.append(choose(MOVES[move]))
    index = np.arange(rows)
    return observations, actions, Triples(2 * index, index, 2 * index + 1, index)


def held_out_loss(encoder, observations, actions, train, validation, test):
    """The loss on `test` of new heads that are fitted on the encoder's vectors."""
    vectors = torch.from_numpy(encoder.encode(observations + actions))
    train, validation, test = (
        replace(rows, action=rows.action + len(observations)) for rows in (train, validation, test)
    )
    batches = (rows.among(vectors) for rows in train.batches(HYPER.lora_batch, np.random.default_rng(1)))
    return fit_heads(Heads(vectors, seed=1), batches, vectors, validation).loss(vectors, test)


@pytest.mark.measurement
def test_tuning_beats_the_frozen_encoder_on_held_out_paraphrases():
    encoder = PretrainedEncoder(MINILM, device="cpu")
    observations, actions, rows = walks(768)
    train, validation, test = rows[:512], rows[512:576], rows[576:]
    tuned = tune(encoder, observations, actions, train, validation, seed=0, updates=30)
    before, after = (
        held_out_loss(e, observations, actions, train, validation, test) for e in (encoder, tuned)
    )
    print(f"validation {tuned.loss_before:.2f} to {tuned.loss_after:.2f}, test {before:.2f} to {after:.2f}")
    assert tuned.loss_after < tuned.loss_before - 0.2
    assert after < before - 0.2


@pytest.fixture
def encoder(tiny_model, empty_cache):
    return PretrainedEncoder(str(tiny_model), device="cpu")


def tune_briefly(encoder, *, seed=0, updates=12):
    observations, actions, rows = walks(96)
    return tune(encoder, observations, actions, rows[:64], rows[64:], seed=seed, updates=updates)


@pytest.fixture
def script(monkeypatch):
    """Call it with the validation losses that tuning is to see: the frozen encoder's, then each check's."""

    def script(*losses):
        values = itertools.cycle(losses)
        monkeypatch.setattr(HYPER, "most_updates", 1)
        monkeypatch.setattr("eelma.measures.empowerment.networks.Heads.loss", lambda *_: next(values))

    return script


def same(first, second):
    return first.keys() == second.keys() and all(np.array_equal(first[name], second[name]) for name in first)


def test_the_weights_of_the_best_check_are_kept(encoder, script):
    script(0, -2)
    stopped = tune_briefly(encoder, updates=10)
    script(0, -2, -1)
    continued = tune_briefly(encoder, updates=12)
    assert (continued.loss_before, continued.loss_after) == (0, -2)
    assert same(continued.arrays(), stopped.arrays())


@pytest.mark.parametrize("loss", [1, float("nan")])
def test_tuning_that_does_not_help_changes_nothing(encoder, script, loss):
    script(0, loss)
    tuned = tune_briefly(encoder, updates=2)
    assert tuned.loss_after == tuned.loss_before
    assert np.array_equal(tuned.encode(OPENERS), encoder.encode(OPENERS))


def test_the_seed_decides_and_global_state_is_untouched(encoder, script):
    script(0, -1)
    states = torch.get_rng_state(), random.getstate()
    first = tune_briefly(encoder, updates=3).arrays()
    assert torch.equal(torch.get_rng_state(), states[0])
    assert random.getstate() == states[1]
    torch.rand(1)
    assert same(tune_briefly(encoder, updates=3).arrays(), first)
    assert not same(tune_briefly(encoder, updates=3, seed=1).arrays(), first)


def test_the_base_is_shared_and_unchanged_and_so_is_its_cache(encoder, script, monkeypatch, tmp_path):
    script(0, -1)
    base = encoder.network.model
    weights = {name: value.clone() for name, value in base.state_dict().items()}
    folds = [tune_briefly(encoder, seed=seed, updates=2) for seed in range(2)]
    first, second, frozen = (e.encode(OPENERS) for e in [*folds, encoder])
    assert abs(first - frozen).max() > 1e-5 < abs(first - second).max()
    assert same(base.state_dict(), weights)
    own = {p.data_ptr() for n, p in folds[0]._encoder._network.model.named_parameters() if "lora_" not in n}
    assert own == {p.data_ptr() for p in base.parameters()}
    monkeypatch.setenv("EELMA_CACHE", str(tmp_path / "second"))
    assert np.array_equal(PretrainedEncoder(encoder.name, device="cpu").encode(OPENERS), frozen)


def test_saved_tensors_restore_the_same_encoder(encoder, script):
    script(0, -1)
    tuned = tune_briefly(encoder, updates=2)
    tensors = load(save(tuned.arrays()))
    again = restore(PretrainedEncoder(encoder.name, device="cpu", revision=encoder.revision), tensors)
    assert np.array_equal(again.encode(OPENERS), tuned.encode(OPENERS))
    assert (again.loss_before, again.loss_after) == (0, -1)
    with pytest.raises(EelmaError, match="do not fit"):
        restore(encoder, {name: value for name, value in tensors.items() if "query" not in name})


def test_long_texts_train_whole_in_bounded_memory(encoder, monkeypatch):
    model = AdaptedEncoder(encoder.network)

    def run(lines):
        texts = ["\n".join(f"line {i} " * (1 + i % 9) for i in range(lines)), "", "short"]
        held = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: (held.append(t.numel()), t)[1], lambda t: t):
            vectors = model.differentiable(texts)
        assert np.allclose(vectors.detach(), model.encode(texts), atol=1e-5)
        gradients = torch.autograd.grad(vectors[0, 0], list(model.parameters.values()), allow_unused=True)
        return sum(held), torch.cat([g.flatten() for g in gradients if g is not None])

    (small, _), (large, gradient) = run(150), run(900)
    assert large < 1.2 * small
    monkeypatch.setattr(adapted, "_TOKENS_IN_MEMORY", 10**6)
    unbounded, exact = run(900)
    assert unbounded > 4 * large
    assert exact.any()
    assert torch.allclose(gradient, exact, atol=1e-6)


def test_tuning_works_in_mixed_precision(encoder, script, monkeypatch):
    script(0, -1)
    monkeypatch.setattr(devices, "precision", lambda _: torch.bfloat16)
    monkeypatch.setattr(adapted, "_TOKENS_IN_MEMORY", 512)
    learned = [value for name, value in tune_briefly(encoder, updates=2).arrays().items() if "_B" in name]
    assert all(value.dtype == np.float32 and np.isfinite(value).all() for value in learned)
    assert any(value.any() for value in learned)


def test_one_episode_is_too_few(encoder):
    observations, actions, rows = walks(8)
    with pytest.raises(EelmaError, match="at least 2 episodes"):
        tune(encoder, observations, actions, rows, rows[:1], seed=0, updates=1)
