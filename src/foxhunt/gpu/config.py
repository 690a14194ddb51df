from typing import Literal

from foxhunt.section import Section


class GpuConfig(Section):
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` warns when it falls to the CPU, and `cuda` fails."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """`auto` takes bf16 on a card that has it. The CPU always computes in fp32."""
    compile: bool = True
    """Fuse each training step with torch.compile, on a GPU."""
    graphs: bool = True
    """Replay each training step as one CUDA graph, on a GPU."""
