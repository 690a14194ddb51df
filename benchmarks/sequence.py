"""The TFT's sequence form: python -m benchmarks.sequence RUN [CASE ...] [--try=KEY=VALUE,KEY=VALUE ...] [OUT.json]

RUN is the folder of a run that has been split. Its config is measured, and its test ranges are not read.

folds     validation skill, coverage and seconds over every fold, as configured and with each `--try` of TFT settings
seeds     the seconds that the last fold takes to train with one seed, and with a stack of eight
kernels   the GPU kernels that take the most time in an update
"""

import statistics
import sys
import time
from functools import cache

import torch

from benchmarks.results import run_cases
from benchmarks.shared import seconds_per_call
from foxhunt.config import changed
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.runs.context import RunContext
from foxhunt.runs.fitting import Fitter, fit, fit_stack
from foxhunt.settings_text import parse_settings
from foxhunt.storage.run_folder import RunFolder
from foxhunt.training.fold_data import FoldData
from foxhunt.training.loop import Records

RUN = RunContext(RunFolder.find(sys.argv[1]))
LAST = len(RUN.folds) - 1


@cache
def fold(number: int) -> FoldData:
    return FoldData.load(RUN.panel, RUN.folds[number].without_test(), RUN.config.trading)


def learner_with(tried: str = "", seeds: int = 1):
    settings = parse_settings(f"tft.{pair}" for pair in tried.split(",") if pair)
    config = changed(RUN.config, {"tft.form": "sequence", **settings})
    return Fitter("tft", config, RUN.layout, Accelerator.of(config.gpu), seeds).attempt(lambda learner: learner)


def speeds(learner) -> dict[str, float]:
    places = range(len(learner.members))
    validation = seconds_per_call(lambda: learner.validate_all(1, places), budget=0)
    return {"update_ms": 1e3 * seconds_per_call(learner.update, budget=0.1), "validation_ms": 1e3 * validation}


def over_folds(tried: str) -> dict[str, object]:
    """`traded_skill` is that of forecasts from a fixed look-back, and `skill` that of forecasts along stretches."""
    data, started = list(map(fold, range(LAST + 1))), time.perf_counter()
    learner, rows = learner_with(tried), []
    set_up = time.perf_counter() - started
    for number, own in enumerate(data):
        started = time.perf_counter()
        best = fit(learner, own, number, "tft").best
        seconds, spans = time.perf_counter() - started, own.labelled("validation", learner.config.horizon)
        traded = learner.trader.scores(learner.trader.forecast(spans), spans)["skill"]
        rows.append((best["val_skill"], traded, best["val_coverage"], best["step"], seconds))
    names = "skill", "traded_skill", "coverage", "best_update", "seconds_a_fold"
    means = dict(zip(names, map(statistics.fmean, zip(*rows, strict=True)), strict=True))
    print(tried, means, flush=True)
    return means | {"set_up_seconds": set_up} | speeds(learner)


def folds() -> dict[str, object]:
    tries = [word.removeprefix("--try=") for word in sys.argv if word.startswith("--try=")]
    return {tried or "as configured": over_folds(tried) for tried in ("", *tries)}


def seeds() -> dict[str, object]:
    """No seed stops early here, so both make the same number of updates."""
    results, data = {}, fold(LAST)
    for count in (1, 8):
        stack = learner_with(f"patience={RUN.config.tft.epochs}", count)
        stack.begin_all(data, range(count))
        own, started = speeds(stack), time.perf_counter()
        fit_stack(stack, data, range(count), "tft", dict.fromkeys(range(count), Records()))
        results[count] = own | {"seconds": time.perf_counter() - started}
    return results | {"ratio": results[8]["seconds"] / results[1]["seconds"]}


def kernels() -> dict[str, object]:
    learner = learner_with(seeds=RUN.config.seeds)
    learner.begin_all(fold(LAST), range(len(learner.members)))
    with torch.profiler.profile() as profile:
        learner.step(0).sum().item()
    events = sorted((e for e in profile.key_averages() if e.device_time_total), key=lambda e: -e.device_time_total)
    slowest = [f"{e.device_time_total:.0f} µs in {e.count}: {e.key[:150]}" for e in events[:20]]
    return {"kernels": sum(e.count for e in events), "slowest": slowest}


if __name__ == "__main__":
    run_cases(folds, seeds, kernels)
