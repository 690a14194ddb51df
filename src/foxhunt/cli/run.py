"""The commands `run`, which does a whole walk-forward comparison, and `runs`, which lists or deletes earlier ones."""

from typing import Annotated, Any

from rich.filesize import decimal
from typer import Argument, Context, Option, Typer

from foxhunt.cli.options import Blend, Data, Json, Models, RunName, Training, WorkspacePath, with_common
from foxhunt.cli.printing import counted, emit, show_result, show_table, stdout, traded_in
from foxhunt.errors import CheckFailed


@with_common
def run(common: Training, data: Data, models: Models = None, blend: Blend = None, name: RunName = None) -> None:
    """Train models walk-forward, and test them after costs.

    It builds the features, trains each model on every fold, compares the models with the baselines on the test
    periods, and gives a verdict. If a run is interrupted, the same command resumes it.

    Example: foxhunt run data/ --symbol ES --profile production
    """
    from foxhunt.stages.local import run_locally

    result = run_locally(data, *common.load({"models": models, "blend": blend}), name=name).result()
    emit(result, common.json, show_result)
    if failed := result.get("failed"):
        raise CheckFailed(f"The result leaves out {' and '.join(failed)}, whose code failed.")


runs_app = Typer(invoke_without_command=True, subcommand_metavar="[delete]")


@runs_app.callback()
def runs(context: Context, workspace: WorkspacePath = None, json: Json = False) -> None:
    """List the runs in the workspace, or delete some.

    `compare`, `promote` and `sync` take what is in the first column, or the name that a run was given with --name.

    Example: foxhunt runs
    """
    if context.invoked_subcommand:
        return
    from foxhunt.runs.listing import list_runs
    from foxhunt.storage.workspace import Workspace

    home = Workspace.at(workspace)
    emit({"workspace": home.root.uri, "runs": list_runs(home)}, json, _show_runs)


def _show_runs(content: dict[str, Any]) -> None:
    from foxhunt.settings_text import format_settings

    if not content["runs"]:
        stdout.print(f"{content['workspace']} holds no runs yet. `foxhunt demo` makes one.")
        return
    rows = [
        [
            run["run"],
            (run["started"] or "")[:16].replace("T", " "),
            " ".join(filter(None, ["simulated" if run["simulated"] else None, traded_in(run), run["bar"]])),
            run["verdict"] or run["state"],
            run["error"] or run["positions"] or " ".join(format_settings(run["settings"])),
        ]
        for run in content["runs"]
    ]
    headings = ["Run", "Started, UTC", "Market", "Outcome", "Settings or source"]
    if any(run["name"] for run in content["runs"]):
        headings.insert(1, "Name")
        for row, run in zip(rows, content["runs"], strict=True):
            row.insert(1, run["name"] or "")
    show_table(headings, rows, left=range(len(headings)))


@runs_app.command()
def delete(
    context: Context,
    names: Annotated[list[str], Argument(metavar="RUN...", help="The runs to delete, by folder or by name.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be deleted, and delete nothing.")] = False,
    workspace: WorkspacePath = None,
    json: Json = False,
) -> None:
    """Delete runs, with their models and their copies in MLflow.

    Their trials stay on record, and count against later verdicts on the same days. A run that a registered model
    needs is refused.

    Example: foxhunt runs delete "ES first try"
    """
    from foxhunt.lifecycle.delete import delete_runs
    from foxhunt.storage.workspace import Workspace

    before = context.parent.params if context.parent else {}  # The options may also stand before `delete`.
    home = Workspace.at(workspace or before.get("workspace"))
    emit(delete_runs(names, home, dry_run), json or bool(before.get("json")), _show_deleted)


def _show_deleted(content: dict[str, Any]) -> None:
    verb = "This would delete" if content["dry_run"] else "Deleted"
    for run in content["deleted"]:
        copies = f", and {counted(run['mlflow_runs'], 'run')} in MLflow" if run["mlflow_runs"] else ""
        stdout.print(
            f"{verb} {run['name'] or run['run']} ({decimal(run['bytes'])}){copies}. Its trials stay on record."
        )
