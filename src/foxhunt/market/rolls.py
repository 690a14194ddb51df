"""The front contract of each session, and its bars."""

from datetime import date
from itertools import pairwise

import numpy as np

from foxhunt.arrays import Array, changes, distinct, last_where, run_starts, shifted
from foxhunt.errors import InputError
from foxhunt.market.aggregation import Columns
from foxhunt.market.bars import Bars
from foxhunt.market.contracts import is_stitched, parse_symbol
from foxhunt.market.instruments import Instrument
from foxhunt.market.sessions import session_of, wall_clock

_EPOCH_MONTH = 1970 * 12


def front_bars(columns: Columns, names: list[str], instrument: Instrument, warnings: list[str]) -> Bars:
    """`columns` hold every outright, sorted by contract and time. They are used up, to spare a copy."""
    columns["clock"] = wall_clock(columns["ts"], instrument.timezone)
    columns["session"] = session_of(columns["clock"], instrument)
    expiry = _expiries(columns, names)
    if any(map(is_stitched, names)):
        front = _in_time_order(columns, np.arange(len(expiry)))
        front["prev_close"] = _prev_close(front, changes(front["contract"]))
        if not changes(front["ts"]).all():
            raise InputError(
                f"Series with no contract names overlap ({', '.join(names[:4])}). Choose one with --symbol, "
                "or put the download's symbology.json beside the files."
            )
    else:
        columns["prev_close"] = _prev_close(columns, changes(columns["contract"], expiry))
        traded, is_front = distinct(columns["session"]), _with_successors(columns, expiry, _is_front(columns, expiry))
        front = _in_time_order(columns, np.flatnonzero(is_front))
        lost = np.setdiff1d(traded, distinct(front["session"]))
        if len(lost):
            warnings.append(f"{len(lost)} of the sessions had no bar of the front contract, first {lost[0]}.")
    return Bars.from_columns(front | {"contract": np.array(names, dtype=object)[front["contract"]]})


def _in_time_order(columns: Columns, rows: Array) -> Columns:
    rows = rows[np.argsort(columns["ts"][rows], kind="stable")]
    return {name: columns.pop(name)[rows] for name in list(columns)}


def _prev_close(columns: Columns, first_of_contract: Array) -> Array:
    """foxhunt's own export holds one contract at a time, and so states the previous close at each roll."""
    stated = columns.get("prev_close", columns["open"])
    at_start = np.where(np.isnan(stated), columns["open"], stated)
    return np.where(first_of_contract, at_start, shifted(columns["close"]))


def _expiries(columns: Columns, names: list[str]) -> Array:
    """Each row's expiry in months. Where the name gives none, the month in which the contract first traded."""
    month = columns["session"].astype("datetime64[M]").astype(np.int64) + _EPOCH_MONTH
    contract, starts = columns["contract"], run_starts(columns["contract"], month)
    first_traded = month[last_where(changes(contract))]
    expiries = [parse_symbol(names[contract[row]]).expiry(month[row]) or first_traded[row] for row in starts]
    return np.repeat(expiries, np.diff(starts, append=len(month)))


def _with_successors(columns: Columns, expiry: Array, is_front: Array) -> Array:
    """Where the user has joined two contracts end to end, the roll is where they joined them."""
    starts = run_starts(columns["contract"], expiry)
    ts, is_front = columns["ts"], is_front.copy()
    fronts = [rows for rows in map(slice, starts, [*starts[1:], len(ts)]) if is_front[rows].any()]
    for old, new in pairwise(sorted(fronts, key=lambda rows: ts[rows][is_front[rows]][0])):
        if ts[new][0] > ts[old][-1]:
            is_front[new][: is_front[new].argmax()] = True
    return is_front


def _is_front(columns: Columns, expiry: Array) -> Array:
    """The outright with the most volume in the previous session, never an earlier expiry than the last front."""
    starts = run_starts(columns["contract"], columns["session"])
    volumes = np.add.reduceat(np.nan_to_num(columns["volume"], nan=1.0), starts)  # With no volume, count bars.
    keys = list(zip(expiry[starts].tolist(), columns["contract"][starts].tolist(), strict=True))
    sessions = columns["session"][starts].tolist()
    traded: dict[date, dict[tuple[int, int], float]] = {session: {} for session in sorted(sessions)}
    for session, key, volume in zip(sessions, keys, volumes.tolist(), strict=True):
        traded[session][key] = volume

    fronts, front, before = {}, (0, 0), next(iter(traded.values()))
    for session, today in traded.items():
        front = _busiest(before, front)
        # A stray print in a far month on a closed day must not move the front there for good.
        is_stray = front not in today and sum(today.values()) < 0.01 * sum(before.values())
        if not is_stray or _expired(front[0], session):
            front, before = front if front in today else _busiest(today, front), today
        fronts[session] = front
    chosen = [fronts[session] == key for session, key in zip(sessions, keys, strict=True)]
    return np.repeat(chosen, np.diff(starts, append=len(expiry)))


def _busiest(volumes: dict[tuple[int, int], float], front: tuple[int, int]) -> tuple[int, int]:
    return max(sorted(key for key in volumes if key[0] >= front[0]), key=volumes.__getitem__, default=front)


def _expired(expiry: int, session: date) -> bool:
    return session.year * 12 + session.month - 1 > expiry
