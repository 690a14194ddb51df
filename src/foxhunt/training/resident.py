"""Tensors that stay at one address on the device, so that a captured graph serves every fold."""

import torch
from torch import Tensor

from foxhunt.arrays import Array


def refill(resident: Tensor, values: Array) -> None:
    """Overwrite the first rows. Rows past them keep what an earlier fold left, and must not be read."""
    resident[: len(values)] = torch.from_numpy(values).to(resident.device)
