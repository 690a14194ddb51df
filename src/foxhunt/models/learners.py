"""The table of learners. A new one is a package here, a line below, and a section in `foxhunt.config`."""

from collections.abc import Callable
from typing import Any

from foxhunt.gpu.accelerator import Accelerator
from foxhunt.models.dqn.learner import DqnLearner
from foxhunt.models.tft.learner import TftLearner
from foxhunt.training.learner import Learner

# Each takes its config, the shape (rows, features) of the largest fold, and the accelerator.
LEARNERS: dict[str, Callable[[Any, tuple[int, int], Accelerator], Learner]] = {"dqn": DqnLearner, "tft": TftLearner}
