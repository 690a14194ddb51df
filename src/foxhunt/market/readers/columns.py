"""Bars from a table with named columns, whichever format held it."""

import numpy as np
import pyarrow as pa

from foxhunt.arrays import Array
from foxhunt.errors import InputError
from foxhunt.market.readers.decoded import PRICES, Decoded

_TIMES = ("ts", "ts_event", "timestamp", "datetime", "time", "date", "__index_level_0__")


def bars_from_columns(table: pa.Table) -> Decoded:
    table = table.rename_columns([name.strip().lower() for name in table.column_names])
    names = table.column_names
    time = next((name for name in _TIMES if name in names), None)
    missing = ["time"] * (time is None) + [name for name in PRICES if name not in names]
    if missing:
        raise InputError(f"it has no column for {', '.join(missing)}. Its columns are {', '.join(names)}.")
    kind = table[time].type
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)) or table[time].null_count:
        raise InputError(f"column {time} must hold an ISO 8601 time in every row, such as 2025-01-02T14:30:00Z.")
    symbol = next((name for name in ("contract", "symbol") if name in names), None)
    bars = {
        "ts": table[time].to_numpy().astype("datetime64[ns]").astype(np.int64),
        **{name: _numbers(table, name) for name in PRICES},
        "volume": _numbers(table, "volume", required=False) if "volume" in names else np.full(len(table), np.nan),
        "contract": table[symbol].cast(pa.string()).fill_null("") if symbol else pa.repeat("", len(table)),
    }
    if "prev_close" in names:
        bars["prev_close"] = _numbers(table, "prev_close", required=False)
    return Decoded(pa.table(bars), zoned=pa.types.is_date(kind) or bool(kind.tz), simulated="simulated" in names)


def _numbers(table: pa.Table, name: str, required: bool = True) -> Array:
    try:
        values = table[name].cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid as error:
        raise InputError(f"column {name} holds text ({error}).") from None
    if required and not np.isfinite(values).all():
        raise InputError(f"row {np.argmin(np.isfinite(values)) + 1} has no {name}.")
    return values
