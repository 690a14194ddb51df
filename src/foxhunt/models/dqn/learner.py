"""Fitting the DQN to a fold. Each epoch plays episodes into the replay, and then makes updates from it.

The default agent trains its seeds as one stack, and an agent with options trains one at a time. Wherever a tensor has
an entry for each row or slot, those of the first seed come first, then those of the second, and so on.
"""

import logging
from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from foxhunt.arrays import Array
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.planner import Plan
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.episodes import trade_statistics
from foxhunt.models.dqn.network import QNetwork, stacked
from foxhunt.models.dqn.options.network import ExtendedQNetwork
from foxhunt.models.dqn.options.update import ExtendedUpdate
from foxhunt.models.dqn.replay import Replay
from foxhunt.models.dqn.sizes import POLICY_ROWS, shortfalls, sizes_for
from foxhunt.models.dqn.trader import DqnTrader, expected_move
from foxhunt.models.dqn.update import StackedUpdate
from foxhunt.training.fold_data import FoldData, Layout, joined, once_a_fold
from foxhunt.training.learner import Validation
from foxhunt.training.signals import explained_share, levelled, to_signals
from foxhunt.training.stack import Member, Stack, draw

log = logging.getLogger(__name__)


class DqnLearner(Stack):
    """The DQN as the training loop drives it. `foxhunt.training.stack.Stack` describes the methods."""

    config: DqnConfig
    network: QNetwork | ExtendedQNetwork
    update: StackedUpdate | ExtendedUpdate

    def __init__(self, config: DqnConfig, layout: Layout, accelerator: Accelerator, plan: Plan) -> None:
        self.config, self.device, self.sizes = config, accelerator.device, sizes_for(config, layout, plan.replay)
        for shortfall in shortfalls(config, layout, self.sizes):
            log.warning("dqn: %s", shortfall)
        first = DqnTrader(config, layout, self.device, plan)
        self.traders, self.market = [first, *(first.twin() for _ in range(plan.seeds - 1))], first.market
        self.replay = Replay(config, self.sizes, self.device, plan.seeds, accelerator.compiles)
        shared = self.market, self.replay, accelerator, plan.accumulation
        if isinstance(first.network, ExtendedQNetwork):
            self.network = first.network
            self.update = ExtendedUpdate(config, first.network, *shared)
        else:
            self.network = stacked(first.network, plan.seeds)
            self.update = StackedUpdate(config, self.network, *shared)
            for place, trader in enumerate(self.traders):
                self.update.optimizer.flat.share(place, trader.network)
        # The options draw inside their CUDA graph, which only torch's own generator can do.
        self.generators = [None if config.uses_options else torch.Generator(self.device) for _ in self.traders]
        self.members = [
            Member(trader, partial(self._state, place), partial(self._progress, place), self.generators[place])
            for place, trader in enumerate(self.traders)
        ]

    def begin_all(self, data: FoldData, seeds: Sequence[int]) -> int:
        ahead = self.config.reward_horizon + 1  # A reward starts at the next bar's open.
        starts = data.rows_with("train", ahead + self.sizes.length - 1)  # A whole episode must fit after each.
        self.data, self.starts = data, self._on_device(joined(starts))
        self.years = self.sizes.experience / data.bars_per_year()
        self.traders[0].load(data)
        for trader, member, seed in zip(self.traders, self.members, seeds, strict=True):
            member.restart(seed, trader.fresh_network)
        self.replay.priorities.reset()
        self.update.reset(data.scaling)
        return self.sizes.updates

    def step(self, done: int) -> Tensor:
        if done % self.sizes.updates == 0:
            self.collect(done // self.sizes.updates)
        draw(self.members, self.update.draws)
        return self.update(done)

    def collect(self, epoch: int) -> None:
        """Play an epoch's episodes. Before the first epoch, play enough to give the replay its minimum."""
        config, first_rounds = self.config, self.sizes.first_rounds
        epsilon = config.epsilon_end + (config.epsilon_start - config.epsilon_end) * 0.5**epoch
        numbers = range(first_rounds) if epoch == 0 else [first_rounds + epoch - 1]
        for number in numbers:
            self.replay.collect(number, self.market, self.q_values, self.starts, epsilon, self.generators)

    @torch.no_grad()
    def q_values(self, rows: Tensor) -> Tensor:
        """Each seed's Q-values before costs at its own share of `rows`, in fp32."""
        seeds, actions = len(self.members), self.config.actions
        chunks = rows.view(seeds, -1).split(POLICY_ROWS, dim=1)
        parts = [self.network(*self.market.inputs(chunk.flatten())).view(seeds, -1, actions) for chunk in chunks]
        return torch.cat(parts, dim=1).flatten(0, 1)

    def validate_all(self, epoch: float, places: Sequence[int]) -> list[Validation]:
        """Trade the validation range. The loss is the policy's squared TD error, averaged over all actions.

        A single instrument's weights are scored by the t-statistic of their P&L. A few years of a portfolio's P&L
        are too noisy for that, so its weights are scored by how much of the rewards their expected move explains.
        """
        data, market, seeds = self.data, self.market, len(self.members)
        decided, rewarded, among = _validation_rows(data, self.config.reward_horizon + 1)
        q_values = self.q_values(self._on_device(decided).repeat(seeds)).view(seeds, len(decided), -1)
        rows, index = self._on_device(rewarded).repeat(seeds), self._on_device(among)
        now, later = q_values[:, index].flatten(0, 1), q_values[:, index + 1].flatten(0, 1)
        following = market.value_of(market.best_actions(later, rows + 1), later, rows + 1)
        losses = (now - market.rewards(rows) - self.config.gamma * following).square().view(seeds, -1).mean(1).tolist()
        outputs, gains = q_values.cpu().numpy(), market.gain[rows[: len(rewarded)]].cpu().numpy()
        validations = [self._scored(outputs[place], losses[place], among, gains) for place in places]
        self.update.after_validation(epoch, validations[0].metrics.get("sharpe"))
        return validations

    def _scored(self, q_values: Array, loss: float, rewarded: Array, gains: Array) -> Validation:
        data = self.data
        if not np.isfinite(loss):
            return Validation(-np.inf, loss, {})
        if not data.is_portfolio:
            metrics = data.on_validation(data.positions(q_values, data.fold.validation))
            return Validation(metrics["t_stat"] or 0.0, loss, metrics)
        expected = expected_move(q_values)
        score = explained_share(expected[rewarded], gains)
        metrics = data.on_validation(to_signals(expected, levelled(expected, self.market.drift)))
        return Validation(score, loss, metrics | {"r_squared": score})

    def _on_device(self, rows: Array) -> Tensor:
        return torch.from_numpy(rows).to(self.device)

    def _progress(self, place: int) -> dict[str, float | None]:
        return trade_statistics(self.replay.trades[place], self.years) | self.update.progress()

    def _state(self, place: int) -> list[Tensor]:
        return [*self.update.state(place), *self.replay.state(place)]


@once_a_fold
def _validation_rows(data: FoldData, ahead: int) -> tuple[Array, Array, Array]:
    """The rows at which validation decides, those of them that have a whole reward, and their places among them."""
    decided, rewarded = joined(data.decided("validation")), joined(data.rows_with("validation", ahead))
    return decided, rewarded, np.searchsorted(decided, rewarded)
