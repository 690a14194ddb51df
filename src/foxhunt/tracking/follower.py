"""A second process that keeps MLflow up to date while stages run, so that neither waits for the other."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from foxhunt.record import Job, RunFolder
from foxhunt.tracking.store import mlflow_environment


@contextmanager
def tracked(run: RunFolder, jobs: Sequence[Job] | None = None, closes_run: bool = False) -> Iterator[None]:
    """Follow these jobs, or else the run and all of its jobs.

    Unless the work succeeds with more stages to come, whatever is still open in MLflow is closed at the end.
    """
    command = [sys.executable, "-m", "foxhunt.tracking.sync", run.root.uri, *map(str, jobs or [])]
    # In a session of its own, so that Ctrl-C reaches it only through this process.
    follower = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, env=mlflow_environment(), start_new_session=True
    )
    status = "KILLED"
    try:
        yield
        status = "FINISHED" if closes_run else "RUNNING"
    except Exception:
        status = "FAILED"
        raise
    finally:
        follower.communicate(status.encode())
