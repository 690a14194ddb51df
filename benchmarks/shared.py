"""What the benchmarks share: a fold of any width, and timing."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch

from foxhunt.folds import Fold
from foxhunt.market.bars import Bars
from foxhunt.market.instruments import BUILT_IN
from foxhunt.market.sessions import MINUTE
from foxhunt.trading.config import TradingConfig
from foxhunt.trading.hours import schedule_of
from foxhunt.training.fold_data import FoldData
from foxhunt.training.scaling import Scaling, to_codes

FEATURES = 225


def random_fold(rows: int = 240_000, features: int = FEATURES, seed: int = 0) -> FoldData:
    """A random walk with independent normal features, cut 6:1:1."""
    rng = np.random.default_rng(seed)
    close, ts = 5000 + np.cumsum(rng.standard_normal(rows)), np.arange(rows) * MINUTE
    before = np.append(5000, close[:-1])
    session = ts.astype("datetime64[ns]").astype("datetime64[D]")
    high, low = np.maximum(before, close), np.minimum(before, close)
    bars = Bars(ts, before, high, low, close, np.ones(rows), np.full(rows, "ES", object), before, ts, session)
    fold = Fold(range(rows * 6 // 8), range(rows * 6 // 8, rows * 7 // 8), range(rows * 7 // 8, rows))
    codes = to_codes(rng.standard_normal((rows, features), dtype=np.float32))
    scaling = Scaling([f"x{n}" for n in range(features)], [0.0] * features, [1.0] * features)
    schedule = schedule_of(bars, 60, TradingConfig())
    return FoldData(fold, bars, 60, codes, scaling, np.ones(rows), BUILT_IN["ES"].terms(), schedule, 2.0)


def seconds_per_call(step: Callable[[], object], budget: float = 1.0) -> float:
    """The median of five timed bursts, after a warm-up, waiting for the device around each."""

    def burst(calls: int) -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(calls):
            step()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / calls

    burst(2)
    calls = max(int(budget / 5 / burst(1)), 1)
    return statistics.median(burst(calls) for _ in range(5))
