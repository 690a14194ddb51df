"""What tuning searches: a pair is a range on a log scale, and a list holds the choices.

Batch, episodes and replay are left to their automatic sizes. The TFT's horizon defines its loss, so it stays too.
Whatever is compiled into a step has few choices, since each new one costs a compilation.
"""

from collections.abc import Callable
from typing import Any

from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.tft.config import TftConfig

Space = dict[str, tuple[float, float] | list[Any]]


def dqn_space(config: DqnConfig) -> Space:
    widths = {tuple(min(max(int(n * by), 1), 8192) for n in config.hidden_dims) for by in (0.5, 1, 2)}
    return {
        "learning_rate": (1e-4, 1e-2),
        "weight_decay": (1e-3, 1.0),
        "gamma": [0.5, 0.8, 0.9, 0.95, 0.99],
        "tau": [0.01, 0.03, 0.1, 0.3],
        "hidden_dims": [list(dims) for dims in sorted(widths)],
    }


def tft_space(config: TftConfig) -> Space:
    widths = (config.hidden_dim // 2, config.hidden_dim, config.hidden_dim * 2)
    return {
        "learning_rate": (3e-4, 3e-2),
        "weight_decay": (1e-3, 1.0),
        "dropout": [0.0, 0.1, 0.3],
        "hidden_dim": [width for width in widths if 4 <= width <= 1024 and width % config.heads == 0],
    }


SPACES: dict[str, Callable[[Any], Space]] = {"dqn": dqn_space, "tft": tft_space}
