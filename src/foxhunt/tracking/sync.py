"""Replay a run folder's event logs into MLflow. Each MLflow run holds a cursor, so a repeat delivers nothing twice."""

import logging
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType

from foxhunt.console import show_logs
from foxhunt.record import EventLog, RunFolder
from foxhunt.tracking.store import is_embedded, tracking_uri
from foxhunt.workspace import Location

log = logging.getLogger("foxhunt.tracking")
CURSOR, RUN_TAG, JOB_TAG = "foxhunt.events", "foxhunt.id", "foxhunt.job"
PARENT = ""
MAX_PARAM_LENGTH = 500
SECONDS_BETWEEN_PASSES = 5


class Sync:
    def __init__(self, run: RunFolder) -> None:
        self.run = run
        self.client = MlflowClient(tracking_uri(run.workspace))
        self.id = run.output_of("plan", "inputs.json")["id"]
        self.experiment = self._experiment(run.output_of("plan", "config.json")["tracking"]["experiment"])

    def deliver(self, jobs: list[str], status: str = "RUNNING") -> None:
        """With no jobs named: the parent and every job. A run that is still open afterwards is given `status`."""
        known = self._known()
        parent = known.get(PARENT) or self._create(PARENT, self.run.root.name, EventLog(self.run.root), {})
        if self.run.mlflow_run_id() != parent.info.run_id:
            (self.run / "mlflow.json").write_manifest({"run_id": parent.info.run_id, "experiment_id": self.experiment})
        for job in jobs or self._started_jobs():
            events = EventLog(self.run / f"models/{job}")
            if events.events:
                child = known.get(job) or self._create(job, job, events, {"mlflow.parentRunId": parent.info.run_id})
                self._replay(child, events, status)
        if not jobs:
            self._replay(parent, EventLog(self.run.root), status)

    def _experiment(self, name: str) -> str:
        if found := self.client.get_experiment_by_name(name):
            return str(found.experiment_id)
        artifacts = Path(self.run.workspace.root.uri, "mlartifacts").as_uri() if is_embedded() else None
        # Without the tag, the UI opens on its view of LLM traces.
        return self.client.create_experiment(name, artifacts, {"mlflow.experimentKind": "custom_model_development"})

    def _known(self) -> dict[str, Run]:
        search = partial(self.client.search_runs, [self.experiment], f"tags.`{RUN_TAG}` = '{self.id}'", ViewType.ALL)
        pages = [search()]
        while pages[-1].token:
            pages.append(search(page_token=pages[-1].token))
        return {run.data.tags.get(JOB_TAG, PARENT): run for page in pages for run in page}

    def _started_jobs(self) -> list[str]:
        models = self.run / "models"
        return [file.parent.uri.removeprefix(f"{models}/") for file in models.files() if file.name == "events.jsonl"]

    def _create(self, job: str, name: str, events: EventLog, tags: dict[str, str]) -> Run:
        tags = tags | {RUN_TAG: self.id} | ({JOB_TAG: job} if job else {})
        return self.client.create_run(self.experiment, _millis(events.events[0]), tags, name)

    def _replay(self, run: Run, log: EventLog, status: str) -> None:
        if run.info.lifecycle_stage != "active":  # The user has deleted it.
            return
        run_id, new = run.info.run_id, log.events[int(run.data.tags.get(CURSOR, 0)) :]
        for name in (name for event in new for name in event.get("files", [])):
            self._upload(run_id, log.file.parent / name)
        if new:
            self.client.log_batch(run_id, *_as_batch(new))
            self.client.set_tag(run_id, CURSOR, len(log.events))
        end = next((event for event in log.events if event["event"] == "end"), None)
        if end and run.info.status != "FINISHED":
            self.client.set_terminated(run_id, "FINISHED", _millis(end))
        elif not end and run.info.status != status:
            self.client.set_terminated(run_id, status)

    def _upload(self, run_id: str, file: Location) -> None:
        if file.is_local:
            self.client.log_artifact(run_id, file.uri)
            return
        with tempfile.TemporaryDirectory() as folder:
            (Location(folder) / file.name).write(file.read())
            self._upload(run_id, Location(folder) / file.name)


def _millis(event: dict[str, Any]) -> int:
    return int(event["time"] * 1000)


def _as_batch(events: list[dict[str, Any]]) -> tuple[list[Metric], list[Param], list[RunTag]]:
    return (
        [Metric(name, value, _millis(e), e["step"]) for e in events for name, value in e.get("metrics", {}).items()],
        [Param(name, str(value)[:MAX_PARAM_LENGTH]) for e in events for name, value in e.get("params", {}).items()],
        [RunTag(name, value) for e in events for name, value in e.get("tags", {}).items()],
    )


def _alone(run: RunFolder) -> AbstractContextManager[Any]:
    """Processes that share an embedded store take turns, or they would race on creating its tables."""
    return FileLock((run.workspace.root / ".mlflow.lock").uri) if is_embedded() else nullcontext()


def follow(run: RunFolder, jobs: list[str]) -> None:
    """Deliver until standard input closes. What came through it is the status of whatever is still open."""
    last_word, sync = ThreadPoolExecutor(1).submit(sys.stdin.read), None
    while True:
        done = last_word.done()
        try:
            with _alone(run):
                sync = sync or Sync(run)
                sync.deliver(jobs, (last_word.result() or "KILLED") if done else "RUNNING")
        except Exception as error:  # Whatever MLflow's many back ends raise, it must not cost the run.
            if done:
                cause = f"{type(error).__name__}: {str(error)[:200]}"
                log.warning("MLflow is not up to date (%s). Nothing is lost: repeat the command to deliver it.", cause)
        if done:
            return
        wait([last_word], timeout=SECONDS_BETWEEN_PASSES)


if __name__ == "__main__":
    show_logs()
    follow(RunFolder(Location(sys.argv[1])), sys.argv[2:])
