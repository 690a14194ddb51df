"""A fold's rows, from which windows are gathered by index on the device."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from foxhunt.market.sessions import SECOND
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.network import Runs
from foxhunt.training.encoding import as_codes
from foxhunt.training.fold_data import FoldData, Layout
from foxhunt.training.resident import refill, table
from foxhunt.training.scaling import to_codes

WEEK = 7 * 86_400
PERIODS = {"week": WEEK, "day": 86_400, "six_hours": 21_600, "hour": 3600}
KNOWN = [f"known_{name}_{wave}" for wave in ("sin", "cos") for name in PERIODS]
STATIC = ["bar_length", "cost_in_volatilities", "tick_in_volatilities"]


def known_inputs(clock: Tensor) -> Tensor:
    """Seconds since 1970 on the exchange's clock to [..., known]. The waves span ±2, to use half of the levels."""
    angles = [(clock % period).double() * (2 * math.pi / period) for period in PERIODS.values()]
    return as_codes(2 * torch.stack([*angles, *(angle + math.pi / 2 for angle in angles)], dim=-1).sin())


def static_inputs(data: FoldData) -> list[float]:
    """What sets this instrument apart, measured on the training range."""
    volatility = float(np.median(data.volatility[: data.fold.train.stop]))
    cost = data.terms.cost / data.terms.multiplier
    return [math.log(data.seconds / 900) / 2, math.log1p(cost / volatility), math.log1p(data.terms.tick / volatility)]


class Windows:
    def __init__(self, config: TftConfig, layout: Layout, device: torch.device, streamed: bool) -> None:
        self.config, rows = config, partial(table, layout.rows, device=device, streamed=streamed)
        self.codes = rows(len(layout.features), dtype=torch.int8)
        self.second = rows(dtype=torch.int64)  # Of the week, at the bar's open.
        self.returns = rows(config.horizon, dtype=torch.float32)
        self.known = known_inputs(torch.arange(WEEK)).to(device)
        self.static = torch.zeros(1, len(STATIC), dtype=torch.int8, device=device)
        self.ahead = torch.zeros(config.horizon, dtype=torch.int64, device=device)

    def load(self, data: FoldData, static: Sequence[float]) -> None:
        refill(self.codes, data.codes)
        refill(self.second, data.bars.clock // SECOND % WEEK)
        refill(self.returns, data.future_returns(self.config.horizon))
        refill(self.static, to_codes(np.array([static])))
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
