"""What every reader returns."""

from dataclasses import dataclass, field

import pyarrow as pa

PRICES = ("open", "high", "low", "close")


@dataclass(frozen=True)
class Decoded:
    """One file's bars, of every contract, in the file's own order. Nothing here depends on the file's name."""

    # ts (int64), open, high, low, close, volume (float64, NaN if none) and contract ("" if unnamed).
    table: pa.Table
    seconds: int | None = None  # The bar's length, where the format states it. Such bars are stamped at the open.
    zoned: bool = True  # False where ts is a wall clock in an unknown zone.
    simulated: bool = False
    notes: list[str] = field(default_factory=list)
