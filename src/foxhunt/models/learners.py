"""The table of learners. A new one is a package here, a line below, and a section in `foxhunt.config`."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.planner import Footprint, Plan
from foxhunt.models.dqn import sizes as dqn_sizes
from foxhunt.models.dqn.learner import DqnLearner
from foxhunt.models.dqn.trader import DqnTrader
from foxhunt.models.tft import footprint as tft_sizes
from foxhunt.models.tft.learner import TftLearner
from foxhunt.models.tft.trader import TftTrader
from foxhunt.training.fold_data import Layout
from foxhunt.training.learner import Learner, Trader


class Kind(NamedTuple):
    """Each takes the model's own section of the config first."""

    footprint: Callable[[Any, Layout, Accelerator], Footprint]
    learner: Callable[[Any, Layout, Accelerator, Plan], Learner]
    trader: Callable[[Any, Layout, torch.device, Plan], Trader]


LEARNERS = {
    "dqn": Kind(dqn_sizes.footprint, DqnLearner, DqnTrader),
    "tft": Kind(tft_sizes.footprint, TftLearner, TftTrader),
}
