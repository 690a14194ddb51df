import copy

import numpy as np
import pytest
import torch
from sklearn.metrics import mean_pinball_loss

from benchmarks.shared import random_fold
from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.config import GpuConfig
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.learner import TftLearner
from foxhunt.models.tft.network import QUANTILES, Runs, Tft
from foxhunt.models.tft.scores import quantile_loss
from tests.models import reference_tft
from tests.support import CPU, needs_gpu

SMALL = TftConfig(hidden_dim=16, heads=2, lookback=6, horizon=3, dropout=0, batch_size=8, run_length=4)


def network_and_runs(device="cpu", observed=7):
    torch.manual_seed(0)
    network = Tft(SMALL, static=3, observed=observed, known=5)
    for weight in network.parameters():
        weight.data += 0.1 * torch.randn_like(weight)  # Or the norms' ones and zeros would hide a mix-up.
    shapes = (1, 3), (2, 9, observed + 5), (8, 3, 5)
    return network.to(device), Runs(*(torch.randint(-127, 128, shape, dtype=torch.int8).to(device) for shape in shapes))


def assert_equals_reference(network, runs, quantiles, tolerance):
    reference = copy.deepcopy(network).double()
    expected, direction = reference_tft.forecast(reference, runs), torch.randn_like(quantiles)
    (quantiles * direction).sum().backward()
    (expected * direction).sum().backward()
    assert (quantiles - expected).norm() < tolerance * expected.norm()
    for (name, weight), plain in zip(network.named_parameters(), reference.parameters(), strict=True):
        assert plain.grad.norm() > 0, name
        assert (weight.grad - plain.grad).norm() < 10 * tolerance * plain.grad.norm(), name


def test_equals_the_plain_reference_in_outputs_and_gradients():
    network, runs = network_and_runs()
    assert_equals_reference(network, runs, network(runs).quantiles, 1e-5)


@needs_gpu
@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 2e-2)])
def test_compiled_with_its_kernels_equals_the_plain_reference(precision, tolerance):
    torch.compiler.reset()
    accelerator = Accelerator.of(GpuConfig(device="cuda", precision=precision))
    network, runs = network_and_runs("cuda", observed=70)
    with accelerator.autocast():
        quantiles = accelerator.compile(network)(runs).quantiles
    assert_equals_reference(network, runs, quantiles, tolerance)


def test_quantiles_never_cross_and_attention_never_looks_ahead():
    network, runs = network_and_runs()
    network.output.weight.data *= 100
    forecast = network(runs)
    assert (forecast.quantiles.diff(dim=-1) >= 0).all()
    assert (forecast.attention[:, 0, SMALL.lookback + 1 :] == 0).all()
    torch.testing.assert_close(forecast.attention.sum(-1), torch.ones(8, 3))


def test_the_loss_is_scikit_learns_pinball_loss():
    quantiles, returns = torch.randn(50, 1, 3), torch.randn(50, 1)
    expected = [mean_pinball_loss(returns, quantiles[..., n], alpha=q) for n, q in enumerate(QUANTILES)]
    assert quantile_loss(quantiles, returns).item() == pytest.approx(np.mean(expected), rel=1e-5)


def test_a_window_ends_at_its_own_bar_and_its_label_starts_at_the_next():
    data = random_fold(400, 5)
    learner = TftLearner(SMALL, data.codes.shape, CPU)
    learner.begin(data, seed=0)
    runs, returns = learner.windows.gather(torch.tensor([20]), 2, last_row=399)
    np.testing.assert_array_equal(runs.past[0, :, :5], data.codes[15:22])
    close = data.bars.close
    np.testing.assert_allclose(returns[0], (close[21:24] - close[20]) / np.sqrt([1, 2, 3]), rtol=1e-5)
    assert learner.train_rows.tolist() == [5, 300 - 1 - 3]
