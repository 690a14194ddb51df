"""A fold's rows on the device, from which windows are gathered by index."""

import math

import numpy as np
import torch
from torch import Tensor

from foxhunt.market.sessions import SECOND
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.network import Runs
from foxhunt.training.fold_data import FoldData
from foxhunt.training.resident import refill
from foxhunt.training.scaling import to_codes

WEEK = 7 * 86_400
PERIODS = {"week": WEEK, "day": 86_400, "six_hours": 21_600, "hour": 3600}
KNOWN = [f"known_{name}_{wave}" for wave in ("sin", "cos") for name in PERIODS]
STATIC = ["bar_length", "cost_in_volatilities", "tick_in_volatilities"]


def _known_by_second() -> Tensor:
    """[seconds in a week, known]. The waves span ±2, to use half of the levels."""
    angle = np.arange(WEEK)[:, None] * (2 * math.pi / np.array(list(PERIODS.values())))
    return torch.from_numpy(to_codes(2 * np.hstack([np.sin(angle), np.cos(angle)])))


def static_inputs(data: FoldData) -> list[float]:
    """What sets this instrument apart, measured on the training range."""
    volatility = float(np.median(data.volatility[: data.fold.train.stop]))
    cost = data.terms.cost / data.terms.multiplier
    return [math.log(data.seconds / 900) / 2, math.log1p(cost / volatility), math.log1p(data.terms.tick / volatility)]


class Windows:
    def __init__(self, config: TftConfig, shape: tuple[int, int], device: torch.device) -> None:
        self.config = config
        self.known = _known_by_second().to(device)
        self.codes = torch.zeros(shape, dtype=torch.int8, device=device)
        self.second = torch.zeros(shape[0], dtype=torch.int64, device=device)  # Of the week, at the bar's open.
        self.returns = torch.zeros(shape[0], config.horizon, device=device)
        self.static = torch.zeros(1, len(STATIC), dtype=torch.int8, device=device)
        self.ahead = torch.zeros(config.horizon, dtype=torch.int64, device=device)

    def load(self, data: FoldData) -> None:
        refill(self.codes, data.codes)
        refill(self.second, data.bars.clock // SECOND % WEEK)
        refill(self.returns, data.future_returns(self.config.horizon))
        refill(self.static, to_codes(np.array([static_inputs(data)])))
        refill(self.ahead, np.arange(1, self.config.horizon + 1) * data.seconds)

    def gather(self, first: Tensor, length: int, last_row: Tensor | int) -> tuple[Runs, Tensor]:
        """Runs of `length` windows, the first of each ending at row `first`, and their returns.

        Rows outside 0 to `last_row` repeat the nearest one, which keeps every shape fixed.
        """
        offsets = torch.arange(1 - self.config.lookback, length, device=first.device)
        rows = (first[:, None] + offsets).clamp(min=0).clamp(max=last_row)
        ends = rows[:, -length:].flatten()
        past = torch.cat([self.codes[rows], self.known[self.second[rows]]], dim=-1)
        # From the clock alone: the times of the bars that really follow would tell of gaps to come.
        future = self.known[(self.second[ends, None] + self.ahead) % WEEK]
        return Runs(self.static, past, future), self.returns[ends]
