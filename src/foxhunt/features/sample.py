"""Made-up bars with a book, on which features are listed and checked when no data is at hand."""

import numpy as np

from foxhunt.arrays import shifted
from foxhunt.market.bars import Bars
from foxhunt.market.readers.ticks import DEEP_COLUMNS, TOP_COLUMNS
from foxhunt.market.sessions import SECOND


def sample_bars(rows: int, seconds: int) -> Bars:
    rng = np.random.default_rng(0)
    ts = np.datetime64("2024-01-01", "ns").astype(np.int64) + np.arange(rows) * seconds * SECOND
    close = 5000 + np.cumsum(np.rint(3 * rng.standard_t(4, rows))) / 4
    before = shifted(close, fill=5000)
    opened, wicks = before + rng.integers(-1, 2, rows) / 4, rng.integers(0, 4, (2, rows)) / 4
    counts = ["trades", "signed_volume", *TOP_COLUMNS, *DEEP_COLUMNS, *(f"flow_{n}" for n in range(1, 11))]
    book = {name: rng.integers(1, 100, rows).astype(float) for name in counts}
    return Bars(
        ts=ts,
        open=opened,
        high=np.maximum(opened, close) + wicks[0],
        low=np.minimum(opened, close) - wicks[1],
        close=close,
        volume=rng.integers(100, 1000, rows).astype(float),
        contract=np.full(rows, "ES", object),
        prev_close=before,
        clock=ts,
        session=ts.astype("datetime64[ns]").astype("datetime64[D]"),
        book=book | {"last_bid": close - 0.25, "last_ask": close},
    )
