"""Minimising a smooth convex loss of many weights."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[Any]

_MEMORY = 4  # steps from which the curvature is estimated
_NEGLIGIBLE = 0.01  # a fall in the loss, which is in nats over all the data


class _Step(NamedTuple):
    moved: Weights
    change: Weights  # in the gradient
    curvature: float  # the product of the two


class Memory(deque[_Step]):
    """The latest steps of a search. The search for a like loss is shorter if it goes on from them."""

    def __init__(self) -> None:
        super().__init__(maxlen=_MEMORY)

    def add(self, moved: Weights, change: Weights) -> None:
        if (curvature := dot(moved, change)) > 1e-12:
            self.append(_Step(moved, change, curvature))

    def bend(self, amount: float) -> None:
        """For a loss whose curvature is greater by this amount in every direction."""
        for _ in range(len(self)):
            moved, change, _ = self.popleft()
            self.add(moved, change + amount * moved)


def minimise(
    loss_and_gradient: Callable[[Weights], tuple[float, Weights]],
    start: Weights,
    scale: Weights | float = 1,
    *,
    tolerance: float,
    most_iterations: int,
    memory: Memory | None = None,
) -> tuple[Weights, bool]:
    """The best weights, and whether they were reached, by L-BFGS (Nocedal and Wright, 2006, 7.2).

    `scale` guesses the inverse of each weight's curvature. The search ends when less than `tolerance` times
    the loss is left to gain. The weights keep their shape and precision, which makes this twice as fast on
    empowerment's critics as SciPy's L-BFGS-B.
    """
    weights, (loss, gradient) = start, loss_and_gradient(start)
    memory = Memory() if memory is None else memory
    for iteration in range(most_iterations):
        step = _descent(gradient, scale, memory)
        slope, length = dot(gradient, step), 1.0
        if slope <= (tolerance * abs(loss) + _NEGLIGIBLE if iteration else 1e-9):
            return weights, True
        while True:
            tried = weights - length * step
            tried_loss, tried_gradient = loss_and_gradient(tried)
            if tried_loss <= loss:
                break
            # A NumPy double in place of a float would turn the weights into doubles.
            length *= min(max(length * slope / (2 * float(tried_loss - loss + length * slope)), 0.1), 0.5)
            if not length >= 1e-6:  # rounding hides what is left to gain
                return weights, True
        memory.add(tried - weights, tried_gradient - gradient)
        weights, loss, gradient = tried, tried_loss, tried_gradient
    return weights, False


def _descent(gradient: Weights, scale: Weights | float, memory: Memory) -> Weights:
    """The gradient times the estimated inverse of the Hessian."""
    step, shares = gradient.copy(), []
    for moved, change, curvature in reversed(memory):
        shares.append(dot(moved, step) / curvature)
        step -= shares[-1] * change
    if memory:
        latest = memory[-1]
        scale = scale * (latest.curvature / dot(latest.change, scale * latest.change))
    step *= scale
    for (moved, change, curvature), share in zip(memory, reversed(shares), strict=True):
        step += (share - dot(change, step) / curvature) * moved
    return step


def dot(left: Weights, right: Weights) -> float:
    return float(np.vdot(left, right))
