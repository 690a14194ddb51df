"""Freeze the config and the list of input files into a run folder."""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import asdict

from foxhunt.config import Config, flattened
from foxhunt.market.sources import Source, find_sources
from foxhunt.record import RunFolder
from foxhunt.stages.extract import dataset_key
from foxhunt.tracking.store import tracking_uri
from foxhunt.version import __version__, commit
from foxhunt.workspace import Workspace, key_of

log = logging.getLogger(__name__)


def plan(data: Sequence[str], config: Config, workspace: Workspace) -> RunFolder:
    """The folder is named for the data's content and the config, so that asking again resumes."""
    tracking_uri(workspace)
    sources = find_sources(data, workspace)
    dataset = dataset_key(sources, config)
    key = key_of(dataset, config.model_dump(mode="json"), __version__)
    run = RunFolder(workspace.runs / f"{config.profile}-{key[:12]}")
    begin_record(run, config, sources, {"kind": "run", "dataset": dataset[:16]})
    log.info("Run %s", run.root)
    return run


def begin_record(run: RunFolder, config: Config, sources: Sequence[Source], tags: dict[str, str]) -> None:
    tracking_uri(run.workspace)
    settings, inputs = config.model_dump(mode="json"), run / "inputs.json"
    run_id = inputs.read_manifest()["id"] if inputs.exists() else uuid.uuid4().hex
    inputs.write_manifest({"id": run_id, "files": [asdict(source) for source in sources]})  # The files may have moved.
    params = {name: value for name, value in flattened(settings) if value is not None}
    code = {"version": __version__} | ({"commit": found} if (found := commit()) else {})
    run.events().begin(params, tags | {"profile": config.profile} | code)
    (run / "config.json").write_manifest(settings)
