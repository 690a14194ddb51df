"""The worth G(bar, action) of taking a position. Q(bar, position, action) is that less the cost of getting there."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from foxhunt.gpu.matrices import aligned
from foxhunt.gpu.recompute import recomputed
from foxhunt.models.dqn import dueling, iqn, regimes
from foxhunt.models.dqn.attention import GroupAttention
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.models.dqn.spectral import SpectralLinear
from foxhunt.training.scaling import STEPS_PER_UNIT


class Values(NamedTuple):
    worth: Tensor  # [bars, outcomes, actions]. Without IQN the one outcome is the mean.
    state: Tensor | None  # [bars, positions]: IQL's value function.


def _indifferent(width: int, out: int) -> nn.Linear:
    """All zeros, so that the agent starts flat."""
    layer = nn.Linear(width, aligned(out))
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class QNetwork(nn.Module):
    def __init__(self, config: DqnConfig, features: Mapping[str, str], checkpointing: bool = False) -> None:
        super().__init__()
        self.config, self.checkpointing, self.actions = config, checkpointing, 2 * config.max_position + 1
        self.inputs, last = aligned(len(features) + 2), config.hidden_dims[-1]
        self.attention = GroupAttention(list(features.values()), self.inputs) if config.attention else None
        widths = [self.inputs + (self.attention.width if self.attention else 0), *config.hidden_dims]
        linear = SpectralLinear if config.spectral_norm else nn.Linear
        self.trunk = nn.ModuleList(linear(width, out) for width, out in pairwise(widths))
        self.quantiles = iqn.QuantileEmbedding(last) if config.iqn else None
        self.regimes = regimes.Regimes(list(features)) if config.regime_heads else None
        self.outputs = (regimes.HEADS if self.regimes else 1) * (self.actions + config.dueling)
        self.head = _indifferent(last, self.outputs)
        self.state_head = _indifferent(last, self.actions) if config.iql else None

    def forward(self, codes: Tensor, cost: Tensor, goal: Tensor | None = None, level: Tensor | None = None) -> Values:
        """[bars, features] of int8, and each bar's cost of a side and remaining goal, all in volatilities.

        With no goal or levels given, they are those that the policy acts on.
        """
        if goal is None:
            goal = torch.full_like(cost, self.config.her_goal if self.config.her else 0.0)
        x = torch.cat([codes / STEPS_PER_UNIT, cost[:, None].log1p(), goal[:, None].log1p()], dim=1)
        hidden = recomputed(self.checkpointing, self._hidden, F.pad(x, (0, self.inputs - x.shape[1])))
        if self.quantiles:
            level = iqn.levels(0.5, x.device, self.config.cvar) if level is None else level
            out = self.quantiles(hidden, self.head, level)[..., : self.outputs].float()
        else:
            out = self.head(hidden)[:, None, : self.outputs].float()
        if self.regimes:
            out = (out.unflatten(2, (regimes.HEADS, -1)) * self.regimes(codes)[:, None, :, None]).sum(2)
        state = self.state_head(hidden)[:, : self.actions].float() if self.state_head else None
        return Values(dueling.combined(out) if self.config.dueling else out, state)

    def _hidden(self, x: Tensor) -> Tensor:
        x = torch.cat([x, self.attention(x)], dim=1) if self.attention else x
        for layer in self.trunk:
            x = F.silu(layer(x))
        return x

    def after_update(self) -> None:
        for layer in self.trunk:
            if isinstance(layer, SpectralLinear):
                layer.iterate()
