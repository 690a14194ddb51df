"""The commands around the pipeline."""

import os
from typing import Annotated

from typer import Option

from foxhunt.cli.options import WorkspacePath
from foxhunt.console import stderr


def ui(
    workspace: WorkspacePath = None,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535, help="The port to listen on.")] = 5000,
) -> None:
    """Open MLflow's UI on this workspace, until Ctrl-C.

    Example: foxhunt ui --port 5001
    """
    from foxhunt.tracking.store import mlflow_environment, ui_command
    from foxhunt.workspace import Workspace

    command = ui_command(Workspace.at(workspace), host, port)
    stderr.print(f"Starting MLflow at http://{host}:{port}")
    os.execve(command[0], command, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"} | mlflow_environment())
