"""Fits a run's baselines. Each is stored as a job of each fold, as a learner is."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from functools import cache, partial

import numpy as np
from threadpoolctl import threadpool_limits

from foxhunt.arrays import Array
from foxhunt.features.daily import Daily
from foxhunt.features.panel import Panel
from foxhunt.folds import Fold
from foxhunt.models.registry import baselines_for
from foxhunt.models.spec import BaselineSpec
from foxhunt.runs.context import RunContext
from foxhunt.runs.jobs import begin_job, finish_job, is_done
from foxhunt.storage.run_folder import Job, RunFolder
from foxhunt.training.fold_data import Decision, FoldData, decided_at


def fit_baselines(context: RunContext, fold: int) -> None:
    """Fits and stores those baselines of a fold that the run does not have yet."""
    load = cache(partial(context.fold_data, fold))
    for spec in baselines_for(context.panel):
        job = Job(spec.name, fold, context.config.seed)
        if not is_done(context.run, job):
            begin_job(context.run, job, {})
            finish_job(context.run, job, _decide(spec, context.panel, context.folds[fold], load), {})


def _decide(spec: BaselineSpec, panel: Panel, fold: Fold, load: Callable[[], FoldData]) -> Decision:
    if panel.is_portfolio and spec.rule:
        return _follow_rule(spec.rule, panel, fold)
    fit = spec.pooled if panel.is_portfolio else spec.single
    assert fit, f"{spec.name} is not a baseline of this kind of run"
    return fit(load())


def _follow_rule(rule: Callable[[Daily], Array], panel: Panel, fold: Fold) -> Decision:
    """From the open of each bar, a rule wants the signal that was known at the close of the bar before."""
    validation, test = [], []
    for symbol, ranges in fold.rows.items():
        daily = panel.daily(symbol)
        by_session = rule(daily)
        validation.append(daily.known_at(by_session, decided_at(ranges.validation)))
        test.append(daily.known_at(by_session, decided_at(ranges.test)))
    return Decision(np.concatenate(test), validation_signals=np.concatenate(validation))


def one_blas_thread() -> AbstractContextManager[object]:
    """Keeps BLAS to one thread in this whole process, which is how the baselines are fitted wherever that happens.

    Beside busy processes its threads wait for each other, and solving the ridge's small system then takes seconds.
    """
    limit: AbstractContextManager[object] = threadpool_limits(1, "blas")
    return limit


@contextmanager
def fitting_baselines(run: RunFolder, threads: int = 1) -> Iterator[None]:
    """Fits the baselines in threads, while a GPU or other processes train.

    The `compare` stage fits any that have failed.
    """
    context, pool = RunContext(run), ThreadPoolExecutor(threads)
    with one_blas_thread():
        for fold in range(len(context.folds)):
            pool.submit(fit_baselines, context, fold)
        try:
            yield
            pool.shutdown()
        finally:
            pool.shutdown(cancel_futures=True)
