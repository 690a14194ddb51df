"""What every reader is given, and what it returns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from foxhunt.market.config import DataConfig, bar_seconds

PRICES = ("open", "high", "low", "close")
Opener = Callable[[], pa.NativeFile]  # Gives the decompressed bytes from their start, as often as it is called.


@dataclass(frozen=True)
class ReadOptions:
    """The only settings that decoding depends on."""

    tick_seconds: int = 60
    date_order: str | None = None
    decimal: str | None = None

    @classmethod
    def of(cls, config: DataConfig) -> Self:
        """Ticks become minutes where they can, so that one pass over them serves every longer bar."""
        return cls(math.gcd(bar_seconds(config.bar or "1m"), 60), config.date_order, config.decimal)


@dataclass(frozen=True)
class Decoded:
    """One file's bars, of every contract. Nothing here depends on the file's name."""

    # ts (int64), open, high, low, close, volume (float64, NaN if none) and contract ("" if unnamed, "#7" if only an
    # id is known). Bars that were built from ticks have further columns, which `ticks.py` describes.
    table: pa.Table
    seconds: int | None = None  # The bar's length, where the file settles it. Such bars are stamped at the open.
    zoned: bool = True  # False where ts is a wall clock in an unknown zone.
    simulated: bool = False
    notes: list[str] = field(default_factory=list)

    @classmethod
    def nothing(cls, reason: str) -> Self:
        """A sound file with no bars. That is an error only if no other file has any."""
        return cls(pa.table({"contract": pa.array([], pa.string())}), notes=[reason])
