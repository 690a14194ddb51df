"""A run's test bars and positions. They are kept in its folder, so that it can be judged again without the cache."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from foxhunt.arrays import Array
from foxhunt.errors import Damaged
from foxhunt.features.families.regimes import REGIME_FEATURES
from foxhunt.judging.scores import Book
from foxhunt.judging.tries import Ledger
from foxhunt.market.bars import UTC_TIME, Bars
from foxhunt.market.instruments import Terms
from foxhunt.market.sessions import sessions_per_year
from foxhunt.record import POSITIONS, TEST_BARS, Job, RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.trading.money import bar_pnl


def write_tested(frozen: Frozen, held: Mapping[tuple[str, int], Array]) -> None:
    """`held` is by model and seed, on the folds' test ranges joined. It is written fold by fold."""
    (frozen.run / TEST_BARS).write_parquet(_test_bars(frozen, fold.test) for fold in frozen.folds)
    (frozen.run / POSITIONS).write_parquet(_positions(frozen, held))


def _test_bars(frozen: Frozen, rows: range) -> pa.Table:
    table = replace(frozen.dataset.bars(rows), book={}).to_table()
    has_regimes = set(REGIME_FEATURES) <= set(frozen.dataset.names)
    return table.append_column("regime", pa.array(_regimes(frozen, rows))) if has_regimes else table


def _positions(frozen: Frozen, held: Mapping[tuple[str, int], Array]) -> Iterator[pa.Table]:
    bars = _read_bars(frozen.run)[0]
    for (model, seed), series in held.items():
        pnl = bar_pnl(series, bars, frozen.terms) + 0.0  # Turns -0.0 into 0.0.
        for fold, rows in enumerate(_tests(frozen)):
            same = {
                name: pa.repeat(value, len(rows))
                for name, value in {"model": model, "seed": seed, "fold": fold}.items()
            }
            part = slice(rows.start, rows.stop)
            yield pa.table({"ts": pa.array(bars.ts[part], UTC_TIME), **same, "held": series[part], "pnl": pnl[part]})


def _tests(frozen: Frozen) -> list[range]:
    """Counted from the first test bar."""
    first = frozen.folds[0].test.start
    return [range(fold.test.start - first, fold.test.stop - first) for fold in frozen.folds]


def _read_bars(run: RunFolder) -> tuple[Bars, Array | None]:
    """With each one's regime, if the run has those features."""
    parts = [Bars.from_table(table).columns() for table in (run / TEST_BARS).row_groups()]
    columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
    pa.default_memory_pool().release_unused()
    regime = columns.pop("regime", None)
    return Bars.from_columns(columns), regime


def _read_held(run: RunFolder, bars: int) -> dict[tuple[str, int], Array]:
    """The file has a stretch of so many rows for each model and seed."""
    keys, held, done = [], [], 0
    for group in (run / POSITIONS).row_groups(["model", "seed", "held"]):
        keys += [(group["model"][n].as_py(), group["seed"][n].as_py()) for n in range(-done % bars, len(group), bars)]
        held.append(np.array(group["held"]))
        done += len(group)
    if done != len(set(keys)) * bars:
        raise Damaged(f"{run / POSITIONS} has been changed. Delete it and run again to rebuild it.")
    return dict(zip(keys, np.concatenate(held).reshape(-1, bars), strict=True))


def _regimes(frozen: Frozen, rows: range) -> Array:
    """As they stood at the close before each bar."""
    shares = frozen.dataset.features(range(max(rows.start - 1, 0), rows.stop), REGIME_FEATURES)
    regime = np.argmax(shares.columns, axis=0).astype(np.int8)
    return regime[:-1] if rows.start else np.append(regime[:1], regime[:-1])


class Tested:
    def __init__(self, run: RunFolder) -> None:
        self.run, self.frozen = run, Frozen(run)
        run.require("compare", POSITIONS)
        self.split, self.tests = run.output_of("split", "folds.json"), _tests(self.frozen)
        (self.bars, self.regime), self.terms = _read_bars(run), Terms(**self.split["terms"])
        year = sessions_per_year(self.bars.session)

        self.seeds: dict[str, dict[int, Book]] = {}
        for (model, seed), held in _read_held(run, len(self.bars)).items():
            self.seeds.setdefault(model, {})[seed] = Book(held, self.bars, self.terms, year)
        self.policies = {model: _averaged(list(books.values())) for model, books in self.seeds.items()}
        self.instrument, self.is_outside = self.frozen.dataset.instrument, "strategies" in self.split
        # Those whose verdicts make the run's.
        self.models: list[str] = self.split.get("strategies") or [*self.frozen.config.models] or [*self.policies]

    @cached_property
    def jobs(self) -> dict[str, dict[Job, dict[str, Any]]]:
        """Each model's jobs, with their manifests. A strategy from outside has none."""
        folds = range(0 if self.is_outside else len(self.tests))
        jobs = {
            model: [Job(model, fold, seed) for fold in folds for seed in seeds] for model, seeds in self.seeds.items()
        }
        return {m: {job: (self.run.job(job) / "manifest.json").read_manifest() for job in jobs[m]} for m in jobs}

    @property
    def ledger(self) -> Ledger:
        return Ledger.of(self.run.workspace, *self.instrument)


def _averaged(books: list[Book]) -> Book:
    return replace(books[0], held=np.mean([book.held for book in books], axis=0)) if books[1:] else books[0]
