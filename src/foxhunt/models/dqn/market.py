"""A fold's rows on the device, as the agent meets them."""

import torch
from torch import Tensor

from foxhunt.trading.positions import targets
from foxhunt.training.fold_data import FoldData
from foxhunt.training.resident import refill

REWARD_HORIZON = 2  # A decision at the close of t is filled at the open of t + 1, and stands until that of t + 2.


class Market:
    """Row t is the decision at the close of bar t. The market does not react, so it gives every action's reward."""

    def __init__(self, shape: tuple[int, int], device: torch.device) -> None:
        self.targets = torch.tensor(targets(), dtype=torch.float32, device=device)
        self.codes = torch.zeros(shape, dtype=torch.int8, device=device)
        self.gain, self.cost = (torch.zeros(shape[0], device=device) for _ in range(2))
        self.frozen, self.flat = (torch.zeros(shape[0], dtype=torch.bool, device=device) for _ in range(2))

    def load(self, data: FoldData) -> None:
        bars = data.bars
        points = (bars.close - bars.open)[1:-1] + (bars.open - bars.prev_close)[2:]
        refill(self.codes, data.codes)
        refill(self.gain, points / data.volatility[:-REWARD_HORIZON])
        refill(self.cost, data.cost)
        refill(self.frozen, data.schedule.frozen[1:])
        refill(self.flat, data.schedule.flat[1:])

    def rewards(self, rows: Tensor) -> Tensor:
        """[rows, actions], before costs."""
        return self.gain[rows, None] * self.targets

    def q_values(self, worth: Tensor, rows: Tensor) -> Tensor:
        """[rows, position, action] from G [rows, action]."""
        return worth[:, None] - self.cost[rows, None, None] * (self.targets[:, None] - self.targets).abs()

    def best_actions(self, worth: Tensor, rows: Tensor) -> Tensor:
        """[rows, position], within the trading hours."""
        stay = torch.arange(len(self.targets), device=rows.device)
        best = torch.where(self.frozen[rows, None], stay, self.q_values(worth, rows).argmax(-1))
        return best * ~self.flat[rows, None]
