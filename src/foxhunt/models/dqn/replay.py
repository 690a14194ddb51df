"""The prioritized replay buffer, which lives on the device.

It holds the latest collections of episodes, whole and in order. An entry holds the number of a row, not the row's
features. A *slot* is an entry's place in the buffer. The seeds of a stack each have an equal stretch of slots.
"""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.episodes import Generators, first_rows, play, trade_totals, trades_of
from foxhunt.models.dqn.market import Market
from foxhunt.models.dqn.sizes import BLOCK, COLLECTED_AT_ONCE, Sizes

PRIORITY_UNIT = 2**12  # The stored value of a priority of 1.
LARGEST_PRIORITY = 2**22


def as_stored(priority: Tensor) -> Tensor:
    """Priorities as the whole numbers that `Priorities` keeps."""
    return (priority * PRIORITY_UNIT).nan_to_num().clamp(1, LARGEST_PRIORITY).int()


class Priorities:
    """Each slot's priority, and sampling in proportion to it.

    Priorities are also summed in blocks, so a draw is one binary search over the blocks and one scan of a block. They
    are whole numbers, so the sums are exact: an empty slot is never drawn, and the same seed draws the same slots.
    Where a batch's scans would read more than the whole table, it is searched directly, with the same result.
    A compiled step always scans blocks, since the compiler makes one slow kernel of the direct search.
    """

    def __init__(
        self, capacity: int, device: torch.device, seeds: int = 1, batch: int = 1, compiled: bool = False
    ) -> None:
        """Each of the `seeds` has room for `capacity` slots, and draws `batch` of them at a time."""
        self.seeds, self.is_direct = seeds, capacity <= batch * BLOCK and not compiled
        self.blocks = torch.zeros(seeds * -(-capacity // BLOCK), dtype=torch.int64, device=device)
        self.slots = torch.zeros(len(self.blocks) * BLOCK, dtype=torch.int32, device=device)
        self.reset()

    def reset(self) -> None:
        """Empty all slots but each seed's first, so that an update before any collection has something to draw."""
        self.slots.zero_()
        self.blocks.zero_()
        self.fill(range(1))

    def fill(self, slots: range) -> None:
        """Give these new entries of every seed a priority of 1, which is about the size of an error in volatilities."""
        self.slots.view(self.seeds, -1)[:, slots.start : slots.stop] = PRIORITY_UNIT
        blocks = slice(slots.start // BLOCK, -(-slots.stop // BLOCK))
        sums = self.slots.view(self.seeds, -1, BLOCK)[:, blocks].sum(2, dtype=torch.int32)
        self.blocks.view(self.seeds, -1)[:, blocks] = sums

    def running_sums(self) -> Tensor:
        """What `sample` searches."""
        return (self.slots if self.is_direct else self.blocks).cumsum(0)

    def sample(self, draws: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Turn large random integers [seeds, batch] into slots and their priorities. `ends` are the `running_sums`."""
        last = ends.view(self.seeds, -1)[:, -1:]
        first = F.pad(last, (0, 0, 1, 0))[:-1]
        point = (first + draws % (last - first)).flatten()
        slot = torch.searchsorted(ends, point, right=True)
        if not self.is_direct:
            block, within = slot, point - (ends[slot] - self.blocks[slot])
            slot = block * BLOCK + (self._slots_of(block).cumsum(1, dtype=torch.int32) <= within[:, None]).sum(1)
        return slot, self.slots[slot] / PRIORITY_UNIT

    def write(self, slot: Tensor, values: Tensor) -> None:
        """Set priorities; call `recount` next. A slot given twice keeps the larger value, in any order of writing."""
        self.slots.index_fill_(0, slot, 0).scatter_reduce_(0, slot, values, "amax")

    def recount(self, slot: Tensor) -> None:
        """Sum again the blocks that hold these slots."""
        if self.is_direct:
            self.blocks.copy_(self.slots.view(-1, BLOCK).sum(1, dtype=torch.int32))
        else:
            self.blocks[slot // BLOCK] = self._slots_of(slot // BLOCK).sum(1)

    def _slots_of(self, block: Tensor) -> Tensor:
        return self.slots.view(-1, BLOCK)[block]


class Replay:
    """The buffer's columns and priorities. Each new collection of episodes overwrites the oldest."""

    def __init__(
        self, config: DqnConfig, sizes: Sizes, device: torch.device, seeds: int = 1, compiled: bool = False
    ) -> None:
        self.config, self.sizes, self.seeds = config, sizes, seeds
        types = {"row": torch.int32, "position": torch.int8, "action": torch.int8, "reward": torch.float32}
        if config.reward == "trade":
            types["open"] = torch.float32  # The open trade's P&L so far.
        if config.her:
            types["profit"] = torch.float32  # The episode's P&L so far.
        self.priorities = Priorities(sizes.replay, device, seeds, sizes.batch, compiled)
        self.columns = {name: torch.zeros_like(self.priorities.slots, dtype=dtype) for name, dtype in types.items()}
        self.trades = torch.zeros(seeds, 3, dtype=torch.float64, device=device)  # Of the latest collection.

    def state(self, place: int) -> list[Tensor]:
        """The tensors that one seed's checkpoint holds, in its order."""
        columns = [column.view(self.seeds, -1)[place, : self.sizes.replay] for column in self.columns.values()]
        others = self.priorities.slots, self.priorities.blocks, self.trades
        return [*columns, *(tensor.view(self.seeds, -1)[place] for tensor in others)]

    def read(self, name: str, slot: Tensor) -> Tensor:
        """One column at these slots. Whole numbers come as int64, ready to index with."""
        values = self.columns[name][slot]
        return values if values.is_floating_point() else values.long()

    def read_before(self, name: str, slot: Tensor) -> Tensor:
        """A column that is a running sum, as it stood before each entry's action."""
        return self.read(name, (slot - 1).clamp(min=0)) * (slot % self.sizes.length > 0)

    def collect(
        self,
        number: int,
        market: Market,
        q_values: Callable[[Tensor], Tensor],
        starts: Tensor,
        epsilon: float,
        generators: Generators,
    ) -> None:
        """Play every seed's episodes of collection `number`, and store them in the place of its oldest collection.

        `starts` lists the rows at which an episode may begin.
        """
        sizes, seeds = self.sizes, self.seeds
        start = slot = number % sizes.rounds * sizes.experience
        self.trades.zero_()
        for first in first_rows(starts, sizes.episodes, generators).split(COLLECTED_AT_ONCE // sizes.length, dim=1):
            episodes = play(market, q_values, first, sizes.length, epsilon, generators)
            trades, stop = trades_of(episodes, market), slot + first.shape[1] * sizes.length
            values = episodes._asdict() | {"open": trades.open}
            if self.config.her:
                values["profit"] = episodes.reward.cumsum(1)
            if self.config.reward == "trade":
                values["reward"] = trades.reward
            for name, column in self.columns.items():
                column.view(seeds, -1)[:, slot:stop] = values[name].reshape(seeds, -1)
            self.trades += trade_totals(trades, seeds)
            slot = stop
        self.priorities.fill(range(start, slot))
