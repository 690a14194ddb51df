import csv

import pytest
import torch

from benchmarks.shared import random_fold
from foxhunt import InputError
from foxhunt.record import EventLog
from foxhunt.training.config import TrainingConfig
from foxhunt.training.curves import Curves
from foxhunt.training.learner import Validation
from foxhunt.training.loop import fit, stops
from foxhunt.training.optimizer import Optimizer
from foxhunt.workspace import Location


class Counter:
    """A learner whose one weight counts its updates, and which is best after `peak` of them."""

    def __init__(self, peak, loss=1.0, **settings):
        self.config, self.network, self.peak, self.loss = TrainingConfig(**settings), torch.nn.Linear(1, 1), peak, loss
        self.network.bias.data.zero_()

    def step(self):
        self.network.bias.data += 1
        return torch.tensor(self.loss)

    def validate(self):
        distance = abs(self.network.bias.item() - self.peak)
        return Validation(-distance, distance, {})


def test_validation_comes_at_doubling_steps_and_at_each_epochs_end():
    assert [stop.step for stop in stops(TrainingConfig(epochs=3), 32) if stop.validates] == [8, 16, 32, 64, 96]
    assert [stop.step for stop in stops(TrainingConfig(epochs=2), 50) if stop.validates] == [8, 16, 32, 50, 64, 100]


def test_it_stops_early_and_keeps_weights_from_within_the_first_epoch():
    learner, readings = Counter(peak=15, epochs=50, patience=2), []
    assert fit(learner, 100, lambda: None, readings.append).step == 16
    assert (learner.network.bias.item(), readings[-1].step) == (16, 200)


def test_a_validation_that_did_not_run_is_absent(tmp_path):
    events = EventLog(Location.of(tmp_path))
    learner = Counter(peak=99, epochs=3, validation_freq=2, early_validation=False)
    fit(learner, 10, lambda: None, Curves(Location.of(tmp_path), events).add)
    rows = csv.DictReader((tmp_path / "training_losses.csv").read_text().splitlines())
    assert [row["val_loss"] for row in rows] == ["", "79.0", "69.0"]
    assert ["val_loss" in event["metrics"] for event in events.events] == [False, True, True]


def test_a_loss_that_is_not_finite_stops_training():
    with pytest.raises(InputError, match="loss became nan"):
        fit(Counter(peak=1, loss=float("nan")), 10, lambda: None, lambda _: None)


def test_a_range_too_short_for_a_label_is_an_error():
    with pytest.raises(InputError, match="validation range has 10 bars, and the model needs at least 11"):
        random_fold(80, 2).labelled("validation", horizon=10)


def test_the_optimizer_is_adamw_with_clipping():
    ours, plain, x = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4), torch.randn(8, 4)
    plain.load_state_dict(ours.state_dict())
    optimizer, reference = (
        Optimizer(ours, TrainingConfig(learning_rate=0.1)),
        torch.optim.AdamW(plain.parameters(), 0.1),
    )
    for scale in (100, 0.01, 10):
        optimizer.step(scale * ours(x).square().mean())
        (scale * plain(x).square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(plain.parameters(), 1.0)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours.weight, plain.weight)
