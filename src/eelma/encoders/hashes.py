"""Counting millions of hashed features. Each comes beside the number of its row."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Hashes = NDArray[np.uint64]
Batch = tuple[NDArray[Any], ...]  # rows, hashes and, unless all count, flags for those that do

_SIEVE = (1 << 18) - 1


def count_all(found: Iterable[Batch], rows: int) -> tuple[Hashes, sparse.csc_array]:
    """The distinct hashes in increasing order, and their counts as [row, hash]."""
    batches = ((row[real[0]], hashes[real[0]]) if real else (row, hashes) for row, hashes, *real in found)
    row, hashes = map(np.concatenate, zip(*batches, strict=True))
    # A plain sort, with each index in the low bits, is several times faster than `argsort`. It leaves out of
    # order only the few hashes that differ in those bits alone.
    low = np.uint64((1 << len(hashes).bit_length()) - 1)
    order = hashes & ~low
    order |= np.arange(len(hashes), dtype=np.uint32)
    order.sort()
    order &= low
    row = row.take(order.view(np.int64))
    hashes = hashes.take(order.view(np.int64))
    del order
    for high in np.unique(hashes[1:][hashes[1:] < hashes[:-1]] & ~low):
        alike = slice(hashes.searchsorted(high), hashes.searchsorted(high | low, "right"))
        within = hashes[alike].argsort(kind="stable")
        row[alike], hashes[alike] = row[alike][within], hashes[alike][within]
    first = np.ones(len(hashes) + 1, bool)
    first[1:-1] = hashes[1:] != hashes[:-1]
    starts = np.flatnonzero(first).astype(np.int32)
    entries = np.ones(len(row), np.float32), row.astype(np.int32, copy=False), starts
    return hashes[starts[:-1]], sparse.csc_array(entries, shape=(rows, len(starts) - 1))


def count_some(found: Iterable[Batch], rows: int, wanted: Hashes) -> sparse.csr_array:
    """[row, hash]: the counts of these hashes, which are in increasing order."""
    # A table by the last bits rules out most other hashes, and finds nearly all of these without a search.
    possible, guess = np.zeros(_SIEVE + 1, bool), np.zeros(_SIEVE + 1, np.int32)
    own, columns = wanted.view(np.int64) & _SIEVE, np.arange(len(wanted))
    possible[own], guess[own] = True, columns
    guess[own[guess[own] != columns]] = -1
    cells = []
    for row, hashes, *real in found:
        bits = hashes.view(np.int64) & _SIEVE
        likely = np.flatnonzero(possible.take(bits) & real[0] if real else possible.take(bits))
        hashes, column = hashes[likely], guess[bits[likely]]
        unsure = np.flatnonzero(column < 0)
        column[unsure] = np.minimum(wanted.searchsorted(hashes[unsure]), len(wanted) - 1)
        cells.append((row[likely].astype(np.int64) << 32 | column)[wanted[column] == hashes])
    cell, counts = np.unique(np.concatenate(cells), return_counts=True)
    bounds = cell.searchsorted(np.arange(rows + 1) << 32).astype(np.int32)
    return sparse.csr_array(
        (counts.astype(np.float32), cell.astype(np.int32), bounds), shape=(rows, len(wanted))
    )
