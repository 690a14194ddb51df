"""Fit the baselines, join every model's folds, count the money, and write the result and the report."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow as pa

from foxhunt.config import flattened
from foxhunt.errors import InputError
from foxhunt.judging.charts import equity_chart
from foxhunt.judging.report import render_report
from foxhunt.judging.scores import Book
from foxhunt.judging.verdict import judge_models, judge_run
from foxhunt.market.bars import UTC_TIME
from foxhunt.market.sessions import sessions_per_year
from foxhunt.models.baselines import BASELINES
from foxhunt.record import OUTPUTS, EventLog, Job, RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.stages.jobs import begin_job, finish_job, is_done, read_job
from foxhunt.version import __version__

log = logging.getLogger(__name__)


def compare(run: RunFolder) -> None:
    if not run.is_finished():
        frozen = Frozen(run)
        _require_training(frozen)
        _fit_baselines(frozen)
        Comparison(frozen).write()
    result, events = run.result(), EventLog(run.root)
    scores = {
        f"{name}_{key}": value for name, model in result["models"].items() for key, value in _numbers(model).items()
    }
    events.metrics("test", scores)
    events.end(OUTPUTS, {"verdict": result["verdict"], "symbol": result["data"]["symbol"]})


def _numbers(scores: dict[str, Any]) -> dict[str, float]:
    return {name: value for name, value in scores.items() if isinstance(value, int | float)}


def _require_training(frozen: Frozen) -> None:
    for shard, jobs in enumerate(frozen.shards):
        for job in jobs:
            if not is_done(frozen.run, job):
                raise InputError(
                    f"{job.model} is not trained on fold {job.fold} (seed {job.seed}). "
                    f"Run `foxhunt stage train --run {frozen.run.root} --shard {shard}`."
                )


def _fit_baselines(frozen: Frozen) -> None:
    log.info("Fitting the baselines")
    for fold in range(len(frozen.folds)):
        jobs = [job for name in BASELINES if not is_done(frozen.run, job := Job(name, fold, frozen.config.seed))]
        if jobs:
            data = frozen.fold_data(fold)
            for job in jobs:
                begin_job(frozen.run, job, {})
                finish_job(frozen.run, job, BASELINES[job.model](data), {})


class Comparison:
    def __init__(self, frozen: Frozen) -> None:
        self.frozen, self.run, folds = frozen, frozen.run, frozen.folds
        first = folds[0].test.start
        self.tests = [range(fold.test.start - first, fold.test.stop - first) for fold in folds]
        self.bars = frozen.dataset.bars(range(first, folds[-1].test.stop))
        self.seeds = dict.fromkeys(frozen.config.models, frozen.seeds) | dict.fromkeys(BASELINES, frozen.seeds[:1])
        self.manifests: dict[Job, dict[str, Any]] = {}
        self.books = {(model, seed): self._joined(model, seed) for model, seeds in self.seeds.items() for seed in seeds}
        self.policies = {
            model: self._book(np.mean([self.books[model, seed].held for seed in seeds], axis=0))
            for model, seeds in self.seeds.items()
        }

    def write(self) -> None:
        for job, manifest in self.manifests.items():
            scores = self.books[job.model, job.seed].scores(self.tests[job.fold]) | manifest["metrics"]
            EventLog(self.run.job(job)).metrics("test", {f"test_{name}": value for name, value in scores.items()})
        (self.run / "positions.parquet").write_parquet(self._positions())
        result = self._result()
        chart = equity_chart(self.policies, self.bars.ts[[rows.start for rows in self.tests]])
        settings = dict(flattened(self.frozen.config.model_dump(mode="json")))
        (self.run / "report.html").write(render_report(result, settings, {"equity": chart}).encode())
        (self.run / "result.json").write_manifest(result)

    def _book(self, held: np.ndarray) -> Book:
        return Book(held, self.bars, self.frozen.terms, sessions_per_year(self.bars.session))

    def _joined(self, model: str, seed: int) -> Book:
        parts = []
        for job in (Job(model, fold, seed) for fold in range(len(self.tests))):
            held, self.manifests[job] = read_job(self.run, job)
            parts.append(held)
        return self._book(np.concatenate(parts))

    def _positions(self) -> pa.Table:
        fold = np.repeat(np.arange(len(self.tests)), [len(rows) for rows in self.tests])
        return pa.concat_tables(
            pa.table({
                "ts": pa.array(self.bars.ts, UTC_TIME),
                "model": pa.repeat(model, len(fold)),
                "seed": pa.repeat(seed, len(fold)),
                "fold": fold,
                "held": book.held,
                "pnl": book.pnl + 0.0,  # Turns -0.0 into 0.0.
            })
            for (model, seed), book in self.books.items()
        )  # fmt: skip

    def _forecast_scores(self, model: str) -> dict[str, float | None]:
        """Means over the folds and seeds, by the number of test bars."""
        jobs = [(m["metrics"], len(self.tests[job.fold])) for job, m in self.manifests.items() if job.model == model]
        scores = {}
        for name in dict.fromkeys(name for metrics, _ in jobs for name in metrics):
            known = [(metrics[name], bars) for metrics, bars in jobs if metrics.get(name) is not None]
            scores[name] = sum(v * bars for v, bars in known) / sum(bars for _, bars in known) if known else None
        return scores

    def _result(self) -> dict[str, Any]:
        config, summary = self.frozen.config, self.frozen.dataset.summary
        verdicts = judge_models(self.policies, config.verdict)
        trained = [manifest for manifest in self.manifests.values() if "device" in manifest]
        sessions = np.unique(self.bars.session)
        return {
            **asdict(judge_run(verdicts, config.models or list(BASELINES))),
            "device": ", ".join(sorted({manifest["device"] for manifest in trained})) or "cpu",
            "card": ", ".join(sorted({manifest["card"] for manifest in trained})) or "CPU",
            "version": __version__,
            "models": {
                model: book.scores()
                | self._forecast_scores(model)
                | asdict(verdicts[model])
                | {"seeds": [{"seed": seed, **self.books[model, seed].scores()} for seed in self.seeds[model]]}
                | {"folds": [book.scores(rows) for rows in self.tests]}
                for model, book in self.policies.items()
            },
            "test": {"first": str(sessions[0]), "last": str(sessions[-1]), "sessions": len(sessions)},
            "warnings": summary.pop("warnings"),
            "data": summary,
            **self.run.output_of("split", "folds.json"),
        }
