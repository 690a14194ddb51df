"""Many files' bars into one table: in UTC, stamped at the open, each once, all of one length."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from foxhunt.arrays import Array, changes, run_starts
from foxhunt.errors import InputError
from foxhunt.market.config import DataConfig, bar_name, bar_seconds
from foxhunt.market.instruments import Instrument
from foxhunt.market.readers.decoded import PRICES, Decoded
from foxhunt.market.sessions import DAY, SECOND, iso, since_session_start, to_utc, wall_clock
from foxhunt.workspace import Location

Columns = dict[str, Array]  # As in `Decoded.table`, but `contract` is an index into a list of names.


def merge_files(
    files: Mapping[Location, Decoded], config: DataConfig, instrument: Instrument, warnings: list[str]
) -> tuple[Columns, list[str], int]:
    """The columns sorted by contract and time, the contracts' names, and the bar's length in seconds."""
    native = _native_seconds(files, config)
    seconds = bar_seconds(config.bar) if config.bar else native
    if seconds % native:
        raise InputError(f"{bar_name(seconds)} bars cannot be made of {bar_name(native)} bars. Give --bar a multiple.")
    if config.timezone is None and not all(decoded.zoned for decoded in files.values()):
        warnings.append("Times are written without a zone and were taken as UTC. If they are not, give --timezone.")

    tables = [_stamped_at_open(decoded, config, native) for decoded in files.values()]
    table = pa.concat_tables(tables, promote_options="default")
    contract = pc.dictionary_encode(table["contract"].combine_chunks())
    columns = {name: table[name].to_numpy() for name in table.column_names if name != "contract"}
    columns["contract"] = contract.indices.to_numpy()
    columns["file"] = np.repeat(np.arange(len(tables), dtype=np.int32), [len(table) for table in tables])
    columns = take(columns, np.lexsort((columns["ts"], columns["contract"])))
    columns = _without_duplicates(columns, list(files), warnings)
    if seconds != native:
        columns = _resampled(columns, seconds, instrument)
    return columns, contract.dictionary.to_pylist(), seconds


def take(columns: Columns, rows: Array) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _native_seconds(files: Mapping[Location, Decoded], config: DataConfig) -> int:
    lengths = {file: decoded.seconds or _commonest_step(decoded.table) for file, decoded in files.items()}
    first_with = {seconds: file for file, seconds in reversed(lengths.items()) if seconds}
    if len(first_with) > 1:
        listed = ", ".join(f"{bar_name(seconds)} in {file.name}" for seconds, file in first_with.items())
        raise InputError(f"The files hold bars of different lengths ({listed}). Give files of one length.")
    if not first_with and not config.bar:
        raise InputError("There are too few bars to tell their length. Give it with --bar.")
    return next(iter(first_with)) if first_with else bar_seconds(str(config.bar))


def _commonest_step(table: pa.Table) -> int | None:
    steps, counts = np.unique(np.diff(np.unique(table["ts"].to_numpy())), return_counts=True)
    return max(int(min(steps[counts.argmax()], DAY)) // SECOND, 1) if len(steps) else None


def _stamped_at_open(decoded: Decoded, config: DataConfig, seconds: int) -> pa.Table:
    ts = decoded.table["ts"].to_numpy()
    if not decoded.zoned and config.timezone:
        ts = to_utc(ts, config.timezone)
    if config.stamp == "close" and decoded.seconds is None:
        ts = ts - seconds * SECOND
    return decoded.table.drop_columns("ts").append_column("ts", pa.array(ts))


def _without_duplicates(columns: Columns, files: list[Location], warnings: list[str]) -> Columns:
    origin = columns.pop("file")
    first = changes(columns["contract"], columns["ts"])
    if first.all():
        return columns
    differs = changes(*(np.nan_to_num(columns[name]) for name in (*PRICES, "volume")))
    for row in np.flatnonzero(differs & ~first)[:1]:
        where = " and ".join(dict.fromkeys(str(files[n]) for n in origin[row - 1 : row + 1]))
        raise InputError(
            f"{where}: two different bars for {iso(columns['ts'][row])}. "
            "If they are two instruments, name each file for its own and give --symbol; otherwise remove one."
        )
    warnings.append(f"{np.sum(~first):,} bars appear more than once and are counted once.")
    return take(columns, first)


def _resampled(columns: Columns, seconds: int, instrument: Instrument) -> Columns:
    """Bars are counted from the session's start, so none spans two sessions."""
    into_session = since_session_start(wall_clock(columns["ts"], instrument.timezone), instrument)
    opens = columns["ts"] - into_session % (seconds * SECOND)
    starts = run_starts(columns["contract"], opens)
    return take(columns, starts) | {
        "ts": opens[starts],
        "high": np.maximum.reduceat(columns["high"], starts),
        "low": np.minimum.reduceat(columns["low"], starts),
        "close": columns["close"][np.append(starts[1:], len(opens)) - 1],
        "volume": np.add.reduceat(columns["volume"], starts),
    }
