"""Bars as comma-separated text."""

from pyarrow import csv

from foxhunt.market.readers.columns import bars_from_columns
from foxhunt.market.readers.decoded import Decoded
from foxhunt.market.readers.packing import unpacked
from foxhunt.workspace import Location


def read_text(file: Location) -> Decoded:
    with unpacked(file) as stream:
        return bars_from_columns(csv.read_csv(stream))
