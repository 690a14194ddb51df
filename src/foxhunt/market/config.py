import re
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field

from foxhunt.section import Section

SECONDS = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def bar_seconds(text: str) -> int:
    match = re.fullmatch(r"(\d{1,5})(s|m|min|h|d)", text.replace("D", "d").replace("H", "h"))
    if not match or not 0 < int(match[1]) * SECONDS[match[2]] <= SECONDS["d"]:
        raise ValueError("write a bar's length as 30s, 1m, 4h or 1d, from one second to one day")
    return int(match[1]) * SECONDS[match[2]]


def bar_name(seconds: int) -> str:
    unit = next(unit for unit in "dhms" if seconds % SECONDS[unit] == 0)
    return f"{seconds // SECONDS[unit]}{unit}"


def _known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError("use a time zone's IANA name, such as America/New_York or UTC") from None
    return name


Zone = Annotated[str, AfterValidator(_known_zone)]
BarLength = Annotated[str, AfterValidator(lambda text: bar_name(bar_seconds(text)))]


class DataConfig(Section):
    symbol: str | None = Field(None, min_length=1, max_length=64)
    """The root to read, such as ES, or one contract, such as ESH5."""
    bar: BarLength | None = None
    """The length of a bar. Finer data is resampled; by default bars stay as they are."""
    timezone: Zone | None = None
    """The zone of times that are written without one."""
    stamp: Literal["open", "close"] = "open"
    """Which end of a bar the time in a text or Parquet file marks."""
    date_order: Literal["day-first", "month-first"] | None = None
    """How to read a date such as 01/02/2024, where no other date in the file settles it."""
    decimal: Literal["point", "comma"] | None = None
    """How to read a price such as 4,786, where no other price in the file settles it."""


class InstrumentConfig(Section):
    """Whatever is left out comes from the built-in table."""

    tick: float | None = Field(None, gt=0)
    """The smallest price step, in points."""
    multiplier: float | None = Field(None, gt=0)
    """Money per point and contract."""
    commission: float | None = Field(None, ge=0)
    """Money per contract and side, fees included."""
    slippage_ticks: float | None = Field(None, ge=0)
    """Ticks lost per contract and side."""
    timezone: Zone | None = None
    """The exchange's zone."""
    session_start: str | None = Field(None, pattern=r"^([01]\d|2[0-3]):[0-5]\d$")
    """When a session starts there. One that starts after noon is named for the next day."""
