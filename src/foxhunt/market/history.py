"""One instrument's history, assembled from decoded files, and what `inspect` says of it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from foxhunt.arrays import run_starts
from foxhunt.errors import InputError
from foxhunt.market.bars import Bars
from foxhunt.market.config import DataConfig, InstrumentConfig, bar_name
from foxhunt.market.instruments import Instrument, instrument_of
from foxhunt.market.merging import merge_files
from foxhunt.market.quality import odd_rows
from foxhunt.market.readers.decoded import Decoded
from foxhunt.market.rolls import front_bars
from foxhunt.market.selection import select_instrument
from foxhunt.market.sessions import iso
from foxhunt.workspace import Location


@dataclass(frozen=True)
class History:
    instrument: Instrument
    bars: Bars
    seconds: int
    simulated: bool
    warnings: list[str]

    def summary(self) -> dict[str, Any]:
        bars = self.bars
        return {
            "symbol": self.instrument.root,
            "simulated": self.simulated,
            "bar": bar_name(self.seconds),
            "bars": len(bars),
            "sessions": len(run_starts(bars.session)),
            "first": iso(bars.ts[0]),
            "last": iso(bars.ts[-1]),
            "last_close": float(bars.close[-1]),
            "volume": None if np.isnan(bars.volume).all() else round(float(np.nansum(bars.volume))),
            "rolls": [
                {"session": str(bars.session[row]), "from": bars.contract[row - 1], "to": bars.contract[row]}
                for row in np.flatnonzero(bars.is_roll)
            ],
            "warnings": self.warnings,
        }


def assemble(
    files: Mapping[Location, Decoded], config: DataConfig, instruments: Mapping[str, InstrumentConfig]
) -> History:
    if not any(len(decoded.table) for decoded in files.values()):
        raise InputError(f"{', '.join(map(str, list(files)[:3]))}: there are no bars in it.")
    root, selected = select_instrument(files, config.symbol, instruments)
    instrument = instrument_of(root, instruments)
    warnings = [f"{file.name}: {note}." for file, decoded in files.items() for note in decoded.notes]
    columns, names, seconds = merge_files(selected, config, instrument, warnings)
    bars = front_bars(columns, names, instrument)
    simulated = any(decoded.simulated for decoded in selected.values())
    return History(instrument, bars, seconds, simulated, warnings + odd_rows(bars))
