"""A model as named tensors and plain JSON, and back."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from eelma.measures.empowerment.action_contrast import Hindsight, Policy
from eelma.measures.empowerment.base import Question
from eelma.measures.empowerment.columns import Columns
from eelma.measures.empowerment.expectation import Expectation
from eelma.measures.empowerment.future_contrast import Futures
from eelma.measures.empowerment.kinds import Kinds
from eelma.measures.empowerment.layers import Sizes
from eelma.measures.empowerment.model import Contrast, Model
from eelma.measures.empowerment.representation import Projection, Representation
from eelma.text.encoders.base import Encoder


def dump(model: Model) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Everything but the question and the encoders."""
    kinds, projections = model.representation.kinds, model.representation.projections
    arrays = {"kinds.centres": kinds.centres, "kinds.profiles": kinds.profiles}
    for number, projection in enumerate(projections):
        arrays[f"projection{number}.features"] = projection.columns.features.view(np.int64)
        arrays[f"projection{number}.weights"] = projection.weights
        arrays[f"projection{number}.offset"] = projection.offset
    tensors = {name: torch.from_numpy(np.ascontiguousarray(array)) for name, array in arrays.items()}
    description = {
        "kinds": {"words": kinds.words, "merged": kinds.merged},
        "projections": [{"linked": some.linked, "longest": some.columns.longest} for some in projections],
    }
    return description, tensors | _critics(model).state_dict()


def restore(
    description: Mapping[str, Any],
    tensors: Mapping[str, Tensor],
    *,
    method: str,
    question: Question,
    encoders: Sequence[Encoder],
    agents: int,
) -> Model:
    def array(name: str) -> Any:
        return tensors[name].numpy()

    kinds = Kinds(array("kinds.centres"), profiles=array("kinds.profiles"), **description["kinds"])
    projections = [
        Projection(
            Columns(array(f"projection{number}.features").view(np.uint64), stored["longest"]),
            array(f"projection{number}.weights"),
            array(f"projection{number}.offset"),
            stored["linked"],
        )
        for number, stored in enumerate(description["projections"])
    ]
    representation = Representation(projections, kinds)
    sizes, random = Sizes.of(representation, question.history, agents), torch.Generator()
    policy = Policy(sizes, kinds, random)

    def contrast() -> Contrast:
        return Hindsight(sizes, kinds, policy, random) if method == "actions" else Futures(sizes, random)

    by_lag = {lag: contrast() for lag in question.lags}
    model = Model(question, encoders, representation, policy, contrast(), by_lag, Expectation(sizes, random))
    critics = _critics(model)
    critics.load_state_dict({name: tensors[name] for name in critics.state_dict()})
    return model


def _critics(model: Model) -> nn.Module:
    critics = {"policy": model.policy, "contrast": model.contrast, "expectation": model.expectation}
    return nn.ModuleDict(critics | {f"lag{lag}": critic for lag, critic in model.by_lag.items()})
