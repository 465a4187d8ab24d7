import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch

from eelma import progress
from eelma.encoders import devices
from eelma.encoders.model_files import locate
from eelma.encoders.network import Network
from eelma.encoders.pretrained import PretrainedEncoder

pytestmark = pytest.mark.usefixtures("empty_cache")

MINILM, E5 = "sentence-transformers/all-MiniLM-L6-v2", "intfloat/e5-small-v2"
SHORT = ["The door is open.", "The door stands ajar.", "Your flight was cancelled.", "A: 1\nB: 2"]
ODD = ["", " \n\t ", "\ud83d", "a\udc80b", "\0", "\n" * 600, "\u200b", "[SEP] [PAD]"]


def watch(monkeypatch, interrupt_after=None):
    """The pieces that reach the model from now on."""
    seen, embed = [], Network.embed

    def spy(self, pieces):
        for position, vector in embed(self, pieces):
            seen.append(pieces[position])
            yield position, vector
            if len(seen) == interrupt_after:
                raise KeyboardInterrupt

    monkeypatch.setattr(Network, "embed", spy)
    return seen


def reference(folder, texts):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu").encode(texts, normalize_embeddings=True)


@pytest.mark.parametrize(("name", "prefix"), [(MINILM, ""), (E5, "query: ")])
def test_short_texts_get_the_models_own_vectors(name, prefix, monkeypatch):
    monkeypatch.setenv("EELMA_INT8", "0")
    vectors = PretrainedEncoder(name, device="cpu").encode(SHORT)
    assert (vectors.shape, vectors.dtype) == ((4, 384), np.float32)
    assert np.allclose(vectors, reference(locate(name).folder, [prefix + text for text in SHORT]), atol=1e-5)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2]


def test_e5_keeps_its_prefix_in_a_folder_of_another_name(tmp_path):
    shutil.copytree(locate(E5).folder, tmp_path / "mine")
    copy = PretrainedEncoder(str(tmp_path / "mine"))
    assert np.array_equal(copy.encode(SHORT[:1]), PretrainedEncoder(E5).encode(SHORT[:1]))


@pytest.mark.parametrize("int8", "01")
def test_a_vector_is_the_same_to_the_bit_in_any_batch_cold_or_warm_on_any_cores(monkeypatch, tmp_path, int8):
    monkeypatch.setenv("EELMA_INT8", int8)
    monkeypatch.setattr("eelma.encoders.network.thread_count", lambda: 1)
    random = np.random.default_rng(0)
    words = " ".join(SHORT).split()
    texts = [" ".join(random.choice(words, random.integers(3, 9))) for _ in range(90)]
    texts += ["\n".join(texts[:40]), "\n".join(texts[60:20:-1]), " ".join(texts[:40])]
    cold = PretrainedEncoder(MINILM).encode(texts)
    assert np.array_equal(PretrainedEncoder(MINILM).encode(texts), cold)
    monkeypatch.setenv("EELMA_CACHE", str(tmp_path / "second"))
    monkeypatch.setattr("eelma.encoders.network.thread_count", lambda: 3)
    encoder = PretrainedEncoder(MINILM)
    assert np.array_equal(encoder.encode(texts[7:8]), cold[7:8])
    assert np.array_equal(encoder.encode(texts[::-1]), cold[::-1])


def test_odd_texts_give_unit_vectors():
    encoder = PretrainedEncoder(MINILM)
    assert np.allclose(np.linalg.norm(encoder.encode(ODD), axis=1), 1)
    assert encoder.encode([]).shape == (0, 384)


@pytest.mark.parametrize("joint", ["\n", " ", ""])
def test_every_part_of_a_long_text_counts(tiny_model, joint):
    words = ["word"] * 200
    changed = [joint.join([*words[:i], "ward", *words[i + 1 :]]) for i in (0, 77, 199)]
    plain, *others = PretrainedEncoder(str(tiny_model)).encode([joint.join(words), *changed])
    assert all(abs(other - plain).max() > 1e-5 for other in others)


def test_windows_hold_every_token_once_behind_the_prefix(tiny_model):
    network = PretrainedEncoder(str(tiny_model.rename(tiny_model.with_name("tiny-e5")))).network
    tokenizer = network.model.tokenizer
    *head, tail = tokenizer("query:").input_ids
    texts = [" ".join(map(str, range(n))) for n in range(70)]
    for text, windows in zip(texts, network.windows(texts), strict=True):
        assert all(w[: len(head)] == head and w[-1] == tail for w in windows)
        assert all(len(w) < network.shape(w)[1] <= 32 for w in windows)
        assert [token for w in windows for token in w[len(head) : -1]] == tokenizer(text).input_ids[1:-1]


def test_the_order_of_a_boards_rows_counts(tiny_model):
    up, down = PretrainedEncoder(str(tiny_model)).encode(["a o\no o", "o o\na o"])
    assert abs(up - down).max() > 1e-4


def test_only_new_lines_are_encoded_and_each_once(tiny_model, monkeypatch):
    menu, seen = [f"link number {i}" for i in range(60)], watch(monkeypatch)
    pages = ["\n".join([*menu, f"page {i}"]) for i in range(4)]
    PretrainedEncoder(str(tiny_model)).encode(pages[:3])
    assert len(seen) == 63
    PretrainedEncoder(str(tiny_model)).encode(pages)
    assert seen[63:] == ["page 3"]


def test_work_done_before_ctrl_c_is_kept(tiny_model, monkeypatch):
    texts, seen = [f"text {i}" for i in range(50)], watch(monkeypatch, interrupt_after=20)
    with pytest.raises(KeyboardInterrupt):
        PretrainedEncoder(str(tiny_model)).encode(texts)
    PretrainedEncoder(str(tiny_model)).encode(texts)
    assert sorted(seen) == sorted(texts)


def test_a_cache_that_cannot_be_written_gives_a_notice(tiny_model, empty_cache):
    empty_cache.write_text("a file, not a folder")
    encoder = PretrainedEncoder(str(tiny_model))
    assert encoder.encode(SHORT).shape == (4, 32)
    assert [notice.code for notice in encoder.notices] == ["cache-not-written"]


def test_download_and_encoding_are_silent_and_a_warm_run_loads_no_model(tmp_path):
    script = f"""
import sys
from eelma.encoders.pretrained import PretrainedEncoder
vectors = PretrainedEncoder({MINILM!r}).encode(["word " * 300])
print(vectors.tobytes().hex(), "transformers" in sys.modules)
"""
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    cold, warm = (
        subprocess.run([sys.executable, "-c", script], env=environment | more, capture_output=True, text=True)
        for more in ({}, {"HF_HUB_OFFLINE": "1"})
    )
    assert cold.stderr == warm.stderr == ""
    vector, loaded = cold.stdout.split()
    assert (loaded, warm.stdout.split()) == ("True", [vector, "False"])


def test_progress_is_reported(tiny_model, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    with progress.shown(), progress.stage("All", 1, usual=1):
        PretrainedEncoder(str(tiny_model)).encode(SHORT)
    assert capsys.readouterr().err.endswith("Encoding text: 100%\nAll: 100%\n")


@pytest.mark.parametrize("kind", ["cls", "lasttoken", "mean", "static"])
def test_other_kinds_of_model_give_their_own_vectors(tiny_model, tmp_path, kind):
    from sentence_transformers import SentenceTransformer, models

    first = models.Transformer(str(tiny_model))
    if kind == "static":
        model = SentenceTransformer(modules=[models.StaticEmbedding(first.tokenizer, embedding_dim=8)])
    else:
        modules = [first, models.Pooling(32, kind, include_prompt=False), models.Dense(32, 8)]
        model = SentenceTransformer(modules=modules, prompts={"own": "read: "}, default_prompt_name="own")
    model.save(str(tmp_path / kind), create_model_card=False)
    encoder = PretrainedEncoder(str(tmp_path / kind), device="cpu")
    assert np.allclose(encoder.encode(SHORT), reference(tmp_path / kind, SHORT), atol=1e-5)
    assert np.isfinite(encoder.encode(ODD)).all()


def test_mixed_precision_is_close_and_cached_apart(tiny_model, monkeypatch):
    monkeypatch.setenv("EELMA_INT8", "0")
    full = PretrainedEncoder(str(tiny_model), device="cpu").encode(SHORT)
    for module in (devices.__name__, PretrainedEncoder.__module__):
        monkeypatch.setattr(f"{module}.precision", lambda _: torch.bfloat16)
    mixed = PretrainedEncoder(str(tiny_model), device="cpu").encode(SHORT)
    assert mixed.dtype == np.float32
    assert 0 < abs(mixed - full).max() < 0.02
