"""The command `compare`, which gives the verdict on trained runs or on positions from another tool."""

from datetime import date
from pathlib import PurePosixPath
from typing import Annotated, Any

from typer import Argument, Option

from foxhunt.cli.options import Common, RunName, Text, with_common
from foxhunt.cli.printing import emit, show_heading, show_result, show_table, stdout
from foxhunt.errors import InputError
from foxhunt.models.registry import baselines
from foxhunt.report import table


@with_common
def compare(
    common: Common,
    names: Annotated[
        list[str], Argument(metavar="RUN...", help="Run folders or run names. With --positions, the market data.")
    ],
    positions: Annotated[
        Text, Option(metavar="FILE", help="Judge your own strategy: a CSV or Parquet file with columns ts and held.")
    ] = None,
    until: Annotated[
        Text,
        Option(
            metavar="DATE",
            help="With --positions, the last test session. Without it, an open position is held while there is data.",
        ),
    ] = None,
    name: RunName = None,
) -> None:
    """Judge one run, several runs, or your own positions.

    Several runs are compared on the test sessions that they share. With --positions, a strategy from outside foxhunt
    is charged the same costs and put to the same statistical tests. --name names that strategy's run, or renames
    a single earlier run.

    Example: foxhunt compare foxhunt-workspace/runs/*

    Example: foxhunt compare --positions mine.csv data/ --symbol ES
    """
    from foxhunt.storage.workspace import Location, Workspace

    if positions:
        from foxhunt.stages.external import judge_positions

        run = judge_positions(Location.of(positions), names, *common.load(), until=_date(until), name=name)
        emit(run.result(), common.json, show_result)
        return
    if until is not None:
        raise InputError("--until applies only with --positions. A run keeps the test sessions that it was made with.")
    if common.given() or common.profile or common.config:
        raise InputError(
            "A run keeps the settings that it was made with. `compare` takes settings or a device only with "
            "--positions."
        )
    from foxhunt.stages.rejudge import compare_runs

    content = compare_runs(names, Workspace.at(common.workspace), name)
    emit(content, common.json, _show_side_by_side if "runs" in content else show_result)


def _date(text: str | None) -> date | None:
    try:
        return None if text is None else date.fromisoformat(text.strip())
    except ValueError:
        raise InputError(f"--until {text}: write the date as year-month-day, such as 2025-03-31.") from None


def _label(run: dict[str, Any]) -> str:
    return str(run["name"] or PurePosixPath(run["run"]).name)


def _show_side_by_side(content: dict[str, Any]) -> None:
    from foxhunt.settings_text import format_settings

    show_heading(content, "shared test session")
    rows, seen, keys = [], [], table.headline_of(content)
    for run in content["runs"]:
        for model, scores in run["models"].items():
            if model not in baselines() or (model, scores) not in seen:
                seen.append((model, scores))
                rows.append([_label(run), model, *table.cells(scores, keys), scores["verdict"]])
    headings = ["Run", "Model", *map(table.heading, keys), "Verdict"]
    show_table(headings, rows, left=(0, 1, len(headings) - 1))
    cost = "" if content["cost"] is None else f", {content['cost']:.2f} a side"
    stdout.print(
        f"\nEvery run is charged the highest cost that any of them assumed{cost}. "
        "A baseline that is the same in several runs is listed once."
    )
    for run in content["runs"]:
        stdout.print(f"{_label(run)}: {run['verdict']}. {run['reason']}")
        if own := format_settings({name: value for name, value in run["settings"].items() if value is not None}):
            stdout.print(f"  {' '.join(own)}", style="dim")
    for caveat in content["caveats"]:
        stdout.print(f"Caveat: {caveat}", style="yellow")
