"""A job's learning curves, in its event log and in `training_losses.csv`."""

import csv
import io

from foxhunt.record import LOSSES, EventLog
from foxhunt.training.loop import Reading
from foxhunt.workspace import Location


def as_metrics(reading: Reading) -> dict[str, float | None]:
    """A validation that did not run is absent."""
    values: dict[str, float | None] = {"epoch": reading.epoch, "train_loss": reading.train_loss}
    if reading.validation:
        values |= {"val_loss": reading.validation.loss}
        values |= {f"val_{name}": value for name, value in reading.validation.metrics.items()}
    return values | {"seconds": reading.seconds}


class Curves:
    def __init__(self, folder: Location, events: EventLog) -> None:
        self.file, self.events = folder / LOSSES, events
        self.rows: list[dict[str, float | None]] = []

    def add(self, reading: Reading) -> None:
        self.events.metrics("curves", as_metrics(reading), reading.step)
        self.rows.append({"step": reading.step, **as_metrics(reading)})
        columns = dict.fromkeys(["epoch", "step", "train_loss", "val_loss", *(key for row in self.rows for key in row)])
        text = io.StringIO()
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(self.rows)
        self.file.write(text.getvalue().encode())
