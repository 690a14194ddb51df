"""A run's report."""

import shlex
from typing import Any

from foxhunt.config import departures, format_settings, settings_of
from foxhunt.judging import charts, explanations, report
from foxhunt.record import LOSSES
from foxhunt.stages.scoring.tested import Tested
from foxhunt.training.curves import read_curves

LISTED_FILES = 5


def write_report(tested: Tested, result: dict[str, Any]) -> dict[str, dict[str, str]]:
    """It returns each learner's own charts."""
    run, config, inputs = tested.run, tested.frozen.config, tested.run.output_of("plan", "inputs.json")
    learners = {model: jobs for model, jobs in tested.jobs.items() if model in config.models and jobs}
    drawn = {
        "equity": charts.equity_chart(tested.policies, tested.models),
        "costs": charts.cost_chart(tested.policies, tested.terms.cost),
    }
    if not tested.is_outside:
        drawn["timeline"] = charts.timeline_chart(result["folds"])
    if learners:
        files = {model: [run.job(job) / LOSSES for job in jobs] for model, jobs in learners.items()}
        drawn["learning"] = charts.learning_chart({m: [read_curves(f) for f in files[m] if f.exists()] for m in files})
    explained: dict[str, dict[str, str]] = {
        model: explanations.explain([manifest["explanation"] for manifest in jobs.values()], tested.policies[model])
        for model, jobs in learners.items()
    }
    drawn |= {f"{model}/{name}": svg for model, own in explained.items() for name, svg in own.items()}
    settings = settings_of(config)
    about = {"settings": settings, "files": inputs["files"], "command": _command(tested, inputs)}
    (run / "report.html").write(report.render("run.html", drawn, result=result, explained=explained, **about))
    return explained


def _command(tested: Tested, inputs: dict[str, Any]) -> str:
    config, files = tested.frozen.config, [file["uri"] for file in inputs["files"]]
    verb = ["compare", "--positions", inputs["positions"]] if tested.is_outside else ["run"]
    settings = [word for pair in format_settings(departures(config)) for word in ("--set", pair)]
    data = files if len(files) <= LISTED_FILES else ["DATA"]
    return shlex.join(["foxhunt", *verb, *data, "--profile", config.profile, *settings])
