"""Databento's instrument ids, which mean different contracts on different dates, turned into symbols."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from foxhunt.arrays import Array
from foxhunt.market.contracts import is_spread, parse_symbol
from foxhunt.market.sessions import DAY


def label(symbol: str, instrument_id: int) -> str:
    """A symbol that names no expiry, such as ES.c.0, takes the id too, so that a change of id is a roll."""
    names_a_contract = is_spread(symbol) or parse_symbol(symbol).month is not None
    return symbol if names_a_contract else f"{symbol}#{instrument_id}"


def name_contracts(ids: Array, ts: Array, mappings: Mapping[str, Sequence[Mapping[str, Any]]]) -> pa.Array:
    intervals = defaultdict(list)
    for symbol, spans in mappings.items():
        for span in spans:
            # Data that was asked for by id maps the other way round.
            instrument_id, name = (symbol, span["symbol"]) if symbol.isdigit() else (span["symbol"], symbol)
            intervals[instrument_id].append((span["start_date"], span["end_date"], name))

    pairs, pair_of_row = np.unique(ts // DAY << 32 | ids, return_inverse=True)
    names = []
    for pair in pairs.tolist():
        instrument_id, day = pair & 0xFFFFFFFF, np.datetime64(pair >> 32, "D").item()
        known = (name for start, end, name in intervals[str(instrument_id)] if start <= day < end)
        names.append(label(next(known, ""), instrument_id))
    return pa.array(names, pa.string()).take(pair_of_row)
