"""Training on a device other than the CPU, as far as that can be tested without one."""

import pytest
import torch
from known import CASES
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_flatten

import eelma
from eelma.measures.empowerment import training


def test_mixed_precision_trains_to_the_known_answer(monkeypatch):
    monkeypatch.setattr("eelma.text.encoders.devices.precision", lambda _: torch.bfloat16)
    types = set()

    class Watching(TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            result = function(*args, **(kwargs or {}))
            if function is torch.baddbmm:
                types.add(result.dtype)
            return result

    case = CASES["files"]
    with Watching():
        (agent,) = eelma.estimate(case.log(0, 200)).agents
    assert types == {torch.bfloat16, torch.float32}
    assert agent.bits == pytest.approx(case.truth(), abs=0.05)


@pytest.mark.parametrize("method", ["actions", "futures"])
def test_every_tensor_of_training_moves_to_the_device(monkeypatch, method):
    """The meta device holds no values, but shows any tensor that was left behind."""
    meta, trained = torch.device("meta"), []

    class OneDevice(TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            tensors = [v for v in tree_flatten((args, kwargs))[0] if isinstance(v, torch.Tensor) and v.dim()]
            assert len({tensor.device for tensor in tensors}) <= 1, function
            return function(*args, **(kwargs or {}))

    def train(critic, draws, *_):
        moved, inputs = critic.on(meta), draws.inputs.on(meta)
        with OneDevice():
            loss = moved.loss(inputs, *draws.training(8))
        assert loss.device == meta
        assert all(weight.device.type == "cpu" for weight in critic.parameters())
        trained.append(type(critic).__name__)
        return training.Outcome(0, True, False)

    monkeypatch.setattr("eelma.measures.empowerment.learned.train", train)
    log = [
        eelma.Episode(episode.steps, agent=str(n % 2), goal=f"goal {n % 3}")
        for n, episode in enumerate(CASES["yard"].log(0, 60))
    ]
    eelma.estimate(log, method=method, history=1, goal=True)
    assert set(trained) == {
        "Policy",
        "Hindsight",
        "Expectation",
        *(["Futures"] if method == "futures" else []),
    }
