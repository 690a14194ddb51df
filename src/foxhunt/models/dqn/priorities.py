"""Prioritized sampling on the device.

Priorities are summed in two levels, so a draw is one binary search over blocks and one scan of a block. They are
whole numbers, so sums are exact: an empty slot is never drawn, and the same seed draws the same slots.
"""

import torch
from torch import Tensor

BLOCK = 256
UNIT = 2**12  # The stored value of a priority of 1.
LARGEST = 2**22


def stored(priority: Tensor) -> Tensor:
    return (priority * UNIT).nan_to_num().clamp(1, LARGEST).int()


class Priorities:
    def __init__(self, capacity: int, device: torch.device) -> None:
        self.blocks = torch.zeros(-(-capacity // BLOCK), dtype=torch.int64, device=device)
        self.slots = torch.zeros(len(self.blocks) * BLOCK, dtype=torch.int32, device=device)
        self.fill(range(1))

    def clear(self) -> None:
        self.slots.zero_()
        self.blocks.zero_()

    def fill(self, slots: range) -> None:
        """New entries start at 1, about the size of an error in volatilities."""
        self.slots[slots.start : slots.stop] = UNIT
        blocks = slice(slots.start // BLOCK, -(-slots.stop // BLOCK))
        self.blocks[blocks] = self.slots.view(-1, BLOCK)[blocks].sum(1, dtype=torch.int32)

    def sample(self, draws: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Slots and their priorities, for large random integers. `ends` is the running sum of `blocks`."""
        point = draws % ends[-1]
        block = torch.searchsorted(ends, point, right=True)
        within = point - (ends[block] - self.blocks[block])
        slot = block * BLOCK + (self._slots_of(block).cumsum(1, dtype=torch.int32) <= within[:, None]).sum(1)
        return slot, self.slots[slot] / UNIT

    def write(self, slot: Tensor, values: Tensor) -> None:
        """Of a slot that comes up twice the larger value stands, whichever the card writes first. Then `recount`."""
        self.slots.index_fill_(0, slot, 0).scatter_reduce_(0, slot, values, "amax")

    def recount(self, slot: Tensor) -> None:
        self.blocks[slot // BLOCK] = self._slots_of(slot // BLOCK).sum(1)

    def _slots_of(self, block: Tensor) -> Tensor:
        return self.slots.view(-1, BLOCK)[block]
