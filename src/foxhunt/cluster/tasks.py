"""What each task of a pipeline does in its pod. `foxhunt stage` and the KFP components both end up here.

Tasks pass each other only URIs and numbers, and keep MLflow up to date. Each imports its stage when it is called, so
that a pod loads no more than it needs.
"""

import logging
import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from foxhunt.cluster.form import Form, data_lines, read_overrides
from foxhunt.config import Config, departures, load_config
from foxhunt.errors import InputError
from foxhunt.runs.context import RunContext
from foxhunt.settings_text import format_settings
from foxhunt.storage.run_folder import RunFolder, record_submission, run_of_submission
from foxhunt.storage.workspace import Workspace
from foxhunt.tracking.follower import tracked
from foxhunt.tracking.store import is_tracked

log = logging.getLogger(__name__)


def plan(
    form: Form, data: str, gpu_type: str | None = None, submission: str | None = None, trials: int | None = None
) -> dict[str, Any]:
    """Makes the run folder, and returns its URI as `run`. Given a number of trials, it plans a tuning.

    Given a GPU type, it first checks that the cluster can do the run, and also returns the node selector as `nodes`.
    """
    config, files, workspace = form.config(), data_lines(data), Workspace.at(form.workspace)
    if trials is not None and trials < 1:
        raise InputError(f"A tuning needs at least one trial, not {trials}.")
    placement = {}
    if gpu_type is not None:
        from foxhunt.cluster import admission

        placement["nodes"] = admission.admit(config, workspace, files, gpu_type)
    if trials is None:
        run = plan_run(files, config, workspace, submission)
    else:
        run = plan_tuning(files, config, workspace, list(read_overrides(form.overrides)), submission)
    return {"run": run, **placement}


def plan_run(data: Sequence[str], config: Config, workspace: Workspace, submission: str | None) -> str:
    from foxhunt.stages.plan import plan

    return _register(plan(data, config, workspace), submission)


def plan_tuning(
    data: Sequence[str], config: Config, workspace: Workspace, fixed: Sequence[str], submission: str | None
) -> str:
    """Plans a tuning whose search leaves the settings named in `fixed` as they are."""
    from foxhunt.lifecycle.tune import plan_tuning

    return _register(plan_tuning(data, config, workspace, fixed), submission)


def _register(run: RunFolder, submission: str | None) -> str:
    """Records the run for the exit step, and creates its MLflow run, before parallel tasks could race to do so."""
    record_submission(submission, run)
    with tracked(run, []):
        return run.root.uri


def extract(run: str, workers: int | None = None, scheduler: str | None = None) -> None:
    """Fills the feature cache, on the cluster's Dask scheduler if it has one."""
    from foxhunt.features.workers import Workers
    from foxhunt.stages.extract import extract

    extract(RunFolder.find(run), Workers(workers, scheduler or os.environ.get("FOXHUNT_DASK_SCHEDULER")))


def split(run: str) -> list[int]:
    """Cuts the folds, and returns a number for each GPU task: the shards of a run, or the workers of a tuning."""
    from foxhunt.stages.split import split

    folder = RunFolder.find(run)
    shards = split(folder)
    return list(range(RunContext(folder).config.shards if folder.kind == "tuning" else shards))


def train(run: str, shard: int) -> None:
    """Checks the GPU, and trains one model on one shard of the folds."""
    folder = RunFolder.find(run)
    context = RunContext(folder)
    with tracked(folder, context.shard(shard)):
        from foxhunt.gpu_checks.doctor import check_gpu
        from foxhunt.stages.train import train

        check_gpu(context.config, folder.workspace)
        train(folder, shard)


def search(run: str, trials: int) -> None:
    """Checks the GPU, and runs trials until the study has this many."""
    from foxhunt.gpu_checks.doctor import check_gpu
    from foxhunt.lifecycle.tune import search

    folder = RunFolder.find(run)
    check_gpu(RunContext(folder).config, folder.workspace)
    search(folder, trials)


def compare(run: str) -> dict[str, Any]:
    """Fits the baselines, writes the result and the report, and returns the result."""
    from foxhunt.stages.rejudge import compare_run

    return compare_run(RunFolder.find(run))


def missing_fold(run: str) -> str | None:
    """Returns the message with which `compare` would refuse a run that has folds and lacks the training of one."""
    folder = RunFolder.find(run)
    if folder.kind != "run" or folder.is_finished() or not (folder / "folds.json").exists():
        return None
    from foxhunt.runs.failures import trained_models
    from foxhunt.stages.compare import require_training

    context = RunContext(folder)
    try:
        require_training(context, trained_models(context))
    except InputError as error:
        return str(error)
    return None


def conclude(run: str) -> dict[str, Any]:
    """Writes the tuned config. The result also gives it as `overrides`, for the form of the walk-forward pipeline."""
    from foxhunt.lifecycle.tune import conclude

    result = conclude(RunFolder.find(run))
    return result | {"overrides": shlex.join(format_settings(departures(load_config(file=result["config"]))))}


def admit_nightly(form: Form, gpu_type: str) -> dict[str, str]:
    """Checks the parameters of a nightly run, and returns the node selector of its GPU task."""
    from foxhunt.cluster import admission

    return admission.admit(_nightly_config(form), Workspace.at(form.workspace), [], gpu_type)


def nightly(form: Form, submission: str | None) -> dict[str, Any]:
    """Checks the GPU, measures memory and speed against the baseline in MLflow, and returns the findings."""
    from foxhunt.gpu_checks.doctor import check_gpu
    from foxhunt.gpu_checks.nightly import run_nightly

    config, workspace = _nightly_config(form), Workspace.at(form.workspace)
    check_gpu(config, workspace)
    return run_nightly(config, workspace, image=own_image(), submission=submission)


def _nightly_config(form: Form) -> Config:
    from foxhunt.gpu_checks.checks import vram_shape

    return replace(form, profile=form.profile or "production").config(vram_shape())


def admit_qualification(form: Form, gpu_type: str, baseline: str, epochs: int, days: int) -> dict[str, str]:
    """Checks the parameters of a qualification, and returns the node selector of its GPU task."""
    from foxhunt.cluster import admission
    from foxhunt.gpu_checks.regress import trainings_of

    config, workspace = form.config(), Workspace.at(form.workspace)
    if epochs < 1 or not 8 <= days <= 10_000:
        raise InputError("A qualification takes at least 1 epoch, and from 8 to 10,000 days.")
    if baseline:
        trainings_of(baseline, workspace)  # It raises an error if the baseline cannot be read.
    return admission.admit(config, workspace, [], gpu_type)


def qualify(form: Form, baseline: str, epochs: int, days: int, submission: str) -> dict[str, Any]:
    """Checks the GPU, trains on a simulated market, and returns the findings against the baseline."""
    from foxhunt.gpu_checks.doctor import check_gpu
    from foxhunt.gpu_checks.qualify import qualify

    config, workspace = form.config(), Workspace.at(form.workspace)
    check_gpu(config, workspace)
    return qualify(config, workspace, baseline or None, epochs, days, submission=submission)


def close(submission: str, workspace: Workspace) -> str | None:
    """Delivers what is left to MLflow, and marks as failed the MLflow runs that dead pods left open.

    It returns the URI of the submission's run, or None if the pipeline failed before it made one.
    """
    run = run_of_submission(submission, workspace)
    if run is None:
        return None
    if is_tracked(run):
        from foxhunt.tracking.sync import sync

        sync(run, status="FAILED")
    return run.root.uri


def own_image() -> str | None:
    """Returns the image that this pod runs, with its digest, since a tag can move. Outside a pod it returns None."""
    if not (pod := os.environ.get("FOXHUNT_POD")):
        return None
    from foxhunt.cluster.argo import image_of

    try:
        return image_of(pod, os.environ["FOXHUNT_NAMESPACE"])
    except InputError as error:
        log.warning("The image's digest is not recorded. %s", error)
        return None
