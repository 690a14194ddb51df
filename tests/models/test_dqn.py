import numpy as np
import torch

from benchmarks.shared import random_fold
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.learner import DqnLearner
from foxhunt.models.dqn.replay import Priorities
from tests.support import CPU


def begun():
    data = random_fold(800, 4)
    learner = DqnLearner(DqnConfig(hidden_dims=[8], batch_size=64, tau=0.25), data.codes.shape, CPU)
    learner.begin(data, seed=0)
    return learner, data


def test_slots_are_drawn_in_proportion_to_their_priority():
    torch.manual_seed(0)
    replay, slots = Priorities(1000, CPU.device), torch.tensor([254, 255, 256, 257, 255])
    replay.reset(range(254, 258))
    replay.update(slots, torch.tensor([1.0, 2, 3, 4, 2]))
    drawn, priority = replay.sample(torch.randint(2**62, (20_000,)), replay.blocks.cumsum(0))
    assert torch.equal(priority, drawn - 253.0)
    np.testing.assert_allclose(drawn.bincount()[254:] / 20_000, [0.1, 0.2, 0.3, 0.4], atol=0.01)


def test_the_error_is_that_of_double_dqn():
    learner, data = begun()
    for weight in [*learner.network.parameters(), *learner.target.parameters()]:
        weight.data.normal_()
    t, sides, bars = 17, [0, 1, -1], data.bars
    now, online, target = (
        network(torch.tensor(data.codes[[row]]), torch.tensor([0.17]))[0].tolist()
        for network, row in [(learner.network, t), (learner.network, t + 1), (learner.target, t + 1)]
    )
    errors = []
    for action, side in enumerate(sides):
        best = max(range(3), key=lambda a: online[a] - 0.17 * abs(sides[a] - side))
        wanted = side * (bars.open[t + 2] - bars.open[t + 1]) + 0.9 * (target[best] - 0.17 * abs(sides[best] - side))
        errors.append((now[action] - wanted) ** 2)
    np.testing.assert_allclose(learner._squared_error(torch.tensor([t])).item(), np.mean(errors), rtol=1e-4)


def test_the_target_trails_the_network_and_replay_stays_inside_the_training_range():
    learner, data = begun()
    before = learner.target.head.weight.clone()
    learner.step()
    torch.testing.assert_close(learner.target.head.weight, 0.75 * before + 0.25 * learner.network.head.weight)
    assert learner.replay.slots.nonzero().max() + 2 == data.fold.train[-1]
    assert len(learner.replay.slots.unique()) > 10
