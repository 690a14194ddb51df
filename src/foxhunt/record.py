"""The run folder, which is the record of a run: its layout and its event logs."""

import json
import math
import time
from dataclasses import dataclass
from typing import Any, Self

from foxhunt.errors import InputError
from foxhunt.workspace import Location, Workspace

WEIGHTS = "model.safetensors"
LOSSES = "training_losses.csv"
OUTPUTS = ["config.json", "result.json", "report.html", "positions.parquet"]


@dataclass(frozen=True)
class Job:
    """One model, fitted on one fold, with one seed."""

    model: str
    fold: int
    seed: int

    def __str__(self) -> str:
        return f"{self.model}/fold-{self.fold}/seed-{self.seed}"


@dataclass(frozen=True)
class RunFolder:
    root: Location

    @classmethod
    def find(cls, where: str, workspace: Workspace | None = None) -> Self:
        """The run at a path or URI, or of that name in the workspace."""
        for root in [Location.of(where), *([workspace.runs / where] if workspace else [])]:
            if (root / "config.json").exists():
                return cls(root)
        raise InputError(f"{where} is not a run: it holds no config.json. Give a folder that `foxhunt run` printed.")

    def __truediv__(self, name: str) -> Location:
        return self.root / name

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.root.parent.parent)

    def events(self) -> "EventLog":
        return EventLog(self.root)

    def job(self, job: Job) -> Location:
        return self.root / "models" / str(job)

    def output_of(self, stage: str, name: str) -> dict[str, Any]:
        """A manifest that an earlier stage must have written."""
        if not (self / name).exists():
            raise InputError(f"{self.root} has no {name} yet. Run `foxhunt stage {stage} --run {self.root}` first.")
        return (self / name).read_manifest()

    def is_finished(self) -> bool:
        return all((self / name).exists() for name in OUTPUTS)

    def mlflow_run_id(self) -> str | None:
        link = self / "mlflow.json"
        return link.read_manifest()["run_id"] if link.exists() else None

    def result(self) -> dict[str, Any]:
        """Where things lie is not stored with the result, since volumes remount."""
        places = {"run": self.root.uri, "report": (self / "report.html").uri, "mlflow_run_id": self.mlflow_run_id()}
        return places | self.output_of("compare", "result.json")


class EventLog:
    """What happened in a run or a job, in order. Trackers replay it, so training never waits for one.

    An event that is in the log already is not added again, which lets any stage be repeated.
    """

    def __init__(self, folder: Location) -> None:
        self.file = folder / "events.jsonl"
        lines = self.file.read().to_pybytes().splitlines() if self.file.exists() else []
        try:
            self.events: list[dict[str, Any]] = [json.loads(line) for line in lines]
        except ValueError:
            raise InputError(f"{self.file} is damaged. Delete the folder that holds it and run again.") from None

    def begin(self, params: dict[str, Any], tags: dict[str, str]) -> None:
        self._append("begin", {"params": params, "tags": tags})

    def metrics(self, group: str, values: dict[str, Any], step: int = 0) -> None:
        finite = {name: value for name, value in values.items() if value is not None and math.isfinite(value)}
        self._append(f"{group}@{step}", {"metrics": finite, "step": step})

    def end(self, files: list[str], tags: dict[str, str] | None = None) -> None:
        self._append("end", {"files": files, "tags": tags or {}})

    def _append(self, name: str, content: dict[str, Any]) -> None:
        if any(event["event"] == name for event in self.events):
            return
        self.events.append({"event": name, "time": time.time(), **content})
        self.save()

    def save(self) -> None:
        """Whole, since object storage cannot append and the log is small."""
        self.file.write("".join(json.dumps(event) + "\n" for event in self.events).encode())
