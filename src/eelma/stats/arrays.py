"""Names for the kinds of array, and grouping their rows."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy import sparse

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Singles = NDArray[np.float32]
Arrays = Mapping[str, NDArray[Any]]

TINY = 1e-12  # keeps a divisor or a chance above 0


def numbered(*columns: Ints) -> Ints:
    """Number the distinct rows of these columns from 0. Entries are -1 or more."""
    numbers = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        numbers = np.unique(numbers * (column.max(initial=0) + 2) + column + 1, return_inverse=True)[1]
    return numbers


def distinct(values: NDArray[Any]) -> tuple[Ints, Ints]:
    """The first place of each distinct value, and for each value its number among those."""
    _, first, number = np.unique(values, return_index=True, return_inverse=True)
    return first, number


def occurring(numbers: NDArray[Any]) -> Ints:
    """The distinct ones, in rising order. On small numbers this is many times faster than `np.unique`."""
    return np.flatnonzero(np.bincount(numbers))


def members(group: Ints, groups: int = 0) -> list[Ints]:
    """For each group, of which there are at least so many, its places in rising order."""
    return np.split(np.argsort(group, kind="stable"), np.bincount(group, minlength=groups).cumsum()[:-1])


def turns(group: Ints, order: Ints | None = None) -> Ints:
    """For each member, how many of its group come before it, by `order` or else by place."""
    by_group = np.lexsort((np.arange(len(group)) if order is None else order, group))
    turn = np.empty_like(group)
    turn[by_group] = np.arange(len(group)) - np.searchsorted(group[by_group], group[by_group])
    return turn


def sizes(group: Ints) -> Ints:
    """For each member, the size of its group."""
    return np.bincount(group)[group]


def under(prefix: str, arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Those whose names have this prefix, by the rest of their names."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def pieces(values: NDArray[Any], size: int) -> list[NDArray[Any]]:
    return np.split(values, range(size, len(values), size))


def ranges(sizes: Ints, chosen: Ints) -> Ints:
    """Of items that lie end to end in spans of these sizes, the places of those in the chosen spans."""
    own = sizes[chosen]
    return np.asarray((sizes.cumsum()[chosen] - own.cumsum()).repeat(own) + np.arange(own.sum()))


def summing(group: Ints, groups: int, weights: NDArray[Any] | None = None) -> "sparse.csc_array":
    """[group, row]: a product with it sums the rows of each group."""
    from scipy import sparse  # it is slow to import, and a review has no use for it

    entries = np.ones(len(group), np.float32) if weights is None else weights.astype(np.float32)
    # With wider indices, each sparse product with it would have those too.
    places = group.astype(np.int32), np.arange(len(group) + 1, dtype=np.int32)
    return sparse.csc_array((entries, *places), shape=(groups, len(group)))


def mean_ranks(values: Floats) -> Floats:
    """From 0.5, and equal values share theirs. scipy.stats has this, but takes a second to import."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((counts.cumsum() - counts / 2)[place])
