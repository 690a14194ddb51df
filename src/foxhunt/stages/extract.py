"""Fill the cache: files to bars and months to features, both in parallel, with the roll table between them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from foxhunt.config import Config
from foxhunt.errors import InputError
from foxhunt.features import compute
from foxhunt.features.cache import Dataset, Part, monthly_parts
from foxhunt.market import cache as file_cache
from foxhunt.market.cache import CachedFile
from foxhunt.market.contracts import symbol_in_name
from foxhunt.market.history import History, assemble
from foxhunt.market.selection import known_roots
from foxhunt.market.sources import Source
from foxhunt.record import RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.workspace import Workspace, key_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workers:
    count: int | None = None
    scheduler: str | None = None

    def run(self, tasks: Sequence[Callable[[], None]]) -> None:
        """Locally on threads: decoding and the features spend their time outside the interpreter's lock."""
        if not tasks:
            return
        import dask

        delayed = [dask.delayed(task)() for task in tasks]
        if self.scheduler is None:
            dask.compute(*delayed, scheduler="threads", num_workers=self.count or dask.system.CPU_COUNT)
            return
        from distributed import Client

        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"No Dask scheduler answers at {self.scheduler} ({error}). Check --scheduler.") from None
        with client:
            client.compute(delayed, sync=True)


def dataset_key(sources: Sequence[Source], config: Config) -> str:
    """Of a file's name, only the instrument that it stands for counts."""
    roots = known_roots(config.data.symbol, config.instruments)
    files = sorted({(source.digest, symbol_in_name(source.file.name, roots) or "") for source in sources})
    clocks = {root: [given.timezone, given.session_start] for root, given in config.instruments.items()}
    return key_of(files, config.data.model_dump(), clocks, file_cache.VERSION, compute.VERSION)


def read_history(sources: Sequence[Source], config: Config, workspace: Workspace, workers: Workers) -> History:
    files = [CachedFile(workspace.cache, source) for source in sources]
    missing = {file.folder: file.build for file in files if not file.is_built()}
    if missing:
        log.info("Decoding %d of %d files", len(missing), len(files))
    workers.run(list(missing.values()))
    return assemble({file.source.file: file.read() for file in files}, config.data, config.instruments)


def fill_cache(
    sources: Sequence[Source], config: Config, workspace: Workspace, workers: Workers
) -> tuple[Dataset, int]:
    """The dataset, and how many of its parts had to be built."""
    index = workspace.cache / "datasets" / f"{dataset_key(sources, config)}.json"
    if index.exists():
        dataset = Dataset(workspace.cache, index.read_manifest())
        if all(part.is_built() for part in dataset.parts()):
            return dataset, 0

    history = read_history(sources, config, workspace, workers)
    entries, tasks = [], []
    for key, rows, inputs in monthly_parts(history.bars, history.seconds):
        entries.append({"key": key, "rows": len(rows)})
        part = Part(workspace.cache / "parts" / key)
        if not part.is_built():
            tasks.append(
                partial(part.build, part.stage(history.bars[inputs]), rows.start - inputs.start, history.seconds)
            )
    log.info("Computing features for %d of %d months", len(tasks), len(entries))
    workers.run(tasks)
    manifest = {"summary": history.summary(), "features": part.manifest()["features"], "parts": entries}
    index.write_manifest(manifest)
    return Dataset(workspace.cache, manifest), len(tasks)


def extract(run: RunFolder, workers: Workers | None = None) -> None:
    frozen = Frozen(run)
    dataset, _ = fill_cache(frozen.sources, frozen.config, run.workspace, workers or Workers())
    (run / "dataset.json").write_manifest(dataset.manifest)
    summary = dataset.summary
    log.info(
        "%s: %s bars in %d sessions, %d features",
        summary["symbol"],
        f"{len(dataset):,}",
        summary["sessions"],
        len(dataset.names),
    )
    for warning in summary["warnings"]:
        log.warning("%s", warning)
