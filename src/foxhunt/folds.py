"""Walk-forward folds: sessions in, half-open ranges of rows out."""

import calendar
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import count
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from foxhunt.arrays import Array, run_starts
from foxhunt.errors import InputError
from foxhunt.section import Section

Duration = Annotated[str, Field(pattern=r"^[1-9]\d{0,3}[DWMY]$")]
TRAIN_SHARE = 6
MAX_FOLDS = 1000


class FoldsConfig(Section):
    count: int = Field(5, ge=1, le=MAX_FOLDS)
    """How many folds to cut at 6:1:1, when no durations are given."""
    train: Duration | None = None
    """Length of a training range: sessions (20D), or calendar weeks, months or years (2W, 6M, 1Y)."""
    validation: Duration | None = None
    """Length of a validation range."""
    test: Duration | None = None
    """Length of a test range. The last one may be shorter."""
    window: Literal["rolling", "expanding"] = "rolling"
    """Whether the start of the training range moves forward, or stays at the first session."""
    embargo: int = Field(0, ge=0)
    """Sessions left out at the end of each training and validation range."""
    tuned_until: date | None = None
    """The last session that the settings were tuned on, as `foxhunt tune` records it. Testing must start after it."""

    @model_validator(mode="after")
    def _all_durations_or_none(self) -> Self:
        given = [size is not None for size in (self.train, self.validation, self.test)]
        if any(given) and not all(given):
            raise ValueError("give train, validation and test together, or none of them")
        if any(given) and self.count != FoldsConfig.model_fields["count"].default:
            raise ValueError("give either count or durations: with durations, the data decides the count")
        return self


@dataclass(frozen=True)
class Fold:
    train: range
    validation: range
    test: range

    def to_json(self) -> dict[str, list[int]]:
        return {name: [rows.start, rows.stop] for name, rows in vars(self).items()}

    @classmethod
    def from_json(cls, stored: dict[str, list[int]]) -> Self:
        return cls(range(*stored["train"]), range(*stored["validation"]), range(*stored["test"]))

    @property
    def rows(self) -> range:
        return range(self.train.start, self.test.stop)

    def from_zero(self) -> "Fold":
        """The same fold, counted from its own first row."""
        return Fold(*(range(r.start - self.train.start, r.stop - self.train.start) for r in vars(self).values()))


def purged(rows: range, horizon: int) -> range:
    """The rows whose label, which reads the next `horizon` bars, ends inside the range."""
    return range(rows.start, rows.stop - horizon)


def cut_folds(session: Array, config: FoldsConfig) -> list[Fold]:
    """`session` holds each bar's session, ascending. Every range starts and ends where a session starts."""
    starts = run_starts(session)
    days, row = session[starts], [*starts.tolist(), len(session)]
    if config.train and config.validation and config.test:
        cuts = _cuts_by_duration(days, config.train, config.validation, config.test)
    else:
        cuts = _cuts_by_ratio(len(days), config.count)
    folds = []
    for number, (first, validation, test, end) in enumerate(cuts):
        spans = {
            "training": (0 if config.window == "expanding" else first, validation - config.embargo),
            "validation": (validation, test - config.embargo),
            "test": (test, end),
        }
        for name, (start, stop) in spans.items():
            if stop <= start:
                raise InputError(f"The {name} range of fold {number} is empty. Lengthen it, or lower folds.embargo.")
        folds.append(Fold(*(range(row[start], row[stop]) for start, stop in spans.values())))
    if config.tuned_until and (first_tested := days[cuts[0][2]].item()) <= config.tuned_until:
        raise InputError(
            f"The settings were tuned on data up to {config.tuned_until}, and testing would start on {first_tested}. "
            "Use the data and folds that they were tuned with, or lengthen folds.train."
        )
    return folds


def latest_fold(session: Array, train: int, validation: int, config: FoldsConfig) -> Fold:
    """Of so many sessions, ending with the data. Its test range is the future, and so is empty."""
    row = [*run_starts(session).tolist(), len(session)]
    stop = len(row) - 1 - validation - config.embargo
    if stop < train:
        needed = train + validation + config.embargo
        raise InputError(f"The data has {len(row) - 1} sessions, and a refit needs {needed}. Give the history too.")
    first = 0 if config.window == "expanding" else stop - train
    return Fold(range(row[first], row[stop]), range(row[-1 - validation], row[-1]), range(row[-1], row[-1]))


def _cuts_by_ratio(sessions: int, folds: int) -> list[tuple[int, int, int, int]]:
    units = TRAIN_SHARE + 1 + folds
    if sessions < units:
        raise InputError(
            f"{folds} folds at 6:1:1 need at least {units} sessions, and the data has {sessions}. "
            "Give more data, or lower folds.count."
        )
    at = [unit * sessions // units for unit in range(units + 1)]
    return [(at[k], at[k + TRAIN_SHARE], at[k + TRAIN_SHARE + 1], at[k + TRAIN_SHARE + 2]) for k in range(folds)]


def _cuts_by_duration(days: Array, train: str, validation: str, test: str) -> list[tuple[int, int, int, int]]:
    """Counted from the first session, so that newer data never moves an earlier fold."""

    def cut(*steps: tuple[str, int]) -> int:
        day = days[0].item()
        for unit, size in _in_fewest_steps(steps):
            day = _advance(days, day, unit, size)
        return int(np.searchsorted(days, np.datetime64(day)))

    cuts = []
    for k in count():
        start, stop = (cut((train, 1), (validation, 1), (test, n)) for n in (k, k + 1))
        if start == len(days):
            break
        if stop > start:  # A hole in the data may swallow a whole test range.
            cuts.append((cut((test, k)), cut((train, 1), (test, k)), start, stop))
        if len(cuts) > MAX_FOLDS:
            raise InputError(f"folds.test = {test} cuts more than {MAX_FOLDS} folds. Lengthen it.")
    if not cuts:
        raise InputError(
            f"The data runs from {days[0]} to {days[-1]}, which leaves nothing to test after {train} of training "
            f"and {validation} of validation. Shorten folds.train or folds.validation."
        )
    return cuts


def _in_fewest_steps(steps: tuple[tuple[str, int], ...]) -> list[tuple[str, int]]:
    """Add up each unit first: 31 January plus one month twice is not 31 January plus two months."""
    total = {"M": 0, "W": 0, "D": 0}
    for duration, times in steps:
        size, unit = int(duration[:-1]) * times, duration[-1]
        total["M" if unit == "Y" else unit] += size * 12 if unit == "Y" else size
    return [(unit, size) for unit, size in total.items() if size]


def _advance(days: Array, day: date, unit: str, size: int) -> date:
    if unit == "W":
        return day + timedelta(weeks=size)
    if unit == "M":
        year, month = divmod(day.year * 12 + day.month - 1 + size, 12)
        year = min(year, 9000)
        return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
    index = int(np.searchsorted(days, np.datetime64(day))) + size
    return date.max if index >= len(days) else days[index].item()
