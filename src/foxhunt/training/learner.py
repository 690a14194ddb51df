"""What the training loop and the stages ask of a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from torch import Tensor, nn

from foxhunt.arrays import Array
from foxhunt.training.config import TrainingConfig
from foxhunt.training.fold_data import Decision, FoldData
from foxhunt.training.scaling import Scaling


@dataclass(frozen=True)
class Validation:
    score: float  # Higher is better.
    loss: float
    metrics: dict[str, float | None]


class Portable(NamedTuple):
    """A network that takes raw features, for export. The first axis of every tensor is the batch."""

    module: nn.Module
    inputs: dict[str, Tensor]
    output: str


class Trader(Protocol):
    """A network and the rows that it reads. It is all that a saved model needs."""

    @property
    def network(self) -> nn.Module: ...

    @property
    def history(self) -> int:
        """The bars that one decision reads."""

    def load(self, data: FoldData, policy: Mapping[str, Any] | None = None) -> None:
        """With no policy, the data is a fold to learn from."""

    def choose(self) -> dict[str, Any]:
        """The policy: what is settled on validation, once the weights are."""

    def predict(self, rows: range, policy: Mapping[str, Any]) -> dict[str, Array]:
        """`held` on each of `rows`, starting flat, and what the network said at the close before it."""

    def decide(self, policy: Mapping[str, Any]) -> Decision:
        """Read the test range, once."""

    def portable(self, scaling: Scaling, policy: Mapping[str, Any], int8: bool) -> Portable: ...


class Learner(Protocol):
    """Built once for a shard. `begin` resets it in place, so compiled code and captured graphs are reused."""

    @property
    def config(self) -> TrainingConfig: ...

    @property
    def trader(self) -> Trader: ...

    def begin(self, data: FoldData, seed: int) -> int:
        """Start afresh on a fold, and return the updates in an epoch."""

    def step(self, done: int) -> Tensor:
        """The update that follows `done` others. It returns its loss without waiting for the device."""

    def validate(self, epoch: float) -> Validation:
        """It must draw no random numbers, so that it can be interrupted and repeated."""

    def progress(self) -> dict[str, float | None]:
        """What else is worth a curve."""

    def state(self) -> list[Tensor]:
        """Every tensor that training changes, beside the network's own."""
