"""What a run is called: the name that the user gives it, or else a title that says what it is."""

import logging
import re
from pathlib import PurePosixPath

from foxhunt.config import departures
from foxhunt.errors import InputError, listed
from foxhunt.runs.context import RunContext
from foxhunt.settings_text import format_settings
from foxhunt.storage.events import TITLE
from foxhunt.storage.run_folder import NAME, RunFolder

log = logging.getLogger(__name__)
MAX_NAME_LENGTH = 100
MOST_SYMBOLS, MOST_SETTINGS = 3, 4
# These settings say where or how fast a run is computed, or they choose the market, which the title already gives.
NOT_IN_A_TITLE = (
    *("gpu.", "tracking.", "shards", "processes", "checkpoint_seconds"),
    *("data.symbol", "data.bar", "data.instruments", "data.fx"),
)


def give_name(run: RunFolder, name: str) -> None:
    """Names or renames a run. A name belongs to one run of a workspace.

    A finished run keeps its name. An unfinished one gives it up, so that a command that failed can be corrected and
    repeated with the same name.
    """
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
        raise InputError(f"A run's name must be one line of 1 to {MAX_NAME_LENGTH} printable characters.")
    workspace = run.workspace
    with (workspace.root / "names").lock():
        if name != run.root.name and name in [folder.name for folder in workspace.runs.folders()]:
            raise InputError(f"{name} is the folder of another run. Choose another name.")
        others = [other for other in RunFolder.named(name, workspace) if other != run]
        if finished := [other.root.name for other in others if other.is_finished()]:
            raise InputError(
                f"The name {name} belongs to the run {finished[0]}, which has other data or settings, or was made by "
                f"another version. Choose another name, or rename that run with `foxhunt compare {finished[0]} --name "
                "NEW`."
            )
        for other in others:
            log.warning("The name %s is taken from the unfinished run %s.", name, other.root.name)
            (other / NAME).remove()
        (run / NAME).write(name.encode())


def title_of(run: RunFolder) -> str:
    """Returns the run's name, or else a title such as `ES 1m, production, tft.epochs=3`.

    That gives the market, the profile and the settings that differ from the profile.
    """
    if run.name:
        return run.name
    config = RunContext(run).config
    settings = {key: value for key, value in departures(config).items() if not key.startswith(NOT_IN_A_TITLE)}
    settings = {key: value for key, value in settings.items() if not re.fullmatch(r"outside\.\w+\.(file|symbol)", key)}
    parts = [_market_of(run), config.profile]
    if config.outside:
        parts[0] += f" with {listed(list(config.outside), MOST_SYMBOLS)}"
    if run.kind != "run":
        settings.pop("models", None)
    if run.kind == "positions":  # Nothing is trained, so the profile says little.
        parts = [f"{PurePosixPath(run.output_of('plan', 'inputs.json')['positions']).name} on {parts[0]}"]
    elif run.kind == "tuning":
        parts[0] = f"tuning {' '.join(config.models)} on {parts[0]}"
    if settings:
        parts.append(listed(format_settings(settings), MOST_SETTINGS).replace('"', ""))
    return ", ".join(parts)


def record_title(run: RunFolder) -> None:
    """Has MLflow show the run's present title."""
    with (run / "inputs.json").lock():
        run.events().retag({TITLE: title_of(run)})


def _market_of(run: RunFolder) -> str:
    """Returns the instruments and the bar length. Until the data has been read, only the settings are known."""
    tags, context = run.events().tags(), RunContext(run)
    if "symbol" not in tags:
        return "portfolio" if context.config.is_portfolio else context.config.data.symbol or "unread data"
    traded = tags["symbol"]
    if "instruments" in tags:
        is_short = int(tags["instruments"]) <= MOST_SYMBOLS
        traded = tags["symbols"].replace(", ", "+") if is_short else f"portfolio of {tags['instruments']}"
    market = f"{traded} {tags['bar']}"
    return f"{market} simulated" if tags["simulated"] == "true" else market
