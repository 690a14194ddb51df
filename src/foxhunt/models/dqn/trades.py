"""An episode's rewards, gathered into trades: unbroken stretches on one side of the market."""

from typing import NamedTuple

import torch
from torch import Tensor

from foxhunt.models.dqn.episodes import Episodes, before
from foxhunt.models.dqn.market import Market


class Trades(NamedTuple):
    completed: Tensor  # Whether the action ends a trade.
    reward: Tensor  # That trade's whole P&L, and 0 on every other bar.
    open: Tensor  # The P&L so far of the trade that stands after the bar.


def trades_of(episodes: Episodes, market: Market) -> Trades:
    held, was = market.targets[episodes.action], market.targets[episodes.position]
    turns = held.sign() != was.sign()
    exit_fee = turns * market.cost[episodes.row] * was.abs()
    earned = (episodes.reward + exit_fee).cumsum(1)
    began = (turns * torch.arange(turns.shape[1], device=turns.device)).cummax(1).values
    so_far = (earned - before(earned).gather(1, began)) * (held != 0)
    return Trades(turns & (was != 0), turns * (before(so_far) - exit_fee), so_far)


def moments(trades: Trades) -> Tensor:
    """The count, the sum and the sum of squares."""
    return torch.stack([x.double().sum() for x in (trades.completed, trades.reward, trades.reward.square())])


def per_trade(totals: Tensor, years: float) -> dict[str, float | None]:
    """From `moments`. Sharpe is annualised by the trades in a year."""
    count, total, squares = totals.tolist()
    mean = total / count if count else None
    deviation = (max(squares - total**2 / count, 0) / (count - 1)) ** 0.5 if count > 1 else None
    sharpe = mean / deviation * (count / years) ** 0.5 if mean is not None and deviation else None
    return {"trade_count": count, "trade_mean": mean, "trade_deviation": deviation, "trade_sharpe": sharpe}
