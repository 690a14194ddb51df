"""The table of feature families, and one pass over a stretch of bars."""

import numpy as np

from foxhunt.arrays import Array
from foxhunt.errors import InputError
from foxhunt.features.families import calendar, candles, returns, volatility, volume
from foxhunt.features.tape import Family, Tape

VERSION = 1  # Raise it with any change to a built-in feature's values: it is part of the cache's keys.

FAMILIES: dict[str, Family] = {
    "returns": returns.returns,
    "volatility": volatility.volatility,
    "candles": candles.candles,
    "volume": volume.volume,
    "calendar": calendar.calendar,
}


def compute_features(tape: Tape) -> dict[str, Array]:
    columns = {}
    for family, compute in FAMILIES.items():
        for name, _, values in compute(tape):
            columns[name] = np.asarray(values, dtype=np.float32)
            if not np.isfinite(columns[name]).all():
                raise InputError(f"Feature {name} of family {family} is not finite. Check the prices with `inspect`.")
    return columns
