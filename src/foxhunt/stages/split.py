"""Cut the folds, and divide the training among shards."""

from typing import Any

import numpy as np

from foxhunt.arrays import Array, run_starts
from foxhunt.folds import Fold, FoldsConfig, cut_folds
from foxhunt.record import RunFolder
from foxhunt.stages.frozen import Frozen
from foxhunt.trading.hours import schedule_of


def describe_folds(session: Array, config: FoldsConfig) -> list[dict[str, Any]]:
    """Each range as [start, end) rows; under `dates` its first and last session; under `sessions` their count."""
    starts = run_starts(session)
    return [
        fold
        | {"dates": {name: [str(session[start]), str(session[end - 1])] for name, (start, end) in fold.items()}}
        | {"sessions": {name: int(np.ptp(np.searchsorted(starts, rows))) for name, rows in fold.items()}}
        for fold in map(Fold.to_json, cut_folds(session, config))
    ]


def split(run: RunFolder) -> int:
    """The number of shards to train."""
    frozen = Frozen(run)
    dataset, terms = frozen.dataset, frozen.terms
    folds = describe_folds(dataset.sessions(), frozen.config.folds)
    # What cannot be traded fails here, before any GPU is asked for.
    schedule_of(dataset.bars(Fold.from_json(folds[-1]).rows), dataset.seconds, frozen.config.trading)
    (run / "folds.json").write_manifest({"folds": folds, "terms": vars(terms)})
    return len(frozen.shards())
