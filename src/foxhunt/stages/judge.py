"""Count the money and the tries, and write the result, the report and what MLflow is to show."""

import shlex
from typing import Any

import numpy as np

from foxhunt.config import departures, format_settings, settings_of
from foxhunt.features.families.regimes import REGIMES
from foxhunt.gpu.cards import card_called, card_table
from foxhunt.judging import table
from foxhunt.judging.forecasts import diebold_mariano
from foxhunt.judging.scores import Scores
from foxhunt.judging.verdict import Judgement
from foxhunt.record import LOSSES, OUTPUTS, EventLog, Job, RunFolder, plain_name
from foxhunt.stages.caveats import caveats
from foxhunt.stages.tested import Tested
from foxhunt.training.curves import read_curves

LISTED_FILES = 5


def judge(run: RunFolder) -> None:
    """A finished run is judged again if the workspace has tried more on its days since."""
    tested = Tested(run)
    alone = (book for seeds in tested.seeds.values() for book in seeds.values())  # Any of them could be picked later.
    tested.ledger.enter([*tested.policies.values(), *alone], run.root.name)
    tried = tested.ledger.overlapping(tested.bars.session)
    if not run.is_finished() or run.result()["candidates"] < len(tried):
        Findings(
            tested, Judgement(tested.policies, tried, tested.frozen.config.verdict), caveats(tested, tried)
        ).write()
    log_result(run)


def numbers(scores: dict[str, Any], prefix: str) -> dict[str, float]:
    return {prefix + name: value for name, value in scores.items() if type(value) in (int, float, np.float64)}


def summarised(rows: list[Scores], statistic: Any, least: int) -> Scores:
    """Each figure over the rows where it is defined, if there are enough."""
    known = {name: [row[name] for row in rows if row.get(name) is not None] for row in rows for name in row}
    return {name: float(statistic(values)) if len(values) >= least else None for name, values in known.items()}


def spread(rows: list[Scores]) -> Scores:
    return summarised(rows, lambda values: np.std(values, ddof=1), least=2)


class Findings:
    def __init__(self, tested: Tested, judgement: Judgement, warnings: list[str]) -> None:
        self.warnings = warnings
        self.tested, self.judgement, self.run, self.config = tested, judgement, tested.run, tested.frozen.config
        self.jobs: dict[str, dict[Job, dict[str, Any]]] = {model: {} for model in tested.seeds}  # Their manifests.
        self.inputs = self.run.output_of("plan", "inputs.json")
        for model, seeds in tested.seeds.items() if not tested.is_outside else []:
            for job in (Job(model, fold, seed) for fold in range(len(tested.tests)) for seed in seeds):
                self.jobs[model][job] = (self.run.job(job) / "manifest.json").read_manifest()

    def write(self) -> None:
        result = self._result()
        explained = self._write_report(result)
        for model, scores in result["models"].items():
            self._log_model(model, scores, explained.get(model, {}))
        (self.run / "result.json").write_manifest(result)

    def _result(self) -> dict[str, Any]:
        tested, summary, sessions = self.tested, self.tested.frozen.dataset.summary, np.unique(self.tested.bars.session)
        trained = [manifest for jobs in self.jobs.values() for manifest in jobs.values() if "device" in manifest]
        tags = self.run.events().tags()
        return {
            **self.judgement.of_run(tested.models, tested.is_outside),
            "device": ", ".join(sorted({manifest["device"] for manifest in trained})) or "cpu",
            "card": ", ".join(sorted({manifest["card"] for manifest in trained})) or "CPU",
            "gpu": self._gpu_bill([manifest for manifest in trained if manifest["device"] == "cuda"]),
            **{name: tags.get(name) for name in ("version", "commit", "dataset")},
            "models": {model: self._model(model) for model in tested.policies},
            "test": {"first": str(sessions[0]), "last": str(sessions[-1]), "sessions": len(sessions)},
            "regimes": self._by_regime(np.full(len(tested.bars), 1 / len(tested.bars))),
            "warnings": summary.pop("warnings") + self.warnings,
            "caveats": self.warnings,
            "data": summary,
            **{name: tested.split[name] for name in ("folds", "terms")},
        }

    def _gpu_bill(self, jobs: list[dict[str, Any]]) -> Scores | None:
        known = card_table(self.config.cards)
        cards = [card_called(job["card"], known) for job in jobs]
        costs = [
            c.price * job["held_seconds"] / 3600
            for c, job in zip(cards, jobs, strict=True)
            if c and c.price is not None
        ]
        seconds = sum(job["held_seconds"] for job in jobs)
        return {"seconds": seconds, "cost": sum(costs) if len(costs) == len(jobs) else None} if jobs else None

    def _by_regime(self, values: Any) -> dict[str, float]:
        if self.tested.regime is None:
            return {}
        return dict(zip(REGIMES, np.bincount(self.tested.regime, values, len(REGIMES)).tolist(), strict=True))

    def _model(self, model: str) -> dict[str, Any]:
        book, jobs = self.tested.policies[model], self.jobs[model]
        scores = book.scores()
        seeds = {seed: scores if alone is book else alone.scores() for seed, alone in self.tested.seeds[model].items()}
        diverged = {job: manifest["diverged"] for job, manifest in jobs.items() if "diverged" in manifest}
        return {
            **scores,
            **self._forecast_scores(jobs),
            **self.judgement.of_model(model),
            "stayed_flat": bool(jobs) and all(manifest["policy"].get("stays_flat") for manifest in jobs.values()),
            "diverged": [{"fold": job.fold, "seed": job.seed, "reason": why} for job, why in diverged.items()],
            "regimes": self._by_regime(book.pnl),
            "seed_spread": spread(list(seeds.values())),
            "seeds": [{"seed": seed, **own} for seed, own in seeds.items()],
            "folds": [book.scores(rows) for rows in self.tested.tests],
        }

    def _forecast_scores(self, jobs: dict[Job, dict[str, Any]]) -> Scores:
        """Means over the folds and seeds, by the number of test bars."""
        weighted = [(manifest["metrics"], len(self.tested.tests[job.fold])) for job, manifest in jobs.items()]
        scores = {}
        for name in dict.fromkeys(name for metrics, _ in weighted for name in metrics):
            known = [(metrics[name], bars) for metrics, bars in weighted if metrics.get(name) is not None]
            scores[name] = sum(v * bars for v, bars in known) / sum(bars for _, bars in known) if known else None
        gains: dict[int, list[list[float]]] = {}
        for job, manifest in jobs.items():
            if gain := manifest["explanation"].get("gain_by_session"):
                gains.setdefault(job.fold, []).append(gain)
        if gains:
            by_session = np.concatenate([np.mean(seeds, axis=0) for seeds in gains.values()])
            scores["diebold_mariano"], scores["diebold_mariano_p"] = diebold_mariano(by_session)
        return scores

    def _write_report(self, result: dict[str, Any]) -> dict[str, dict[str, str]]:
        """It returns each learner's own charts."""
        from foxhunt.judging import charts, explanations, report

        tested, learners = self.tested, {m: jobs for m, jobs in self.jobs.items() if m in self.config.models and jobs}
        drawn = {
            "equity": charts.equity_chart(
                tested.policies, tested.models, tested.bars.ts[[r.start for r in tested.tests]]
            ),
            "costs": charts.cost_chart(tested.policies, tested.terms.cost),
        }
        if not tested.is_outside:
            drawn["timeline"] = charts.timeline_chart(result["folds"])
        if learners:
            files = {model: [self.run.job(job) / LOSSES for job in jobs] for model, jobs in learners.items()}
            drawn["learning"] = charts.learning_chart(
                {m: [read_curves(f) for f in files[m] if f.exists()] for m in files}
            )
        explained: dict[str, dict[str, str]] = {
            model: explanations.explain([manifest["explanation"] for manifest in jobs.values()], tested.policies[model])
            for model, jobs in learners.items()
        }
        drawn |= {f"{model}/{name}": svg for model, own in explained.items() for name, svg in own.items()}
        settings = settings_of(self.config)
        about = {"settings": settings, "files": self.inputs["files"], "command": self._command()}
        (self.run / "report.html").write(report.render("run.html", drawn, result=result, explained=explained, **about))
        return explained

    def _command(self) -> str:
        files = [file["uri"] for file in self.inputs["files"]]
        verb = ["compare", "--positions", self.inputs["positions"]] if self.tested.is_outside else ["run"]
        settings = [word for pair in format_settings(departures(self.config)) for word in ("--set", pair)]
        data = files if len(files) <= LISTED_FILES else ["DATA"]
        return shlex.join(["foxhunt", *verb, *data, "--profile", self.config.profile, *settings])

    def _log_model(self, model: str, scores: dict[str, Any], charts: dict[str, str]) -> None:
        """Each job's test scores, and a summary run. All of them use the same names."""
        each, folder = [], self.run.root / "models" / plain_name(model) / "summary"
        for job, manifest in self.jobs[model].items():
            each.append(self.tested.seeds[model][job.seed].scores(self.tested.tests[job.fold]) | manifest["metrics"])
            EventLog(self.run.job(job)).metrics("test", numbers(each[-1], "test_"))
        for name, svg in charts.items():
            (folder / f"{name}.svg").write(svg.encode())
        events, cards = EventLog(folder), {manifest.get("card", "CPU") for manifest in self.jobs[model].values()}
        settings = getattr(self.config, model).model_dump(exclude_none=True) if charts else {}
        tags = {"kind": "summary", "model": model, "card": ", ".join(sorted(cards)) or "CPU"}
        tags |= {
            "cost": f"{self.tested.terms.cost:g}",
            "mlflow.runName": f"{plain_name(model)} of {self.run.root.name}",
        }
        shared = self.run.events().events[0]["params"]
        settings |= {name: v for name, v in shared.items() if name.startswith(("instruments.", "trading.", "folds."))}
        events.begin({"model": model, "seeds": len(scores["seeds"]), **settings}, tags)
        over_jobs = {"mean": summarised(each, np.mean, least=1), "std": spread(each)}
        metrics = {
            f"test_{name}_{kind}": v
            for kind, values in over_jobs.items()
            for name, v in values.items()
            if not name.startswith("sharpe_")
        }
        verdict = {"verdict": scores["verdict"], "mlflow.note.content": scores["reason"]}
        events.judged(self.judgement.candidates, numbers(scores, "test_") | metrics, verdict)
        events.end([f"{name}.svg" for name in charts])


def log_result(run: RunFolder) -> None:
    result, events = run.result(), run.events()
    metrics = {name: result[name] for name in ("candidates", "overfitting_probability")}
    for model, scores in result["models"].items():
        metrics |= numbers({key: scores.get(key) for key in table.HEADLINE}, f"{plain_name(model)}_")
    metrics |= numbers(result["gpu"] or {}, "gpu_")
    events.judged(
        result["candidates"],
        metrics,
        {"verdict": result["verdict"], "cost": f"{result['terms']['cost']:g}", "card": result["card"]},
        OUTPUTS,
    )
    events.end([])
