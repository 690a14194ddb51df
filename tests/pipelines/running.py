"""Runs KFP pipelines on this machine through kfp.local, and reads what they leave behind."""

import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from kfp import local
from kfp.components import load_component_from_text
from kfp.local import subprocess_task_handler
from kfp.local.orchestrator import task_executor
from mlflow import MlflowClient

from foxhunt.cluster.compiled_pipelines import compiled
from foxhunt.settings_text import format_settings
from tests.support import TRACKED

SMALL_FORM = {"profile": "smoketest", "device": "cpu", "overrides": " ".join(format_settings(TRACKED))}
SMALL_NETWORKS = "tft.hidden_dim=4 tft.lookback=2 tft.horizon=2 dqn.batch_size=64 dqn.hidden_dims=[8]"
SMALL_NIGHTLY_FORM = SMALL_FORM | {"overrides": SMALL_NETWORKS}
# The form has no field for the nightly run's 50 steps an epoch, which would take half a minute on a CPU.
FEWER_NIGHTLY_STEPS = """
import functools, foxhunt.gpu_checks.nightly as _nightly
_nightly.run_nightly = functools.partial(_nightly.run_nightly, steps=2)
"""
run_command = subprocess_task_handler.run_local_subprocess


def use_kfp_local(folder):
    """Make a call of a pipeline run it. This returns a function that reads an output artifact by its name."""
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(folder))
    return lambda name: next(folder.rglob(name)).read_text()


def fork_tasks(monkeypatch):
    """Do the work of each task's shell script here, so that KFP's executor starts as a fork (see fork_server.py)."""

    def run_executor(full_command, env_vars=None):
        _shell, _flags, _script, source, *arguments = full_command
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "ephemeral_component.py")).write_text(FEWER_NIGHTLY_STEPS + source)
            command = [sys.executable, "-m", "kfp.dsl.executor_main", f"--component_module_path={file}", *arguments]
            return run_command(command, {**(env_vars or {}), "_KFP_RUNTIME": "true"})

    monkeypatch.setattr(subprocess_task_handler, "run_local_subprocess", run_executor)
    monkeypatch.setattr(task_executor, "time", SimpleNamespace(sleep=lambda _: None))  # A retry need not wait.


def on_kfp(name, **form):
    load_component_from_text(compiled(name))(**form)


def mlflow_statuses(workspace):
    runs = MlflowClient(f"sqlite:///{workspace.root}/mlflow.db").search_runs(["1", "2"])
    return {run.info.status for run in runs}
