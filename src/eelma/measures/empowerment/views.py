"""Two short views of each text, found in closed form for each fold.

The *linked* view keeps what goes with the text's surroundings. Wording is drawn afresh at each step and the
state is not, so this view sees through paraphrase. A first pass relates each text to its neighbours one at a
time. Later passes relate it to their products, since it often takes an observation *and* an action to
foretell the next observation, and they lean more and more on the few features that carry the links.

The *content* view keeps the principal components, and so also whatever the linked view has missed.
"""

from dataclasses import dataclass

import numpy as np

from eelma import workers
from eelma.measures.empowerment.canonical import Directions, Side, Space, leading, whitening
from eelma.measures.empowerment.folds import TRAINING
from eelma.measures.empowerment.moments import Floats, Link, Table
from eelma.text.sample import Ints

_MOST_PASSES, _BETTER = 6, 1.03  # passes go on while each adds this much held-out strength
_FIRST_PASSES = 2  # in these, lasting from step to step counts in full: it is the surest sign of a state
_PERSISTENCE = 0.15  # later it counts this much, since a name or a style lasts too
_SEEN, _DONE, _SEEN_TWICE = 24, 6, 16  # directions that enter products: observation × action, and both ends
_START_ROWS = 4000
_LEAST_TRUST = 0.01


@dataclass(frozen=True)
class Views:
    """Each view is `(vector - mean) @ weights`, and has a mean squared length of 1."""

    mean: Floats
    linked: Floats  # [feature, direction]
    content: Floats


@dataclass(frozen=True)
class Moves:
    """For each scored step: the texts before, of and after its action."""

    before: Ints
    action: Ints
    after: Ints
    slices: Ints


class Surroundings:
    """The texts of a sample, and how they stand next to each other."""

    def __init__(self, seen: Table, done: Table, moves: Moves) -> None:
        self._seen, self._done, self._moves = seen, done, moves
        self._onward = Link(seen, seen, moves.before, moves.after, moves.slices)
        self._acted = [
            Link(seen, done, text, moves.action, moves.slices) for text in (moves.before, moves.after)
        ]
        # These sums serve all folds, so they are taken before the folds part ways.
        _ = seen.moments, done.moments, [link.moments for link in (self._onward, *self._acted)]

    def views(self, fold: int, rng: np.random.Generator) -> list[Views]:
        """Of observations and of actions, from the training slices of one fold."""
        seen, done = Space.of(self._seen, fold), Space.of(self._done, fold)
        content = _content(seen, rng), _content(done, rng)
        with_actions = [seen.sides(done, link) for link in self._acted]
        of_states = seen.directions(
            [*seen.sides(seen, self._onward), *(side for side, _ in with_actions)], rng
        )
        of_actions = done.directions([side for _, side in with_actions], rng)
        states, acts = (
            space.values(np.hstack([found.weights[:, :32], rest / np.sqrt(space.variances(rest))]))
            for space, found, rest in zip((seen, done), (of_states, of_actions), content, strict=True)
        )
        states, acts = self._interacting(states, acts, fold)
        best = 0.0
        for number in range(_MOST_PASSES):
            workers.stop_if_abandoned()
            if number:
                seen, done = _retrusted(seen, of_states), _retrusted(done, of_actions)
            plain_states = seen.values(of_states.weights)
            of_actions = done.directions(self._action_sides(done, states, plain_states), rng)
            plain_acts = done.values(of_actions.weights)
            acts = plain_acts[:, :_DONE] if number or of_actions.strength.any() else acts
            lasting = 1 if number < _FIRST_PASSES else _PERSISTENCE
            of_states = seen.directions(
                self._state_sides(seen, states, acts, plain_states, plain_acts, lasting), rng
            )
            states = seen.values(of_states.weights[:, :_SEEN])
            strength = float(of_states.strength.sum())
            if number >= _FIRST_PASSES:
                if strength <= _BETTER * best:
                    break
                best = strength
        return [_views(seen, of_states, content[0]), _views(done, of_actions, content[1])]

    def goal_views(
        self, goals: Table, ends: Ints, found: list[Views], fold: int, rng: np.random.Generator
    ) -> Views:
        """A goal is linked to the actions taken for it, and to the observation that its episode ends on."""
        aim = Space.of(goals, fold)
        around = zip((self._seen, self._done), (ends, self._moves.action), found, strict=True)
        sides = [
            aim.side(
                goals.text, np.asarray(table.matrix @ np.hstack([v.linked, v.content]))[text], goals.slices, 1
            )
            for table, text, v in around
        ]
        return _views(aim, aim.directions(sides, rng), _content(aim, rng))

    def _interacting(self, states: Floats, acts: Floats, fold: int) -> tuple[Floats, Floats]:
        """A start: the directions that carry most of the three-way moment of before, action and after."""
        moves = self._moves
        rows = np.flatnonzero(TRAINING[fold, moves.slices])
        rows = rows[:: len(rows) // _START_ROWS + 1]
        states, acts = (
            states @ whitening(states[moves.before[rows]]),
            acts @ whitening(acts[moves.action[rows]]),
        )
        if not states.size or not acts.size:
            return states, acts
        before, after = (np.tanh(states[text[rows]] / 3) for text in (moves.before, moves.after))
        core = np.stack(
            [(before * column[:, None]).T @ after for column in np.tanh(acts[moves.action[rows]] / 3).T]
        )

        def strongest(unfolded: Floats, count: int) -> Floats:
            return np.asarray(np.linalg.eigh(unfolded @ unfolded.T)[1][:, ::-1][:, :count])

        of_states = np.eye(states.shape[1], dtype=np.float32)
        for _ in range(3):
            of_acts = strongest((of_states.T @ core @ of_states).reshape(len(core), -1), _DONE)
            small = np.tensordot(of_acts.T, core, 1)
            of_states = strongest(
                np.hstack([*(small @ of_states), *(small.transpose(0, 2, 1) @ of_states)]), _SEEN
            )
        return states @ of_states, acts @ of_acts

    def _action_sides(self, done: Space, states: Floats, plain: Floats) -> list[Side]:
        moves, few = self._moves, states[:, :_SEEN_TWICE]
        around = [plain[moves.before], plain[moves.after], _products(few[moves.before], few[moves.after])]
        return [done.side(moves.action, values, moves.slices, 1) for values in around]

    def _state_sides(
        self,
        seen: Space,
        states: Floats,
        acts: Floats,
        plain_states: Floats,
        plain_acts: Floats,
        lasting: float,
    ) -> list[Side]:
        moves, sides = self._moves, []
        for own, other in ((moves.before, moves.after), (moves.after, moves.before)):
            sides += [
                seen.side(own, plain_states[other], moves.slices, lasting),
                seen.side(own, plain_acts[moves.action], moves.slices, 1),
                seen.side(own, _products(states[other], acts[moves.action]), moves.slices, 1),
            ]
        return sides


def _products(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)


def _retrusted(space: Space, found: Directions) -> Space:
    use = found.weights**2 @ (found.strength + _LEAST_TRUST)
    if not use.any():
        return space
    variance = space.covariance.diagonal()
    return space.trusting(use * variance.sum() / (use @ variance) + np.float32(_LEAST_TRUST))


def _content(space: Space, rng: np.random.Generator) -> Floats:
    """Principal components, half whitened: the large ones stay larger but do not drown the rest."""
    axes = leading(space.covariance, rng)
    deviation = np.sqrt(space.variances(axes))
    return np.asarray(axes / np.sqrt(deviation * deviation.sum()))


def _views(space: Space, linked: Directions, content: Floats) -> Views:
    proven = linked.strength > 0
    share = linked.strength[proven] ** 2 / (linked.strength**2).sum()
    return Views(space.table.moments.mean(space.fold), linked.weights[:, proven] * np.sqrt(share), content)
