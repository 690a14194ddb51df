"""What changes from epoch to epoch: exploration, and a learning rate that follows validation."""

import math

from foxhunt.models.dqn.config import DqnConfig

MOST_CHANGE, SHARPE_SCALE = 3.0, 4.0


def epsilon(config: DqnConfig, epoch: int) -> float:
    return config.epsilon_end + (config.epsilon_start - config.epsilon_end) * 0.5**epoch


def learning_rate_factor(sharpe: float) -> float:
    """Faster while validation pays, and slower while it loses."""
    return MOST_CHANGE ** math.tanh(sharpe / SHARPE_SCALE)
