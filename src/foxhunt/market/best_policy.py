"""The best that one contract can do on the simulator, given the true signal and volatility."""

import numpy as np

from foxhunt.arrays import Array, last_where

_SIGNALS = np.linspace(-5, 5, 401)
_HURDLES = np.geomspace(0.02, 20, 31)


def best_positions(signal: Array, hurdle: Array, memory: float) -> Array:
    """`hurdle` is the cost of a side over what a unit of signal earns in a bar.

    With linear costs it is best to reverse when the signal passes a threshold, and otherwise to stay.
    """
    threshold = np.interp(hurdle, _HURDLES, _thresholds(memory), right=np.inf)
    decided = abs(signal) > threshold
    return np.where(decided, np.sign(signal), 0.0)[last_where(decided)]


def _thresholds(memory: float) -> Array:
    """By value iteration, taking the volatility as fixed for the few bars that a trade lasts."""
    step = np.exp(-((_SIGNALS - memory * _SIGNALS[:, None]) ** 2) / (2 * (1 - memory**2)))
    step /= step.sum(axis=1, keepdims=True)
    # Half of what being long is worth over being short, [signal, hurdle]. Reversing caps it at one hurdle.
    advantage = np.zeros((len(_SIGNALS), len(_HURDLES)))
    for _ in range(200):
        advantage = _SIGNALS[:, None] + step @ np.clip(advantage, -_HURDLES, _HURDLES)
    return np.array([np.interp(hurdle, column, _SIGNALS) for hurdle, column in zip(_HURDLES, advantage.T, strict=True)])
