"""A circular block bootstrap of daily P&L. Blocks keep the dependence between neighbouring days."""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from foxhunt.arrays import Array

DRAWS = 2000
LEVEL = 0.025
FEWEST_DAYS = 10  # For an interval.


class Outcome(NamedTuple):
    p_value: float
    statistic: float
    to_pass: float  # The statistic that would.


def _block_length(days: int) -> int:
    return max(round(days ** (1 / 3)), 1)


def _block_sums(daily: Array) -> Array:
    """[days, ...]: the sum of the block that starts on each day, wrapping round."""
    return np.asarray(sum(np.roll(daily, -offset, axis=0) for offset in range(_block_length(len(daily)))))


@lru_cache(maxsize=4)
def _draws(days: int) -> Array:
    """[draws, days]: the share of each draw's blocks that start on each day. Seeded, so a verdict can be repeated."""
    blocks = days // _block_length(days)
    return np.asarray(np.random.default_rng(0).multinomial(blocks, np.full(days, 1 / days), DRAWS) / blocks)


def best_of(daily: Array) -> list[Outcome]:
    """For each column of [days, candidates], the chance that the best of them all would look as good by luck.

    The statistic is studentised in every draw. As in Hansen's test of superior predictive ability, a candidate that
    plainly loses is not allowed to raise the bar for the others.
    """
    days, length = len(daily), _block_length(len(daily))
    gain, blocks = daily.mean(axis=0) * length, days // length
    centred = daily - daily.mean(axis=0)
    sums, squares, shares = _block_sums(centred), _block_sums(centred**2), _draws(days)

    # Few blocks can agree by chance, as when a model trades in one fold only, so the days' own variance is a floor.
    error = np.sqrt(np.maximum(np.mean(sums**2, axis=0), squares.mean(axis=0)) / blocks)
    observed = np.divide(gain, error, out=np.zeros_like(gain), where=error > 0)
    drawn = shares @ sums
    variance = np.maximum(shares @ sums**2 - drawn**2, shares @ squares - drawn**2 / length)
    # A draw that misses the few days on which a candidate traded must not make it look certain.
    drawn_error = np.maximum(np.sqrt(variance.clip(0) / blocks), error / 2)
    losing = observed < -np.sqrt(2 * np.log(np.log(days)))
    lucky = np.divide(drawn + losing * gain, drawn_error, out=np.zeros_like(drawn), where=drawn_error > 0).max(axis=1)
    # Luck that lies in a few blocks skews the draws in its own favour, so the normal tail is a floor too.
    alone = [NormalDist().cdf(-t) for t in observed]
    p_values = np.maximum((1 + (lucky[:, None] >= observed).sum(axis=0)) / (1 + DRAWS), alone)
    to_pass = max(float(np.quantile(lucky, 1 - LEVEL)), NormalDist().inv_cdf(1 - LEVEL))
    return [Outcome(p_value, t, to_pass) for p_value, t in zip(p_values.tolist(), observed.tolist(), strict=True)]


def sharpe_interval(daily: Array, per_year: int) -> tuple[float, float] | tuple[None, None]:
    """The middle 95% of the Sharpe ratios of the draws."""
    if len(daily) < FEWEST_DAYS or np.ptp(daily) == 0:
        return None, None
    shares, length = _draws(len(daily)), _block_length(len(daily))
    mean, square = shares @ _block_sums(daily) / length, shares @ _block_sums(daily**2) / length
    deviation = np.sqrt(np.maximum(square - mean**2, 0))
    sharpes = np.divide(mean, deviation, out=np.zeros_like(mean), where=deviation > 0) * np.sqrt(per_year)
    low, high = np.quantile(sharpes, [0.025, 0.975])
    return float(low), float(high)
