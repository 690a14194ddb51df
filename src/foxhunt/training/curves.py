"""A job's learning curves, as `training_losses.csv`."""

import csv
import io
from collections.abc import Sequence

from foxhunt.errors import InputError
from foxhunt.workspace import Location

Row = dict[str, float | None]


def write_curves(file: Location, readings: Sequence[Row]) -> None:
    """A validation that did not run is empty."""
    columns = dict.fromkeys(["epoch", "step", "train_loss", "val_loss", *(key for row in readings for key in row)])
    text = io.StringIO()
    writer = csv.DictWriter(text, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows(readings)
    file.write(text.getvalue().encode())


def read_curves(file: Location) -> list[Row]:
    try:
        rows = csv.DictReader(io.StringIO(file.read().to_pybytes().decode("utf-8-sig")))
        curves = [{name: float(value) if value else None for name, value in row.items()} for row in rows]
    except (ValueError, TypeError, csv.Error) as error:
        raise InputError(f"{file} is not a table of losses: {error}.") from None
    if not curves or any(row.get("train_loss") is None for row in curves):
        raise InputError(f"{file} is not a table of losses: it needs a train_loss column, filled on every row.")
    return curves
