"""Spectral normalisation (Miyato et al., 2018), with the power iteration kept out of the forward pass."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

FIRST_ITERATIONS = 30


class SpectralLinear(nn.Linear):
    def __init__(self, width: int, out: int) -> None:
        super().__init__(width, out)
        self.left, self.right = nn.Buffer(F.normalize(torch.randn(out), dim=0)), nn.Buffer(torch.zeros(width))
        for _ in range(FIRST_ITERATIONS):
            self.iterate()

    @torch.no_grad()
    def iterate(self) -> None:
        """Once after each update is enough, since the weights move slowly."""
        self.right.copy_(F.normalize((self.left[:, None] * self.weight).sum(0), dim=0))
        self.left.copy_(F.normalize((self.weight * self.right).sum(1), dim=0))

    def normalised(self) -> Tensor:
        return self.weight / (self.left[:, None] * self.weight * self.right).sum()

    def forward(self, input: Tensor) -> Tensor:
        return F.linear(input, self.normalised(), self.bias)
