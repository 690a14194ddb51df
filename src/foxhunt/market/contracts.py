"""What a symbol or a file's name says: root, expiry, spread or continuous series."""

import re
from collections.abc import Collection
from dataclasses import dataclass

MONTH_CODES = "FGHJKMNQUVXZ"
_OUTRIGHT = re.compile(rf"([A-Z0-9]{{1,4}}?)([{MONTH_CODES}])(\d{{4}}|\d{{1,2}})")
_MONTH_YEAR = re.compile(r"(?<![A-Z0-9])([A-Z0-9]{1,4}) (0[1-9]|1[0-2])-(\d\d)(?![\d-])")  # NinjaTrader: NQ 06-25
_CONTINUOUS = re.compile(r"([A-Z0-9]+)\.[CNV]\.\d+(#\d+)?|@?([A-Z0-9]+?)(?:\d!|=F)")  # ES.c.0, ES1!, ES=F
_DECORATION = re.compile(r"^/|[-.:@ ](X?CME|X?CBO?T|X?NYM(EX)?|COMEX|XCEC|GLOBEX)$")  # /ES, ESH25-CME
_LEG = rf"[A-Z0-9]{{1,4}}[{MONTH_CODES}]\d{{1,4}}"
_SPREAD = re.compile(rf"{_LEG}-{_LEG}.*|UD:.*|[A-Z0-9]+:[A-Z0-9]{{2}} .*|{_LEG} [CP]\d+")  # Options too.


@dataclass(frozen=True)
class Symbol:
    root: str
    month: int | None = None  # 0 is January.
    year: str = ""  # As written: "5", "25" or "2025".

    def expiry(self, seen: int) -> int | None:
        """Months since year 0. A short year is the next that fits on the month it was `seen`: NQM0 is 2010 and 2020."""
        if self.month is None:
            return None
        named = int(self.year) * 12 + self.month
        if len(self.year) == 4:
            return named
        earliest = seen - 2  # A contract may print a little after its month.
        return earliest + (named - earliest) % (12 * 10 ** len(self.year))


def is_spread(symbol: str) -> bool:
    return bool(_SPREAD.fullmatch(symbol.upper()))


def expiry_code(text: str) -> str | None:
    """H2025 for 202503, as a contract is named by those who leave its root to the file's name."""
    match = re.fullmatch(r"((?:19|20)\d\d)(0[1-9]|1[0-2])", text)
    return MONTH_CODES[int(match[2]) - 1] + match[1] if match else None


def is_stitched(symbol: str) -> bool:
    """A vendor's continuous series, in which the reader has marked each underlying contract as `ES.c.0#5002`."""
    return "#" in symbol


def parse_symbol(text: str) -> Symbol:
    symbol = _DECORATION.sub("", text.upper()).rpartition(":")[2]  # CME_MINI:ES1!
    if match := _OUTRIGHT.fullmatch(symbol):
        return Symbol(match[1], MONTH_CODES.index(match[2]), match[3])
    if match := _MONTH_YEAR.fullmatch(symbol):
        return Symbol(match[1], int(match[2]) - 1, match[3])
    if match := _CONTINUOUS.fullmatch(symbol):
        return Symbol(match[1] or match[3])
    return Symbol(symbol)


def symbol_in_name(file_name: str, roots: Collection[str]) -> str | None:
    """The contract or root that a file is named for, if it is one of `roots`."""
    name = file_name.upper()
    if (match := _MONTH_YEAR.search(name)) and match[1] in roots:
        return f"{match[1]}{MONTH_CODES[int(match[2]) - 1]}{match[3]}"
    for word in re.findall(r"[A-Z0-9]+", name):
        if word in roots or parse_symbol(word).root in roots:
            return word
        if word[:-1] in roots and word[-1] == "1":  # TradingView: ES1!
            return word[:-1]
    return None
