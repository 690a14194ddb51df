"""The command `vram`, which measures the memory and time that training the TFT takes, and its largest batch."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import torch

from foxhunt.config import Config, changed
from foxhunt.errors import InputError
from foxhunt.gpu import memory
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.device import describe
from foxhunt.gpu.planner import Plan
from foxhunt.gpu_checks.checks import checking
from foxhunt.gpu_checks.memory_table import in_a_line
from foxhunt.gpu_checks.probe import ROWS, Case, FreshProcesses
from foxhunt.models.registry import learner_named
from foxhunt.storage.workspace import Workspace
from foxhunt.training.synthetic import layout_of, random_fold

log = logging.getLogger(__name__)
MODES = {"baseline": ["baseline"], "checkpointing": ["checkpointing"], "compare": ["baseline", "checkpointing"]}
LARGEST_TRIED = 32_768  # The search for the largest batch stops here.
GROWTH = 1.1  # Each batch that the search may try is this many times the one before.


def vram(config: Config, workspace: Workspace, mode: str, epochs: int, steps: int, largest: bool) -> dict[str, Any]:
    """Measures the cases of one of the `MODES`, records them as a check, and returns the result.

    Training this short does not repay compiling, so the cases are compiled only if `gpu.compile` is true.
    """
    if mode not in MODES:
        raise InputError(f"There is no mode {mode}. Choose one of {', '.join(MODES)}, nightly.")
    facts, config = on_this_gpu(changed(config, {"gpu.compile": config.gpu.compile is True}))
    if facts["device"] == "cpu":
        log.info("On the CPU, a wide network takes many minutes to measure. `--hidden-dim` and `--steps` shorten that.")
    with checking("vram", config, workspace, {"card": facts["card"], "mode": mode}) as check:
        cases = {name: Case("tft", config, name == "checkpointing", epochs, steps) for name in MODES[mode]}
        check.finish(facts | {"cases": measure_cases(cases, dict.fromkeys(cases) if largest else {})})
    return check.result()


def on_this_gpu(config: Config) -> tuple[dict[str, Any], Config]:
    """Returns the facts about this machine that a check records, and the config with `auto` resolved to a device."""
    accelerator = Accelerator.of(config.gpu)
    facts = {
        "device": accelerator.device.type,
        "card": describe(accelerator.device),
        "path": str(accelerator),
        "torch": str(torch.__version__),
        "hidden_dim": config.of_model("tft").hidden_dim,
        "memory_limit": config.gpu.memory_limit,
    }
    return facts, changed(config, {"gpu.device": accelerator.device.type})


def measure_cases(cases: Mapping[str, Case], searched: Mapping[str, int | None]) -> dict[str, dict[str, Any]]:
    """Measures the cases, and logs each result as it comes.

    On a GPU, it then searches for the largest batch of each case in `searched`, from the guess that is given there.
    """
    results = {}
    for name, case in cases.items():
        log.info("Measuring %s", name)
        results[name] = case.measure() | {"largest_batch": None}
        log.info("%s: %s", name, in_a_line(results[name]))
    with closing(FreshProcesses()) as processes:
        for name, guess in searched.items():
            if cases[name].config.gpu.device == "cuda":
                results[name]["largest_batch"] = batch = largest_batch(cases[name], processes.measure, guess)
                log.info("%s: the largest batch that fits is %s", name, f"{batch:,}")
    return results


def largest_batch(case: Case, measure: Callable[[Case], dict[str, Any]], guess: int | None = None) -> int:
    """Returns the largest batch that really trains without micro-batches, or 0 if none does.

    The candidates lie 10% apart. The search starts at `guess`, or else at the memory planner's prediction.
    """
    unit = case.config.of_model("tft").run_length
    sizes = sorted({min(round(GROWTH**n) * unit, LARGEST_TRIED // unit * unit) for n in range(120)})

    def config_at(batch: int) -> Config:
        return changed(case.config, {"tft.batch_size": batch, "tft.form": case.config.of_model("tft").form})

    def fits(index: int) -> bool:
        fitted = bool(measure(replace(case, config=config_at(sizes[index]), epochs=1, steps=2))["fits"])
        log.info("A batch of %s %s", f"{sizes[index]:,}", "fits" if fitted else "does not fit")
        return fitted

    accelerator, layout = Accelerator.of(case.config.gpu), layout_of(random_fold(ROWS))
    room = memory.budget(accelerator.device, case.config.gpu.memory_limit)

    def predicted(batch: int) -> int:
        need = learner_named("tft").footprint(config_at(batch).of_model("tft"), layout, accelerator)
        return Plan.of(need, checkpointing=case.checkpointing).peak

    expected_to_fit = bisect_right(sizes, guess) if guess else bisect_right(sizes, room, key=predicted)
    last = last_that_fits(fits, len(sizes), max(expected_to_fit - 1, 0))
    return sizes[last] if last >= 0 else 0


def last_that_fits(fits: Callable[[int], bool], count: int, start: int) -> int:
    """Returns the last of `count` rising candidates that fits, or -1.

    It leaves `start` in strides that double until the answer is enclosed, and then bisects. A right `start` therefore
    costs two trials.
    """
    low, high, trial, stride = -1, count, start, 1
    while high - low > 1:
        low, high = (trial, high) if fits(trial) else (low, trial)
        if high == count:
            trial = min(low + stride, count - 1)
        elif low == -1:
            trial = max(high - stride, 0)
        else:
            trial = (low + high) // 2
        stride *= 2
    return low
