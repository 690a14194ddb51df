"""Fitting the DQN to a fold, and trading its policy."""

import copy
import math

import numpy as np
import torch
from torch import Tensor

from foxhunt.arrays import Array
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.market import REWARD_HORIZON, Market
from foxhunt.models.dqn.network import QNetwork
from foxhunt.models.dqn.replay import Priorities
from foxhunt.training.fold_data import Decision, FoldData, decided_at
from foxhunt.training.learner import Validation
from foxhunt.training.optimizer import Optimizer

POLICY_ROWS = 8192


class DqnLearner:
    def __init__(self, config: DqnConfig, shape: tuple[int, int], accelerator: Accelerator) -> None:
        self.config, self.accelerator, self.features = config, accelerator, shape[1]
        self.market = Market(shape, accelerator.device)
        self.network = self._fresh_network().to(accelerator.device)
        self.target = copy.deepcopy(self.network).requires_grad_(False)
        self.optimizer = Optimizer(self.network, config)
        self.replay = Priorities(shape[0], accelerator.device)  # A slot for each row.
        self.loss = accelerator.compile(self._loss)
        self.follow_up = accelerator.compile(self._follow_up)
        self.step = accelerator.capture(self._step)

    def _fresh_network(self) -> QNetwork:
        return QNetwork(self.config, self.features, len(self.market.targets))

    def begin(self, data: FoldData, seed: int) -> int:
        rows = data.labelled("train", REWARD_HORIZON)
        self.data = data
        self.market.load(data)
        self.replay.reset(rows)
        torch.manual_seed(seed)
        self.network.load_state_dict(self._fresh_network().state_dict())
        self.target.load_state_dict(self.network.state_dict())
        self.optimizer.reset()
        return math.ceil(len(rows) / self.config.batch_size)

    def _step(self) -> Tensor:
        draws = torch.randint(2**62, (self.config.batch_size,), device=self.accelerator.device)
        with self.accelerator.autocast():
            loss, rows, error = self.loss(draws, self.replay.blocks.cumsum(0))
        self.optimizer.step(loss)
        self.follow_up(rows, error)
        return loss.detach()

    def _loss(self, draws: Tensor, ends: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows, priority = self.replay.sample(draws, ends)
        error = self._squared_error(rows)
        weight = priority**-self.config.priority_beta
        return (weight * error).sum() / weight.sum(), rows, error.detach()

    def _squared_error(self, rows: Tensor) -> Tensor:
        """Over all actions. Double DQN: the learning network picks the next action, and the target values it."""
        market, after = self.market, rows + 1
        with torch.no_grad():
            chosen = market.best_actions(self._worth(self.network, after), after)
            value = market.q_values(self._worth(self.target, after), after).gather(2, chosen[..., None])[..., 0]
            wanted = market.rewards(rows) + self.config.gamma * value
        return (self._worth(self.network, rows) - wanted).square().mean(1)

    @torch.no_grad()
    def _follow_up(self, rows: Tensor, error: Tensor) -> None:
        self.replay.update(rows, (error.sqrt() + 0.1) ** self.config.priority_alpha)
        torch._foreach_lerp_(list(self.target.parameters()), self.optimizer.weights, self.config.tau)

    def _worth(self, network: QNetwork, rows: Tensor) -> Tensor:
        return network(self.market.codes[rows], self.market.cost[rows])

    def _chunks(self, rows: range) -> Tensor:
        """Padded to one shape, so that a row's result never depends on how many rows follow it."""
        padded = torch.arange(math.ceil(len(rows) / POLICY_ROWS) * POLICY_ROWS, device=self.accelerator.device)
        return (rows.start + padded).clamp(max=rows[-1]).view(-1, POLICY_ROWS)

    @torch.no_grad()
    def positions(self, rows: range) -> Array:
        worth = torch.cat([self._worth(self.network, chunk) for chunk in self._chunks(decided_at(rows))])
        return self.data.positions(worth[: len(rows)].cpu().numpy(), rows)

    @torch.no_grad()
    def validate(self) -> Validation:
        rows = self.data.labelled("validation", REWARD_HORIZON)
        error = torch.cat([self._squared_error(chunk) for chunk in self._chunks(rows)])[: len(rows)]
        earned = self.data.on_validation(self.positions(self.data.fold.validation))
        return Validation(earned["t_stat"] or 0.0, error.mean().item(), earned)

    def decide(self) -> Decision:
        fold = self.data.fold
        trades = self.data.beats_flat(self.positions(fold.validation))
        return Decision(self.positions(fold.test) if trades else np.zeros(len(fold.test)), {"stays_flat": not trades})
