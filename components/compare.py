from kfp import dsl

from components import stage_component


@stage_component
def compare(run: str, metrics: dsl.Output[dsl.Metrics], report: dsl.Output[dsl.HTML]) -> str:
    """Compare the models with the baselines, and return the verdict."""
    from foxhunt.stages import pod
    from foxhunt.workspace import Location

    result = pod.compare(run)
    for model, scores in result["models"].items():
        for name in ("pnl", "sharpe", "trades"):
            if scores[name] is not None:
                metrics.log_metric(f"{model}_{name}", scores[name])
    Location.of(report.path).write(Location.of(result["report"]).read())
    return result["verdict"]
