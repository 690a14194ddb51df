import re
from typing import Any, Literal

from pydantic import Field, field_validator

from foxhunt.section import Section


class GpuConfig(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` warns when it falls to the CPU, and `cuda` fails."""
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    """`auto` takes the best that the card has: bf16, else fp16 with loss scaling, else fp32. The CPU takes fp32."""
    compile: bool = True
    """Fuse each training step with torch.compile, on a GPU."""
    graphs: bool = True
    """Replay each training step as one CUDA graph, on a GPU."""
    memory_limit: float | None = Field(None, gt=0)
    """Behave as a card of this many GiB. On the CPU it bounds the plan alone."""
    checkpointing: bool | None = None
    """Recompute activations in the backward pass, to save memory. By default the planner decides."""

    @field_validator("memory_limit", mode="before")
    @classmethod
    def _with_unit(cls, size: Any) -> Any:
        if isinstance(size, str) and not re.fullmatch(r"[\d.]+", size := re.sub(r"(?i)\s*g(i?b)?$", "", size)):
            raise ValueError("give it in GiB, such as 4 or 3.5GiB")
        return size


class CardConfig(Section):
    """Whatever is left out comes from the built-in table."""

    gib: float | None = Field(None, gt=0)
    """The card's memory."""
    price: float | None = Field(None, ge=0)
    """Dollars an hour."""
    speed: float | None = Field(None, gt=0)
    """Its speed over an H100's, for estimates of time."""
