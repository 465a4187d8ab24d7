"""A model as named tensors and plain JSON."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from eelma.measures.empowerment.model import Model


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


def _critics(model: Model) -> nn.Module:
    critics = {"policy": model.policy, "contrast": model.contrast, "expectation": model.expectation}
    return nn.ModuleDict(critics | {f"lag{lag}": critic for lag, critic in model.by_lag.items()})
