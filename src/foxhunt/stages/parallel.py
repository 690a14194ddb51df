"""Trains a run's folds in several processes at once, where that is faster than in this one.

| Machine | Processes |
|---|---|
| No GPU | One for each core, for narrow networks. A wide network keeps every core busy by itself. |
| One GPU | A few that share it, because much of a fold's time goes to loading, set-up and scoring on the host. |
| Several GPUs | One for each. |

The choice follows the settings, the size of the data and the machine, and never a timing. No result depends on it.
This module imports torch only in the functions that the pool's processes call.
"""

import gc
import logging
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from foxhunt.config import Config
from foxhunt.features.workers import cores
from foxhunt.gpu.config import GpuConfig
from foxhunt.models.registry import networks
from foxhunt.runs.context import RunContext
from foxhunt.runs.jobs import is_done
from foxhunt.stages.pool import Pool
from foxhunt.storage.run_folder import RunFolder
from foxhunt.storage.workspace import Location

log = logging.getLogger(__name__)
GIB = 2**30
LEAST_BARS = 500_000  # A run that trains on fewer bars, over all epochs and jobs, does not repay starting processes.
LEAST_BYTES = 2**20  # Files that are this large most likely make a run that does.
MOST_ON_A_GPU = 8
ROOMY_GPU = 16 * GIB  # Processes share only a GPU that has this much free.
OVERHEAD = GIB  # What a process takes beside its plan, on the GPU and on the host.


@dataclass(frozen=True)
class Machine:
    """What a process that has imported torch knows about this machine and a run's needs."""

    gpus: list[str]
    room: int  # How many processes fit in memory.


def expects_gpu(config: Config) -> bool:
    """Guesses, without the seconds that importing torch takes, whether the run will train on a GPU."""
    return config.gpu.device != "cpu" and shutil.which("nvidia-smi") is not None


def start_early(pool: Pool, context: RunContext) -> None:
    """Starts the processes that the run will probably need, so that they import torch while the files are extracted."""
    config = context.config
    is_large = config.processes or sum(source.size for source in context.sources) >= LEAST_BYTES
    # With few cores and no GPU to start, the imports would only take time from extraction.
    if is_large and _movable(config, expects_gpu(config)) and (expects_gpu(config) or cores() >= 4):
        pool.grow(config.processes or _sharing_a_gpu(), _getting_ready(config))


def suits_a_pool(context: RunContext) -> bool:
    """Whether a run that has its folds is to train some of them in other processes."""
    models = _movable(context.config, expects_gpu(context.config))
    is_large = context.config.processes or _bars_trained(context, models) >= LEAST_BARS
    return bool(is_large and _shards_left(context, models, 1))


def train_in(pool: Pool, context: RunContext, checkpoints: Location | None, meanwhile: Callable[[], None]) -> None:
    """Trains in the pool those models that gain from it. `meanwhile` is called here, once the processes have work."""
    models, gpus = _staff(pool, context)
    each = len(pool) if gpus else len(context.folds)  # On a GPU, each shard has a set-up to repay.
    if models:
        log.debug("Training in %d processes", len(pool))
        shards, share = _shards_left(context, models, each), 1 / len(pool) if gpus == 1 else 1.0
        pool.run([partial(_train, context.run, shard, checkpoints, each, share) for shard in shards], meanwhile)


def _staff(pool: Pool, context: RunContext) -> tuple[list[str], int]:
    """Gives the pool as many processes as suit the run. Returns the models that they train, and on how many GPUs."""
    config, ready = context.config, _getting_ready(context.config)

    def wanted(on_gpu: bool) -> int:
        left = len(_shards_left(context, _movable(config, on_gpu), len(context.folds)))
        return min(left, config.processes or (_sharing_a_gpu() if on_gpu else cores()))

    pool.grow(min(wanted(expects_gpu(config)), MOST_ON_A_GPU), ready)
    (machine,) = pool.run([partial(_survey, context.run, _movable(config, expects_gpu(config)))])
    on_gpu = bool(machine.gpus)
    if len(machine.gpus) > 1:
        pool.shrink(0)
        for gpu in machine.gpus[: config.processes]:
            pool.grow(len(pool) + 1, ready, {"CUDA_VISIBLE_DEVICES": gpu})
        log.info("Training on the GPUs %s", ", ".join(machine.gpus[: len(pool)]))
        return _movable(config, on_gpu), len(machine.gpus)
    count = min(wanted(on_gpu), machine.room)
    if count == 0 or (count == 1 and "torch" in sys.modules):  # Then this process may be holding the GPU.
        return [], 0
    pool.shrink(count)
    pool.grow(count, ready)
    return _movable(config, on_gpu), len(machine.gpus)


def _shards_left(context: RunContext, models: list[str], each: int) -> list[int]:
    """The unfinished shards of these models. The slowest model's come first, so that short ones fill the gaps."""
    shards = context.shards(each)
    left = (n for n, jobs in enumerate(shards) if not all(is_done(context.run, job) for job in jobs))
    seconds = {model: _epoch_seconds(context.config, model) for model in models}
    return sorted((n for n in left if shards[n][0].model in models), key=lambda n: -seconds[shards[n][0].model])


def _epoch_seconds(config: Config, model: str) -> float:
    speed = networks()[model].gpu_time
    return speed.epoch_seconds(config.of_model(model)) if speed else 0.0


def _movable(config: Config, on_gpu: bool) -> list[str]:
    """The run's models that other processes may train."""
    if config.processes == 1 or not (on_gpu or config.processes or cores() > 1):
        return []
    specs = [spec for name, spec in networks().items() if name in config.models and spec.module]
    return [spec.name for spec in specs if on_gpu or spec.is_narrow(config.of_model(spec.name))]


def _sharing_a_gpu() -> int:
    return min(max(cores() // 2, 1), MOST_ON_A_GPU)


def _bars_trained(context: RunContext, models: list[str]) -> int:
    sections = map(context.config.of_model, models)
    return context.config.seeds * sum(
        own.epochs * (own.bars_per_epoch or fold.bars("train")) for own in sections for fold in context.folds
    )


def _getting_ready(config: Config) -> partial[None]:
    modules = [spec.module for name, spec in networks().items() if name in config.models and spec.module]
    return partial(_get_ready, config.gpu, modules)


def _get_ready(gpu: GpuConfig, modules: list[str]) -> None:
    """Does what training would begin with: the imports, and on a GPU that has room for it, starting CUDA."""
    import torch

    from foxhunt.gpu.accelerator import start_triton

    if _room_on_gpu(gpu):
        start_triton()
        with suppress(RuntimeError):  # Training gives the message for a GPU that does not work.
            square = torch.ones(8, 8, device="cuda")
            (square @ square).sum().item()
    for module in ("foxhunt.stages.train", *modules):
        import_module(module)
    gc.freeze()  # Each learner that is dropped costs a collection, which would go through all of these modules.


def _room_on_gpu(gpu: GpuConfig) -> int:
    """The free bytes of the machine's only GPU, if several processes may share it, or else 0."""
    from foxhunt.gpu.device import shareable_memory, visible_gpus

    free = shareable_memory() if len(visible_gpus(gpu.device)) == 1 and not gpu.memory_limit else 0
    return free if free >= ROOMY_GPU else 0


def _survey(run: RunFolder, models: list[str]) -> Machine:
    from foxhunt.gpu.accelerator import Accelerator
    from foxhunt.gpu.device import visible_gpus
    from foxhunt.gpu.planner import Plan, stacked

    context = RunContext(run)
    config, gpus = context.config, visible_gpus(context.config.gpu.device)
    if len(gpus) > 1:
        return Machine(gpus, len(gpus))
    accelerator = Accelerator.of(config.gpu)
    needs = [networks()[model].footprint(config.of_model(model), context.layout, accelerator) for model in models]
    peak = max(stacked(need, Plan.of(need), sys.maxsize, config.seeds).peak for need in needs) + OVERHEAD
    # A fold's features are read as four bytes each, and kept as one. Half of each memory is left to spare.
    on_host, host = 5 * context.layout.rows * len(context.layout.features), _host_memory() // 2
    if accelerator.device.type == "cpu":
        room = min(host, int(config.gpu.memory_limit * GIB)) if config.gpu.memory_limit else host
        return Machine([], max(room // (on_host + peak), 1))
    room = min(host // (on_host + 2 * OVERHEAD), _room_on_gpu(config.gpu) // 2 // peak)
    return Machine(gpus, max(room, 1))


def _host_memory() -> int:
    """The bytes of this machine's memory, or of this container's if that has a limit."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical


def _train(run: RunFolder, shard: int, checkpoints: Location | None, shards: int, share: float) -> None:
    from foxhunt.stages.train import train

    train(run, shard, checkpoints, shards, share)
