"""Watching the card while a job trains."""

import logging
import statistics
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import pynvml
import torch

from foxhunt.gpu.leaks import LEAK_EPOCHS, longest_rise
from foxhunt.gpu.memory import in_use

log = logging.getLogger(__name__)
LOG_EVERY = 100
SAMPLE_SECONDS = 0.2
STARVED_PERCENT, STARVED_SAMPLES = 50, 15


class Monitor:
    def __init__(self, device: torch.device, label: str) -> None:
        self.device, self.label = device, label
        self.samples: list[dict[str, float]] = []  # Taken while stepping, and not while validating.
        self.reported = 0
        self.allocated: list[float] = []
        self.warned: set[str] = set()
        self.card = _card(device) if device.type == "cuda" else None

    @contextmanager
    def sampling(self) -> Iterator[None]:
        done = threading.Event()

        def sample() -> None:
            while self.card and not done.wait(SAMPLE_SECONDS):
                self.samples.append(_read(self.card))

        thread = threading.Thread(target=sample, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def on_step(self, step: int) -> None:
        if step % LOG_EVERY == 0:
            used = ", ".join(f"{size:.2f} {name.replace('_', ' ')}" for name, size in in_use(self.device).items())
            log.info("%s: after %d batches, memory in GiB: %s", self.label, step, used)

    def read(self, ends_epoch: bool) -> dict[str, float]:
        """Memory as it is, and the card's means since the last reading."""
        memory = in_use(self.device)
        fresh = self.samples[self.reported :] or ([_read(self.card)] if self.card else [{}])
        self.reported = len(self.samples)
        if ends_epoch and "allocated" in memory:
            self.allocated.append(memory["allocated"])
        self._warn()
        means = {f"gpu/{name}": statistics.fmean(s[name] for s in fresh if name in s) for name in fresh[0]}
        return means | {f"memory/{name}_gib": size for name, size in memory.items()}

    def utilisation(self) -> float | None:
        busy = [sample["utilisation_percent"] for sample in self.samples if "utilisation_percent" in sample]
        return statistics.fmean(busy) if busy else None

    def _warn(self) -> None:
        due = []
        if longest_rise(self.allocated) >= LEAK_EPOCHS:
            due.append("allocated memory has risen three epochs running, which looks like a leak.")
        busy = self.utilisation()
        if len(self.samples) >= STARVED_SAMPLES and busy is not None and busy < STARVED_PERCENT:
            due.append("the GPU is idle more than half of the time. Raise the batch size, or turn gpu.graphs on.")
        for warning in sorted(set(due) - self.warned):
            log.warning("%s: %s", self.label, warning)
        self.warned.update(due)


def _card(device: torch.device) -> object | None:
    try:
        pynvml.nvmlInit()
        return pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(device).uuid}")
    except pynvml.NVMLError as error:
        log.warning("Utilisation, temperature and power are not recorded: NVML says %s.", error)
        return None


def _read(card: object) -> dict[str, float]:
    """What this card cannot tell, as a laptop's often cannot tell its power, is absent."""
    sensors = {
        "utilisation_percent": lambda: pynvml.nvmlDeviceGetUtilizationRates(card).gpu,
        "temperature_celsius": lambda: pynvml.nvmlDeviceGetTemperature(card, pynvml.NVML_TEMPERATURE_GPU),
        "power_watts": lambda: pynvml.nvmlDeviceGetPowerUsage(card) / 1000,
    }
    values = {}
    for name, sensor in sensors.items():
        try:
            values[name] = float(sensor())
        except pynvml.NVMLError:
            continue
    return values
