"""The next few entries of an episode. A path is cut short at the episode's end, and never runs into the next one."""

from typing import NamedTuple

import torch
from torch import Tensor


class Path(NamedTuple):
    slots: Tensor  # [batch, n]. Past the episode's end, its last entry repeats.
    weights: Tensor  # [batch, n]: the discount of each reward, and 0 for the repeats.
    discount: Tensor  # [batch]: of what follows the path.


def path_from(slot: Tensor, length: int, n: int, gamma: float) -> Path:
    steps, ahead = (length - slot % length).clamp(max=n)[:, None], torch.arange(n, device=slot.device)
    return Path(slot[:, None] + ahead.minimum(steps - 1), gamma**ahead * (ahead < steps), gamma ** steps[:, 0])
