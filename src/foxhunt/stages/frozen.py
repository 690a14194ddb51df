"""What earlier stages left in a run folder, as objects."""

from dataclasses import dataclass
from functools import cached_property

from foxhunt.config import Config, validated
from foxhunt.errors import InputError
from foxhunt.features.cache import Dataset
from foxhunt.folds import Fold
from foxhunt.market.instruments import Terms, instrument_of
from foxhunt.market.sources import Source
from foxhunt.record import Job, RunFolder
from foxhunt.training.fold_data import FoldData, Layout


@dataclass(frozen=True)
class Frozen:
    run: RunFolder

    @cached_property
    def config(self) -> Config:
        return validated(self.run.output_of("plan", "config.json"))

    @cached_property
    def sources(self) -> list[Source]:
        return [Source(**file) for file in self.run.output_of("plan", "inputs.json")["files"]]

    @cached_property
    def dataset(self) -> Dataset:
        return Dataset(self.run.workspace.cache, self.run.output_of("extract", "dataset.json"))

    @cached_property
    def terms(self) -> Terms:
        return instrument_of(self.dataset.summary["symbol"], self.config.instruments).terms()

    @cached_property
    def folds(self) -> list[Fold]:
        return [Fold.from_json(fold) for fold in self.run.output_of("split", "folds.json")["folds"]]

    @property
    def layout(self) -> Layout:
        trained = [len(fold.train) for fold in self.folds]
        rows = max(len(fold.rows) for fold in self.folds)
        return Layout(rows, max(trained), min(trained), self.dataset.manifest["features"])

    @property
    def seeds(self) -> range:
        return range(self.config.seed, self.config.seed + self.config.seeds)

    @cached_property
    def shards(self) -> list[list[Job]]:
        """Each is one learner on some of the folds, so a task compiles once."""
        count = min(self.config.shards, len(self.folds))
        return [
            [Job(model, fold, seed) for fold in range(first, len(self.folds), count) for seed in self.seeds]
            for model in self.config.models
            for first in range(count)
        ]

    def shard(self, number: int) -> list[Job]:
        if not 0 <= number < len(self.shards):
            raise InputError(f"{self.run.root} has {len(self.shards)} shards, counted from 0, and no shard {number}.")
        return self.shards[number]

    def fold_data(self, fold: int) -> FoldData:
        return FoldData.load(self.dataset, self.folds[fold], self.terms, self.config.trading)
