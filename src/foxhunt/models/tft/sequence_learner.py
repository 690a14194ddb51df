"""Fitting the sequence form to a fold, for a stack of seeds at once. On a GPU, an update is one CUDA graph."""

import logging
import math
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from foxhunt.gpu.accelerator import Accelerator, start_triton
from foxhunt.gpu.planner import Plan
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.lstm import why_not_fused
from foxhunt.models.tft.network import Runs
from foxhunt.models.tft.scores import forecast_scores, pinball
from foxhunt.models.tft.sequence_form import SequenceTft
from foxhunt.models.tft.trader import TftTrader, network_for
from foxhunt.models.tft.windows import is_real, tiled
from foxhunt.training.fold_data import FoldData, Layout, joined
from foxhunt.training.learner import Validation
from foxhunt.training.optimizer import scheduled_rate
from foxhunt.training.quantization import matrices, rounded
from foxhunt.training.resident import refill, table
from foxhunt.training.signals import explained_share
from foxhunt.training.stack import Member, Stack
from foxhunt.training.stacked_optimizer import StackedOptimizer

log = logging.getLogger(__name__)
# The training rows lie round a circle, and each stretch starts a golden section of it after the one before. From a
# seed's random first place, the stretches then cover the rows evenly, within a batch and within an epoch.
CIRCLE, GOLDEN_SECTION = 2**32, 0x9E3779B9
FULLY_VALIDATED = 2**15  # A longer validation range is sampled down to this many bars, or to half of an epoch's.


class SequenceLearner(Stack):
    """The sequence form as the training loop drives it. `foxhunt.training.stack.Stack` describes the methods."""

    config: TftConfig

    def __init__(self, config: TftConfig, layout: Layout, accelerator: Accelerator, plan: Plan) -> None:
        self.config, self.accelerator, self.parts, device = config, accelerator, plan.accumulation, accelerator.device
        if fused := self._fuses():
            start_triton()
        first = TftTrader(config, layout, device, plan)
        self.traders, self.windows = [first, *(first.twin() for _ in range(plan.seeds - 1))], first.windows
        network = first.twin().network
        assert isinstance(network, SequenceTft)
        self.network = network.stack(plan.seeds, fused)
        self.optimizer = StackedOptimizer(self.network.parameters(), config, accelerator.dtype)
        self.places = torch.zeros(plan.seeds, dtype=torch.int64, device=device)  # Where each seed is on the circle.
        self.members, self.quantized = [], []
        for place, trader in enumerate(self.traders):
            self.optimizer.flat.share(place, trader.network)
            self.members.append(Member(trader, partial(self._state, place), partial(self._progress, place)))
            self.quantized += matrices(trader.network) if config.qat else []
        # Each training row, and the last training row of the same instrument.
        self.starts = table(layout.rows, 2, dtype=torch.int32, device=device, streamed=plan.streamed)
        self.start_count = torch.ones((), dtype=torch.int64, device=device)
        if accelerator.compiles:
            log.info("The TFT's sequence form is not compiled, because that would take longer than it saves.")
        self.update = accelerator.capture(self._update)

    def _fuses(self) -> bool:
        if not self.config.fused_lstm:
            return False
        if reason := why_not_fused(self.config.hidden_dim, self.accelerator.device, self.accelerator.dtype):
            log.info("The TFT uses torch's own LSTM and not the fused one, because %s.", reason)
        return reason is None

    def _state(self, place: int) -> list[Tensor]:
        return [*self.optimizer.state(place), self.places[place]]

    def _progress(self, place: int) -> dict[str, float | None]:
        return {"loss_scale": self.optimizer.loss_scale[place].item()} if self.optimizer.scales_loss else {}

    def begin_all(self, data: FoldData, seeds: Sequence[int]) -> int:
        self.trader.load(data)
        spans = self.windows.labels.learned
        last_rows = np.repeat([rows[-1] for rows in spans], [len(rows) for rows in spans])
        refill(self.starts, np.column_stack([joined(spans), last_rows]))
        self.start_count.fill_(len(last_rows))
        for member, place, seed in zip(self.members, self.places, seeds, strict=True):
            member.restart(seed, partial(network_for, self.config, self.traders[0].layout))
            place.copy_(torch.randint(CIRCLE, ()))
        self.optimizer.reset()
        self.per_epoch = self.config.updates_per_epoch(len(last_rows))
        self.validated = self._validation_stretches(data)
        return self.per_epoch

    def _validation_stretches(self, data: FoldData) -> Tensor:
        length = self.config.run_length
        stretches = tiled(data.labelled("validation", self.config.horizon), length, data)
        most = math.ceil(max(FULLY_VALIDATED, self.per_epoch * self.config.batch_size / 2) / length)
        if len(stretches) > most:
            stretches = stretches[torch.arange(most) * len(stretches) // most]
        return stretches.to(self.accelerator.device)

    def step(self, done: int) -> Tensor:
        self.optimizer.learning_rate.fill_(scheduled_rate(self.config, done, self.per_epoch, self.config.decay))
        return self.update()

    def _draw(self) -> tuple[Tensor, Tensor]:
        """Each seed's next stretches, as the row of the first forecast and the last row that may have one."""
        count = self.config.batch_size // self.config.run_length
        places = (
            self.places[:, None] + GOLDEN_SECTION * torch.arange(1, count + 1, device=self.places.device)
        ) % CIRCLE
        self.places.copy_(places[:, -1])
        first, last = self.starts[places * self.start_count // CIRCLE].long().unbind(-1)
        return first, last

    def _update(self) -> Tensor:
        (first, last), noise, losses = self._draw(), self.network.noise, []
        noise.seed.copy_(self.places - CIRCLE // 2)
        real = is_real(first, last, self.config.run_length).flatten(1)
        shares = real / real.sum(1, keepdim=True)
        with rounded(self.quantized):
            parts = zip(*(x.chunk(self.parts, dim=1) for x in (first, last, shares)), strict=True)
            for number, (own_first, own_last, own_shares) in enumerate(parts):
                noise.part.fill_(number)
                with self.accelerator.autocast():
                    loss = self._loss(*self._gather(own_first, own_last), own_shares)
                self.optimizer.backward(loss)
                losses.append(loss.detach())
        self.optimizer.step()
        return torch.stack(losses).sum(0)

    def _gather(self, first: Tensor, last: Tensor, earliest: Tensor | int = 0) -> tuple[Runs, Tensor]:
        """The inputs and the labels of stretches [seeds, count], each with the seeds on a first axis."""
        runs, labels = self.windows.gather(first.flatten(), self.config.run_length, last.reshape(-1, 1), earliest)
        static = runs.static if self.windows.is_portfolio else runs.static.expand(len(first), -1)
        static, past, labels = (x.unflatten(0, (len(first), -1)) for x in (static, runs.past, labels))
        return Runs(static, past, None), labels

    def _loss(self, runs: Runs, labels: Tensor, shares: Tensor) -> Tensor:
        return (pinball(self.network.along(runs)[0], labels) * shares).sum(1)

    def validate_all(self, epoch: float, places: Sequence[int]) -> list[Validation]:
        """Forecast the validation range along stretches, as in training, so that each bar is read about once.

        A single instrument's weights are scored by their quantile loss. That loss rewards mostly the width of the
        forecasts, which a portfolio does not trade. So its weights are scored by how much of the returns at the longest
        horizon their expected move explains.
        """
        quantiles, labels, entropy = self._forecast_validation()
        by_seed = forecast_scores(quantiles, labels, self.windows.labels.constant.to(labels.device))
        expected, outcomes = quantiles[:, :, -1].mean(-1).cpu().numpy(), labels[:, -1].cpu().numpy()
        validations = []
        for place in places:
            scores = by_seed[place] | {"attention_entropy": entropy[place]}
            loss = scores.pop("quantile_loss")
            assert loss is not None
            if self.windows.is_portfolio:
                explained = explained_share(expected[place], outcomes) if math.isfinite(loss) else math.nan
                validations.append(Validation(explained, loss, scores | {"r_squared": explained}))
            else:
                validations.append(Validation(-loss, loss, scores))
        return validations

    @torch.no_grad()
    def _forecast_validation(self) -> tuple[Tensor, Tensor, list[float]]:
        """Every seed's quantiles, the labels, and each seed's mean entropy of attention."""
        seeds, length, parts = len(self.members), self.config.run_length, []
        per_pass = 2 * self.config.batch_size // (length * self.parts)  # Without gradients, more fit than in training.
        self.network.eval()
        with rounded(self.quantized), self.accelerator.autocast():
            for stretches in self.validated.split(per_pass):
                first, last, earliest = stretches.expand(seeds, -1, -1).unbind(-1)
                runs, labels = self._gather(first, last, earliest.reshape(-1, 1))
                quantiles, attention = self.network.along(runs)
                parts.append((quantiles, labels[:1], torch.special.entr(attention).sum(-1)))
        self.network.train()
        real = is_real(self.validated[:, 0], self.validated[:, 1], length).flatten()
        quantiles, labels, entropy = (torch.cat(each, dim=1)[:, real] for each in zip(*parts, strict=True))
        return quantiles, labels[0], entropy.mean(1).tolist()
