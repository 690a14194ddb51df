from typing import Annotated

from pydantic import Field

from foxhunt.training.config import TrainingConfig


class DqnConfig(TrainingConfig):
    batch_size: int = Field(8192, ge=1)
    """Transitions in one update."""
    hidden_dims: list[Annotated[int, Field(ge=1, le=8192)]] = Field([512, 256, 256], min_length=1)
    """The width of each layer of the trunk."""
    gamma: float = Field(0.9, ge=0, lt=1)
    """The discount a bar."""
    tau: float = Field(0.1, gt=0, le=1)
    """How far the target network moves towards the learning one after each update."""
    priority_alpha: float = Field(0.5, ge=0, le=1)
    """A transition is sampled in proportion to this power of its error. 0 samples evenly."""
    priority_beta: float = Field(1.0, ge=0, le=1)
    """How much of the bias of that sampling is corrected."""
