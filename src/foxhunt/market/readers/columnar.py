"""Parquet bars."""

from foxhunt.market.readers.columns import bars_from_columns
from foxhunt.market.readers.decoded import Decoded
from foxhunt.workspace import Location


def read_parquet(file: Location) -> Decoded:
    from pyarrow import parquet

    with file.open() as stream:
        return bars_from_columns(parquet.ParquetFile(stream).read())
