"""Records a judged run's scores, verdicts and descriptions as the events that MLflow is to show."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from foxhunt.evaluation.result import spread, summarised
from foxhunt.report import table
from foxhunt.runs.backtest import Backtest
from foxhunt.runs.naming import record_title, title_of
from foxhunt.settings_text import flattened
from foxhunt.storage.events import DESCRIPTION, TITLE, EventLog
from foxhunt.storage.run_folder import OUTPUTS, RETURNS, plain_name
from foxhunt.tracking.descriptions import as_description

# The parent run shows these figures of every model, beside those of the comparison table.
EVIDENCE = ("detectable_sharpe", "alpha", "alpha_t", "earlier_sharpe", "recent_sharpe", "folds_traded")
# A model's summary repeats the run's parameters that start with these.
SHARED_PARAMS = ("bar", "instruments.", "trading.", "folds.", "portfolio.")


def log_model(backtest: Backtest, model: str, result: dict[str, Any], charts: dict[str, str]) -> None:
    """Record the dates and test scores of each of a model's jobs, and a summary run. Both use the same metric names."""
    run, scores, config = backtest.run, result["models"][model], backtest.context.config
    folder = run.root / "models" / plain_name(model) / "summary"
    for name, svg in charts.items():
        (folder / f"{name}.svg").write(svg.encode())

    gpus = {manifest.get("card", "CPU") for manifest in backtest.jobs[model].values()}
    tags = {"kind": "summary", "model": model, "card": ", ".join(sorted(gpus)) or "CPU", **_cost_tag(result)}
    settings = config.of_model(model).model_dump(exclude_none=True) if model in config.models else {}
    settings |= {name: value for name, value in run.events().all_params().items() if name.startswith(SHARED_PARAMS)}
    events = EventLog(folder)
    events.begin({"model": model, "seeds": len(scores["seeds"]), **settings, **_test_params(result)}, tags)
    events.retag({TITLE: f"{model} of {title_of(run)}"})

    by_job = _log_jobs(backtest, model, result)
    metrics: dict[str, Any] = _numbers(scores, "test_") | _headline(scores) | {"caveats": len(scores["caveats"])}
    for statistic, values in {"mean": summarised(by_job, np.mean, fewest=1), "std": spread(by_job)}.items():
        metrics |= {f"test_{name}_{statistic}": v for name, v in values.items() if not name.startswith("sharpe_")}
    for part in ("ungated", "diagnosis"):
        metrics |= _numbers(dict(flattened(scores.get(part) or {})), f"{part}.")
    description = as_description(
        scores["reason"], scores["caveats"], (scores.get("diagnosis") or {}).get("suggestions", [])
    )
    events.judged(result["candidates"], metrics, {"verdict": scores["verdict"], DESCRIPTION: description})
    events.end([f"{name}.svg" for name in charts])


def _log_jobs(backtest: Backtest, model: str, result: dict[str, Any]) -> list[dict[str, Any]]:
    """Record each job's dates and test scores, and return those scores."""
    by_job = []
    for job, manifest in backtest.jobs[model].items():
        events, scores = EventLog(backtest.run.job(job)), backtest.seeds[model][job.seed].scores(job.fold)
        dates: dict[str, str] = {}
        for part, (first, last) in result["folds"][job.fold]["dates"].items():
            dates |= {f"{part}_first": first, f"{part}_last": last}
        events.params("dates", {"bar": result["data"]["bar"], **dates})
        if "best" in manifest:  # A job that the first release trained lacks this event.
            events.kept(manifest["best"], manifest["steps"])
        if "diverged" in manifest:
            events.retag({DESCRIPTION: as_description(f"It diverged, and stays flat: {manifest['diverged']}.")})
        by_job.append(scores | manifest["metrics"])
        events.metrics("test", _numbers(by_job[-1], "test_"))
    return by_job


def log_result(backtest: Backtest) -> None:
    """Record the run's verdict and description, the main figures of every model, and the run's files."""
    run, result = backtest.run, backtest.run.result()
    record_title(run)
    metrics = _numbers(result, "") | _numbers(result["gpu"] or {}, "gpu_")
    for model, scores in result["models"].items():
        metrics |= _numbers({key: scores.get(key) for key in (*table.HEADLINE, *EVIDENCE)}, f"{plain_name(model)}_")
    deciding = [model for model in backtest.models if result["models"][model]["verdict"] == result["verdict"]]
    best = max(deciding, key=lambda model: result["models"][model]["pnl"])
    metrics |= _headline(result["models"][best]) | {"caveats": len(result["caveats"])}

    tags = {"verdict": result["verdict"], "best_model": best, "card": result["card"], **_cost_tag(result)}
    tags[DESCRIPTION] = as_description(result["reason"], result["caveats"], result.get("suggestions", []))
    if run.name:
        tags["name"] = run.name
    events = run.events()
    events.params("test", _test_params(result))
    events.judged(result["candidates"], metrics, tags, [*OUTPUTS, RETURNS])
    events.end([])


def _numbers(scores: Mapping[str, Any], prefix: str) -> dict[str, float]:
    return {prefix + name: value for name, value in scores.items() if type(value) in (int, float, np.float64)}


def _headline(scores: Mapping[str, Any]) -> dict[str, float]:
    """Return the figures that a run and its models' summaries share, so that they fill the same columns of the list.

    They are rounded, because the list would show every digit.
    """
    return {name: round(scores[name], 2) for name in ("sharpe", "pnl") if scores[name] is not None}


def _test_params(result: Mapping[str, Any]) -> dict[str, Any]:
    dates = {"test_first": result["test"]["first"], "test_last": result["test"]["last"]}
    return {"bar": result["data"]["bar"], "folds.count": len(result["folds"]), **dates}


def _cost_tag(result: Mapping[str, Any]) -> dict[str, str]:
    """Return the cost of trading one contract as a tag, unless it differs between instruments or with the price."""
    spec = result["terms"]
    return {"cost": f"{spec['cost']:g}"} if spec and not spec.get("cost_bp") else {}
