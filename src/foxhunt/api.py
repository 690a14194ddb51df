"""The pipeline for a script or a notebook. Imports wait for the first call, to keep `import foxhunt` quick."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """A finished run. `Run(folder)` opens an earlier one."""

    folder: PathLike

    @property
    def result(self) -> dict[str, Any]:
        """What `foxhunt run --json` prints."""
        from foxhunt.record import RunFolder

        return RunFolder.find(str(self.folder)).result()

    def summary(self) -> "pd.DataFrame":
        """A row for each model."""
        import pandas as pd

        return pd.DataFrame.from_dict(self.result["models"], orient="index").drop(columns=["folds", "seeds"])

    def positions(self) -> "pd.DataFrame":
        """A row for each test bar, model and seed."""
        from pyarrow import parquet

        from foxhunt.record import RunFolder

        with (RunFolder.find(str(self.folder)) / "positions.parquet").open() as file:
            return parquet.ParquetFile(file).read().to_pandas()


def run(
    data: PathLike | Sequence[PathLike],
    *,
    symbol: str | None = None,
    profile: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    workspace: PathLike | None = None,
) -> Run:
    """Do what `foxhunt run` does. `settings` takes the keys of `--set`, such as `{"tft.epochs": 3}`."""
    from foxhunt.config import load_config
    from foxhunt.stages.local import run_locally
    from foxhunt.workspace import Workspace

    items = [data] if isinstance(data, str | os.PathLike) else data
    chosen = load_config(profile, config, {**(settings or {}), **({"data.symbol": symbol} if symbol else {})})
    return Run(run_locally([str(item) for item in items], chosen, Workspace.at(workspace)).root.uri)
