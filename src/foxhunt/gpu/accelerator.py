"""Precision, compilation and graph capture. On the CPU each of them leaves a function as it is."""

import logging
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import ParamSpec, Self, TypeVar

import torch
from torch import Tensor

from foxhunt.errors import InputError
from foxhunt.gpu.config import GpuConfig
from foxhunt.gpu.device import choose_device, describe
from foxhunt.gpu.graphs import CapturedStep

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Accelerator:
    device: torch.device
    dtype: torch.dtype = torch.float32
    compiles: bool = False
    captures: bool = False

    @classmethod
    def of(cls, config: GpuConfig) -> Self:
        device = choose_device(config.device)
        if device.type == "cpu":
            return cls(device)
        # Older cards claim bf16, and emulate it slowly.
        has_bf16 = torch.cuda.get_device_capability(device) >= (8, 0)
        if config.precision == "bf16" and not has_bf16:
            raise InputError(f"{describe(device)} has no bf16. Set gpu.precision=auto.")
        dtype = torch.bfloat16 if has_bf16 and config.precision != "fp32" else torch.float32
        return cls(device, dtype, config.compile and _can_compile(), config.graphs)

    def __str__(self) -> str:
        extras = ["compiled"] * self.compiles + ["CUDA graphs"] * self.captures
        return ", ".join([describe(self.device), str(self.dtype).removeprefix("torch."), *extras])

    def autocast(self) -> torch.autocast:
        # Cast weights are not cached: a graph must cast them anew on every replay.
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32, cache_enabled=False)

    def compile(self, function: Callable[P, T]) -> Callable[P, T]:
        if not self.compiles:
            return function
        # Kernels that are chosen by timing them would add up in another order from one process to the next.
        # Online softmax only adds a warning here, where every softmax is short.
        return torch.compile(function, dynamic=False, options={"deterministic": True, "online_softmax": False})

    def capture(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        return CapturedStep(step) if self.captures else step


def _can_compile() -> bool:
    if not (find_spec("triton") and any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"]))):
        log.warning("Training uncompiled, which is slower: torch.compile needs Triton and a C compiler such as gcc.")
        return False
    return True
