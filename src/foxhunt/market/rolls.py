"""The front contract of each session, and its bars."""

from datetime import date

import numpy as np

from foxhunt.arrays import Array, changes, last_where, run_starts, shifted
from foxhunt.errors import InputError
from foxhunt.market.bars import Bars
from foxhunt.market.contracts import is_stitched, parse_symbol
from foxhunt.market.instruments import Instrument
from foxhunt.market.merging import Columns, take
from foxhunt.market.sessions import session_of, wall_clock

_EPOCH_MONTH = 1970 * 12


def front_bars(columns: Columns, names: list[str], instrument: Instrument) -> Bars:
    """`columns` hold every outright, sorted by contract and time."""
    clock = wall_clock(columns["ts"], instrument.timezone)
    columns = columns | {"clock": clock, "session": session_of(clock, instrument)}
    expiry = _expiries(columns, names)
    if any(map(is_stitched, names)) or _follow_one_another(columns, expiry):
        front = _in_time_order(columns)
        front = _with_prev_close(front, changes(front["contract"]))
        if not changes(front["ts"]).all():
            raise InputError(f"Several series overlap ({', '.join(names[:4])}). Choose one with --symbol.")
    else:
        columns = _with_prev_close(columns, changes(columns["contract"], expiry))
        front = _in_time_order(take(columns, _is_front(columns, expiry)))
    return Bars(**front | {"contract": np.array(names, dtype=object)[front["contract"]]})


def _in_time_order(columns: Columns) -> Columns:
    return take(columns, np.argsort(columns["ts"], kind="stable"))


def _with_prev_close(columns: Columns, first_of_contract: Array) -> Columns:
    """foxhunt's own export holds one contract at a time, and so states the previous close at each roll."""
    stated = columns.get("prev_close", columns["open"])
    at_start = np.where(np.isnan(stated), columns["open"], stated)
    return columns | {"prev_close": np.where(first_of_contract, at_start, shifted(columns["close"]))}


def _expiries(columns: Columns, names: list[str]) -> Array:
    """Each row's expiry in months. Where the name gives none, the month in which the contract first traded."""
    month = columns["session"].astype("datetime64[M]").astype(np.int64) + _EPOCH_MONTH
    contract, starts = columns["contract"], run_starts(columns["contract"], month)
    first_traded = month[last_where(changes(contract))]
    expiries = [parse_symbol(names[contract[row]]).expiry(month[row]) or first_traded[row] for row in starts]
    return np.repeat(expiries, np.diff(starts, append=len(month)))


def _follow_one_another(columns: Columns, expiry: Array) -> bool:
    """Whether the user has joined the contracts already, so that there is never a choice between two."""
    starts = run_starts(columns["contract"], expiry)
    first, last = columns["ts"][starts], np.maximum.reduceat(columns["ts"], starts)
    order = np.argsort(first)
    return bool(np.all(first[order][1:] > last[order][:-1]) and np.all(np.diff(expiry[starts][order]) >= 0))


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
        front = max(sorted(key for key in before if key[0] >= front[0]), key=before.__getitem__, default=front)
        fronts[session] = front
        # A stray print in a far month on a closed day must not move the front there for good.
        if front in today or sum(today.values()) > 0.01 * sum(before.values()) or _expired(front[0], session):
            before = today
    chosen = [fronts[session] == key for session, key in zip(sessions, keys, strict=True)]
    return np.repeat(chosen, np.diff(starts, append=len(expiry)))


def _expired(expiry: int, session: date) -> bool:
    return session.year * 12 + session.month - 1 >= expiry
