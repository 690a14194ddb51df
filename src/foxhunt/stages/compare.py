"""The `compare` stage: fit the baselines, join each model's folds into one backtest, and judge them all."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from foxhunt.arrays import Array
from foxhunt.backtest.markets import Market, PanelMarkets
from foxhunt.backtest.sizing import Sizer
from foxhunt.config import BLEND
from foxhunt.errors import InputError
from foxhunt.evaluation.caveats import caveats
from foxhunt.evaluation.diagnosis import with_diagnoses
from foxhunt.evaluation.evidence import evidence_of, fitted_models
from foxhunt.evaluation.result import run_result
from foxhunt.evaluation.trial_registry import TrialRegistry
from foxhunt.evaluation.verdict import Judgement
from foxhunt.models.registry import baselines_for
from foxhunt.runs.backtest import Backtest, Positions
from foxhunt.runs.baselines import fit_baselines, one_blas_thread
from foxhunt.runs.blend import fit_blend
from foxhunt.runs.context import RunContext
from foxhunt.runs.failures import failures, trained_models
from foxhunt.runs.jobs import has_ungated_signals, is_done, is_gated_out, read_manifest, read_signals
from foxhunt.runs.positions import ENSEMBLE, Strategy
from foxhunt.storage.run_folder import POSITIONS, RETURNS, TEST_BARS, Job, RunFolder
from foxhunt.tracking.summaries import log_model, log_result

log = logging.getLogger(__name__)


def compare(run: RunFolder) -> Backtest:
    """Backtests and judges a trained run. A run that has its positions already is only judged."""
    if all((run / name).exists() for name in (POSITIONS, TEST_BARS)):
        backtest = Backtest.read(run)
    elif run.kind == "positions":
        source = run.output_of("plan", "inputs.json")["positions"]
        raise InputError(f"{run.root} has lost files. Run `foxhunt compare --positions {source} DATA` again.")
    else:
        backtest = _backtest_jobs(RunContext(run))
    log.debug("Judging the models")
    judge(backtest)
    return backtest


def _backtest_jobs(context: RunContext) -> Backtest:
    trained = trained_models(context)
    require_training(context, trained)
    has_blend = context.config.blend and failures(context).keys().isdisjoint(context.config.blend)
    log.info("Fitting the baselines")
    with one_blas_thread():
        for fold in range(len(context.folds)):
            fit_baselines(context, fold)
            if has_blend:
                fit_blend(context, fold)

    source = PanelMarkets(context.panel, context.config.trading, context.config.portfolio)

    def markets(fold: int, part: str) -> list[Market]:
        rows = {symbol: getattr(ranges, part) for symbol, ranges in context.folds[fold].rows.items()}
        return source.between(rows, context.folds[fold].dates[part])

    def signals(model: str, seeds: Sequence[int], fold: int, part: Literal["test", "validation"], gated: bool) -> Array:
        each = [read_signals(context.run, Job(model, fold, seed), part, gated) for seed in seeds]
        return np.asarray(np.mean(each, axis=0))

    validation = markets(0, "validation") if context.panel.is_portfolio else None

    def sized(model: str, seeds: Sequence[int], gated: bool = True) -> Positions:
        sizer = Sizer.of(source)
        if validation:
            sizer.observe(validation, signals(model, seeds, 0, "validation", gated))

        def positions(fold: int, tested: Sequence[Market]) -> Array:
            manifests = (read_manifest(context.run, Job(model, fold, seed)) for seed in seeds)
            # A signal of zero would move a portfolio's position only to the edge of its buffer.
            if validation and all("diverged" in each or (gated and is_gated_out(each)) for each in manifests):
                tested = [replace(market, flat=market.flat | ~market.frozen) for market in tested]
            return sizer.size(tested, signals(model, seeds, fold, "test", gated))

        return positions

    untrained = [BLEND] if has_blend else []
    untrained += [spec.name for spec in baselines_for(context.panel)]
    strategies: dict[Strategy, Positions] = {}
    ungated: dict[str, Positions] = {}
    for model in (*trained, *untrained):
        seeds = context.seeds_of(model)
        strategies |= {(model, seed): sized(model, [seed]) for seed in seeds}
        if len(seeds) > 1:
            strategies[model, ENSEMBLE] = sized(model, seeds)
        if _has_ungated_result(context, model, seeds):
            ungated[model] = sized(model, seeds, gated=False)
    return Backtest.record(context, map(partial(markets, part="test"), range(len(context.folds))), strategies, ungated)


def _has_ungated_result(context: RunContext, model: str, seeds: Sequence[int]) -> bool:
    """Whether the gate kept any of a model's jobs flat, and all of those have kept what they would have held."""
    if context.config.trading.min_t_stat is None:
        return False
    jobs = (Job(model, fold, seed) for fold in range(len(context.folds)) for seed in seeds)
    gated_out = list(filter(is_gated_out, (read_manifest(context.run, job) for job in jobs)))
    return bool(gated_out) and all(map(has_ungated_signals, gated_out))


def require_training(context: RunContext, models: Sequence[str]) -> None:
    """Refuses a run in which one of these models lacks a fold, and names that fold and its shard."""
    for shard, jobs in enumerate(context.shards()):
        for job in jobs:
            if job.model in models and not is_done(context.run, job):
                raise InputError(
                    f"{job.model} is not trained on fold {job.fold} (seed {job.seed}). "
                    f"Run `foxhunt stage train --run {context.run.root} --shard {shard}`."
                )


def judge(backtest: Backtest) -> None:
    """Registers a backtest's trials, and writes the result, the report and what MLflow is to show.

    A finished run is judged again if the workspace has had more trials on its test days since, if it lacks a
    warning about lost trials, if it has been renamed, or if the first release judged it, whose test was easier to pass.
    """
    run, rivals = backtest.run, TrialRegistry.of(backtest).rivals(backtest.sessions, newcomer=backtest)
    if not (run / RETURNS).exists() or not run.is_finished():
        (run / RETURNS).write_parquet(backtest.returns())
    before = run.output_of("compare", "result.json") if run.is_finished() else {}
    if (
        "detectable_sharpe" not in before
        or before["candidates"] < len(rivals.trials)
        or not set(rivals.warnings) <= set(before["caveats"])
        or before.get("name") != run.name
    ):
        from foxhunt.report.run_page import write_report  # Matplotlib takes a second to import.

        fitted = fitted_models(backtest)
        judgement = Judgement(backtest.results, rivals.trials, backtest.context.config.verdict, evidence_of(fitted))
        result = with_diagnoses(run_result(backtest, judgement, caveats(backtest, rivals)), fitted)
        result["name"] = run.name
        log.debug("Writing the report")
        charts = write_report(backtest, result)
        for model in result["models"]:
            log_model(backtest, model, result, charts.get(model, {}))
        (run / "result.json").write_manifest(result)
    log_result(backtest)
    log.debug("The result is stored")
