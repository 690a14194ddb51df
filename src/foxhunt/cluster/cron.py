"""Schedules: five fields in UTC, as people write them."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

from croniter import CroniterError, croniter

from foxhunt.errors import InputError

# What the controllers of KFP and Argo both read: numbers, lists, ranges, steps, and the names of months and days.
FIELD = r"(\*|\d+|[a-z]{3})(-(\d+|[a-z]{3}))?(/\d+)?"


@dataclass(frozen=True)
class Cron:
    five: str

    @classmethod
    def of(cls, text: str) -> Self:
        """Sunday may be 0 or 7, and the controllers take only 0, so the days of the week are spelled out."""
        fields = text.split()
        try:
            if len(fields) != 5 or not all(re.fullmatch(FIELD, part) for part in ",".join(fields).lower().split(",")):
                raise ValueError
            days = croniter(text).expanded[4]
            cron = cls(" ".join([*fields[:4], ",".join(map(str, days)) if "7" in fields[4] else fields[4]]))
            cron.next_times()
        except (CroniterError, ValueError):
            wanted = "minute, hour, day, month and weekday, such as '0 2 * * *'"
            raise InputError(f"--cron {text}: give five fields that name a time that comes: {wanted}.") from None
        return cron

    @property
    def six(self) -> str:
        """KFP's, with seconds first."""
        return f"0 {self.five}"

    def next_times(self, count: int = 3) -> list[str]:
        times = croniter(self.five, datetime.now(UTC))
        return [f"{times.get_next(datetime):%Y-%m-%dT%H:%MZ}" for _ in range(count)]
