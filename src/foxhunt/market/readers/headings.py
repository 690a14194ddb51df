"""Which column of a table holds what, by the names that vendors and platforms give them."""

import re
from collections.abc import Sequence

from foxhunt.errors import InputError
from foxhunt.market.readers.decoded import PRICES

MAX_COLUMNS = 4096

# Best first, in lower case, without punctuation or anything in brackets.
_NAMES = {
    "time": "tsrecv tsevent ts timestamp datetime time bartime opentime timeutc utctime timestamputc datetimeutc utc "
    "gmttime localtime timestampms unixtime unix epoch t dt hour",
    "date": "date tradedate tradingday day dtyyyymmdd",
    "open": "open openprice opening o",
    "high": "high highprice h",
    "low": "low lowprice l",
    "close": "close closeprice closelast closing last lastprice latest c price settle",
    "volume": "volume vol totalvolume v size quantity qty tickvolume tickvol",
    "contract": "contract symbol rawsymbol ticker instrument",
    "instrument_id": "instrumentid",
    "prev_close": "prevclose",
    "simulated": "simulated",
    **{name: name for name in ("rtype", "action", "side", "flags")},
    **{f"{s}_{w}_{n:02}": f"{s}{w}{n:02}" for s in ("bid", "ask") for w in ("px", "sz") for n in range(10)},
}
_ROLES = {name: (role, rank) for role, names in _NAMES.items() for rank, name in enumerate(names.split())}
_INDEX = ("", "indexlevel0", "index", "unnamed0")  # Where pandas leaves the time.


def find_roles(headings: Sequence[str]) -> dict[str, int]:
    """Each role's column. The time's role is `utc_time` if its heading says so."""
    names = [re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", heading[:200].lower()) for heading in headings]
    ranked = sorted((*_ROLES[name], column) for column, name in enumerate(names) if name in _ROLES)
    roles = {role: column for role, _, column in reversed(ranked)}
    if "time" not in roles:
        index = next((column for column, name in enumerate(names) if name in _INDEX), None)
        if (column := roles.pop("date", index)) is not None:
            roles["time"] = column
    if "time" in roles and re.search(r"(utc|gmt)(?!\s*[+-])", headings[roles["time"]].lower()):
        roles["utc_time"] = roles["time"]
    only_a_close = roles.keys() & {*PRICES, "volume"} == {"close", "volume"}
    if only_a_close and (names[roles["volume"]] in ("size", "quantity", "qty") or names[roles["close"]] == "price"):
        roles["price"] = roles.pop("close")  # Trades, not bars.
    return roles


def lacking(roles: dict[str, int]) -> list[str]:
    return [role for role in ("time", *(() if "price" in roles else PRICES)) if role not in roles]


def require_roles(headings: Sequence[str]) -> dict[str, int]:
    if len(headings) > MAX_COLUMNS:
        raise InputError(f"it has {len(headings):,} columns, past the limit of {MAX_COLUMNS:,}.")
    roles = find_roles(headings)
    if missing := lacking(roles):
        shown = ", ".join(repr(heading[:30]) for heading in headings[:12])
        raise InputError(
            f"it has no column for {', '.join(missing)}; its columns are {shown}. "
            "Name them time, open, high, low, close and volume."
        )
    return roles
