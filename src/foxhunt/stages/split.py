"""Cut the folds, and divide the training among shards."""

from typing import Any

import numpy as np

from foxhunt.arrays import Array, run_starts
from foxhunt.folds import Fold, FoldsConfig, cut_folds
from foxhunt.record import RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.trading.hours import schedule_of


def describe_folds(session: Array, config: FoldsConfig) -> list[dict[str, Any]]:
    """Each range as [start, end) rows; under `sessions` as its first and last session; under `days` as their count."""
    starts = run_starts(session)
    return [
        fold
        | {"sessions": {name: [str(session[start]), str(session[end - 1])] for name, (start, end) in fold.items()}}
        | {"days": {name: int(np.ptp(np.searchsorted(starts, rows))) for name, rows in fold.items()}}
        for fold in map(Fold.to_json, cut_folds(session, config))
    ]


def split(run: RunFolder) -> int:
    """The number of shards to train."""
    frozen = Frozen(run)
    bars = frozen.dataset.bars()
    # What cannot be traded fails here, before any GPU is asked for.
    terms, _ = frozen.terms, schedule_of(bars, frozen.dataset.seconds, frozen.config.trading)
    (run / "folds.json").write_manifest(
        {"folds": describe_folds(bars.session, frozen.config.folds), "terms": vars(terms)}
    )
    return len(frozen.shards())
