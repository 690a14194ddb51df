"""The zone of times that are written without one, from where the exchange's daily break falls in them."""

import numpy as np

from foxhunt.arrays import Array, distinct
from foxhunt.market.instruments import BUILT_IN, Instrument
from foxhunt.market.sessions import HOUR, MINUTE, SECOND, session_of, since_session_start, to_utc, wall_clock, weekday

CANDIDATES = [
    "UTC",
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles", "America/Sao_Paulo"),
    *("Europe/London", "Europe/Berlin", "Europe/Athens", "Europe/Moscow"),
    *("Asia/Dubai", "Asia/Kolkata", "Asia/Bangkok", "Asia/Singapore", "Asia/Tokyo", "Australia/Sydney"),
]
BREAK_STARTS = 23 * HOUR  # After the session's start.
SLOT = 5 * MINUTE
RECENT_SLOTS = 100_000  # More than a year. Trading hours were different long ago.


def infer_zone(clock: Array, seconds: int, instrument: Instrument) -> str | None:
    """None unless every zone that fits gives the same times."""
    if instrument.root not in BUILT_IN or seconds > 3600:
        return None
    slots = distinct(clock // SLOT)[-RECENT_SLOTS:] * SLOT
    readings = {zone: to_utc(slots, zone) for zone in CANDIDATES}
    fitting = [zone for zone, ts in readings.items() if _fits(wall_clock(ts, instrument.timezone), seconds, instrument)]
    return fitting[0] if fitting and all(np.array_equal(readings[z], readings[fitting[0]]) for z in fitting) else None


def _fits(clock: Array, seconds: int, instrument: Instrument) -> bool:
    """Next to no bar falls in the break or at the weekend, and some stand close to the break on each side."""
    elapsed, near = since_session_start(clock, instrument), max(20 * MINUTE, seconds * SECOND)
    # A bar that is stamped at its close reaches the break's first slot.
    closed = (elapsed >= BREAK_STARTS + SLOT * (seconds < 3600)) | (weekday(session_of(clock, instrument)) >= 5)
    before_break = (elapsed >= BREAK_STARTS - near) & (elapsed < BREAK_STARTS)
    return bool(closed.mean() < 0.002 and before_break.any() and (elapsed < near).any())
