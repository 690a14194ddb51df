"""Prioritized sampling on the device.

Priorities are summed in two levels, so a draw is one binary search over blocks and one scan of a block. They are
whole numbers, so sums are exact: an empty slot is never drawn, and the same seed draws the same slots.
"""

import torch
from torch import Tensor

BLOCK = 256
UNIT = 2**12  # The stored value of a priority of 1.
LARGEST = 2**22


class Priorities:
    def __init__(self, capacity: int, device: torch.device) -> None:
        self.blocks = torch.zeros(-(-capacity // BLOCK), dtype=torch.int64, device=device)
        self.slots = torch.zeros(len(self.blocks) * BLOCK, dtype=torch.int32, device=device)
        self.reset(range(1))

    def reset(self, filled: range) -> None:
        self.slots.zero_()
        self.slots[filled.start : filled.stop] = UNIT
        self.blocks.copy_(self.slots.view(-1, BLOCK).sum(1, dtype=torch.int32))

    def sample(self, draws: Tensor, ends: Tensor) -> tuple[Tensor, Tensor]:
        """Slots and their priorities, for large random integers. `ends` is the running sum of `blocks`."""
        point = draws % ends[-1]
        block = torch.searchsorted(ends, point, right=True)
        within = point - (ends[block] - self.blocks[block])
        slot = block * BLOCK + (self._slots_of(block).cumsum(1, dtype=torch.int32) <= within[:, None]).sum(1)
        return slot, self.slots[slot] / UNIT

    def update(self, slot: Tensor, priority: Tensor) -> None:
        """Blocks are summed anew, not adjusted, so a slot may come up more than once."""
        stored = (priority * UNIT).nan_to_num().clamp(1, LARGEST).int()
        self.slots[slot] = stored
        self.blocks[slot // BLOCK] = self._slots_of(slot // BLOCK).sum(1)

    def _slots_of(self, block: Tensor) -> Tensor:
        return self.slots.view(-1, BLOCK)[block]
