"""Bars from a table of bars or of ticks, whichever format held it."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foxhunt.arrays import Array
from foxhunt.errors import InputError
from foxhunt.market.readers.decoded import PRICES, Decoded, ReadOptions
from foxhunt.market.readers.headings import find_roles
from foxhunt.market.readers.numbers import decimal_mark, to_numbers
from foxhunt.market.readers.rows import Rows, matches
from foxhunt.market.readers.symbology import label
from foxhunt.market.readers.ticks import LAST_IN_EVENT, PRICE_SCALE, UNDEFINED_PRICE, TickBars, Ticks
from foxhunt.market.readers.times import to_times

MAX_BARS_IN_A_FILE = 50_000_000
MAX_PRICE = 1e9
_DATABENTO_BAR_SECONDS = {"32": 1, "33": 60, "34": 3600, "35": 86_400}
_DATABENTO_TICKS = ("0", "1", "10")


def decode_table(chunks: Iterable[Rows], options: ReadOptions) -> Decoded:
    left_out: Counter[str] = Counter()
    filled = (rows for chunk in chunks if len(rows := _without_fillers(chunk, left_out)))
    first = next(filled, None)
    if first is None:
        return Decoded.nothing("it has no rows")
    decode = _from_ticks if "price" in first else _from_bars
    decoded = decode(chain([first], filled), options)
    decoded.notes.extend(f"{count:,} {what}" for what, count in left_out.items() if count)
    return decoded


def _without_fillers(rows: Rows, left_out: Counter[str]) -> Rows:
    """Empty rows, and the header again where files were joined end to end."""
    price = "price" if "price" in rows else "close"
    if not pa.types.is_string(rows.table[price].type):
        return rows
    words = rows.text(price)
    if not (suspect := matches(words, r"\D*")).any():
        return rows
    headers = [word for word in words.filter(suspect).unique().to_pylist() if "close" in find_roles([word])]
    is_header = pc.is_in(words, pa.array(headers, pa.string())).to_numpy(False) & matches(rows.text("time"), r"\D*")
    left_out["rows repeat the header and are passed over"] += int(is_header.sum())
    empty = np.all([matches(rows.text(role), "") for role in rows.table.column_names], axis=0)
    return rows.where(~empty & ~is_header)


def _from_bars(chunks: Iterator[Rows], options: ReadOptions) -> Decoded:
    """Read whole, since one late row may settle how dates and numbers are written."""
    parts, count = [], 0
    for chunk in chunks:
        parts.append(chunk)
        if (count := count + len(chunk)) > MAX_BARS_IN_A_FILE:
            raise InputError(f"it has more than the limit of {MAX_BARS_IN_A_FILE:,} bars in one file. Split it.")
    rows = Rows(pa.concat_tables(part.table for part in parts), np.concatenate([part.numbers for part in parts]))
    decimal = options.decimal or decimal_mark(rows, PRICES)
    bars = {role: _prices(rows, role, decimal) for role in (*PRICES, "prev_close") if role in rows}
    bars["volume"] = to_numbers(rows, "volume", decimal) if "volume" in rows else np.full(len(rows), np.nan)
    times = to_times(rows, options.date_order)

    priced = np.any([~np.isnan(bars[role]) for role in PRICES], axis=0)
    for role in PRICES:
        rows.refuse(priced & np.isnan(bars[role]), role, "and a bar needs all four prices")
    inside = (bars["low"] <= np.minimum(bars["open"], bars["close"])) & (bars["high"] >= bars["close"])
    if np.sum(priced & ~inside) > max(0.3 * priced.sum(), 5):
        raise InputError("most closes lie outside their high and low, so the columns are mixed up. Mend the header.")
    notes = [f"{np.sum(~priced):,} rows have no prices and are left out, from row {rows.numbers[priced.argmin()]}"]

    table, newest_first = pa.table({"ts": times.ts, **bars, "contract": _contracts(rows)}), times.ts[0] > times.ts[-1]
    if newest_first or not priced.all():
        table = table.take(np.flatnonzero(priced)[:: -1 if newest_first else 1])
    stated = _DATABENTO_BAR_SECONDS.get(rows.text("rtype")[0].as_py()) if "rtype" in rows else None
    simulated = "simulated" in rows and bool(matches(rows.text("simulated"), "(?i:true|1)").any())
    seconds = 86_400 if times.dates_only else stated
    return Decoded(table, seconds, times.zoned, simulated, [*times.notes, *notes * (not priced.all())])


def _prices(rows: Rows, role: str, decimal: str) -> Array:
    values = to_numbers(rows, role, decimal)
    if "instrument_id" in rows or "rtype" in rows:  # Databento's, which come as whole billionths unless asked not to.
        values = np.where(values > 0.99 * UNDEFINED_PRICE, np.nan, values)
        if np.any(abs(values) >= 1e6) and not np.any(values % 1 > 0):
            values = values / PRICE_SCALE
    rows.refuse(abs(values) >= MAX_PRICE, role, "which is too large to be a price")
    return values


def _contracts(rows: Rows) -> pa.Array:
    symbols = rows.text("contract") if "contract" in rows else pa.repeat("", len(rows))
    if "instrument_id" not in rows:
        return symbols
    pairs = pc.binary_join_element_wise(symbols, rows.text("instrument_id"), "#").dictionary_encode()
    return pa.array([label(*pair.rsplit("#", 1)) for pair in pairs.dictionary.to_pylist()]).take(pairs.indices)


def _from_ticks(chunks: Iterator[Rows], options: ReadOptions) -> Decoded:
    bars, ids, zoned = None, dict[str, int](), True
    for rows in chunks:
        if "rtype" in rows and (kind := rows.text("rtype")[0].as_py()) not in _DATABENTO_TICKS:
            return Decoded.nothing(f"its records (type {kind}) are not trades, tbbo, mbp-1 or mbp-10")
        times = to_times(rows, options.date_order)
        if times.dates_only:
            raise InputError("it has no column for open, high, low. foxhunt reads bars and trades, not daily closes.")
        names = _contracts(rows).dictionary_encode()
        contract = np.array([ids.setdefault(name, len(ids)) for name in names.dictionary.to_pylist()])
        ticks, zoned = _ticks(rows, times.ts, contract[names.indices.to_numpy()], options), times.zoned
        bars = bars or TickBars(options.tick_seconds, levels=ticks.book_prices.shape[1])
        bars.add(Ticks(*(column[::-1].copy() for column in ticks)) if times.ts[0] > times.ts[-1] else ticks)
    assert bars is not None
    columns = bars.columns()
    table = pa.table(columns | {"contract": pa.array(list(ids)).take(columns["contract"])})
    table = table if "side" in rows else table.drop_columns(["signed_volume"])
    return Decoded(table, options.tick_seconds, zoned, notes=[*times.notes, *bars.notes()])


def _ticks(rows: Rows, ts: Array, contract: Array, options: ReadOptions) -> Ticks:
    decimal = options.decimal or decimal_mark(rows, ["price"])

    def billionths(role: str) -> Array:
        prices = _prices(rows, role, decimal)
        return np.where(
            np.isnan(prices), UNDEFINED_PRICE, np.rint(np.nan_to_num(prices) * PRICE_SCALE).astype(np.int64)
        )

    levels = sum(
        all(f"{side}_{of}_{n:02}" in rows for side in ("bid", "ask") for of in ("px", "sz")) for n in range(10)
    )
    prices, sizes = np.zeros((len(rows), levels, 2), np.int64), np.zeros((len(rows), levels, 2), np.uint32)
    for level, side in np.ndindex(levels, 2):
        name = ("bid", "ask")[side]
        prices[:, level, side] = billionths(f"{name}_px_{level:02}")
        sizes[:, level, side] = np.nan_to_num(to_numbers(rows, f"{name}_sz_{level:02}", decimal))

    is_trade = matches(rows.text("action"), "T") if "action" in rows else np.ones(len(rows), bool)
    sides = rows.text("side") if "side" in rows else pa.repeat("", len(rows))
    aggressor = ord("B") * matches(sides, "(?i:b|buy)") + ord("A") * matches(sides, "(?i:a|s|sell)")
    flags = to_numbers(rows, "flags", decimal).astype(np.int64) if "flags" in rows else LAST_IN_EVENT
    # A table of nothing but trades is TBBO, whose books are all settled.
    settled = (flags & LAST_IN_EVENT > 0) | np.full(len(rows), is_trade.all())
    size = np.nan_to_num(to_numbers(rows, "volume", decimal))
    return Ticks(ts, contract, is_trade, billionths("price"), size, aggressor.astype(np.uint8), settled, prices, sizes)
