"""Each stage as one task of a cluster: URIs and numbers in and out, with MLflow kept up to date.

A stage is imported when it is called, so that a CPU task never loads torch and a GPU task never loads Dask.
"""

from collections.abc import Sequence
from typing import Any

from foxhunt.config import Config
from foxhunt.record import RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.tracking.follower import tracked
from foxhunt.workspace import Workspace


def plan(data: Sequence[str], config: Config, workspace: Workspace) -> str:
    from foxhunt.stages.plan import plan

    run = plan(data, config, workspace)
    with tracked(run):  # The store, the experiment and the parent run are made once, before any fan-out.
        return run.root.uri


def extract(run: str, workers: int | None = None, scheduler: str | None = None) -> None:
    from foxhunt.stages.extract import extract
    from foxhunt.stages.workers import Workers

    extract(RunFolder.find(run), Workers(workers, scheduler))


def split(run: str) -> list[int]:
    from foxhunt.stages.split import split

    return list(range(split(RunFolder.find(run))))


def train(run: str, shard: int) -> None:
    folder = RunFolder.find(run)
    with tracked(folder, Frozen(folder).shard(shard)):
        from foxhunt.stages.train import train

        train(folder, shard)


def compare(run: str) -> dict[str, Any]:
    folder = RunFolder.find(run)
    with tracked(folder):
        from foxhunt.stages.compare import compare

        compare(folder)
    return folder.result()
