"""A finite process given as arrays: its exact empowerment and steering, and paths drawn from it."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.special import entr, rel_entr

from eelma.errors import EelmaError

Floats = NDArray[np.float64]

MAX_STATES = 2_500  # the joint distribution is a dense array of states x actions x states


class TooLargeError(EelmaError):
    """A state space too large for exact values."""


@dataclass(frozen=True)
class Exact:
    """Exact values in bits, indexed by observation and action. NaN marks what never happens."""

    bits: float
    empowerment: Floats  # (observations,) the expected influence at each observation
    influence: Floats  # (observations, actions) the expected influence of each action there
    visits: Floats  # (observations, actions) each pair's share of all scored steps
    steering: float = math.nan  # I(goal; future observation | first observation), with episodes weighed alike


@dataclass(frozen=True)
class Path:
    """One episode. It has one state more than it has actions."""

    goal: int
    states: list[int]
    actions: list[int]


class Process:
    """An agent without memory that follows a hidden goal through a finite world.

    transitions   (states, actions) whole numbers, the next state; or (states, actions, states) probabilities
    policy        (goals, states, actions) probabilities; or (states, actions) where there is no goal
    starts        (goals, states) weights of each goal and first state; or (states,) for every goal alike
    terminal      (goals, states) or (states,) true where an episode ends on arrival
    horizon       the most actions in an episode
    observations  (states,) the number of the observation that each state shows; by default its own
    """

    def __init__(
        self,
        transitions: ArrayLike,
        policy: ArrayLike,
        starts: ArrayLike,
        *,
        horizon: int,
        terminal: ArrayLike = False,
        observations: ArrayLike | None = None,
    ) -> None:
        self.policy = np.array(policy, dtype=float, ndmin=3)
        goals, states, actions = self.policy.shape
        self.transitions = transition_matrix(transitions)
        if self.transitions.shape != (states * actions, states):
            raise ValueError("The transitions and the policy differ in their states or actions.")
        self.terminal = np.broadcast_to(np.asarray(terminal, dtype=bool), (goals, states))
        _check_distributions(self.policy[~self.terminal], "policy")
        weights = np.broadcast_to(np.asarray(starts, dtype=float), (goals, states)) * ~self.terminal
        if horizon < 1 or (weights < 0).any() or not weights.sum() > 0:
            raise ValueError("A process needs a horizon of 1 or more and a start that is not terminal.")
        self.starts = weights / weights.sum()
        self.horizon = horizon
        self.observations = np.arange(states) if observations is None else np.asarray(observations, dtype=int)

    def solve(self, gamma: float = 0.9) -> Exact:
        """I(action; future observation | observation) at a geometric lag. Every step weighs the same."""
        if not 0 <= gamma <= 1:
            raise ValueError(f"gamma must lie between 0 and 1, not {gamma}.")
        goals, states, actions = self.policy.shape
        if states > MAX_STATES:
            raise TooLargeError(f"Exact values need at most {MAX_STATES:,} states, not {states:,}.")
        shows = np.eye(self.observations.max() + 1)[self.observations]
        by_state = np.zeros((states, actions, shows.shape[1]))
        pooled, given_goal = np.zeros((shows.shape[1],) * 2), 0.0
        for goal in range(goals):
            reached = sparse.csr_array(shows.T * self.starts[goal]) @ self._add_futures(
                by_state, goal, gamma, shows
            )
            pooled, given_goal = pooled + reached, given_goal + _conditional_entropy(reached)
        joint = np.zeros((shows.shape[1], actions, shows.shape[1]))
        np.add.at(joint, self.observations, by_state / by_state.sum())
        return replace(_information(joint), steering=max(_conditional_entropy(pooled) - given_goal, 0))

    def sample(self, episodes: int, seed: int = 0) -> list[Path]:
        """Independent episodes, the same for the same seed."""
        rng = np.random.default_rng(seed)
        _, states, actions = self.policy.shape
        moves = self.transitions
        paths = []
        for first in rng.choice(self.starts.size, size=episodes, p=self.starts.ravel()):
            goal, state = divmod(int(first), states)
            path = Path(goal, [state], [])
            while len(path.actions) < self.horizon and not self.terminal[goal, state]:
                action = _draw(self.policy[goal, state], rng)
                row = slice(*moves.indptr[state * actions + action :][:2])
                state = int(moves.indices[row][_draw(moves.data[row], rng)])
                path.actions.append(action)
                path.states.append(state)
            paths.append(path)
        return paths

    def _add_futures(self, joint: Floats, goal: int, gamma: float, shows: Floats) -> Floats:
        """Add the expected count, per episode, of each (state, action, future observation) under one goal.

        Returns the chance of each future observation from each first state.
        """
        _, states, actions = self.policy.shape
        ended = self.terminal[goal]
        policy = np.where(ended[:, None], 0, self.policy[goal])
        cells = np.arange(states * actions)
        step = sparse.csr_array((policy.ravel(), (cells // actions, cells))) @ self.transitions
        present = [self.starts[goal]]
        for _ in range(self.horizon - 1):
            present.append(present[-1] @ step)
        # future[s] is where the lag lands, given that it has not landed before arriving in s.
        future, stop = shows, np.where(ended, 1, 1 - gamma)
        for chance in reversed(present):
            after_step = future
            weight = (chance[:, None] * policy).ravel()
            taken = np.flatnonzero(weight)
            joint.reshape(states * actions, -1)[taken] += weight[taken, None] * (
                self.transitions[taken] @ future
            )
            future = (gamma * step) @ future
            future[np.arange(states), self.observations] += stop
        return np.asarray(step @ after_step)


def transition_matrix(transitions: ArrayLike) -> sparse.csr_array:
    """Either form of transitions, as a sparse matrix with the row `state * actions + action`."""
    table = np.asarray(transitions)
    if table.ndim == 3 and table.shape[0] == table.shape[2]:
        _check_distributions(table, "transitions")
        return sparse.csr_array(table.reshape(-1, len(table)).astype(float))
    if table.ndim != 2 or table.dtype.kind not in "iu" or table.min() < 0 or table.max() >= len(table):
        raise ValueError(
            "Transitions are (states, actions) next states, or (states, actions, states) chances."
        )
    return sparse.csr_array(
        (np.ones(table.size), (np.arange(table.size), table.ravel())), shape=(table.size, len(table))
    )


def _check_distributions(rows: Floats, name: str) -> None:
    if (rows < 0).any() or not np.allclose(rows.sum(-1), 1):
        raise ValueError(f"Each row of the {name} must hold probabilities that sum to 1.")


def _draw(chances: Floats, rng: np.random.Generator) -> int:
    bounds = np.cumsum(chances)
    return int(np.searchsorted(bounds, rng.random() * bounds[-1], side="right"))


def _conditional_entropy(joint: Floats) -> float:
    """Of the column given the row, in bits, weighted by the mass of this part of a distribution."""
    return float(entr(joint).sum() - entr(joint.sum(1)).sum()) / math.log(2)


def _information(joint: Floats) -> Exact:
    visits = joint.sum(2)
    seen = visits.sum(1)
    with np.errstate(invalid="ignore"):
        given_action = joint / visits[:, :, None]
        given_observation = joint.sum(1) / seen[:, None]
        influence = rel_entr(given_action, given_observation[:, None]).sum(2) / np.log(2)
        weighted = np.nansum(visits * influence, axis=1)
        return Exact(float(weighted.sum()), weighted / seen, influence, visits)
