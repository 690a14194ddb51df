"""The latest collections of episodes, whole and in order. An entry holds a row's number, not its features."""

import torch
from torch import Tensor

from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.episodes import first_rows, play
from foxhunt.models.dqn.market import Market
from foxhunt.models.dqn.priorities import Priorities
from foxhunt.models.dqn.sizes import COLLECTED_AT_ONCE, Sizes
from foxhunt.models.dqn.trades import moments, trades_of


class Replay:
    def __init__(self, config: DqnConfig, sizes: Sizes, device: torch.device) -> None:
        self.config, self.sizes = config, sizes
        types = {"row": torch.int32, "position": torch.int8, "action": torch.int8, "reward": torch.float32}
        types |= dict.fromkeys(["open"] * (config.reward == "trade") + ["profit"] * bool(config.her), torch.float32)
        self.columns = {name: torch.zeros(sizes.replay, dtype=dtype, device=device) for name, dtype in types.items()}
        self.priorities = Priorities(sizes.replay, device)
        self.trades = torch.zeros(3, dtype=torch.float64, device=device)  # The moments of the latest collection's.

    def state(self) -> list[Tensor]:
        return [*self.columns.values(), self.priorities.slots, self.priorities.blocks, self.trades]

    def read(self, name: str, slot: Tensor) -> Tensor:
        values = self.columns[name][slot]
        return values if values.is_floating_point() else values.long()

    def read_before(self, name: str, slot: Tensor) -> Tensor:
        """A running sum as it stood before the entry's action."""
        return self.read(name, (slot - 1).clamp(min=0)) * (slot % self.sizes.length > 0)

    def collect(self, number: int, market: Market, worth: Tensor, rows: range, epsilon: float) -> None:
        """Collection `number` takes the place of the oldest."""
        sizes = self.sizes
        start = slot = number % sizes.rounds * sizes.experience
        self.trades.zero_()
        firsts = first_rows(rows, sizes.episodes, sizes.length, worth.device)
        for first in firsts.split(COLLECTED_AT_ONCE // sizes.length):
            episodes = play(market, worth, first, sizes.length, epsilon)
            trades = trades_of(episodes, market)
            values = episodes._asdict() | {"open": trades.open, "profit": episodes.reward.cumsum(1)}
            values |= {"reward": trades.reward} if self.config.reward == "trade" else {}
            for name, column in self.columns.items():
                column[slot : slot + episodes.row.numel()] = values[name].flatten()
            self.trades += moments(trades)
            slot += episodes.row.numel()
        self.priorities.fill(range(start, slot))
