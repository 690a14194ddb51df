"""A head for each regime, mixed by how far the market is in it, and TD errors scaled to each regime's own size."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from foxhunt.features.families.regimes import REGIME_FEATURES
from foxhunt.training.scaling import STEPS_PER_UNIT, Scaling

HEADS = len(REGIME_FEATURES)
MEMORY = 0.98


class Regimes(nn.Module):
    def __init__(self, features: Sequence[str]) -> None:
        super().__init__()
        self.columns = [features.index(name) for name in REGIME_FEATURES]
        self.mean, self.deviation = nn.Buffer(torch.ones(HEADS) / HEADS), nn.Buffer(torch.zeros(HEADS))
        self.usual_error = nn.Buffer(torch.ones(HEADS))

    def fit(self, scaling: Scaling) -> None:
        self.mean.copy_(torch.tensor([scaling.mean[n] for n in self.columns]))
        self.deviation.copy_(torch.tensor([scaling.deviation[n] for n in self.columns]))

    def forward(self, codes: Tensor) -> Tensor:
        """[batch, heads], summing to one: the regime features, with their scaling undone."""
        scaled = torch.stack([codes[:, column] for column in self.columns], dim=1) / STEPS_PER_UNIT
        shares = (scaled * self.deviation + self.mean).clamp(min=1e-4)
        return shares / shares.sum(1, keepdim=True)

    def error_scale(self, shares: Tensor) -> Tensor:
        """[batch]. With it, a regime whose errors are large does not drown the others."""
        return self.usual_error.mean() / (shares * self.usual_error).sum(1).clamp(min=1e-6)

    def observe(self, shares: Tensor, weight: Tensor, error: Tensor) -> None:
        counted = shares * weight[:, None]
        self.usual_error.lerp_((counted * error[:, None]).sum(0) / counted.sum(0).clamp(min=1e-12), 1 - MEMORY)
