"""The runs in a workspace."""

from typing import Any

from foxhunt.config import departures, format_settings
from foxhunt.errors import InputError
from foxhunt.market.sessions import SECOND, iso
from foxhunt.record import RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.workspace import Workspace

FACTS = ("started", "symbol", "bar", "profile", "settings", "verdict", "error")


def list_runs(workspace: Workspace) -> list[dict[str, Any]]:
    """Oldest first. One that is not finished has no verdict, and one that cannot be read has an error."""
    runs = [
        {"run": run.root.name} | dict.fromkeys(FACTS) | _facts(run) for run in RunFolder.all_in(workspace, ["runs"])
    ]
    return sorted(runs, key=lambda run: run["started"] or "")


def _facts(run: RunFolder) -> dict[str, Any]:
    try:
        events, config = run.events(), Frozen(run).config
        return {
            "started": iso(int(events.events[0]["time"]) * SECOND) if events.events else None,
            **{name: events.tags().get(name) for name in ("symbol", "bar")},
            "profile": config.profile,
            "settings": format_settings(departures(config)),
            "verdict": run.result()["verdict"] if run.is_finished() else None,
        }
    except InputError as error:
        return {"error": str(error)}
