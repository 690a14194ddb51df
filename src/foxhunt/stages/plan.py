"""Freeze the config and the list of input files into a run folder."""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import asdict

from foxhunt.config import Config, flattened
from foxhunt.market.sources import find_sources
from foxhunt.record import EventLog, RunFolder
from foxhunt.stages.extract import dataset_key
from foxhunt.tracking.store import tracking_uri
from foxhunt.version import __version__
from foxhunt.workspace import Workspace, key_of

log = logging.getLogger(__name__)


def plan(data: Sequence[str], config: Config, workspace: Workspace) -> RunFolder:
    """The folder is named for the data's content and the config, so that asking again resumes."""
    tracking_uri(workspace)
    sources = find_sources(data, workspace)
    settings = config.model_dump(mode="json")
    key = key_of(dataset_key(sources, config), settings, __version__)
    run = RunFolder(workspace.runs / f"{config.profile}-{key[:12]}")

    inputs = run / "inputs.json"
    run_id = inputs.read_manifest()["id"] if inputs.exists() else uuid.uuid4().hex
    inputs.write_manifest({"id": run_id, "files": [asdict(source) for source in sources]})  # The files may have moved.
    params = {name: value for name, value in flattened(settings) if value is not None}
    EventLog(run.root).begin(params, {"kind": "run", "profile": config.profile, "version": __version__})
    (run / "config.json").write_manifest(settings)
    log.info("Run %s", run.root)
    return run
