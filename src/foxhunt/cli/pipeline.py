"""The commands that train and compare."""

from foxhunt.cli.data import Days, Edge, write_simulation
from foxhunt.cli.options import Common, Data, Models, with_common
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
