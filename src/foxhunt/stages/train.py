"""Train one shard in one process. Jobs that are finished already are kept, and an interrupted one goes on."""

import logging
from contextlib import closing
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import numpy as np

from foxhunt.console import progress_bar
from foxhunt.errors import InputError
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.device import describe
from foxhunt.gpu.monitor import Monitor
from foxhunt.models.saved import SavedModel
from foxhunt.record import LOSSES, WEIGHTS, Job, RunFolder
from foxhunt.stages.fitting import Fitter
from foxhunt.stages.frozen import Frozen
from foxhunt.stages.jobs import adopt, begin_job, finish_job, is_done, offer
from foxhunt.training.checkpoint import Checkpoint
from foxhunt.training.curves import write_curves
from foxhunt.training.fold_data import Decision, FoldData
from foxhunt.training.learner import Learner
from foxhunt.training.loop import Diverged, Loop
from foxhunt.training.progress import Reading
from foxhunt.version import __version__
from foxhunt.workspace import Location, key_of

log = logging.getLogger(__name__)


def train(run: RunFolder, shard: int, checkpoints: Location | None = None) -> None:
    frozen = Frozen(run)
    jobs = [job for job in frozen.shard(shard) if not is_done(run, job)]
    if not jobs:
        return
    model, accelerator = jobs[0].model, Accelerator.of(frozen.config.gpu)
    keys = {job: job_key(frozen, job, accelerator) for job in jobs}
    jobs = [job for job in jobs if checkpoints or not adopt(run, job, keys[job])]
    if len(jobs) < len(keys):
        log.info("%s: %d of %d jobs are taken from an earlier run", model, len(keys) - len(jobs), len(keys))
    if not jobs:
        return
    log.info("Training %s on %s", model, accelerator)
    with closing(Fitter(model, frozen.config, frozen.layout, accelerator)) as fitter:
        for fold, seeds in groupby(jobs, lambda job: job.fold):
            data = frozen.fold_data(fold)
            for job in seeds:
                file = (checkpoints / str(job) if checkpoints else run.job(job)) / "checkpoint.safetensors"
                checkpoint = Checkpoint(file, keys[job], frozen.config.checkpoint_seconds, kept=bool(checkpoints))
                Training(frozen, job, data, fitter, checkpoint).finish()
                if fitter.plan.replay == fitter.need.replay:
                    offer(run, job, keys[job])


def job_key(frozen: Frozen, job: Job, accelerator: Accelerator) -> str:
    """Everything that a job's result depends on."""
    settings = frozen.config.model_dump(mode="json", include={job.model, "trading"})
    data = frozen.dataset.manifest["parts"], frozen.folds[job.fold].to_json(), vars(frozen.terms), asdict(frozen.layout)
    return key_of(str(job), settings, data, str(accelerator), __version__)


def seed_of(job: Job) -> int:
    """From the job alone, so that a result never depends on the shard."""
    return int(key_of(job.seed, job.model, job.fold)[:15], 16)


def saved_model(frozen: Frozen, model: str, learner: Learner, data: FoldData, policy: dict[str, Any]) -> SavedModel:
    dataset = frozen.dataset
    return SavedModel(
        weights=learner.trader.network.state_dict(),
        model=model,
        config=frozen.config.model_dump(mode="json"),
        symbol=dataset.summary["symbol"],
        bar=dataset.summary["bar"],
        terms=vars(data.terms),
        features=dataset.manifest["features"],
        families=dataset.manifest["families"],
        scaling=data.scaling,
        policy=policy,
        last_seen=str(data.bars.session[data.fold.validation[-1]]),
    )


@dataclass
class Training:
    frozen: Frozen
    job: Job
    data: FoldData
    fitter: Fitter
    checkpoint: Checkpoint

    def finish(self) -> None:
        run, job, device = self.frozen.run, self.job, self.fitter.accelerator.device
        self.events = begin_job(run, job, getattr(self.frozen.config, job.model).model_dump(exclude_none=True))
        try:
            decision, facts = self.fitter.attempt(self._fit)
        except InputError as error:
            raise InputError(f"{job}: {error}") from None
        except Diverged as error:
            log.warning("%s diverged and stays flat: %s. Lower %s.learning_rate.", job, error, job.model)
            decision, facts = Decision(np.zeros(len(self.data.fold.test))), {"diverged": str(error)}
        finish_job(run, job, decision, facts | {"device": device.type, "card": describe(device)})
        self.checkpoint.finish()

    def _fit(self, learner: Learner) -> tuple[Decision, dict[str, Any]]:
        job, monitor = self.job, Monitor(self.fitter.accelerator.device, str(self.job))
        per_epoch = learner.begin(self.data, seed_of(job))
        with progress_bar(str(job), learner.config.epochs * per_epoch) as show:
            progress = Loop(learner, per_epoch, monitor, self.checkpoint, show, self._record).fit()
        policy = learner.trader.choose()
        saved_model(self.frozen, job.model, learner, self.data, policy).write(self.frozen.run.job(job) / WEIGHTS)
        decision, best = learner.trader.decide(policy), progress.best
        outcome = f"kept update {best['step']} of {progress.step}, validation loss {best['val_loss']:.4f}"
        log.info(
            "%s: %s, %s (%.1f s)", job, outcome, "stays flat" if policy["stays_flat"] else "trades", progress.seconds
        )
        facts = {"best": best, "steps": progress.step, "seconds": progress.seconds, "plan": asdict(self.fitter.plan)}
        return decision, facts | {"utilisation": monitor.utilisation()}

    def _record(self, readings: list[Reading], machine: dict[str, float]) -> None:
        latest = dict(readings[-1])
        step = latest.pop("step")
        self.events.metrics("curves", latest | machine, step)
        write_curves(self.frozen.run.job(self.job) / LOSSES, readings)
