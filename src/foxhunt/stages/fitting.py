"""One learner within the memory that there is, fitted to job after job."""

import logging
from collections.abc import Callable
from typing import TypeVar

from foxhunt.config import Config
from foxhunt.gpu import memory
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.planner import plan_memory
from foxhunt.models.learners import LEARNERS
from foxhunt.training.fold_data import Layout
from foxhunt.training.learner import Learner

log = logging.getLogger(__name__)
T = TypeVar("T")
STEP_DOWN = 0.9


class Fitter:
    def __init__(self, model: str, config: Config, layout: Layout, accelerator: Accelerator) -> None:
        self.model, self.config, self.layout, self.accelerator = model, config, layout, accelerator
        self.need = LEARNERS[model].footprint(getattr(config, model), layout, accelerator)
        self.learner: Learner | None = None
        self._plan(memory.budget(accelerator.device, config.gpu.memory_limit))

    def _plan(self, budget: float) -> None:
        self.plan = plan_memory(
            self.need, budget, self.config.gpu.checkpointing, self.accelerator.device.type == "cuda"
        )
        log.info("Plan for %s: %s of %.2f", self.model, self.plan, budget / memory.GIB)
        if self.plan.replay < self.need.replay:
            log.warning(
                "The replay is lowered from %s to %s entries to fit in memory, which changes what is learned.",
                f"{self.need.replay:,}",
                f"{self.plan.replay:,}",
            )

    def attempt(self, work: Callable[[Learner], T]) -> T:
        """If memory runs out all the same, step down to a smaller plan and do the work again."""
        while True:
            try:
                if self.learner is None:
                    section = getattr(self.config, self.model)
                    self.learner = LEARNERS[self.model].learner(section, self.layout, self.accelerator, self.plan)
                return work(self.learner)
            except (RuntimeError, MemoryError) as error:
                if not memory.is_out_of_memory(error):
                    raise
            # Outside the handler, whose traceback would keep the tensors alive.
            log.warning("%s ran out of memory with: %s. Stepping down.", self.model, self.plan)
            self.close()
            self._plan(self.plan.peak * STEP_DOWN)

    def close(self) -> None:
        self.learner = None
        self.accelerator.forget()
