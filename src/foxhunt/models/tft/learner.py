"""Fitting the TFT to a fold."""

import math

import torch
from torch import Tensor

from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.planner import Plan
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.network import Runs
from foxhunt.models.tft.scores import pinball
from foxhunt.models.tft.trader import TftTrader
from foxhunt.training.fold_data import FoldData, Layout
from foxhunt.training.learner import Validation
from foxhunt.training.optimizer import Optimizer
from foxhunt.training.quantization import matrices, rounded


class TftLearner:
    def __init__(self, config: TftConfig, layout: Layout, accelerator: Accelerator, plan: Plan) -> None:
        self.config, self.accelerator, self.parts = config, accelerator, plan.accumulation
        self.trader = TftTrader(config, layout, accelerator.device, plan)
        self.network = self.trader.network
        self.optimizer = Optimizer(self.network, config, accelerator.dtype)
        self.quantized = matrices(self.network) if config.qat else []
        self.train_rows = torch.zeros(2, dtype=torch.int64, device=accelerator.device)  # The first and the last.
        self.loss = accelerator.compile(self._loss)
        self.update = accelerator.capture(self._update)

    def begin(self, data: FoldData, seed: int) -> int:
        self.trader.load(data)
        rows = self.trader.learned
        self.train_rows.copy_(torch.tensor([rows[0], rows[-1]]))
        torch.manual_seed(seed)
        self.network.load_state_dict(self.trader.fresh_network().state_dict())
        self.optimizer.reset()
        return math.ceil(len(rows) / self.config.batch_size)

    def step(self, done: int) -> Tensor:
        return self.update()

    def _update(self) -> Tensor:
        runs, noise, losses = self.config.batch_size // self.config.run_length, self.network.noise, []
        draws = torch.randint(2**62, (runs,), device=self.accelerator.device)
        noise.seed.random_()
        with rounded(self.quantized):
            for number, part in enumerate(draws.chunk(self.parts)):
                noise.part.fill_(number)
                with self.accelerator.autocast():
                    loss = self.loss(*self._gather(part))
                self.optimizer.backward(loss)
                losses.append(loss.detach())
        self.optimizer.step()
        return torch.stack(losses).sum()

    def _gather(self, draws: Tensor) -> tuple[Runs, Tensor]:
        """Outside the compiled code, which so does not depend on the table's length and serves any data."""
        first, last = self.train_rows.unbind()
        starts = (last - first + 2 - self.config.run_length).clamp(min=1)
        return self.trader.windows.gather(first + draws % starts, self.config.run_length, last)

    def _loss(self, runs: Runs, returns: Tensor) -> Tensor:
        return pinball(self.network(runs).quantiles, returns).mean() / self.parts

    def validate(self, epoch: float) -> Validation:
        rows = self.trader.data.labelled("validation", self.config.horizon)
        scores = self.trader.scores(self.trader.forecast(rows), rows)
        loss = scores.pop("quantile_loss")
        assert loss is not None
        return Validation(-loss, loss, scores)

    def progress(self) -> dict[str, float | None]:
        return {"loss_scale": self.optimizer.loss_scale.item()} if self.optimizer.scales_loss else {}

    def state(self) -> list[Tensor]:
        return self.optimizer.state()
