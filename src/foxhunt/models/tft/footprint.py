"""What the TFT asks of memory. The factors are fitted to measured peaks: see `benchmarks/memory.py`."""

import torch

from foxhunt.gpu.accelerator import Accelerator
from foxhunt.gpu.planner import Footprint
from foxhunt.models.tft.config import TftConfig
from foxhunt.models.tft.network import Tft
from foxhunt.models.tft.trader import forecast_run
from foxhunt.models.tft.windows import KNOWN, STATIC
from foxhunt.training.fold_data import Layout
from foxhunt.training.scaling import LEVELS


def footprint(config: TftConfig, layout: Layout, accelerator: Accelerator) -> Footprint:
    features, width = len(layout.features), config.hidden_dim
    with torch.device("meta"):
        weights = sum(map(torch.numel, Tft(config, len(STATIC), features, len(KNOWN)).parameters()))
    variables, positions = features + len(KNOWN), config.lookback + config.horizon
    table = variables * LEVELS * width
    forecasting = forecast_run(config) * positions * width

    def working(micro_batch: int, checkpointing: bool) -> float:
        bars = micro_batch // config.run_length * (config.run_length + config.lookback - 1)
        sequences = micro_batch * positions * width
        activations = (64 if checkpointing else 70) * sequences + 17 * bars * (variables + width)
        step = (activations + max(27 * table, 8.5 * weights)) * accelerator.bulk
        accumulated = 4 * weights * (micro_batch < config.batch_size)
        return 2**27 + 12 * weights + accumulated + 1.05 * step + 98 * forecasting

    data = layout.rows * (features + 8 + 4 * config.horizon)
    return Footprint(config.batch_size, working, data, unit=config.run_length)
