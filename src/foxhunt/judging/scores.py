"""What one series of positions earned on the test bars."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from foxhunt.arrays import Array, changes
from foxhunt.market.bars import Bars
from foxhunt.market.instruments import Terms
from foxhunt.trading.metrics import drawdown, per_session, profit_factor, sharpe
from foxhunt.trading.money import bar_pnl, trade_pnl


@dataclass(frozen=True)
class Book:
    """The folds' positions, joined into one series that starts flat."""

    held: Array
    bars: Bars
    terms: Terms
    sessions_per_year: int

    @cached_property
    def pnl(self) -> Array:
        return bar_pnl(self.held, self.bars, self.terms)

    @property
    def daily(self) -> Array:
        return per_session(self.pnl, self.bars.session)

    @property
    def daily_excess(self) -> Array:
        """Net of what its average position would have earned by standing still."""
        market = per_session(self.bars.change, self.bars.session) * self.terms.multiplier
        return np.asarray(self.daily - self.held.mean() * market)

    def scores(self, rows: range | None = None) -> dict[str, float | None]:
        """A trade counts on the rows where it was opened."""
        part = slice(None) if rows is None else slice(rows.start, rows.stop)
        opened, earned = self._trades
        pnl, trades = self.pnl[part], earned if rows is None else earned[(opened >= rows.start) & (opened < rows.stop)]
        return {
            "pnl": float(pnl.sum()) + 0.0,
            "sharpe": sharpe(per_session(pnl, self.bars.session[part]), self.sessions_per_year),
            "drawdown": float(drawdown(pnl).max()),
            "trades": len(trades),
            "profit_factor": profit_factor(trades),
        }

    @cached_property
    def _trades(self) -> tuple[Array, Array]:
        return np.flatnonzero(changes(np.sign(self.held)) & (self.held != 0)), trade_pnl(
            self.held, self.bars, self.terms
        )
