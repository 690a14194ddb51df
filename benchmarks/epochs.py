"""Four epochs of the TFT against eight, on simulated minute bars: python -m benchmarks.epochs FOLDER [CASE] [OUT.json]

The cases are `short`, with 64 sessions, and `long`, with 200. Each trains `production` on one fold of eight markets, of
which four have a weak edge and four a clear one that changes with the regime. It is meant for a GPU.
"""

import statistics
import sys
from contextlib import closing
from itertools import product
from pathlib import Path

from benchmarks.results import run_cases
from foxhunt.backtest.pnl import bar_pnl
from foxhunt.config import changed, load_config
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.market.simulator import EDGES, save, simulate
from foxhunt.runs.context import RunContext
from foxhunt.runs.fitting import Fitter, fit
from foxhunt.stages.local import prepare
from foxhunt.stages.plan import plan
from foxhunt.storage.workspace import Location, Workspace

PROFILE, EPOCHS, SEEDS = "production", (4, 8), 4


def on_a_market(days: int, edge: str, seed: int) -> dict[int, tuple[float, float, float]]:
    """For each number of epochs: the validation skill, the test P&L, and the best policy's test P&L."""
    home = Path(sys.argv[1], f"{days}-{edge}-{seed}")
    simulation = simulate(days, EDGES[edge], 100 + seed, by_regime=edge == "clear")
    save(simulation, Location.of(home / "market.parquet"))
    config = load_config(PROFILE, settings={"folds.count": 1, "models": "tft"})
    prepare(run := plan([str(home / "market.parquet")], config, Workspace.at(home)))
    context, results = RunContext(run), {}
    data, accelerator = context.fold_data(0), Accelerator.of(config.gpu)
    test = data.fold.test
    for epochs in EPOCHS:
        chosen = changed(context.config, {"tft.epochs": epochs})
        with closing(Fitter("tft", chosen, context.layout, accelerator)) as fitter:
            learner = fitter.attempt(lambda learner: learner)
            skill = fit(learner, data, seed, "tft").best["val_skill"]
            held = learner.trader.predict(test, learner.trader.choose())["held"]
        own, best = (bar_pnl(x, data.bars[test], data.spec).sum() for x in (held, simulation.best_held[-len(held) :]))
        results[epochs] = skill, own, best
    return results


def compared(days: int) -> dict[int, dict[str, float]]:
    markets = [on_a_market(days, edge, seed) for edge, seed in product(("weak", "clear"), range(SEEDS))]
    results = {}
    for epochs in EPOCHS:
        skills, own, best = zip(*(market[epochs] for market in markets), strict=True)
        results[epochs] = {"validation_skill": statistics.fmean(skills), "share_of_best": sum(own) / sum(best)}
    return results


def short() -> dict[int, dict[str, float]]:
    return compared(64)


def long() -> dict[int, dict[str, float]]:
    return compared(200)


if __name__ == "__main__":
    run_cases(short, long)
