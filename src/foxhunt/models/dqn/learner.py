"""Fitting the DQN to a fold: collect, then sample, learn and follow up, with all but the first in one graph."""

import copy
import logging
from functools import partial
from typing import Any

import torch
from torch import Tensor

from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.planner import Plan
from foxhunt.models.dqn import priorities, schedules, vaccine
from foxhunt.models.dqn.config import QUIET_EPOCHS, DqnConfig
from foxhunt.models.dqn.market import REWARD_HORIZON
from foxhunt.models.dqn.objective import Objective
from foxhunt.models.dqn.replay import Replay
from foxhunt.models.dqn.sizes import shortfalls, sizes_for
from foxhunt.models.dqn.trader import DqnTrader
from foxhunt.models.dqn.trades import per_trade
from foxhunt.training.fold_data import FoldData, Layout, decided_at
from foxhunt.training.learner import Validation
from foxhunt.training.optimizer import Optimizer

log = logging.getLogger(__name__)


class DqnLearner:
    def __init__(self, config: DqnConfig, layout: Layout, accelerator: Accelerator, plan: Plan) -> None:
        self.config, self.accelerator, self.parts = config, accelerator, plan.accumulation
        self.device, self.sizes = accelerator.device, sizes_for(config, layout, plan.replay)
        for shortfall in shortfalls(config, layout, self.sizes):
            log.warning("dqn: %s", shortfall)
        self.trader = DqnTrader(config, layout, self.device, plan)
        self.network, self.market = self.trader.network, self.trader.market
        self.target = copy.deepcopy(self.network).requires_grad_(False)
        self.optimizer = Optimizer(self.network, config, accelerator.dtype)
        self.replay = Replay(config, self.sizes, self.device)
        self.objective = Objective(config, self.market, self.replay, self.network, self.target)
        self.sample, self.loss = accelerator.compile(self._sample), accelerator.compile(self.objective.__call__)
        self.follow_up = accelerator.compile(self._follow_up)
        self.recount = accelerator.compile(self.replay.priorities.recount)
        self.update = accelerator.capture(self._update)
        self.vaccinated = accelerator.capture(partial(self._update, True)) if config.vaccine else self.update

    def begin(self, data: FoldData, seed: int) -> int:
        self.rows = data.labelled("train", REWARD_HORIZON)
        self.trader.load(data)
        self.replay.priorities.clear()
        torch.manual_seed(seed)
        self.network.load_state_dict(self.trader.fresh_network().state_dict())
        if self.network.regimes:
            self.network.regimes.fit(data.scaling)
        self.target.load_state_dict(self.network.state_dict())
        self.optimizer.reset()
        return self.sizes.updates

    def step(self, done: int) -> Tensor:
        if done % self.sizes.updates == 0:
            self.collect(done // self.sizes.updates)
        return self.update() if (done + 1) % vaccine.EVERY else self.vaccinated()

    def collect(self, epoch: int) -> None:
        worth, ahead = self.trader.worth(self.rows), self.sizes.first_rounds
        for number in range(ahead) if epoch == 0 else [ahead + epoch - 1]:
            self.replay.collect(number, self.market, worth, self.rows, schedules.epsilon(self.config, epoch))

    def _update(self, vaccinate: bool = False) -> Tensor:
        slot, weight = self.sample(self._draws(self.sizes.batch), self.replay.priorities.blocks.cumsum(0))
        if vaccinate:
            other, inside = vaccine.held_out(slot, self._draws(self.sizes.batch + 1), self.sizes)
            self._backward(other, torch.full_like(weight, 1 / len(other)))
            asked = self.optimizer.take_gradients()
            weight = weight * ~inside / (weight * ~inside).sum().clamp(min=1e-12)
        loss, error = self._backward(slot, weight)
        gradients = self.optimizer.take_gradients()
        self.optimizer.step(vaccine.without_conflict(gradients, asked) if vaccinate else gradients)
        # Written outside the compiled code, which might copy the whole table to change a few slots.
        self.replay.priorities.write(slot, self.follow_up(slot, weight, error))
        self.recount(slot)
        return loss

    def _draws(self, count: int) -> Tensor:
        return torch.randint(2**62, (count,), device=self.device)

    def _sample(self, draws: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        slot, priority = self.replay.priorities.sample(draws, ends)
        weight = priority**-self.config.priority_beta
        return slot, weight / weight.sum()

    def _backward(self, slot: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        goal_draws = torch.rand(len(slot), 3, device=self.device) if self.config.her else None
        shifts, losses, errors = torch.rand(2, device=self.device) if self.config.iqn else None, [], []
        for part in range(self.parts):
            with self.accelerator.autocast():
                slots, weights, draws = (self._part(x, part) for x in (slot, weight, goal_draws))
                loss, error = self.loss(slots, weights, draws, shifts)
            self.optimizer.backward(loss)
            losses.append(loss.detach())
            errors.append(error)
        return (losses[0], errors[0]) if self.parts == 1 else (torch.stack(losses).sum(), torch.cat(errors))

    def _part(self, batch: Tensor | None, number: int) -> Any:
        """A copy, since a view's offset would make the compiler start again."""
        return batch if batch is None or self.parts == 1 else batch.chunk(self.parts)[number].clone()

    @torch.no_grad()
    def _follow_up(self, slot: Tensor, weight: Tensor, error: Tensor) -> Tensor:
        """Move the target, and return the new priorities."""
        torch._foreach_lerp_(list(self.target.parameters()), self.optimizer.weights, self.config.tau)
        self.network.after_update()
        self.target.after_update()
        if regimes := self.network.regimes:
            regimes.observe(regimes(self.market.codes[self.replay.read("row", slot)]), weight, error)
        size = error if self.config.iqn else error.sqrt()
        return priorities.stored((size + 0.1) ** self.config.priority_alpha)

    def validate(self, epoch: float) -> Validation:
        """The loss is the squared TD error of the policy's own values, over all actions."""
        data, market = self.trader.data, self.market
        labelled, whole = data.labelled("validation", REWARD_HORIZON), data.fold.validation
        worth, rows = (
            self.trader.worth(decided_at(whole)),
            torch.arange(labelled.start, labelled.stop, device=self.device),
        )
        after = market.value_of(market.best_actions(worth[2:], rows + 1), worth[2:, None], rows + 1)[:, 0]
        error = worth[1:-1] - market.rewards(rows) - self.config.gamma * after
        earned = data.on_validation(data.positions(worth.cpu().numpy(), whole))
        if self.config.adaptive_learning_rate and epoch >= QUIET_EPOCHS and earned["sharpe"] is not None:
            factor = schedules.learning_rate_factor(earned["sharpe"])
            self.optimizer.learning_rate.fill_(self.config.learning_rate * factor)
        return Validation(earned["t_stat"] or 0.0, error.square().mean().item(), earned)

    def progress(self) -> dict[str, float | None]:
        """Of the latest experience, random actions included."""
        rate = {"learning_rate": self.optimizer.learning_rate.item()} if self.config.adaptive_learning_rate else {}
        return per_trade(self.replay.trades, self.sizes.experience / self.trader.data.bars_per_year()) | rate

    def state(self) -> list[Tensor]:
        return [*self.target.state_dict().values(), *self.optimizer.state(), *self.replay.state()]
