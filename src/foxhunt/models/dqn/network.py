"""The worth G(bar, action) of taking a position. Q(bar, position, action) is that less the cost of getting there."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from foxhunt.gpu.matrices import aligned
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.training.scaling import STEPS_PER_UNIT


class QNetwork(nn.Module):
    def __init__(self, config: DqnConfig, features: int, actions: int) -> None:
        super().__init__()
        self.actions = actions
        widths = [aligned(features + 1), *config.hidden_dims]
        self.trunk = nn.ModuleList(nn.Linear(width, out) for width, out in pairwise(widths))
        self.head = nn.Linear(widths[-1], aligned(actions))
        # It starts indifferent, and so flat.
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)

    def forward(self, codes: Tensor, cost: Tensor) -> Tensor:
        """[bars, features] of int8, and each bar's cost of a side, to [bars, actions], in volatilities."""
        x = torch.cat([codes / STEPS_PER_UNIT, cost[:, None].log1p()], dim=1)
        x = F.pad(x, (0, aligned(x.shape[1]) - x.shape[1]))
        for layer in self.trunk:
            x = F.silu(layer(x))
        return self.head(x)[:, : self.actions].float()
