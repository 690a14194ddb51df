"""The exchange's clock. Times are nanoseconds since 1970, as int64."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foxhunt.arrays import Array
from foxhunt.market.instruments import Instrument

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR


def time_of_day(text: str) -> int:
    """Nanoseconds from midnight to "HH:MM"."""
    hours, minutes = text.split(":")
    return int(hours) * HOUR + int(minutes) * MINUTE


def iso(ts: int) -> str:
    return f"{np.datetime64(int(ts), 'ns').astype('datetime64[s]')}Z"


def wall_clock(ts: Array, zone: str) -> Array:
    """What a clock in `zone` shows at each UTC time."""
    return pc.local_timestamp(pa.array(ts, pa.timestamp("ns", zone))).cast(pa.int64()).to_numpy()


def to_utc(clock: Array, zone: str) -> Array:
    """The inverse of `wall_clock`, for readings in the order they were taken.

    The hour that autumn repeats is taken as its second pass once the clock has stepped back.
    """
    naive = pa.array(clock, pa.timestamp("ns"))
    first, second = (
        pc.assume_timezone(naive, zone, ambiguous=which, nonexistent="latest").cast(pa.int64()).to_numpy()
        for which in ("earliest", "latest")
    )
    repeated = np.flatnonzero(first != second)
    result = first.copy()
    for day in np.unique(clock[repeated] // DAY):
        rows = repeated[clock[repeated] // DAY == day]
        again = rows[1:][np.logical_or.accumulate(np.diff(clock[rows]) < 0)]
        result[again] = second[again]
    return result


def since_session_start(clock: Array, instrument: Instrument) -> Array:
    return (clock - time_of_day(instrument.session_start)) % DAY


def session_of(clock: Array, instrument: Instrument) -> Array:
    start = time_of_day(instrument.session_start)
    return ((clock - start) // DAY + (start > 12 * HOUR)).astype("datetime64[D]")


def weekday(day: Array) -> Array:
    """0 on Mondays."""
    return (day.astype(np.int64) + 3) % 7


def sessions_per_year(session: Array, bars: Array | None = None) -> int:
    """365 for a market with no weekend. One stray Saturday print does not make it so. A row is one bar, or `bars`."""
    return 365 if np.average(weekday(session) == 5, weights=bars) > 0.07 else 252
