"""What the whole pipeline finds in simulated portfolios, beside what their best policy earns.

    python -m benchmarks.portfolios FOLDER [--sharpe 1.5 0] [--simulations 5] [--processes 4] [--device cuda]

Each simulation has 40 markets and 30 years, is tested on the last 20 years, and runs in a fresh workspace. Its
result is kept in FOLDER, so a benchmark that is run again with the same options goes on where it stopped. After a
change to the code, give it a new folder.

A model's Sharpe ratio is after costs. Its share is taken of the best policy's Sharpe ratio before costs on the same
test days, which is the harder yardstick.
"""

import argparse
import json
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

import foxhunt
from benchmarks.results import machine
from foxhunt.arrays import Array
from foxhunt.market.simulator import save, simulate_portfolio
from foxhunt.market.simulator.trends import SESSIONS_A_YEAR
from foxhunt.report.terminal import show_table
from foxhunt.settings_text import parse_settings
from foxhunt.storage.workspace import Location, key_of

Outcome = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """One simulated portfolio, and how the pipeline is run on it."""

    sharpe: float
    seed: int
    markets: int
    years: int
    test_years: int
    profile: str
    settings: dict[str, Any]


def outcome_of(case: Case, folder: Path) -> Outcome:
    """Read the case's outcome from the folder, or run the case and store its outcome there."""
    file = Location.of(folder / f"sharpe-{case.sharpe:g}-seed-{case.seed}-{key_of(asdict(case))[:8]}.json")
    if not file.exists():
        with tempfile.TemporaryDirectory(dir=folder) as workspace:
            file.write_manifest(run_case(case, Path(workspace)))
    return file.read_manifest()


def run_case(case: Case, workspace: Path) -> Outcome:
    """Simulate the portfolio, run the pipeline on it, and score the best policy on the days that were tested."""
    portfolio = simulate_portfolio(case.markets, case.years, case.sharpe, case.seed)
    file = Location.of(workspace / "markets.parquet")
    save(portfolio, file)
    settings = {
        "folds.test_from": str(portfolio.sessions[-case.test_years * SESSIONS_A_YEAR]),
        "tracking.enabled": False,
        **case.settings,
    }
    started = time.perf_counter()
    result = foxhunt.run(file.uri, symbols="all", profile=case.profile, settings=settings, workspace=workspace).result
    first, last = np.datetime64(result["test"]["first"]), np.datetime64(result["test"]["last"])
    tested = (portfolio.sessions >= first) & (portfolio.sessions <= last)
    return {
        "case": asdict(case),
        "seconds": time.perf_counter() - started,
        "test": result["test"],
        "best": sharpe_of(portfolio.best_returns[tested]),
        "best_after_costs": sharpe_of((portfolio.best_returns - portfolio.best_costs)[tested]),
        "verdict": result["verdict"],
        # A model that never trades has no Sharpe ratio. It earned nothing, so it counts as zero.
        "models": {
            name: {"sharpe": scores["sharpe"] or 0.0, "verdict": scores["verdict"]}
            for name, scores in result["models"].items()
        },
    }


def sharpe_of(returns: Array) -> float:
    if not returns.any():
        return 0.0
    return float(returns.mean() / returns.std(ddof=1) * np.sqrt(SESSIONS_A_YEAR))


def summarise(outcomes: list[Outcome]) -> dict[str, dict[str, Any]]:
    """Each model's figures over the simulations of one Sharpe ratio.

    With an edge, `share` is the model's mean Sharpe ratio over the best policy's. With none, `standard_errors` is how
    far its mean lies above zero. The standard error is that of a Sharpe ratio of zero over all the tested years,
    because a handful of simulations would estimate it poorly.
    """
    best = np.mean([outcome["best"] for outcome in outcomes])
    years = sum(outcome["test"]["sessions"] for outcome in outcomes) / SESSIONS_A_YEAR
    summary = {}
    for name in outcomes[0]["models"]:
        scores = [outcome["models"][name] for outcome in outcomes]
        mean = float(np.mean([score["sharpe"] for score in scores]))
        summary[name] = {"sharpe": mean, "edges": sum(score["verdict"] == "edge" for score in scores)}
        if outcomes[0]["case"]["sharpe"] > 0:
            summary[name]["share"] = float(mean / best)
        else:
            summary[name]["standard_errors"] = float(mean * np.sqrt(years))
    return summary


def show(sharpe: float, outcomes: list[Outcome]) -> None:
    """Print a table with a row for each model and a column for each simulation."""
    rows = []
    if sharpe > 0:
        for label, key in (("best policy", "best"), ("best policy after costs", "best_after_costs")):
            values = [outcome[key] for outcome in outcomes]
            rows.append([label, *(f"{value:.2f}" for value in values), f"{np.mean(values):.2f}", "", ""])
    for name, overall in summarise(outcomes).items():
        each = ["{sharpe:.2f} {verdict}".format(**outcome["models"][name]) for outcome in outcomes]
        measure = f"{overall['share']:.0%}" if sharpe > 0 else f"{overall['standard_errors']:+.1f}"
        rows.append([name, *each, f"{overall['sharpe']:.2f}", measure, str(overall["edges"])])
    verdicts = [outcome["verdict"] for outcome in outcomes]
    rows.append(["the run's verdict", *verdicts, "", "", str(verdicts.count("edge"))])

    seconds = np.mean([outcome["seconds"] for outcome in outcomes])
    print(f"\nSharpe ratios where the best policy expects {sharpe:g}. A run took {seconds:.0f} s on average.\n")
    seeds = [f"Seed {outcome['case']['seed']}" for outcome in outcomes]
    measure = "Share of the best" if sharpe > 0 else "Mean / standard error"
    show_table(["Model", *seeds, "Mean", measure, "Edges"], rows, left=range(len(seeds) + 1))


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="Where the results are kept. summary.json holds them all.")
    parser.add_argument("--sharpe", type=float, nargs="+", default=[1.5, 0.0], help="The best policy's Sharpe ratios.")
    parser.add_argument("--simulations", type=int, default=5, help="The number of seeds for each Sharpe ratio.")
    parser.add_argument("--first-seed", type=int, default=1000, help="Keep apart from seeds used to choose settings.")
    parser.add_argument("--markets", type=int, default=40, help="The number of markets in each portfolio.")
    parser.add_argument("--years", type=int, default=30, help="The length of each history.")
    parser.add_argument("--test-years", type=int, default=20, help="How many of the last years are tested.")
    parser.add_argument("--profile", default="smoketest", help="smoketest, localdev or production.")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda.")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="A setting for every run.")
    parser.add_argument("--processes", type=int, default=1, help="How many simulations run at once.")
    options = parser.parse_args()
    if not 0 < options.test_years < options.years:
        parser.error("--test-years must be at least 1, and less than --years.")
    if min(options.simulations, options.processes) < 1:
        parser.error("--simulations and --processes must be at least 1.")
    return options


def main() -> None:
    options = parse_options()
    options.folder.mkdir(parents=True, exist_ok=True)
    settings = {"gpu.device": options.device, **parse_settings(options.set)}
    shape = (options.markets, options.years, options.test_years)
    seeds = range(options.first_seed, options.first_seed + options.simulations)
    threads = max((os.cpu_count() or 1) // options.processes, 1)

    summary: dict[str, Any] = {"machine": machine()}
    context = multiprocessing.get_context("spawn")  # CUDA cannot be used in a forked process.
    with ProcessPoolExecutor(options.processes, context, torch.set_num_threads, (threads,)) as pool:
        jobs = {}
        for sharpe in options.sharpe:
            cases = [Case(sharpe, seed, *shape, options.profile, settings) for seed in seeds]
            jobs[sharpe] = [pool.submit(outcome_of, case, options.folder) for case in cases]
        for sharpe, own in jobs.items():
            outcomes = [job.result() for job in own]
            show(sharpe, outcomes)
            summary[f"sharpe {sharpe:g}"] = {"models": summarise(outcomes), "simulations": outcomes}
            (options.folder / "summary.json").write_text(json.dumps(summary, indent=1))
    print(f"\n{summary['machine']}")


if __name__ == "__main__":
    main()
