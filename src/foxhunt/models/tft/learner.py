"""Fitting the TFT to a fold, and trading its forecasts."""

import math
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor

from foxhunt.folds import purged
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.models.rule import choose_rule
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.network import Tft
from foxhunt.models.tft.scores import constant_quantiles, forecast_scores, quantile_loss
from foxhunt.models.tft.windows import KNOWN, STATIC, Windows, static_inputs
from foxhunt.training.fold_data import Decision, FoldData, decided_at
from foxhunt.training.learner import Validation
from foxhunt.training.optimizer import Optimizer

FORECAST_RUN = 2048


class TftLearner:
    def __init__(self, config: TftConfig, shape: tuple[int, int], accelerator: Accelerator) -> None:
        self.config, self.accelerator, self.features = config, accelerator, shape[1]
        self.network = self._fresh_network().to(accelerator.device)
        self.optimizer = Optimizer(self.network, config)
        self.windows = Windows(config, shape, accelerator.device)
        self.train_rows = torch.zeros(2, dtype=torch.int64, device=accelerator.device)  # The first and the last.
        self.loss = accelerator.compile(self._loss)
        self.step = accelerator.capture(self._step)

    def _fresh_network(self) -> Tft:
        return Tft(self.config, len(STATIC), self.features, len(KNOWN))

    def begin(self, data: FoldData, seed: int) -> int:
        rows = data.labelled("train", self.config.horizon, self.config.lookback)
        self.data = data
        self.windows.load(data)
        self.train_rows.copy_(torch.tensor([rows[0], rows[-1]]))
        self.constant = constant_quantiles(self.windows.returns[rows.start : rows.stop].cpu().numpy())
        torch.manual_seed(seed)
        self.network.load_state_dict(self._fresh_network().state_dict())
        self.optimizer.reset()
        return math.ceil(len(rows) / self.config.batch_size)

    def _step(self) -> Tensor:
        draws = torch.randint(2**62, (self.config.batch_size // self.config.run_length,), device=self.train_rows.device)
        with self.accelerator.autocast():
            loss = self.loss(draws)
        self.optimizer.step(loss)
        return loss.detach()

    def _loss(self, draws: Tensor) -> Tensor:
        first, last = self.train_rows.unbind()
        starts = (last - first + 2 - self.config.run_length).clamp(min=1)
        runs, returns = self.windows.gather(first + draws % starts, self.config.run_length, last)
        return quantile_loss(self.network(runs).quantiles, returns)

    @torch.no_grad()
    def forecast(self, rows: range) -> Tensor:
        """[rows, horizon, 3], each made at its row's close."""
        firsts = torch.arange(rows.start, rows.stop, FORECAST_RUN, device=self.accelerator.device)
        with self.accelerator.autocast():
            runs = (self.windows.gather(first, FORECAST_RUN, rows[-1])[0] for first in firsts[:, None])
            return torch.cat([self.network(run).quantiles for run in runs])[: len(rows)]

    def _scores(self, quantiles: Tensor, rows: range) -> dict[str, Any]:
        return forecast_scores(
            quantiles, self.windows.returns[rows.start : rows.stop], self.constant.to(quantiles.device)
        )

    def validate(self) -> Validation:
        rows = self.data.labelled("validation", self.config.horizon)
        scores = self._scores(self.forecast(rows), rows)
        loss = scores.pop("quantile_loss")
        return Validation(-loss, loss, scores)

    def decide(self) -> Decision:
        fold = self.data.fold
        # The mean of the quantiles is steadier than the median, which sticks to whole ticks.
        rule = choose_rule(self.forecast(decided_at(fold.validation)).mean(-1).cpu().numpy(), self.data)
        quantiles = self.forecast(decided_at(fold.test))
        held = rule.positions(quantiles.mean(-1).cpu().numpy(), self.data, fold.test)
        labelled = purged(decided_at(fold.test), self.config.horizon - 1)
        scores = self._scores(quantiles[: len(labelled)], labelled) if labelled else {}
        return Decision(held, asdict(rule) | {"static": static_inputs(self.data)}, scores)
