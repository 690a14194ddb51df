"""What the training loop asks of a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn

from foxhunt.training.config import TrainingConfig
from foxhunt.training.fold_data import Decision, FoldData


@dataclass(frozen=True)
class Validation:
    score: float  # Higher is better.
    loss: float
    metrics: dict[str, float | None]


class Learner(Protocol):
    """Built once for a shard. `begin` resets it in place, so compiled code and captured graphs are reused."""

    @property
    def config(self) -> TrainingConfig: ...

    @property
    def network(self) -> nn.Module: ...

    @property
    def step(self) -> Callable[[], Tensor]:
        """One update, which returns its loss without waiting for the device."""

    def begin(self, data: FoldData, seed: int) -> int:
        """Start afresh on a fold, and return the updates in an epoch."""

    def validate(self) -> Validation: ...

    def decide(self) -> Decision:
        """Make the last choices on validation, and then read the test range, once."""
