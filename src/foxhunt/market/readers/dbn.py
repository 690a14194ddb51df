"""Databento's binary format, versions 1 to 3. Records are viewed in place as NumPy structures."""

from collections.abc import Iterator

import databento_dbn
import numpy as np
import pyarrow as pa

from foxhunt.arrays import Array
from foxhunt.errors import InputError
from foxhunt.market.readers.decoded import PRICES, Decoded
from foxhunt.market.readers.packing import unpacked
from foxhunt.market.readers.symbology import name_contracts
from foxhunt.workspace import Location

MAX_HEADER_BYTES = 256 * 2**20
CHUNK_BYTES = 8 * 2**20
UNDEFINED_PRICE = np.iinfo(np.int64).max
PRICE_SCALE = 1e9

_HEADER = [("length", "u1"), ("rtype", "u1"), ("publisher", "u2"), ("instrument_id", "u4"), ("ts_event", "i8")]
_BAR = [*_HEADER, *((name, "i8") for name in PRICES), ("volume", "u8")]
_BAR_SECONDS = {"ohlcv-1s": 1, "ohlcv-1m": 60, "ohlcv-1h": 3600, "ohlcv-1d": 86400, "ohlcv-eod": 86400}


def read_dbn(file: Location) -> Decoded:
    with unpacked(file) as stream:
        metadata = _read_metadata(stream)
        schema = str(metadata.schema or "mixed")
        if schema not in _BAR_SECONDS:
            raise InputError(f"its schema is {schema}, which holds no bars. Give one of {', '.join(_BAR_SECONDS)}.")
        layout = np.dtype(_BAR + [("ts_out", "u8")] * metadata.ts_out)
        records = np.concatenate([np.empty(0, layout), *_records(stream, layout)])
    priced = np.all([records[name] != UNDEFINED_PRICE for name in PRICES], axis=0)
    notes = [] if priced.all() else [f"{np.sum(~priced)} bars have an undefined price and are left out"]
    bars = records[priced]
    table = pa.table({
        "ts": bars["ts_event"],
        **{name: bars[name] / PRICE_SCALE for name in PRICES},
        "volume": bars["volume"].astype(np.float64),
        "contract": name_contracts(bars["instrument_id"], bars["ts_event"], metadata.mappings),
    })  # fmt: skip
    return Decoded(table, seconds=_BAR_SECONDS[schema], notes=notes)


def _read_metadata(stream: pa.NativeFile) -> databento_dbn.Metadata:
    prelude = stream.read(8)
    size = int.from_bytes(prelude[4:], "little")
    if not prelude.startswith(b"DBN") or len(prelude) < 8:
        raise InputError("it does not begin as a DBN file does. Copy or download it again.")
    if size > MAX_HEADER_BYTES:
        raise InputError(f"its header claims {size:,} bytes, past the limit of {MAX_HEADER_BYTES:,}.")
    try:
        return databento_dbn.Metadata.decode(prelude + stream.read(size))
    except databento_dbn.DBNError as error:
        raise InputError(f"its header is truncated or corrupt ({error}). Copy or download it again.") from None


def _records(stream: pa.NativeFile, layout: np.dtype[np.void]) -> Iterator[Array]:
    done = 0
    while chunk := stream.read_buffer(CHUNK_BYTES // layout.itemsize * layout.itemsize):
        records = np.frombuffer(chunk, layout, count=len(chunk) // layout.itemsize)
        wrong = np.flatnonzero(records["length"] != layout.itemsize // 4)
        if len(wrong):
            raise InputError(f"record {done + wrong[0] + 1:,} is corrupt. Copy or download the file again.")
        done += len(records)
        if len(chunk) % layout.itemsize:
            raise InputError(f"it is truncated inside record {done + 1:,}. Copy or download it again.")
        yield records
