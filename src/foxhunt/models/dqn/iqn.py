"""The implicit quantile head (Dabney et al., 2018), and acting on the worst outcomes."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

QUANTILES, COSINES = 16, 32


def levels(shift: Tensor | float, device: torch.device, upto: float = 1.0) -> Tensor:
    """One level in each of equal parts of (0, upto). The mean of the quantiles there is the CVaR at `upto`."""
    return (torch.arange(QUANTILES, device=device) + shift) * (upto / QUANTILES)


class QuantileEmbedding(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = nn.Linear(COSINES, width)

    def forward(self, hidden: Tensor, head: nn.Linear, level: Tensor) -> Tensor:
        """[batch, levels, outputs]. A batch shares its levels, so their embedding folds into the head's weights."""
        embedding = F.relu(self.layer(torch.cos(math.pi * level[:, None] * torch.arange(COSINES, device=level.device))))
        folded = (embedding[:, None] * head.weight).flatten(0, 1)
        return F.linear(hidden, folded).unflatten(1, (len(level), -1)) + head.bias


def quantile_error(predicted: Tensor, wanted: Tensor, level: Tensor) -> Tensor:
    """[batch] from [batch, levels, actions] and samples [batch, outcomes, actions].

    It is the plain pinball loss. Huber's, with rewards of size 1, would pull the quantiles towards the mean.
    """
    error = wanted[:, None] - predicted[:, :, None]
    return (error * (level[:, None, None] - (error < 0).float())).mean((1, 2, 3))
