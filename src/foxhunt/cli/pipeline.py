"""The commands that train and compare."""

from typing import Annotated, Any

from typer import Argument

from foxhunt.cli.data import Days, Edge, write_simulation
from foxhunt.cli.options import Common, Data, Json, Models, WorkspacePath, with_common
from foxhunt.cli.printing import emit, show_result


@with_common
def run(common: Common, data: Data, models: Models = None) -> None:
    """Run the whole walk-forward comparison. Run again, it resumes.

    Example: foxhunt run data/ --symbol ES --profile production
    """
    from foxhunt.stages.local import run_locally

    emit(run_locally(data, *common.load({"models": models})).result(), common.json, show_result)


@with_common
def demo(common: Common, models: Models = None, days: Days = 72, edge: Edge = "clear") -> None:
    """Run the comparison on a simulated market, with the smoketest profile.

    Example: foxhunt demo --edge none
    """
    from foxhunt.stages.local import run_locally

    config, workspace = common.load({"models": models}, default_profile="smoketest")
    file = workspace.root / "demo" / "simulated.parquet"
    write_simulation(file, days, edge, config.seed)
    emit(run_locally([file.uri], config, workspace).result(), common.json, show_result)


def compare(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="Run folders, or their names in the workspace.")],
    workspace: WorkspacePath = None,
    json: Json = False,
) -> None:
    """Compare each run's trained models with the baselines.

    Example: foxhunt compare foxhunt-workspace/runs/*
    """
    from foxhunt.record import RunFolder
    from foxhunt.stages import pod
    from foxhunt.workspace import Workspace

    folders = [RunFolder.find(name, Workspace.at(workspace)) for name in runs]
    results = [pod.compare(folder.root.uri) for folder in folders]
    emit({"runs": results}, json, _show_results)


def _show_results(content: dict[str, Any]) -> None:
    for result in content["runs"]:
        show_result(result)
