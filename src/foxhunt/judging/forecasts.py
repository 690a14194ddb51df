"""Whether one forecast's losses are lower than another's by more than chance."""

from statistics import NormalDist

import numpy as np

from foxhunt.arrays import Array


def diebold_mariano(gain: Array) -> tuple[float, float] | tuple[None, None]:
    """The statistic and its one-sided p-value, from the loss that was saved in each session.

    Sums over sessions absorb the overlap of neighbouring bars' horizons, and Newey and West's variance the rest.
    """
    days = len(gain)
    if days < 3 or np.ptp(gain) == 0:
        return None, None
    centred, lags = gain - gain.mean(), round(days ** (1 / 3))
    covariances = (2 * (1 - lag / (lags + 1)) * centred[lag:] @ centred[:-lag] for lag in range(1, lags + 1))
    statistic = float(gain.sum() / np.sqrt(centred @ centred + sum(covariances)))
    return statistic, NormalDist().cdf(-statistic)
