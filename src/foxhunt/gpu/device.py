"""Choosing the device, and saying so."""

import logging
import os
import shutil
from functools import cache

import torch

from foxhunt.errors import InputError

log = logging.getLogger(__name__)


@cache
def choose_device(wanted: str) -> torch.device:
    problem = None if wanted == "cpu" else cuda_problem()
    if problem and wanted == "cuda":
        raise InputError(f"The device is set to cuda, but {problem}")
    if problem:
        log.warning("Running on the CPU, because %s To silence this, set the device to cpu.", problem)
    return torch.device("cpu" if problem or wanted == "cpu" else "cuda")


def visible_cards(wanted: str) -> list[str]:
    """Each as CUDA_VISIBLE_DEVICES names it."""
    count = 0 if wanted == "cpu" else torch.cuda.device_count()
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return listed.split(",")[:count] if listed else [str(number) for number in range(count)]


def describe(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU"


def cuda_problem() -> str | None:
    """Why no GPU can be used, with the cure. A real kernel is run, since a card may be listed and still not work."""
    if torch.version.cuda is None:
        return (
            f"torch {torch.__version__} is built without CUDA. On a machine with an NVIDIA card, install a CUDA build."
        )
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides every card. Unset it."
    try:
        torch.ones(8, device="cuda").square().sum().item()
    except RuntimeError as error:
        if shutil.which("nvidia-smi") is None:
            return "no NVIDIA driver was found. Install one, or start the container with `--gpus all`."
        return f"a test kernel failed ({str(error).splitlines()[0]}). `foxhunt doctor` finds the cause."
    return None
