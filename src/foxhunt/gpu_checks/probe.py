"""Measuring the memory and time of one model as it trains on random data.

Each measurement runs this module in a fresh process, because peak memory depends on whatever ran before.
"""

import json
import statistics
import subprocess
import sys
from collections import deque
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from time import perf_counter
from typing import Any

import numpy as np

from foxhunt.config import Config, validated
from foxhunt.errors import InputError
from foxhunt.models.registry import learner_named
from foxhunt.stages.pool import Pool, ProcessEndedError

ROWS = 16_384  # The bars of random data. The DQN gets 16 times as many.
STARTED_AHEAD = 3


@dataclass(frozen=True)
class Case:
    """One thing to measure: a model, its settings, and how long to train it for."""

    model: str
    config: Config
    checkpointing: bool = False
    epochs: int = 5
    steps: int = 50  # Updates in an epoch.

    def measure(self) -> dict[str, Any]:
        """Measures the case in a fresh process. `fits` is false in the result if memory ran out."""
        request = json.dumps(vars(self) | {"config": self.config.model_dump(mode="json")})
        command = [sys.executable, "-P", "-m", __name__]  # With -P, no file in the working folder hides a module.
        done = subprocess.run(command, input=request, stdout=subprocess.PIPE, text=True)
        if done.returncode:
            raise _failure(self, done.returncode)
        return json.loads(done.stdout.splitlines()[-1])


class FreshProcesses:
    """Measures many cases in turn, each in a fresh process that has done its imports during the cases before."""

    def __init__(self) -> None:
        self.waiting: deque[Pool] = deque()

    def measure(self, case: Case) -> dict[str, Any]:
        while len(self.waiting) < STARTED_AHEAD:
            self.waiting.append(Pool())
            self.waiting[-1].grow(1, partial(_import, learner_named(case.model).module or "torch"))
        with self.waiting.popleft() as pool:
            try:
                return pool.run([partial(_measure_here, case)])[0]
            except ProcessEndedError as error:
                raise _failure(case, error.status) from None

    def close(self) -> None:
        while self.waiting:
            self.waiting.pop().close()


def _failure(case: Case, status: int) -> InputError:
    return InputError(f"Measuring {case.model} failed with status {status}. Try `foxhunt doctor`.")


def _import(module: str) -> None:
    import_module(module)


def _measure_here(case: Case) -> dict[str, Any]:
    # These are imported only in the measuring process, so that a caller can make cases without loading torch.
    import torch

    from foxhunt.gpu import memory
    from foxhunt.gpu.accelerator import Accelerator
    from foxhunt.gpu.planner import Plan
    from foxhunt.training.synthetic import layout_of, random_fold

    accelerator = Accelerator.of(case.config.gpu)
    spec, section = learner_named(case.model), case.config.of_model(case.model)
    memory.budget(accelerator.device, case.config.gpu.memory_limit)
    data, on_gpu = random_fold(ROWS * (16 if case.model == "dqn" else 1)), accelerator.device.type == "cuda"
    plan = Plan.of(spec.footprint(section, layout_of(data), accelerator), checkpointing=case.checkpointing)
    seconds, used, losses = [], [], []
    try:
        learner = spec.learner(section, layout_of(data), accelerator, plan)
        learner.begin(data, case.config.seed)
        for epoch in range(case.epochs):
            learner.trader.network.train()
            for step in range(case.steps):
                started = perf_counter()
                losses.append(learner.step(epoch * case.steps + step).item())  # `item` waits for the GPU to finish.
                seconds.append(perf_counter() - started)
            learner.trader.network.eval()
            learner.validate(epoch + 1)
            used.append(memory.in_use(accelerator.device))
    except (RuntimeError, MemoryError) as error:
        if not memory.is_out_of_memory(error):
            raise
        return {"batch": plan.micro_batch, "fits": False}

    timed = np.array(seconds[case.steps :] or seconds) * 1e3  # The first epoch is a warm-up, and is left out.
    loss = statistics.fmean(losses[-case.steps :])
    result = {
        "batch": plan.micro_batch,
        "fits": True,
        "step_ms": {"mean": timed.mean(), **{f"p{p}": np.percentile(timed, p) for p in (50, 95, 99)}},
        "loss": loss if np.isfinite(loss) else None,
    }
    if not on_gpu:
        return result | dict.fromkeys(["predicted_gib", "peak_gib", "steady_gib", "by_epoch_gib", "growth_mib"])
    peak = {"allocated": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
    peak_gib = {name: size / memory.GIB for name, size in peak.items()}
    outside_torch = max(epoch["driver"] - epoch["reserved"] for epoch in used)
    growth_mib = None
    if len(used) > 1:
        growth_mib = 1024 * (used[-1]["allocated"] - used[0]["allocated"]) / (len(used) - 1)
    return result | {
        "predicted_gib": plan.peak / memory.GIB,
        "peak_gib": peak_gib | {"driver": peak_gib["reserved"] + outside_torch},
        "steady_gib": used[-1],
        "by_epoch_gib": {name: [epoch[name] for epoch in used] for name in peak},
        "growth_mib": growth_mib,
    }


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    print(json.dumps(_measure_here(Case(**asked | {"config": validated(asked["config"])}))))
