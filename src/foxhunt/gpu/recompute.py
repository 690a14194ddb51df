"""Gradient checkpointing that can be compiled and captured."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.utils.checkpoint import checkpoint

T = TypeVar("T")


def recomputed(wanted: bool, function: Callable[..., T], *inputs: Any) -> T:
    """`function` must draw no random numbers, since a generator's state cannot be saved inside a CUDA graph."""
    if wanted and torch.is_grad_enabled():
        return checkpoint(function, *inputs, use_reentrant=False, preserve_rng_state=False)
    return function(*inputs)
