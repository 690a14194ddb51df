"""The commands around the pipeline."""

import os
from typing import Annotated

from typer import Argument, Option

from foxhunt.cli.options import Json, WorkspacePath
from foxhunt.cli.printing import emit, stdout
from foxhunt.console import stderr


def ui(
    workspace: WorkspacePath = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 5000,
) -> None:
    """Open MLflow's UI on this workspace, until Ctrl-C.

    Example: foxhunt ui --port 5001
    """
    from foxhunt.tracking.store import ui_command
    from foxhunt.workspace import Workspace

    command = ui_command(Workspace.at(workspace), host, port)
    stderr.print(f"Starting MLflow at http://{host}:{port}")
    os.execve(command[0], command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | dict(os.environ))


def sync(
    runs: Annotated[list[str] | None, Argument(metavar="[RUN...]", help="Default: all in the workspace.")] = None,
    workspace: WorkspacePath = None,
    json: Json = False,
) -> None:
    """Deliver to MLflow whatever it has not got yet, as after an outage. Nothing is delivered twice.

    Example: foxhunt sync
    """
    from foxhunt.record import RunFolder
    from foxhunt.tracking.sync import sync
    from foxhunt.workspace import Workspace

    home = Workspace.at(workspace)
    folders = [RunFolder.find(name, home) for name in runs] if runs else RunFolder.all_in(home)
    counts = {"runs": len(folders), "events": sum(sync(folder) for folder in folders)}
    emit(counts, json, lambda c: stdout.print(f"Runs up to date in MLflow: {c['runs']}. New events: {c['events']:,}."))
