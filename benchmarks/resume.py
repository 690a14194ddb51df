"""Interrupted training beside a finished run's: python -m benchmarks.resume RUN dqn|tft [OUT.json]

The model's first job is trained again in a scratch workspace: killed, resumed, terminated, and resumed once more.
"""

import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.results import report
from foxhunt.models.saved import SavedModel
from foxhunt.record import WEIGHTS, Job, RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.workspace import Location


def stopped(run: RunFolder, shard: int, once_written: Location, how: signal.Signals) -> float:
    """The seconds from the signal to the exit."""
    command = [sys.executable, "-m", "foxhunt", "stage", "train", f"--run={run.root}", f"--shard={shard}"]
    before, process = once_written.info().mtime_ns, subprocess.Popen(command)
    while once_written.info().mtime_ns in (before, None) and process.poll() is None:
        time.sleep(0.005)
    sent = time.perf_counter()
    process.send_signal(how)
    process.wait()
    return time.perf_counter() - sent


if __name__ == "__main__":
    finished, job = RunFolder.find(sys.argv[1]), Job(sys.argv[2], 0, 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # A tracker may outlive its process.
        shutil.copytree(finished.workspace.cache.uri, f"{scratch}/cache", ignore=shutil.ignore_patterns("jobs"))
        shutil.copytree(finished.root.uri, f"{scratch}/runs/again", ignore=shutil.ignore_patterns("models"))
        again = RunFolder(Location(f"{scratch}/runs/again"))
        (again / "config.json").write_manifest((again / "config.json").read_manifest() | {"checkpoint_seconds": 0.1})
        shard = next(number for number, jobs in enumerate(Frozen(again).shards()) if job in jobs)
        checkpoint = again.job(job) / "checkpoint.safetensors"
        seconds = [stopped(again, shard, checkpoint, how) for how in (signal.SIGKILL, signal.SIGTERM)][-1]
        unfinished = not Path(again.job(job).uri, "manifest.json").exists()
        stopped(again, shard, again.job(job) / "manifest.json", signal.SIGKILL)
        ours, theirs = (SavedModel.read(run.job(job) / WEIGHTS).weights for run in (again, finished))
        losses = [(run.job(job) / "manifest.json").read_manifest() for run in (again, finished)]
    difference = max((ours[name].float() - theirs[name].float()).abs().max().item() for name in ours)
    steps = [(each["best"]["step"], each["steps"]) for each in losses]
    report(
        {"interrupted": unfinished, "exit_seconds": seconds, "weights_differ_by": difference, "best_and_last": steps}
    )
