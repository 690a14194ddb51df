"""Shapes and types that suit tensor cores."""

import torch
from torch import Tensor


def aligned(width: int) -> int:
    """A matrix product is several times slower unless every side is a multiple of 8."""
    return -(-width // 8) * 8


def in_compute_type(x: Tensor) -> Tensor:
    """Cast as autocast does for a matrix product, for the operations that it does not know."""
    return x.to(torch.get_autocast_dtype(x.device.type)) if torch.is_autocast_enabled(x.device.type) else x
