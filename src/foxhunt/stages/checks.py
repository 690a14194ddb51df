"""The record of a check of the hardware: a folder like a run's, which goes to an MLflow experiment of its own."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from foxhunt.config import Config, changed, flattened
from foxhunt.record import RunFolder
from foxhunt.stages.plan import begin_record
from foxhunt.tracking.follower import tracked
from foxhunt.workspace import Workspace


def experiment_of(config: Config) -> str:
    return f"{config.tracking.experiment}-gpu"


@dataclass(frozen=True)
class Check:
    run: RunFolder

    def finish(self, result: Mapping[str, Any], tags: dict[str, str] | None = None, files: Sequence[str] = ()) -> None:
        (self.run / "result.json").write_manifest(dict(result))
        numbers = {name: value for name, value in flattened(result.get("cases", {})) if type(value) in (int, float)}
        events = self.run.events()
        events.metrics("result", numbers)
        events.end(["config.json", "result.json", *files], tags)

    def result(self) -> dict[str, Any]:
        file = self.run / "result.json"
        return {"file": file.uri, "mlflow_run_id": self.run.mlflow_run_id()} | file.read_manifest()


@contextmanager
def checking(kind: str, config: Config, workspace: Workspace, tags: dict[str, str]) -> Iterator[Check]:
    run = RunFolder(workspace.root / "checks" / f"{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}")
    begin_record(run, changed(config, {"tracking.experiment": experiment_of(config)}), {}, {"kind": kind, **tags})
    with tracked(run, closes_run=True):
        yield Check(run)
