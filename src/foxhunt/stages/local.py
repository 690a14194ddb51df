"""Runs the stages on this machine, in the order in which a cluster runs them."""

from collections.abc import Container, Sequence
from contextlib import nullcontext
from importlib import import_module

import pyarrow as pa

from foxhunt.config import Config
from foxhunt.features.workers import cores
from foxhunt.models.registry import networks
from foxhunt.runs.baselines import fitting_baselines
from foxhunt.runs.context import RunContext
from foxhunt.runs.jobs import is_done
from foxhunt.stages.extract import extract
from foxhunt.stages.parallel import expects_gpu, start_early, suits_a_pool, train_in
from foxhunt.stages.plan import plan
from foxhunt.stages.pool import Pool
from foxhunt.stages.split import split
from foxhunt.storage.run_folder import RunFolder
from foxhunt.storage.workspace import Location, Workspace
from foxhunt.tracking.follower import tracked


def run_locally(
    data: Sequence[str],
    config: Config,
    workspace: Workspace,
    with_compare: bool = True,
    checkpoints: Location | None = None,
    name: str | None = None,
) -> RunFolder:
    """Plans a run and finishes whatever it still lacks. Without `with_compare` it stops after training."""
    run = plan(data, config, workspace, name=name)
    with run.alone(), tracked(run, closes_run=True), Pool() as pool:
        if not run.is_finished():
            start_early(pool, RunContext(run))
            prepare(run)
            _train_all(RunContext(run), pool, checkpoints, with_compare)
        if with_compare:
            from foxhunt.stages.compare import compare

            compare(run)
    return run


def prepare(run: RunFolder) -> int:
    """Runs the stages between planning and training, and returns the number of shards."""
    config = RunContext(run).config
    # Torch takes seconds to import, so it is asked before extraction only if a GPU that is required seems to be absent.
    if config.gpu.device == "cuda" and not expects_gpu(config):
        from foxhunt.gpu.device import choose_device

        choose_device("cuda")
    extract(run)
    shards = split(run)
    pa.default_memory_pool().release_unused()  # Extraction held the whole history in memory.
    return shards


def _train_all(context: RunContext, pool: Pool, checkpoints: Location | None, with_compare: bool) -> None:
    """Trains what suits it in the pool, and the rest here. Cores that this leaves idle get ready for `compare`."""
    in_pool, on_gpu = suits_a_pool(context), expects_gpu(context.config)
    if not in_pool:
        pool.shrink(0)
    is_idle = in_pool or on_gpu
    with fitting_baselines(context.run, max(cores() // 6, 1)) if is_idle and with_compare else nullcontext():
        if in_pool:
            train_in(pool, context, checkpoints, meanwhile=_import_report if with_compare else lambda: None)
            pool.shrink(0)
        if on_gpu:
            _train_here(context, networks(), pool, checkpoints)
    # The other models come after the baselines, which limit this process to one BLAS thread while they are fitted.
    _train_here(context, context.config.models, pool, checkpoints)


def _train_here(context: RunContext, models: Container[str], pool: Pool, checkpoints: Location | None) -> None:
    for shard, jobs in enumerate(context.shards()):
        if jobs[0].model in models and not all(is_done(context.run, job) for job in jobs):
            from foxhunt.stages.train import train

            pool.close()
            train(context.run, shard, checkpoints)


def _import_report() -> None:
    for module in ("foxhunt.stages.compare", "foxhunt.report.run_page"):
        import_module(module)
