"""The TFT on real data, on a GPU: python -m benchmarks.forecasting RUN [race] [serving] [OUT.json]

RUN is the folder of a `production` run.

race      the time to reach the validation loss that pytorch-forecasting has after 90 s, on the first fold, with the
          best of three learning rates. foxhunt runs in fresh processes: with no kernels cached, and with them.
serving   int8 beside fp32 in size and in test loss, and the delay of one forecast
"""

import importlib
import math
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch

from benchmarks.peers import forecasting_on
from benchmarks.results import run_cases
from benchmarks.shared import shipped
from foxhunt import Model
from foxhunt.config import load_config
from foxhunt.gpu.planner import Plan
from foxhunt.models.saved import SavedModel
from foxhunt.models.tft.scores import pinball
from foxhunt.models.tft.trader import TftTrader
from foxhunt.runs.context import RunContext
from foxhunt.storage.run_folder import WEIGHTS, Job, RunFolder

FROZEN, DEVICE = RunContext(RunFolder.find(sys.argv[1])), torch.device("cuda")
PEER_SECONDS, PEER_BATCH, PEER_RATES = 90, 256, (3e-4, 1e-3, 3e-3)
PACE_UPDATES = UPDATES_A_POINT = 8
KERNEL_CACHES = "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "CUDA_CACHE_PATH"


def fresh_processes(count: int = 1) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(count, get_context("spawn"), max_tasks_per_child=1)


class Peer:
    """pytorch-forecasting at the window form's size, on independent windows that are gathered on the device."""

    def __init__(self, learning_rate: float) -> None:
        config = load_config("production", settings={"tft.form": "window"}).tft
        self.trader = TftTrader(config, FROZEN.layout, DEVICE, Plan(1))
        self.trader.load(FROZEN.fold_data(0))
        torch.set_float32_matmul_precision("high")
        torch.manual_seed(0)
        self.model, self.forecast = forecasting_on(self.trader)
        self.optimizer = torch.optim.AdamW(self.model.parameters(), learning_rate, fused=True)

    def train(self, updates: int) -> float:
        """Returns the seconds that it took."""
        (rows,), started = self.trader.labels.learned, time.perf_counter()
        for _ in range(updates):
            loss = pinball(*self.forecast(torch.randint(rows.start, rows.stop, (PEER_BATCH,), device=DEVICE))).mean()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
            self.optimizer.step()
            self.optimizer.zero_grad()
        loss.item()
        return time.perf_counter() - started

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        self.model.eval()
        (rows,), labels = self.trader.data.labelled("validation", self.trader.config.horizon), self.trader.labels
        parts = torch.arange(rows.start, rows.stop, device=DEVICE).split(2 * PEER_BATCH)
        loss = torch.cat([pinball(*self.forecast(part)) for part in parts]).mean().item()
        return {"loss": loss, "skill": 1 - loss / pinball(labels.constant, labels.of([rows])).mean().item()}


def peer_pace() -> tuple[int, int]:
    """The updates that the peer makes in its time, warmed up and alone on the GPU, and how many peers fit on it."""
    peer = Peer(PEER_RATES[0])
    peer.train(2)
    updates = math.ceil(PEER_SECONDS * PACE_UPDATES / peer.train(PACE_UPDATES))
    return updates, max(int(torch.cuda.mem_get_info()[1] / (1.15 * torch.cuda.max_memory_reserved())), 1)


def peer_result(learning_rate: float, updates: int) -> dict[str, float]:
    peer = Peer(learning_rate)
    result = {"learning_rate": learning_rate, "updates": updates, "seconds": peer.train(updates)} | peer.validate()
    print(result, flush=True)
    return result


def peer_results() -> list[dict[str, float]]:
    """The learning rates run side by side. Each makes the updates of 90 s alone, so sharing the GPU is no harm."""
    with fresh_processes() as alone:
        updates, room = alone.submit(peer_pace).result()
    print(f"The peer makes {updates} updates in {PEER_SECONDS} s, and {room} of it fit on the GPU.", flush=True)
    with fresh_processes(min(room, len(PEER_RATES))) as pool:
        return list(pool.map(peer_result, PEER_RATES, [updates] * len(PEER_RATES)))


def learning_curve() -> dict[str, object]:
    """The validation loss after every few updates, with the seconds of set-up and training until then.

    Set-up includes starting CUDA. Neither side is charged for imports, reading the fold or validating.
    """
    data = FROZEN.fold_data(0)
    for module in ("foxhunt.models.tft.sequence_learner", "foxhunt.models.tft.lstm_kernels"):
        importlib.import_module(module)
    started = time.perf_counter()
    learner = shipped("tft", data)
    torch.cuda.synchronize()
    set_up, seconds, points = time.perf_counter() - started, 0.0, []
    rows, updates = data.labelled("validation", learner.config.horizon), learner.config.epochs * learner.per_epoch
    for done in range(1, updates, UPDATES_A_POINT):
        started, until = time.perf_counter(), min(done + UPDATES_A_POINT, updates)
        sum(learner.step(step) for step in range(done, until)).item()
        seconds += time.perf_counter() - started
        loss = learner.trader.scores(learner.trader.forecast(rows), rows)["quantile_loss"]
        points.append({"updates": until, "seconds": seconds, "loss": loss})
    return {"set_up_seconds": set_up, "points": points}


def catching_up(peer: dict[str, float], set_up_seconds: float, points: list[dict[str, float]]) -> dict[str, object]:
    """A peer whose updates took less than the time that they were counted for is credited with that."""
    first = next((point for point in points if point["loss"] <= peer["loss"]), None)
    if first is None:
        return {"reached": False, "lowest_loss": min(point["loss"] for point in points)}
    sooner = min(PEER_SECONDS, peer["seconds"]) / (first["seconds"] + set_up_seconds)
    return first | {"set_up_seconds": set_up_seconds, "sooner": sooner}


def race() -> dict[str, object]:
    curves = {}
    with (
        tempfile.TemporaryDirectory() as kernels,
        patch.dict(os.environ, dict.fromkeys(KERNEL_CACHES, kernels)),
    ):
        for name in ("cold", "cached"):
            with fresh_processes() as fresh:
                curves[name] = fresh.submit(learning_curve).result()
    print(curves, flush=True)
    peers = peer_results()
    best = min((each for each in peers if math.isfinite(each["loss"])), key=lambda each: each["loss"])
    return {"peer": peers} | {name: catching_up(best, **curve) for name, curve in curves.items()}


def serving() -> dict[str, object]:
    file, data = FROZEN.run.job(Job("tft", 0, FROZEN.config.seed)) / WEIGHTS, FROZEN.fold_data(0)
    trader = SavedModel.read(file).trader(len(data.bars), DEVICE)
    trader.load(data)
    rows, model = data.labelled("test", trader.config.horizon), Model(file.uri)
    exact, rounded = (trader.scores(trader.forecast(rows, int8), rows)["quantile_loss"] for int8 in (False, True))

    forecast, lookback, delays = model.live("cuda"), trader.history, []
    features = np.column_stack(FROZEN.panel.datasets[FROZEN.panel.symbols[0]].features(range(3000)).columns)
    for end in range(lookback, len(features)):
        started = time.perf_counter()
        forecast(features=features[end - lookback : end], clock=data.bars.clock[end - lookback : end] // 10**9)
        delays.append(1e3 * (time.perf_counter() - started))
    with tempfile.TemporaryDirectory() as folder:
        full, small = (model.export(Path(folder, "model.onnx"), int8=int8)["bytes"] for int8 in (False, True))
    delay = dict(zip(("p50", "p99"), np.percentile(delays, [50, 99]), strict=True))
    return {"bytes": [full, small], "smaller": full / small, "loss_change": rounded / exact - 1, "delay_ms": delay}


if __name__ == "__main__":
    run_cases(race, serving)
