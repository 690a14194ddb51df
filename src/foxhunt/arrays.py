"""Names for NumPy arrays, and the few helpers on sorted runs that every package needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def changes(*columns: Array) -> Array:
    """True on the first row, and wherever a column differs from the row before."""
    changed = np.zeros(len(columns[0]), dtype=bool)
    changed[:1] = True
    for column in columns:
        changed[1:] |= column[1:] != column[:-1]
    return changed


def run_starts(*columns: Array) -> Array:
    """The first index of each run of equal rows."""
    return np.flatnonzero(changes(*columns))


def distinct(values: Array) -> Array:
    """Sorted. `np.unique` hashes, which is far slower on millions of distinct values."""
    ordered = np.sort(values)
    return np.asarray(ordered[changes(ordered)])


def last_where(mask: Array) -> Array:
    """For each row, the latest index up to it where `mask` holds, or 0."""
    return np.maximum.accumulate(np.where(mask, np.arange(len(mask)), 0))


def shifted(values: Array, by: int = 1, fill: Any = 0) -> Array:
    """Row t holds row t - `by`."""
    result = np.full_like(values, fill)
    result[by:] = values[: max(len(values) - by, 0)]
    return result
