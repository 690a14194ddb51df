"""Self-attention among the feature families, each of which is one token."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

WIDTH = 16


class GroupAttention(nn.Module):
    def __init__(self, families: Sequence[str], inputs: int) -> None:
        """`families` names that of each feature, which are the first of the `inputs`."""
        super().__init__()
        groups = list(dict.fromkeys(families))
        member = torch.tensor([[n < len(families) and families[n] == group for n in range(inputs)] for group in groups])
        self.width = len(groups) * WIDTH
        self.mask = nn.Buffer(member.repeat_interleave(WIDTH, 0).float(), persistent=False)
        self.embed = nn.Linear(inputs, self.width)
        self.embed.weight.data *= self.mask * (inputs / self.mask.sum(1, keepdim=True)).sqrt()
        self.project = nn.Linear(WIDTH, 3 * WIDTH)

    def tokens(self, x: Tensor) -> Tensor:
        """[batch, groups, width]. One masked product embeds every family from its own features alone."""
        return nn.functional.linear(x, self.embed.weight * self.mask, self.embed.bias).unflatten(1, (-1, WIDTH))

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.tokens(x)
        query, key, value = self.project(tokens).chunk(3, dim=-1)
        weights = (query @ key.transpose(1, 2) * WIDTH**-0.5).softmax(-1)
        return (tokens + weights @ value).flatten(1)
