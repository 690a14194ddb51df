"""What one series of positions earned on the test bars."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from foxhunt.arrays import Array, changes, shifted
from foxhunt.judging.bootstrap import sharpe_interval
from foxhunt.market.bars import Bars
from foxhunt.market.instruments import Terms
from foxhunt.trading.metrics import drawdown, per_session, profit_factor, sharpe, sortino
from foxhunt.trading.money import bar_pnl, contracts_traded, trade_pnl

Scores = dict[str, float | None]


@dataclass(frozen=True)
class Book:
    """The folds' positions, joined into one series that starts flat."""

    held: Array
    bars: Bars
    terms: Terms
    sessions_per_year: int

    def at_cost(self, cost: float) -> "Book":
        return replace(self, terms=replace(self.terms, cost=cost))

    @cached_property
    def pnl(self) -> Array:
        return bar_pnl(self.held, self.bars, self.terms)

    @cached_property
    def traded(self) -> Array:
        return contracts_traded(self.held, self.bars)

    @cached_property
    def daily(self) -> Array:
        return per_session(self.pnl, self.bars.session)

    @cached_property
    def daily_excess(self) -> Array:
        """Net of what its average position would have earned by standing still."""
        market = per_session(self.bars.change, self.bars.session) * self.terms.multiplier
        return np.asarray(self.daily - self.held.mean() * market)

    def scores(self, rows: range | None = None) -> Scores:
        """A trade counts on the rows where it was opened."""
        rows = range(len(self.held)) if rows is None else rows
        part, (opened, earned), year = slice(rows.start, rows.stop), self._trades, self.sessions_per_year
        trades, traded = earned[(opened >= rows.start) & (opened < rows.stop)], float(self.traded[part].sum())
        daily, late = (per_session(pnl[part], self.bars.session[part]) for pnl in (self.pnl, self._late_pnl))
        pnl = float(self.pnl[part].sum()) + 0.0
        gross, (low, high) = pnl + traded * self.terms.cost, sharpe_interval(daily, year)
        return {
            "pnl": pnl,
            "gross_pnl": gross,
            "sharpe": sharpe(daily, year),
            "sharpe_low": low,
            "sharpe_high": high,
            "sortino": sortino(daily, year),
            "drawdown": float(drawdown(self.pnl[part]).max()),
            "trades": len(trades),
            "turnover": traded / len(daily),
            "exposure": float(np.mean(self.held[part] != 0)),
            "win_rate": float(np.mean(trades > 0)) if len(trades) else None,
            "profit_factor": profit_factor(trades),
            "trade_sharpe": sharpe(trades, len(trades) / len(daily) * year),
            "break_even_cost": gross / traded if traded and gross > 0 else None,
            "late_pnl": float(late.sum()) + 0.0,
            "late_sharpe": sharpe(late, year),
        }

    @cached_property
    def _late_pnl(self) -> Array:
        """With every order filled one bar later."""
        return bar_pnl(shifted(self.held), self.bars, self.terms)

    @cached_property
    def _trades(self) -> tuple[Array, Array]:
        opened = np.flatnonzero(changes(np.sign(self.held)) & (self.held != 0))
        return opened, trade_pnl(self.held, self.bars, self.terms)
