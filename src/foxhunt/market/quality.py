"""What is odd in the bars. Nothing is dropped for it."""

import numpy as np

from foxhunt.market.bars import Bars
from foxhunt.market.sessions import iso, sessions_per_year, weekday


def odd_rows(bars: Bars) -> list[str]:
    outside = (np.maximum(bars.open, bars.close) > bars.high) | (np.minimum(bars.open, bars.close) < bars.low)
    checks = {
        "an open or close outside the high and low": outside,
        "a negative volume": bars.volume < 0,
        "a session on a Saturday": (weekday(bars.session) == 5) & (sessions_per_year(bars.session) == 252),
    }
    return [
        f"{odd.sum():,} of the bars had {what}, first at {iso(bars.ts[odd.argmax()])}."
        for what, odd in checks.items()
        if odd.any()
    ]
