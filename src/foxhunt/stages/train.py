"""Train one shard in one process. Jobs that are finished already are kept."""

import logging
from dataclasses import asdict
from itertools import groupby

from foxhunt.console import progress_bar
from foxhunt.errors import InputError
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.device import describe
from foxhunt.models.learners import LEARNERS
from foxhunt.record import LOSSES, WEIGHTS, Job, RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.stages.jobs import adopt, begin_job, finish_job, is_done, offer
from foxhunt.training import curves, weights
from foxhunt.training.fold_data import FoldData
from foxhunt.training.learner import Learner
from foxhunt.training.loop import fit
from foxhunt.version import __version__
from foxhunt.workspace import key_of

log = logging.getLogger(__name__)


def train(run: RunFolder, shard: int) -> None:
    frozen = Frozen(run)
    jobs = [job for job in frozen.shard(shard) if not is_done(run, job)]
    if not jobs:
        return
    model, accelerator = jobs[0].model, Accelerator.of(frozen.config.gpu)
    keys = {job: _key(frozen, job, accelerator) for job in jobs}
    jobs = [job for job in jobs if not adopt(run, job, keys[job])]
    if len(jobs) < len(keys):
        log.info("%s: %d of %d jobs are taken from an earlier run", model, len(keys) - len(jobs), len(keys))
    if not jobs:
        return
    log.info("Training %s on %s", model, accelerator)
    shape = max(len(fold.rows) for fold in frozen.folds), len(frozen.dataset.names)
    learner = LEARNERS[model](getattr(frozen.config, model), shape, accelerator)
    for fold, seeds in groupby(jobs, lambda job: job.fold):
        data = frozen.fold_data(fold)
        for job in seeds:
            try:
                _train_job(frozen, job, learner, data, accelerator)
            except InputError as error:
                raise InputError(f"{job}: {error}") from None
            offer(run, job, keys[job])


def _key(frozen: Frozen, job: Job, accelerator: Accelerator) -> str:
    """Everything that a job's result depends on."""
    settings = frozen.config.model_dump(mode="json", include={job.model, "trading", "gpu"}, exclude={"gpu": {"device"}})
    data = frozen.dataset.manifest["parts"], frozen.folds[job.fold].to_json(), vars(frozen.terms)
    return key_of(str(job), settings, data, str(accelerator), __version__)


def seed_of(job: Job) -> int:
    """From the job alone, so that a result never depends on the shard."""
    return int(key_of(job.seed, job.model, job.fold)[:15], 16)


def _train_job(frozen: Frozen, job: Job, learner: Learner, data: FoldData, accelerator: Accelerator) -> None:
    run, config = frozen.run, learner.config
    recorded = curves.Curves(run.job(job), begin_job(run, job, config.model_dump()))
    per_epoch = learner.begin(data, seed_of(job))
    with progress_bar(str(job), config.epochs * per_epoch) as advance:
        best = fit(learner, per_epoch, advance, recorded.add)
    decision = learner.decide()

    description = {
        "model": job.model,
        "config": frozen.config.model_dump(mode="json"),
        "symbol": frozen.dataset.summary["symbol"],
        "bar": frozen.dataset.summary["bar"],
        "scaling": asdict(data.scaling),
        "policy": decision.policy,
    }
    weights.save_model(run.job(job) / WEIGHTS, learner.network, description)
    last, kept = recorded.rows[-1], curves.as_metrics(best)
    facts = {
        "device": accelerator.device.type,
        "card": describe(accelerator.device),
        "best": {"step": best.step, **kept},
    }
    finish_job(run, job, decision, facts | {"steps": last["step"], "seconds": last["seconds"]}, [WEIGHTS, LOSSES])
    outcome = f"kept update {best.step} of {last['step']}, validation loss {kept['val_loss']:.4f}"
    log.info("%s: %s, %s (%.1f s)", job, outcome, "trades" if decision.held.any() else "stays flat", last["seconds"])
