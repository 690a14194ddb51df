"""Which type of GPU a config needs, and for about how long. Both are worked out with no GPU and no data."""

import json
import math
import os
from dataclasses import dataclass
from datetime import date
from typing import Any, Self

import numpy as np
import torch

from foxhunt.arrays import Array
from foxhunt.cluster.pods import GPU_CHECKS, PODS, TASKS
from foxhunt.cluster.submission import Submission
from foxhunt.config import Config, for_bars
from foxhunt.errors import InputError
from foxhunt.folds import DEFAULT_COUNT, FoldsConfig, Ranges, cut_calendar
from foxhunt.folds.cuts import MAX_FOLDS
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.catalog import GpuType, gpu_types
from foxhunt.gpu.memory import DRIVER_SHARE, GIB
from foxhunt.gpu.planner import plan_memory
from foxhunt.market.config import bar_class, bar_seconds
from foxhunt.models.spec import LearnerSpec
from foxhunt.runs.fitting import suited
from foxhunt.training.fold_data import Layout
from foxhunt.training.synthetic import FEATURES, feature_families

POOLS, TYPE_LABEL = "FOXHUNT_GPU_POOLS", "foxhunt/gpu-type"
SESSIONS_IN = {"D": 1, "W": 5, "M": 22, "Y": 261}
# What is assumed of data that has not been read, unless the user says otherwise.
USUAL_YEARS = {"minute": 1, "hourly": 5, "daily": 30}
USUAL_INSTRUMENTS = 40
MOST_SESSIONS = 50_000
SLOW_FEATURES = 14
# The time that a GPU task takes apart from training, if it compiles nothing. With it, the estimates of the ES year and
# of the 40-market basket with 8 seeds come within 15% of what those runs take on an H100.
START_SECONDS = 9
# These are guesses. Most of the time goes to compiling, so the type of GPU matters little.
CHECK_SECONDS = {"nightly": 600, "qualify": 300}


@dataclass(frozen=True)
class Workload:
    """The training that a config stands for, on instruments that all have the same number of bars in full sessions."""

    config: Config  # With its automatic settings filled in for the length of a bar.
    bar: str
    instruments: int
    folds: list[Ranges]  # In the rows of one instrument.

    @classmethod
    def of(cls, config: Config, bars: int | None = None, instruments: int | None = None) -> Self:
        """`bars` counts one instrument's bars, and `instruments` says how many `--symbols all` stands for.

        Without `data.bar`, a portfolio is taken to have daily bars, and a single instrument bars of a minute.
        """
        bar = config.data.bar or ("1d" if config.is_portfolio else "1m")
        seconds = bar_seconds(bar)
        config, per_session = for_bars(config, seconds), max(23 * 3600 // seconds, 1)
        if config.data.symbols == ["all"]:
            count = instruments or USUAL_INSTRUMENTS
        else:
            count = len(config.data.symbols) if config.data.symbols else 1
        sessions = max(min(bars // per_session, MOST_SESSIONS), 1) if bars else _usual_sessions(config.folds, seconds)
        days = _calendar(sessions, config.folds)
        cuts = cut_calendar(days, config.folds.model_copy(update={"tuned_until": None}), seconds)

        def rows(span: range) -> range:
            return range(span.start * per_session, span.stop * per_session)

        folds = [Ranges(rows(cut.train), rows(cut.validation), rows(cut.test)) for cut in cuts]
        return cls(config, bar, count, folds)

    def training_bars(self) -> list[int]:
        """Returns the number of bars that each fold trains on, over all instruments."""
        return [len(fold.train) * self.instruments for fold in self.folds]

    def layout(self) -> Layout:
        rows, trained = max(len(fold.rows) for fold in self.folds) * self.instruments, self.training_bars()
        features = SLOW_FEATURES if self.config.features.set == "slow" else FEATURES
        families = feature_families([str(n) for n in range(features)])
        return Layout(rows, max(trained), min(trained), families, self.config.is_portfolio)


def _sessions_in(duration: str | None) -> int:
    return int(duration[:-1]) * SESSIONS_IN[duration[-1]] if duration else 0


def _usual_sessions(folds: FoldsConfig, seconds: int) -> int:
    """Returns the usual length of a history of such bars, adjusted so that these folds can be cut from it."""
    usual = USUAL_YEARS[bar_class(seconds)] * SESSIONS_IN["Y"]
    if folds.test:
        needed = sum(map(_sessions_in, [folds.train, folds.validation, folds.test]))
        usual = min(usual, MAX_FOLDS // 2 * _sessions_in(folds.test))
    else:
        needed = 8 * (DEFAULT_COUNT if folds.count == "auto" else folds.count)
    return max(usual, needed + 30 * folds.embargo)  # Even the shortest validation range then outlasts the embargo.


def _calendar(sessions: int, folds: FoldsConfig) -> Array:
    """Returns so many weekdays. They end today if `folds.test_from` then leaves enough to train on and to test."""
    if not folds.test_from:
        return np.busday_offset([date(2000, 1, 3)], np.arange(sessions))
    fitting = _sessions_in(folds.train) + _sessions_in(folds.validation)
    before = sessions - int(np.busday_count(folds.test_from, date.today()))
    before = max(min(before, sessions * 7 // 8), sessions // 4, fitting)
    return np.busday_offset([folds.test_from], np.arange(sessions) - before, roll="forward")


def estimate(submission: Submission, bars: int | None = None, instruments: int | None = None) -> dict[str, Any]:
    """Returns a submission's pods, its type of GPU, the time and cost of its training, and the data that it assumed."""
    work = Workload.of(submission.config, bars, instruments)
    gpu = choose_gpu(submission.parameters["gpu_type"], work)
    seconds = _gpu_task_seconds(submission, work, gpu)
    known = [value for value in seconds if value]
    pods = [
        {"task": task, "count": len(seconds) if PODS[task].gpu else 1, **PODS[task]._asdict()}
        for task in TASKS[submission.pipeline]
    ]
    assumed = {"bars": work.folds[-1].test.stop, "bar": work.bar, "instruments": work.instruments}
    return {
        "pods": pods,
        "card": vars(gpu),
        **(dict.fromkeys(assumed) if submission.pipeline in GPU_CHECKS else assumed),
        "minutes": max(known) / 60 if known else None,
        "gpu_minutes": sum(known) / 60 if known else None,
        "cost": sum(known) / 3600 * gpu.price if known and gpu.price is not None else None,
    }


def _gpu_task_seconds(submission: Submission, work: Workload, gpu: GpuType) -> list[float | None]:
    """Returns the expected time of each of the pipeline's GPU tasks."""
    config, trained = work.config, work.training_bars()
    if submission.pipeline in GPU_CHECKS:
        return [CHECK_SECONDS[submission.pipeline]]
    if submission.pipeline == "tune":
        trial = _training_seconds(config.models[0], work, trained[:1], gpu)
        trials_each = math.ceil(submission.parameters["trials"] / config.shards)
        return [trial and trial * trials_each] * config.shards
    shards = [trained[n :: config.shards] * config.seeds for n in range(min(config.shards, len(trained)))]
    return [_training_seconds(model, work, jobs, gpu) for model in config.models for jobs in shards]


def _training_seconds(model: str, work: Workload, jobs: list[int], gpu: GpuType) -> float | None:
    """Returns the time of one task, if no job stops early. `jobs` holds the training bars of each fold and seed."""
    config = work.config
    spec, settings = config.spec(model), config.of_model(model)
    timing = spec.gpu_time if isinstance(spec, LearnerSpec) else None
    if timing is None or not gpu.speed:
        return None
    bars = sum(timing.epoch_bars(settings, count, config.is_portfolio) for count in jobs)
    training: float = settings.epochs * bars / 1e6 * timing.epoch_seconds(settings)
    able = Accelerator(torch.device("cuda"), torch.bfloat16, config.gpu.compile is not False, config.gpu.graphs)
    compiles = suited(able, config, model, work.layout()).compiles
    return (timing.set_up_seconds if compiles else START_SECONDS) + training / gpu.speed


def choose_gpu(wanted: str, work: Workload) -> GpuType:
    """Returns the type of GPU that is wanted, or for `auto` the cheapest, if every learner fits on it."""
    known, offered = gpu_types(work.config.cards), pools()
    types = {name: gpu for name, gpu in known.items() if offered is None or name in offered}
    if wanted == "auto":
        choices = [gpu for gpu in types.values() if gpu.price is not None]
    elif wanted in types:
        choices = [types[wanted]]
    else:
        where, cure = ("this cluster", POOLS) if wanted in known else ("the table of GPUs", f"cards.{wanted}.gib")
        raise InputError(f"There is no GPU type {wanted} in {where}. Choose auto, {', '.join(types)}; or set {cure}.")
    for gpu in sorted(choices, key=lambda gpu: gpu.price or 0):
        if all(_fits(model, work, gpu) for model in work.config.models):
            return gpu
    names = " or ".join(gpu.name for gpu in choices) or "any GPU that has a price"
    raise InputError(f"Training does not fit on {names}. Choose another GPU type, or make the networks smaller.")


def _fits(model: str, work: Workload, gpu: GpuType) -> bool:
    """Whether a learner fits with its whole replay buffer, if need be in micro-batches."""
    config = work.config
    if not isinstance(config.spec(model), LearnerSpec):
        return True
    precision = torch.float32 if config.gpu.precision == "fp32" else torch.bfloat16
    accelerator = Accelerator(torch.device("cuda"), precision, config.gpu.compile is True, config.gpu.graphs)
    footprint = config.learner(model).footprint(config.of_model(model), work.layout(), accelerator)
    free_bytes = min(gpu.gib, config.gpu.memory_limit or gpu.gib) * GIB - DRIVER_SHARE
    try:
        return plan_memory(footprint, free_bytes, config.gpu.checkpointing).replay == footprint.replay
    except InputError:
        return False


def pools() -> dict[str, dict[str, str]] | None:
    """Returns the cluster's types of GPU, each with the labels of its nodes, or None if the cluster does not say."""
    try:
        found = json.loads(os.environ.get(POOLS) or "null")
        if found is None:
            return None
        return {name: {key: str(value) for key, value in labels.items()} for name, labels in found.items()}
    except (ValueError, AttributeError):
        raise InputError(f'{POOLS} must be JSON such as {{"h100": {{"{TYPE_LABEL}": "h100"}}}}.') from None


def node_selector(gpu: GpuType) -> dict[str, str]:
    """Returns the labels of the nodes that have this type of GPU."""
    return (pools() or {}).get(gpu.name, {TYPE_LABEL: gpu.name})
