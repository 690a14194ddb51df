"""What changes from epoch to epoch: exploration, and a learning rate that follows validation."""

import math

from foxhunt.models.dqn.config import DqnConfig

QUIET_EPOCHS, MOST_CHANGE, SHARPE_SCALE = 5, 3.0, 4.0


def epsilon(config: DqnConfig, epoch: int) -> float:
    return config.epsilon_end + (config.epsilon_start - config.epsilon_end) * 0.5**epoch


def learning_rate_factor(epochs_done: float, sharpe: float | None) -> float:
    """Faster while validation pays, and slower while it loses."""
    if epochs_done < QUIET_EPOCHS or sharpe is None:
        return 1.0
    return MOST_CHANGE ** math.tanh(sharpe / SHARPE_SCALE)
