"""What the benchmarks share: a learner as a profile ships it, and timing."""

import statistics
import time
from collections.abc import Callable

import torch

from foxhunt.config import load_config
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.runs.fitting import Fitter
from foxhunt.training.fold_data import FoldData
from foxhunt.training.learner import Learner
from foxhunt.training.synthetic import layout_of

EVERY_OPTION = {
    **dict.fromkeys(["dueling", "iqn", "iql", "attention", "spectral_norm", "regime_heads", "vaccine"], True),
    "learn_from": "action_taken",
    "n_step": 3,
    "reward": "trade",
    "her": "future",
    "cvar": 0.5,
    "cql": 0.1,
    "adaptive_learning_rate": True,
}


def shipped(model: str, data: FoldData, settings: dict[str, object] | None = None) -> Learner:
    """With `production` and its own plan, after its first step."""
    config = load_config("production", settings=settings)
    if config.gpu.compile is True:  # The compiler gives up on a function that it has compiled for too many shapes.
        torch.compiler.reset()
    learner = Fitter(model, config, layout_of(data), Accelerator.of(config.gpu)).attempt(lambda learner: learner)
    learner.begin(data, seed=0)
    learner.step(0)
    return learner


def seconds_per_call(step: Callable[[], object], budget: float = 1.0) -> float:
    """The median of five timed bursts, after a warm-up, waiting for the device around each."""

    def burst(calls: int) -> float:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        started = time.perf_counter()
        for _ in range(calls):
            step()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / calls

    burst(2)
    calls = max(int(budget / 5 / burst(1)), 1)
    return statistics.median(burst(calls) for _ in range(5))
