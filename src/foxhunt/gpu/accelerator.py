"""The three ways in which a training step is made fast on a GPU: mixed precision, compilation and CUDA graphs."""

import logging
import os
import shutil
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any, ParamSpec, Self, TypeVar

import torch
from torch import Tensor

from foxhunt.errors import InputError
from foxhunt.gpu import memory
from foxhunt.gpu.config import GpuConfig
from foxhunt.gpu.device import choose_device, describe
from foxhunt.gpu.graphs import CapturedStep

log = logging.getLogger(__name__)
P = ParamSpec("P")
T = TypeVar("T")
# Kernels that are chosen by timing them would round differently from one process to the next.
# Online softmax only adds a warning here, where every softmax is short.
COMPILER_OPTIONS: dict[str, Any] = {"deterministic": True, "triton.autotune_pointwise": False, "online_softmax": False}


@dataclass(frozen=True)
class Accelerator:
    """A device, together with the speed-ups that are used on it.

    Models are written as plain torch functions and passed through `autocast`, `compile` and `capture`. On the CPU all
    three leave a function as it is, so the same code runs everywhere.
    """

    device: torch.device
    dtype: torch.dtype = torch.float32
    compiles: bool = False
    captures: bool = False

    @classmethod
    def of(cls, config: GpuConfig) -> Self:
        """Chooses the device, and the speed-ups that both the settings and the device allow.

        With `gpu.compile = "auto"` it compiles, until `foxhunt.runs.fitting.suited` finds a training too short.
        """
        device = choose_device(config.device)
        if device.type == "cpu":
            return cls(device)
        capability = torch.cuda.get_device_capability(device)
        dtype = precision_for(capability, config.precision)
        return cls(device, dtype, bool(config.compile) and _can_compile(capability), config.graphs)

    @property
    def bulk(self) -> float:
        """How many times more memory activations take here than when they are compiled in half precision."""
        return (1.0 if self.compiles else 1.45) * (2.3 if self.dtype == torch.float32 else 1.0)

    def __str__(self) -> str:
        parts = [describe(self.device), str(self.dtype).removeprefix("torch.")]
        if self.compiles:
            parts.append("compiled")
        if self.captures:
            parts.append("CUDA graphs")
        return ", ".join(parts)

    def autocast(self) -> torch.autocast:
        """Returns the context in which a forward pass runs in this accelerator's precision."""
        # Cast weights are not cached: a graph must cast them anew on every replay.
        return torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32, cache_enabled=False)

    def compile(self, function: Callable[P, T]) -> Callable[P, T]:
        """Fuses the function's operations into fewer kernels with `torch.compile`, for fixed shapes."""
        if not self.compiles:
            return function
        warnings.filterwarnings("ignore", "TensorFloat32")  # Whatever runs in fp32 here needs its full precision.
        return torch.compile(function, dynamic=False, options=COMPILER_OPTIONS)

    def capture(self, step: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """Records the step as a CUDA graph, so that each later call is a single launch."""
        return CapturedStep(step) if self.captures else step

    def forget(self) -> None:
        """Drops the compiled code, which keeps its model alive, and frees that memory."""
        if self.compiles:
            torch.compiler.reset()
        memory.release()


def precision_for(capability: tuple[int, int], wanted: str) -> torch.dtype:
    """Returns the type to compute in, for the setting `gpu.precision` on a GPU of this compute capability.

    GPUs before Ampere (8.0) claim to have bf16 but emulate it slowly, and those before Volta (7.0) are slow in fp16.
    """
    if wanted == "auto":
        if capability >= (8, 0):
            return torch.bfloat16
        return torch.float16 if capability >= (7, 0) else torch.float32
    if wanted == "bf16" and capability < (8, 0):
        raise InputError("This GPU has no bf16, which needs compute capability 8. Set gpu.precision=auto.")
    return {"bf16": torch.bfloat16, "fp16": torch.float16, "fp32": torch.float32}[wanted]


@cache
def start_triton() -> None:
    """Has Triton hash its own library and build its driver in a thread, which its first kernel would wait for."""

    def prepare() -> None:
        with suppress(Exception):  # The first kernel does whatever is left, and reports any fault.
            import_module("triton.runtime.cache").triton_key()
            import_module("triton.runtime").driver.active.get_current_target()

    if find_spec("triton"):
        import_module("triton")
        threading.Thread(target=prepare, daemon=True).start()


def _can_compile(capability: tuple[int, int]) -> bool:
    if capability < (7, 0):
        log.warning("Training uncompiled, which is slower: torch.compile needs a GPU of compute capability 7.")
        return False
    if not (find_spec("triton") and any(map(shutil.which, [os.environ.get("CC", "gcc"), "clang"]))):
        log.warning("Training uncompiled, which is slower: torch.compile needs Triton and a C compiler such as gcc.")
        return False
    return True
