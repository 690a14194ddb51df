"""Fit the baselines, join every model's folds into one series of positions, and have them judged."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from foxhunt.arrays import Array
from foxhunt.config import BASELINE_NAMES
from foxhunt.errors import InputError
from foxhunt.models.baselines import BASELINES
from foxhunt.record import POSITIONS, TEST_BARS, Job, RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.stages.jobs import begin_job, finish_job, is_done, read_job
from foxhunt.stages.scoring.judge import judge
from foxhunt.stages.scoring.positions import write_positions

log = logging.getLogger(__name__)


def compare(run: RunFolder) -> None:
    if not all((run / name).exists() for name in (POSITIONS, TEST_BARS)):
        if source := run.output_of("plan", "inputs.json").get("positions"):
            raise InputError(f"{run.root} has lost files. Run `foxhunt compare --positions {source} DATA` again.")
        frozen = Frozen(run)
        _require_training(frozen)
        log.info("Fitting the baselines")
        for fold in range(len(frozen.folds)):
            _fit_baselines(frozen, fold)
        seeds = dict.fromkeys(frozen.config.models, frozen.seeds) | dict.fromkeys(BASELINE_NAMES, frozen.seeds[:1])
        write_positions(frozen, {(model, seed): _held(frozen, model, seed) for model in seeds for seed in seeds[model]})
    judge(run)


def _held(frozen: Frozen, model: str, seed: int) -> Iterator[Array]:
    return (read_job(frozen.run, Job(model, fold, seed))[0] for fold in range(len(frozen.folds)))


def _require_training(frozen: Frozen) -> None:
    for shard, jobs in enumerate(frozen.shards()):
        for job in jobs:
            if not is_done(frozen.run, job):
                raise InputError(
                    f"{job.model} is not trained on fold {job.fold} (seed {job.seed}). "
                    f"Run `foxhunt stage train --run {frozen.run.root} --shard {shard}`."
                )


def _fit_baselines(frozen: Frozen, fold: int) -> None:
    jobs = [job for name in BASELINES if not is_done(frozen.run, job := Job(name, fold, frozen.config.seed))]
    if jobs:
        data = frozen.fold_data(fold)
        for job in jobs:
            begin_job(frozen.run, job, {})
            finish_job(frozen.run, job, BASELINES[job.model](data), {})


@contextmanager
def baselines_meanwhile(run: RunFolder) -> Iterator[None]:
    """Fit them on the cores that are idle while a GPU trains. `compare` does whichever are left or have failed."""
    frozen, pool = Frozen(run), ThreadPoolExecutor(1)
    for fold in range(len(frozen.folds)):
        pool.submit(_fit_baselines, frozen, fold)
    try:
        yield
    finally:
        pool.shutdown(cancel_futures=True)
