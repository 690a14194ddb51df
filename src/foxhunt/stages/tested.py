"""A run's test bars and positions. They are kept in its folder, so that it can be judged again without the cache."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from foxhunt.arrays import Array
from foxhunt.features.families.regimes import REGIME_FEATURES
from foxhunt.judging.scores import Book
from foxhunt.judging.tries import Ledger
from foxhunt.market.bars import UTC_TIME, Bars
from foxhunt.market.instruments import Terms
from foxhunt.market.sessions import sessions_per_year
from foxhunt.record import POSITIONS, TEST_BARS, RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.trading.money import bar_pnl


def write_tested(frozen: Frozen, held: Mapping[tuple[str, int], Array]) -> None:
    """`held` is by model and seed, on the folds' test ranges joined."""
    tests = [fold.test for fold in frozen.folds]
    bars = replace(frozen.dataset.bars(range(tests[0].start, tests[-1].stop)), book={})
    table, fold = bars.to_table(), np.repeat(np.arange(len(tests)), [len(rows) for rows in tests])
    if set(REGIME_FEATURES) <= set(frozen.dataset.names):
        table = table.append_column("regime", pa.array(np.concatenate([_regimes(frozen, rows) for rows in tests])))
    (frozen.run / TEST_BARS).write_parquet(table)
    (frozen.run / POSITIONS).write_parquet(
        pa.table({
            "ts": pa.array(bars.ts, UTC_TIME),
            "model": pa.repeat(model, len(fold)),
            "seed": pa.repeat(seed, len(fold)),
            "fold": fold,
            "held": series,
            "pnl": bar_pnl(series, bars, frozen.terms) + 0.0,  # Turns -0.0 into 0.0.
        })
        for (model, seed), series in held.items()
    )  # fmt: skip


def _regimes(frozen: Frozen, rows: range) -> Array:
    """As they stood at the close before each bar."""
    shares = frozen.dataset.features(range(max(rows.start - 1, 0), rows.stop), REGIME_FEATURES)
    regime = np.argmax(shares.columns, axis=0).astype(np.int8)
    return regime[:-1] if rows.start else np.append(regime[:1], regime[:-1])


class Tested:
    def __init__(self, run: RunFolder) -> None:
        self.run, self.frozen = run, Frozen(run)
        run.require("compare", POSITIONS)
        table, self.split = (run / TEST_BARS).read_parquet(), run.output_of("split", "folds.json")
        self.regime = np.asarray(table["regime"]) if "regime" in table.column_names else None
        self.bars, self.terms = replace(Bars.from_table(table), book={}), Terms(**self.split["terms"])
        first, year = self.frozen.folds[0].test.start, sessions_per_year(self.bars.session)
        self.tests = [range(fold.test.start - first, fold.test.stop - first) for fold in self.frozen.folds]

        self.seeds: dict[str, dict[int, Book]] = {}
        positions = (run / POSITIONS).read_parquet(["model", "seed", "held"])
        for start in range(0, len(positions), len(self.bars)):
            book = Book(np.asarray(positions["held"][start : start + len(self.bars)]), self.bars, self.terms, year)
            self.seeds.setdefault(positions["model"][start].as_py(), {})[positions["seed"][start].as_py()] = book
        self.policies = {model: _averaged(list(books.values())) for model, books in self.seeds.items()}
        self.instrument, self.is_outside = self.frozen.dataset.instrument, "strategies" in self.split
        # Those whose verdicts make the run's.
        self.models: list[str] = self.split.get("strategies") or [*self.frozen.config.models] or [*self.policies]

    @property
    def ledger(self) -> Ledger:
        return Ledger.of(self.run.workspace, *self.instrument)


def _averaged(books: list[Book]) -> Book:
    return replace(books[0], held=np.mean([book.held for book in books], axis=0)) if books[1:] else books[0]
