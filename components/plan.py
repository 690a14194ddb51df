from components import stage_component


@stage_component
def plan(
    data: str, symbol: str, models: str, profile: str, seeds: int, parallel_tasks: int, overrides: str, device: str
) -> str:
    """Check the parameters, freeze them into a run folder, and return its URI."""
    import shlex

    from foxhunt.config import load_config, parse_settings
    from foxhunt.stages import pod
    from foxhunt.workspace import Workspace

    form = {
        "data.symbol": symbol or None,
        "models": models,
        "seeds": seeds,
        "shards": parallel_tasks,
        "gpu.device": device,
    }
    config = load_config(profile, settings=form | parse_settings(shlex.split(overrides)))
    return pod.plan(data.splitlines(), config, Workspace.at())
