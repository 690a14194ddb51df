import pytest
import torch

from benchmarks.shared import random_fold
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.config import GpuConfig
from foxhunt.gpu.graphs import CapturedStep
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.learners import LEARNERS
from foxhunt.models.tft.config import TftConfig
from tests.support import needs_gpu

pytestmark = needs_gpu
CONFIGS = {
    "dqn": DqnConfig(hidden_dims=[64, 32], batch_size=512),
    "tft": TftConfig(hidden_dim=32, lookback=12, horizon=4, batch_size=64),
}


def trained(learner, data, steps=20):
    learner.begin(data, seed=3)
    learner.network.train()
    losses = torch.stack([learner.step().clone() for _ in range(steps)])
    return losses, torch.cat([weight.detach().flatten() for weight in learner.network.parameters()])


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("model", CONFIGS)
def test_replay_equals_eager_execution_and_serves_every_fold(model, compiled):
    torch.compiler.reset()
    first, second = random_fold(4000, 20, seed=1), random_fold(3000, 20, seed=2)
    captured, eager = (
        LEARNERS[model](CONFIGS[model], (4000, 20), Accelerator.of(GpuConfig(compile=compiled, graphs=graphs)))
        for graphs in (True, False)
    )
    graph = captured.step
    assert isinstance(graph, CapturedStep)
    expected = trained(eager, second)
    with torch.compiler.set_stance("fail_on_recompile"):
        trained(captured, first)
        captured.network.eval()
        captured.validate()
        captured.decide()
        replayed = trained(captured, second)
        trained(eager, first)
    assert captured.step is graph
    torch.testing.assert_close(replayed, expected, rtol=0, atol=0)
