"""Step, validate, keep the best, and stop when nothing improves."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from time import perf_counter

import torch

from foxhunt.errors import InputError
from foxhunt.training.config import TrainingConfig
from foxhunt.training.learner import Learner, Validation

FIRST_VALIDATION = 8


@dataclass(frozen=True)
class Stop:
    """A point at which the loop reads the loss back."""

    step: int
    ends_epoch: bool
    validates: bool


@dataclass(frozen=True)
class Reading:
    step: int
    epoch: float
    seconds: float
    train_loss: float  # The mean since the previous reading.
    validation: Validation | None


def stops(config: TrainingConfig, per_epoch: int) -> Iterator[Stop]:
    early = FIRST_VALIDATION if config.early_validation else math.inf
    for epoch in range(1, config.epochs + 1):
        end = epoch * per_epoch
        while early < end:
            if early % per_epoch:
                yield Stop(int(early), ends_epoch=False, validates=True)
            early *= 2
        yield Stop(end, ends_epoch=True, validates=epoch % config.validation_freq == 0 or epoch == config.epochs)


def fit(
    learner: Learner, per_epoch: int, on_step: Callable[[], None], on_reading: Callable[[Reading], None]
) -> Reading:
    """Leave the learner with its best weights, and return the reading that they gave."""
    started, step, stale = perf_counter(), 0, 0
    best, best_score, best_weights = None, -math.inf, {}
    for stop in stops(learner.config, per_epoch):
        loss = _train(learner, stop.step - step, on_step)
        step = stop.step
        validation = _validate(learner) if stop.validates else None
        reading = Reading(step, step / per_epoch, perf_counter() - started, loss, validation)
        on_reading(reading)
        if validation and validation.score > best_score:
            best, best_score, stale = reading, validation.score, 0
            best_weights = {name: tensor.clone() for name, tensor in learner.network.state_dict().items()}
        elif validation and stop.ends_epoch:
            stale += 1
        if stale == learner.config.patience:
            break
    if best is None:
        raise InputError("No validation gave a finite score. Lower the learning rate.")
    learner.network.load_state_dict(best_weights)
    learner.network.eval()
    return best


def _train(learner: Learner, steps: int, on_step: Callable[[], None]) -> float:
    learner.network.train()
    total = torch.zeros((), device=next(learner.network.parameters()).device)
    for _ in range(steps):
        total += learner.step()
        on_step()
    if not math.isfinite(loss := total.item() / steps):
        raise InputError(f"The training loss became {loss}. Lower the learning rate.")
    return loss


def _validate(learner: Learner) -> Validation:
    learner.network.eval()
    return learner.validate()
