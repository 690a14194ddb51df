"""Training speed beside pytorch-forecasting and TorchRL: python -m benchmarks.training [tft] [dqn] [OUT.json]

foxhunt's side is the step that `--profile production` runs, with batch gathering and the optimizer.
"""

import sys

import torch

from benchmarks.peers import forecasting_step, torchrl_step
from benchmarks.results import report
from benchmarks.shared import FEATURES, random_fold, seconds_per_call
from foxhunt.config import load_config
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.models.learners import LEARNERS
from foxhunt.models.tft.windows import KNOWN

DEVICE = torch.device("cuda")
DATA = random_fold()


def our_seconds(model: str, **settings: object) -> float:
    torch.compiler.reset()
    config = load_config("production", settings={f"{model}.{name}": value for name, value in settings.items()})
    learner = LEARNERS[model](getattr(config, model), DATA.codes.shape, Accelerator.of(config.gpu))
    learner.begin(DATA, seed=0)
    seconds = seconds_per_call(learner.step)
    print(model, settings, f"{seconds * 1e3:.3f} ms", file=sys.stderr)
    return seconds


def tft() -> dict[str, object]:
    shipped = load_config("production").tft
    ours = {batch: batch / our_seconds("tft", batch_size=batch) for batch in (32, shipped.batch_size)}
    independent = {batch: batch / our_seconds("tft", batch_size=batch, run_length=1) for batch in ours}
    torch.cuda.empty_cache()
    torch.set_float32_matmul_precision("high")
    step_at = forecasting_step(shipped, FEATURES, len(KNOWN), DEVICE)
    peer = {batch: batch / seconds_per_call(step_at(batch)) for batch in (32, 256, 512, 768)}
    return {
        "windows_per_second": {"foxhunt": ours, "foxhunt, independent windows": independent, "peer": peer},
        "ratio_at_32": ours[32] / peer[32],
        "ratio_at_best": max(ours.values()) / max(peer.values()),
        "independent_ratio_at_32": independent[32] / peer[32],
        "independent_ratio_at_best": max(independent.values()) / max(peer.values()),
    }


def dqn() -> dict[str, object]:
    ours = our_seconds("dqn")
    torch.set_float32_matmul_precision("high")
    peer = seconds_per_call(torchrl_step(load_config("production").dqn, FEATURES, len(DATA.fold.train), DEVICE))
    return {"milliseconds": {"foxhunt": ours * 1e3, "peer": peer * 1e3}, "ratio": peer / ours}


if __name__ == "__main__":
    cases = [case for case in (tft, dqn) if case.__name__ in sys.argv] or [tft, dqn]
    report({case.__name__: case() for case in cases})
