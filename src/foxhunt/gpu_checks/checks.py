"""What the GPU checks share: each is recorded in a folder like a run's, and in an MLflow experiment of their own."""

import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from foxhunt.config import Config, changed
from foxhunt.settings_text import flattened
from foxhunt.stages.plan import begin_record
from foxhunt.storage.run_folder import RunFolder, record_submission
from foxhunt.storage.workspace import Workspace
from foxhunt.tracking.follower import tracked


def experiment_of(config: Config) -> str:
    """Returns the name of the MLflow experiment that the checks go to."""
    return f"{config.tracking.experiment}-gpu"


def vram_shape(batch: int | None = None) -> dict[str, int]:
    """Returns the default settings of the TFT that the memory checks measure."""
    return {"tft.batch_size": 32, "tft.hidden_dim": 256, "tft.run_length": math.gcd(batch or 32, 8)}


def figures_of(cases: Mapping[str, Any]) -> dict[str, float]:
    """Flattens measurements into MLflow metrics, with names such as `tft.peak_gib.reserved`."""
    return {name: value for name, value in flattened(cases) if type(value) in (int, float)}


@dataclass(frozen=True)
class Check:
    """A check that is under way, and the folder that records it."""

    run: RunFolder

    def finish(self, result: Mapping[str, Any], tags: dict[str, str] | None = None, files: Sequence[str] = ()) -> None:
        """Stores the result, and has it sent to MLflow with these tags and these files of the check's folder."""
        (self.run / "result.json").write_manifest(dict(result))
        events = self.run.events()
        events.metrics("result", figures_of(result.get("cases", {})))
        events.end(["config.json", "result.json", *files], tags, failed=result.get("passed") is False)

    def result(self) -> dict[str, Any]:
        """Returns the stored result, with the path of its file and the id of its MLflow run."""
        file = self.run / "result.json"
        return {"file": file.uri, "mlflow_run_id": self.run.mlflow_run_id()} | file.read_manifest()


@contextmanager
def checking(
    kind: str, config: Config, workspace: Workspace, tags: dict[str, str], submission: str | None = None
) -> Iterator[Check]:
    """Makes the folder of a new check, and keeps MLflow up to date with it for as long as the context lasts."""
    run = RunFolder(workspace.root / "checks" / f"{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:4]}")
    begin_record(run, changed(config, {"tracking.experiment": experiment_of(config)}), {}, {"kind": kind, **tags})
    record_submission(submission, run)
    with tracked(run, closes_run=True):
        yield Check(run)
