"""One stage at a time, as a cluster's pods run them."""

from typing import Annotated

from typer import Option, Typer

from foxhunt.cli.options import Common, Data, Json, Models, Scheduler, WorkerCount, with_common
from foxhunt.cli.printing import emit, show_result

app = Typer(no_args_is_help=True, help="Run one stage of the DAG.\n\nExample: foxhunt stage train --run RUN --shard 0")
RunUri = Annotated[str, Option(metavar="URI", help="The run folder that `stage plan` printed.")]


@app.command()
@with_common
def plan(common: Common, data: Data, models: Models = None) -> None:
    """Freeze the config and the input files into a run folder, and print its URI.

    Example: foxhunt stage plan data/ --symbol ES
    """
    from foxhunt.stages import pod

    emit({"run": pod.plan(data, *common.load({"models": models}))}, common.json, lambda content: print(content["run"]))


@app.command()
def extract(run: RunUri, workers: WorkerCount = None, scheduler: Scheduler = None, json: Json = False) -> None:
    """Fill the feature cache.

    Example: foxhunt stage extract --run RUN
    """
    from foxhunt.stages import pod

    pod.extract(run, workers, scheduler)
    emit({"run": run}, json, lambda _: None)


@app.command()
def split(run: RunUri, json: Json = False) -> None:
    """Cut the folds, and print the list of shards.

    Example: foxhunt stage split --run RUN
    """
    from foxhunt.stages import pod

    emit({"run": run, "shards": pod.split(run)}, json, lambda content: print(content["shards"]))


@app.command()
def train(
    run: RunUri,
    shard: Annotated[int, Option(help="One of the numbers that `stage split` printed.")],
    json: Json = False,
) -> None:
    """Train one shard.

    Example: foxhunt stage train --run RUN --shard 0
    """
    from foxhunt.stages import pod

    pod.train(run, shard)
    emit({"run": run, "shard": shard}, json, lambda _: None)


@app.command()
def compare(run: RunUri, json: Json = False) -> None:
    """Fit the baselines, and write the result and the report.

    Example: foxhunt stage compare --run RUN
    """
    from foxhunt.stages import pod

    emit(pod.compare(run), json, show_result)
