"""The loss of a batch of replay entries. Shapes are [batch, outcomes, actions] unless they are given."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from foxhunt.models.dqn import her, iqn
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.conservative import cql_penalty, expectile_error
from foxhunt.models.dqn.market import Market
from foxhunt.models.dqn.n_step import path_from
from foxhunt.models.dqn.network import QNetwork, Values
from foxhunt.models.dqn.replay import Replay


class Lesson(NamedTuple):
    wanted: Tensor  # G of every action, or Q of the one taken.
    goal: Tensor | None


def _at(values: Tensor, index: Tensor) -> Tensor:
    """One of the last axis for each of the batch, keeping that axis."""
    return values.gather(2, index[:, None, None].expand(-1, values.shape[1], 1))


@dataclass(frozen=True)
class Objective:
    config: DqnConfig
    market: Market
    replay: Replay
    network: QNetwork
    target: QNetwork

    def __call__(
        self, slot: Tensor, weight: Tensor, goal_draws: Tensor | None, shifts: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """The weighted loss, and each entry's TD error. `shifts` [2] places IQN's levels and its outcomes."""
        config, row = self.config, self.replay.read("row", slot)
        position, action = self.replay.read("position", slot), self.replay.read("action", slot)
        level, outcomes = (None, None) if shifts is None else (iqn.levels(shift, slot.device) for shift in shifts)
        with torch.no_grad():
            taken = config.learn_from == "action_taken"
            wanted, goal = self._along_path(slot, goal_draws, outcomes) if taken else self._of_all(row, outcomes)
            wanted = wanted.clamp(-config.q_clip, config.q_clip)
        values = self._values(self.network, row, goal, level)
        fee = self.market.fees(row).gather(1, position[:, None, None].expand(-1, 1, self.network.actions))
        predicted = _at(values.worth - fee, action) if taken else values.worth
        error = (
            (predicted - wanted).square().mean((1, 2))
            if level is None
            else iqn.quantile_error(predicted, wanted, level)
        )

        regimes = self.network.regimes
        loss = error * regimes.error_scale(regimes(self.market.codes[row])) if regimes else error
        if config.cql:
            loss = loss + config.cql * cql_penalty((values.worth - fee).mean(1), action)
        if values.state is not None:
            with torch.no_grad():
                q_taken = _at(self._values(self.target, row, goal).worth - fee, action).mean((1, 2))
            loss = loss + expectile_error(_at(values.state[:, None], position).flatten(), q_taken, config.iql_expectile)
        return (weight * loss).sum(), error.detach()

    def _of_all(self, row: Tensor, outcomes: Tensor | None) -> Lesson:
        return Lesson(self.market.rewards(row)[:, None] + self.config.gamma * self._next(row + 1, None, outcomes), None)

    def _along_path(self, slot: Tensor, goal_draws: Tensor | None, outcomes: Tensor | None) -> Lesson:
        replay = self.replay
        path = path_from(slot, replay.sizes.length, self.config.n_step, self.config.gamma)
        last, earned = path.slots[:, -1], (replay.read("reward", path.slots) * path.weights).sum(1)
        if self.config.reward == "trade":
            # Q includes the open trade's P&L. The network does not see that, and learns the rest.
            earned += path.discount * replay.read("open", last) - replay.read_before("open", slot)
        goal = goal_after = None
        if goal_draws is not None:
            goal, bonus, goal_after = her.pursue(replay, slot, path, her.goals(replay, slot, goal_draws))
            earned += bonus
        after = _at(self._next(replay.read("row", last) + 1, goal_after, outcomes), replay.read("action", last))
        return Lesson(earned[:, None, None] + path.discount[:, None, None] * after, goal)

    def _next(self, row: Tensor, goal: Tensor | None, outcomes: Tensor | None) -> Tensor:
        """The value of each position. Double DQN: the learning network picks the action, and the target values it."""
        valued = self._values(self.target, row, goal, outcomes)
        if valued.state is not None:
            return valued.state[:, None]
        chosen = self.market.best_actions(self._values(self.network, row, goal).worth.mean(1), row)
        return self.market.value_of(chosen, valued.worth, row)

    def _values(self, network: QNetwork, row: Tensor, goal: Tensor | None, level: Tensor | None = None) -> Values:
        return network(self.market.codes[row], self.market.cost[row], goal, level)
