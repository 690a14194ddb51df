"""A seed in a stack against the same seed alone. They run on the GPU, with CUDA graphs, where there is one."""

import os
import signal
from dataclasses import replace

import pytest
import torch

from foxhunt.config import load_config
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.config import GpuConfig
from foxhunt.gpu.monitor import Monitor
from foxhunt.gpu.planner import Plan
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.learner import DqnLearner
from foxhunt.models.dqn.replay import Priorities
from foxhunt.models.dqn.sizes import footprint
from foxhunt.runs.fitting import Fitter, suited
from foxhunt.storage.run_folder import Job
from foxhunt.storage.workspace import Location
from foxhunt.training.checkpoint import Checkpoint
from foxhunt.training.config import TrainingConfig
from foxhunt.training.fold_data import Layout
from foxhunt.training.loop import Diverged, Loop, Records
from foxhunt.training.optimizer import scheduled_rate
from foxhunt.training.stacked_optimizer import StackedOptimizer
from foxhunt.training.synthetic import layout_of, random_fold, random_portfolio
from tests.support import CPU

ACCELERATOR = Accelerator.of(GpuConfig(compile=False, precision="fp32"))
DEVICE = ACCELERATOR.device
# Sampling is even, since a priority that rounds the other way would change which entries are drawn.
CONFIG = DqnConfig(hidden_dims=[12], batch_size=256, episode_length=16, bars_per_epoch=1024, patience=2)
EVEN = CONFIG.model_copy(update={"priority_alpha": 0})
SEEDS = [5, 6, 7]


def stack_of(config, data, seeds, parts=1):
    layout = layout_of(data)
    plan = replace(Plan.of(footprint(config, layout, ACCELERATOR), parts), seeds=seeds)
    return DqnLearner(config, layout, ACCELERATOR, plan)


def outcomes(stack, data, seeds, records=None, on_step=lambda step: None):
    """Each seed's curves and best weights."""
    records = records or dict.fromkeys(range(len(seeds)), Records())
    ended = Loop(stack, stack.begin_all(data, seeds), Monitor(DEVICE, "stack"), records, on_step).fit()
    for place, progress in ended.items():
        if not isinstance(progress, Diverged):
            curves = [{k: v for k, v in row.items() if v is not None and k != "seconds"} for row in progress.readings]
            weights = {name: own.clone() for name, own in stack.members[place].trader.network.state_dict().items()}
            ended[place] = curves, weights
    return ended


@pytest.mark.parametrize("data", [random_fold(800, 6), random_portfolio([500, 300], 6)], ids=["single", "pooled"])
def test_a_seed_learns_in_a_stack_what_it_learns_alone(data):
    together, alone = outcomes(stack_of(EVEN, data, 3, parts=2), data, SEEDS), stack_of(EVEN, data, 1)
    for place, seed in enumerate(SEEDS):
        torch.testing.assert_close(together[place], outcomes(alone, data, [seed])[0], rtol=1e-3, atol=1e-4)
    assert len({curves[0]["train_loss"] for curves, _ in together.values()}) == 3


def test_a_seed_that_diverges_changes_no_bit_of_the_others():
    data = random_fold(800, 6)
    stack = stack_of(CONFIG, data, 3)
    expected, poisoned = outcomes(stack, data, SEEDS), stack.members[1].trader.network.head.weight.data
    found = outcomes(stack, data, SEEDS, on_step=lambda step: step == 2 and poisoned.fill_(torch.nan))
    assert isinstance(found.pop(1), Diverged)
    torch.testing.assert_close(found, {place: expected[place] for place in (0, 2)}, rtol=0, atol=0)


def test_seeds_resume_to_the_same_bits_from_checkpoints_of_different_updates(tmp_path):
    data = random_portfolio([500, 300], 6)
    stack, seeds = stack_of(CONFIG, data, 4), [*SEEDS, 8]
    expected = outcomes(stack, data, seeds)
    ends = sorted(curves[-1]["step"] for curves, _ in expected.values())
    assert ends[0] + 1 < ends[-1], "one seed must stop early while another goes on"
    records = {place: Records(Checkpoint(Location.of(tmp_path / str(place)), "key", 1e9)) for place in range(4)}

    def stop(places, at):
        own = {place: records[place] for place in places}
        with pytest.raises(SystemExit, match="143"):
            outcomes(stack, data, seeds, own, lambda step: step == at and os.kill(os.getpid(), signal.SIGTERM))

    for places, at in [((0, 1, 2, 3), 3), ((1, 2), 6), ((2,), 8)]:
        stop(places, at)
    stop(range(4), ends[0] + 1)
    seen = []
    torch.testing.assert_close(outcomes(stack, data, seeds, records, seen.append), expected, rtol=0, atol=0)
    assert seen[0] == ends[0] + 2


@pytest.mark.parametrize("seeds", [1, 2])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_each_seed_gets_its_own_adamw_with_clipping(dtype, seeds):
    torch.manual_seed(0)
    weights = [torch.randn(seeds, *shape, device=DEVICE, requires_grad=True) for shape in ((3, 5), (3,))]
    plain = [[weight[seed].detach().clone().requires_grad_() for weight in weights] for seed in range(seeds)]
    optimizer = StackedOptimizer(weights, TrainingConfig(learning_rate=0.1), dtype)
    optimizer.is_lone = seeds == 1  # The path of a lone seed on a GPU runs on the CPU too.
    references, scales = [torch.optim.AdamW(own, 0.1) for own in plain], torch.ones(seeds, device=DEVICE)

    def step():
        optimizer.backward(scales * sum((weight - 1).square().flatten(1).sum(1) for weight in weights))
        optimizer.step()
        return scales

    captured = ACCELERATOR.capture(step)
    optimizer.reset()
    for weight, *own in zip(weights, *plain, strict=True):
        weight.data.copy_(torch.stack(own).detach())
    overflow = torch.inf if dtype == torch.float16 else 1
    for pair in [(overflow, 0.01), (0.01, 100), (overflow, 1), (10, 0.001)]:
        scales.copy_(torch.tensor(pair[:seeds]))
        captured()
        for scale, own, reference in zip(pair[:seeds], plain, references, strict=True):
            if scale < torch.inf:  # A step that overflows is skipped, and that seed's loss scale is halved.
                (scale * sum((weight - 1).square().sum() for weight in own)).backward()
                torch.nn.utils.clip_grad_norm_(own, 1.0)
                reference.step()
                reference.zero_grad()
    torch.testing.assert_close(weights, [torch.stack(own) for own in zip(*plain, strict=True)])
    if dtype == torch.float16:
        optimizer.steady_steps[-1] = 999
        captured()
        assert optimizer.loss_scale.tolist() == ([2**12, 2**15] if seeds == 2 else [2**13])


def test_the_learning_rate_falls_over_the_last_share_of_the_updates():
    config = TrainingConfig(epochs=2, learning_rate=1)
    assert [scheduled_rate(config, done, 4, 0.5) for done in range(8)] == [1, 1, 1, 1, 1, 0.75, 0.5, 0.25]
    assert scheduled_rate(config, 7, 4, 0) == 1


@pytest.mark.parametrize("batch", [1, 100])
def test_each_seed_draws_from_its_own_priorities(batch):
    priorities, draws = Priorities(600, DEVICE, seeds=2, batch=batch), torch.randint(2**62, (2, 50), device=DEVICE)
    slots = torch.randperm(1536, device=DEVICE)[:200]
    priorities.write(slots, torch.randint(1, 9999, (200,), dtype=torch.int32, device=DEVICE))
    priorities.recount(slots)
    drawn, _ = priorities.sample(draws, priorities.running_sums())
    for seed, own in enumerate(priorities.slots.view(2, 768)):
        expected = (own.cumsum(0) <= draws[seed, :, None] % own.sum()).sum(1)
        assert torch.equal(drawn.view(2, 50)[seed], 768 * seed + expected)


def test_after_running_out_of_memory_fewer_seeds_train_at_once(caplog):
    data, settings = random_fold(800, 6), {"dqn": EVEN.model_dump(exclude_unset=True) | {"epochs": 1}, "seeds": 5}
    config, jobs = load_config(settings=settings), [Job("dqn", 0, seed) for seed in range(5)]

    def weights(failures):
        fitter, found, widths = Fitter("dqn", config, layout_of(data), CPU, 5), {}, []

        def finish(job, trader, progress):
            widths.append(fitter.plan.seeds)
            if len(widths) in failures:
                raise MemoryError
            found[job.seed] = trader.network.trunk[0].weight.detach().clone()

        fitter.fit_jobs(data, jobs, lambda job: Records(), finish)
        return found, widths

    (expected, whole), (found, widths) = weights([]), weights([2])
    assert (whole, widths, caplog.text.count("Stepping down")) == ([5] * 5, [5, 5, 3, 3, 3, 3], 1)
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("setting", "bars", "compiles"), [("auto", 180_000, False), ("auto", 4_000_000, True), (True, 1000, True)]
)
def test_only_a_long_training_is_compiled_unless_the_user_says_so(setting, bars, compiles):
    config, able = load_config("production", settings={"gpu.compile": setting}), replace(CPU, compiles=True)
    assert suited(able, config, "dqn", Layout(10**8, 10**8, bars, {})).compiles == compiles
