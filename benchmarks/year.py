"""A year of real data with `production`, cold and warm: python -m benchmarks.year DATA WORKSPACE [OUT.json]

Cold has an empty workspace and no compiled kernels. Warm has the feature cache and the kernels, and trains anew.
"""

import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.results import report

PHASES = {
    "Run ": "features",
    "Training dqn": "dqn set-up",
    "dqn/fold-0": "dqn",
    "Training tft": "tft set-up",
    "tft/fold-0": "tft",
    "Fitting the baselines": "compare and MLflow",
}


def timed_run(data: str, workspace: Path, kernels: str) -> tuple[dict, dict[str, float]]:
    """The result, and the seconds from each phase's first line in the log to the next one's."""
    command = [sys.executable, "-m", "foxhunt", "run", data, "--symbol=ES", "--profile=production", "--device=cuda"]
    environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": kernels, "FOXHUNT_WORKSPACE": str(workspace)}
    marks = {"start-up": time.perf_counter()}
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen([*command, "--json"], stdout=output, stderr=subprocess.PIPE, env=environment) as run:
            for line in run.stderr:
                sys.stderr.buffer.write(line)
                marks |= {
                    p: marks.get(p, time.perf_counter()) for s, p in PHASES.items() if line.startswith(s.encode())
                }
        times = [*marks.values(), time.perf_counter()]
        output.seek(0)
        seconds = {phase: times[n + 1] - times[n] for n, phase in enumerate(marks)}
        return json.load(output), seconds | {"total": times[-1] - times[0]}


if __name__ == "__main__":
    workspace, kernels = Path(sys.argv[2]), tempfile.mkdtemp()
    _, cold = timed_run(sys.argv[1], workspace, kernels)
    shutil.rmtree(workspace / "runs")
    result, warm = timed_run(sys.argv[1], workspace, kernels)
    jobs = [json.loads(file.read_text()) for file in sorted(Path(result["run"]).glob("models/tft/*/*/manifest.json"))]
    validation = {name: [job["best"][f"val_{name}"] for job in jobs] for name in ("skill", "coverage")}
    models = {name: {k: v for k, v in m.items() if not isinstance(v, list)} for name, m in result["models"].items()}
    busy = statistics.fmean(job["utilisation"] for job in jobs)
    report({"cold": cold, "warm": warm, "validation": validation, "tft_utilisation": busy, "models": models})
