"""Whether a card works, one layer at a time. Each check returns what it found, or fails with the cure."""

import pynvml
import torch

from foxhunt.errors import CheckFailed
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.config import GpuConfig
from foxhunt.gpu.graphs import CapturedStep

LEAST_DRIVER = {11: 450, 12: 525, 13: 580}  # For each major version of CUDA.


def driver() -> str:
    if torch.version.cuda is None:
        raise CheckFailed(
            f"torch {torch.__version__} is built without CUDA. Install a CUDA build, or use the GPU image."
        )
    try:
        pynvml.nvmlInit()
        return driver_suits(pynvml.nvmlSystemGetDriverVersion(), torch.version.cuda)
    except pynvml.NVMLError as error:
        cure = "Install one, give the container a GPU, or put its libraries on LD_LIBRARY_PATH."
        raise CheckFailed(f"No NVIDIA driver answers ({error}). {cure}") from None


def driver_suits(version: str, cuda: str) -> str:
    least = LEAST_DRIVER.get(int(cuda.split(".")[0]), max(LEAST_DRIVER.values()))
    if int(version.split(".")[0]) < least:
        raise CheckFailed(
            f"CUDA {cuda} needs driver {least}, and this is {version}. Upgrade it, or use an older CUDA build."
        )
    return f"{version}, for CUDA {cuda}"


def architecture() -> str:
    if not torch.cuda.is_available():
        raise CheckFailed("torch sees no card. Check CUDA_VISIBLE_DEVICES, and that the pod asks for nvidia.com/gpu.")
    return (
        f"{torch.cuda.get_device_name()}, {build_suits(torch.cuda.get_device_capability(), torch.cuda.get_arch_list())}"
    )


def build_suits(capability: tuple[int, int], built: list[str]) -> str:
    """Machine code runs on later cards of its own generation, and PTX on any later card."""
    card = 10 * capability[0] + capability[1]
    targets = [(kind, int(number.rstrip("af"))) for kind, number in (name.split("_") for name in built)]
    if not any(n <= card and (kind == "compute" or n // 10 == card // 10) for kind, n in targets):
        newer = "newer" if card > max(n for _, n in targets) else "older"
        raise CheckFailed(
            f"This torch has no code for sm_{card}, only {', '.join(built)}. Use a build for {newer} CUDA."
        )
    return f"sm_{card}"


def _sample(x: torch.Tensor) -> torch.Tensor:
    return (x @ x).tanh().sum(0)


def _require_right(result: torch.Tensor, x: torch.Tensor) -> None:
    if not torch.allclose(result.cpu(), _sample(x.cpu()), atol=0.05):
        raise CheckFailed("The card's result differs from the CPU's. Take the node out of service, and test the card.")


def kernel() -> str:
    x = torch.randn(64, 64, device="cuda") / 8
    _require_right(_sample(x), x)
    return "a matrix product agrees with the CPU"


def graph_capture() -> str:
    x = torch.zeros(64, 64, device="cuda")
    step = CapturedStep(lambda: _sample(x))
    x.normal_(0, 1 / 8)
    _require_right(step(), x)
    return "a replay agrees with the CPU"


def compilation() -> str:
    accelerator, x = Accelerator.of(GpuConfig(device="cuda")), torch.randn(64, 64, device="cuda") / 8
    if not accelerator.compiles:
        raise CheckFailed("torch.compile cannot work here. Install gcc and Python's headers, or set gpu.compile=false.")
    try:
        _require_right(accelerator.compile(_sample)(x), x)
    finally:
        accelerator.forget()
    return "a compiled kernel agrees with the CPU"
