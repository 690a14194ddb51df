"""Variable selection, for all variables at once.

The paper embeds each scalar linearly, passes it through a gated residual network of its own, and sums the results
with weights that another such network draws from all the embeddings. Three things make that cheap, and none changes
what is computed:

- The per-variable networks are batched matrix products.
- An embedding is rank one, so it folds into whichever layer reads it.
- An input is one of 256 levels, so each network runs on the levels, and a bar only looks its result up.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from foxhunt.gpu.matrices import aligned
from foxhunt.models.tft.layers import GateAddNorm
from foxhunt.models.tft.mixing import mix
from foxhunt.training.scaling import LEVELS, STEPS_PER_UNIT


def _uniform(*shape: int, fan_in: int) -> nn.Parameter:
    """As `nn.Linear` starts."""
    return nn.Parameter(torch.empty(shape).uniform_(-(fan_in**-0.5), fan_in**-0.5))


class PerVariable(nn.Module):
    """A linear layer for each variable."""

    def __init__(self, variables: int, width: int, out: int, fan_in: int | None = None) -> None:
        super().__init__()
        self.weight = _uniform(variables, width, out, fan_in=fan_in or width)
        self.bias = _uniform(variables, 1, out, fan_in=fan_in or width)

    def forward(self, x: Tensor) -> Tensor:
        return torch.bmm(x, self.weight) + self.bias

    def folded(self, embedding: Tensor) -> tuple[Tensor, Tensor]:
        """This layer after the embedding, as one slope and one offset, each [variables, 1, out]."""
        slope, offset = torch.bmm(embedding, self.weight).float().split(1, dim=1)
        return slope, offset + self.bias


class VariableSelection(nn.Module):
    def __init__(self, variables: int, width: int, dropout: float, context: bool = True) -> None:
        super().__init__()
        self.embedding = _uniform(variables, 2, width, fan_in=1)  # A slope and an offset.
        self.first = PerVariable(variables, width, width)
        self.second = PerVariable(variables, width, width)
        self.gate = PerVariable(variables, width, 2 * width)
        self.dropout = nn.Dropout(dropout)
        self.norm_weight = nn.Parameter(torch.ones(variables, 1, width))
        self.norm_bias = nn.Parameter(torch.zeros(variables, 1, width))

        # The first layer and the skip of the weighing network read the flattened embeddings, side by side.
        self.flat = PerVariable(variables, width, aligned(width + variables), fan_in=variables * width)
        self.context = nn.Linear(width, width, bias=False) if context else None
        self.weigh_second = nn.Linear(width, width)
        self.weigh_out = GateAddNorm(width, variables, dropout)

    def table(self) -> Tensor:
        """[variables, levels, width]: what each variable's network gives at each level."""
        level = (torch.arange(LEVELS, device=self.embedding.device)[:, None] - LEVELS // 2) / STEPS_PER_UNIT
        slope, offset = self.first.folded(self.embedding)
        hidden = self.dropout(self.second(F.elu(level * slope + offset)))
        embedded = level * self.embedding[:, :1] + self.embedding[:, 1:]
        summed = F.glu(self.gate(hidden)) + embedded
        return F.layer_norm(summed, summed.shape[-1:]) * self.norm_weight + self.norm_bias

    def weights(self, codes: Tensor, context: Tensor | None) -> Tensor:
        """[rows, variables], summing to one."""
        slope, offset = self.flat.folded(self.embedding)
        flat = (codes / STEPS_PER_UNIT) @ slope[:, 0] + offset.sum(0)
        variables, _, width = self.embedding.shape
        hidden, skip = flat[:, :width], flat[:, width : width + variables]
        if self.context is not None:
            hidden = hidden + self.context(context)
        return self.weigh_out(self.weigh_second(F.elu(hidden)), skip).softmax(-1)

    def forward(self, codes: Tensor, context: Tensor | None = None) -> Tensor:
        """[..., variables] of int8 to [..., width]."""
        rows = codes.flatten(0, -2)
        return mix(self.table(), rows, self.weights(rows, context)).unflatten(0, codes.shape[:-1])
