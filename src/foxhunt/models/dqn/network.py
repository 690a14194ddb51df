"""The default Q-network: a multilayer perceptron from one bar's inputs to a value for each action.

The outputs are Q-values before trading costs, so they do not depend on the position that is held. The Q-value of
moving from one position to another is the output for the new position minus the cost of the trade.
"""

import copy
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from foxhunt.gpu.tensor_ops import aligned, compute_type, recomputed
from foxhunt.models.dqn.config import DqnConfig
from foxhunt.training.scaling import STEPS_PER_UNIT


def input_width(features: int) -> int:
    """The width of the first layer's input: the features, the cost, a place for a profit goal, and padding."""
    return aligned(features + 2)


def zero_head(width: int, outputs: int) -> nn.Linear:
    """An output layer whose weights start at zero, so that an untrained agent stays flat."""
    layer = nn.Linear(width, aligned(outputs))
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class QNetwork(nn.Module):
    """Estimates the discounted P&L of each target position, in volatilities."""

    def __init__(self, config: DqnConfig, features: int, checkpointing: bool = False) -> None:
        super().__init__()
        self.checkpointing, self.inputs, self.actions = checkpointing, input_width(features), config.actions
        self.trunk = nn.ModuleList(nn.Linear(width, out) for width, out in pairwise([self.inputs, *config.hidden_dims]))
        self.head = zero_head(config.hidden_dims[-1], self.actions)

    def forward(self, codes: Tensor, cost: Tensor) -> Tensor:
        """Map int8 codes [bars, features] and each bar's cost of a side to Q-values [bars, actions]."""
        return self.values(self.encode(codes, cost))

    def encode(self, codes: Tensor, cost: Tensor) -> Tensor:
        """The first layer's input."""
        inputs = F.pad(codes, (0, self.inputs - codes.shape[1])).to(compute_type(codes.device)).div_(STEPS_PER_UNIT)
        inputs[:, codes.shape[1]] = cost.log1p()
        return inputs

    def values(self, inputs: Tensor) -> Tensor:
        """The Q-values for what `encode` gave."""
        return self.head(recomputed(self.checkpointing, self._hidden, inputs))[:, : self.actions].float()

    def _hidden(self, x: Tensor) -> Tensor:
        for layer in self.trunk:
            x = F.silu(layer(x))
        return x


class StackedLinear(nn.Linear):
    """A linear layer for each of several seeds. The rows of its input are those of one seed after another."""

    def __init__(self, like: nn.Module, seeds: int) -> None:
        nn.Module.__init__(self)
        self.weight, self.bias = (nn.Parameter(own.new_zeros(seeds, *own.shape)) for own in like.parameters())

    def forward(self, input: Tensor) -> Tensor:
        if len(self.weight) == 1 and input.is_cuda:  # On a GPU, a batch of one product is slower than a plain one.
            return F.linear(input, self.weight.squeeze(0), self.bias.squeeze(0))
        by_seed = input.unflatten(0, (len(self.weight), -1))
        return torch.baddbmm(self.bias[:, None], by_seed, self.weight.mT).flatten(0, 1)


def stacked(network: QNetwork, seeds: int) -> QNetwork:
    """A network of the same shape whose weights have a leading axis of seeds, and are zero."""
    stack = copy.deepcopy(network)
    stack.trunk = nn.ModuleList(StackedLinear(layer, seeds) for layer in network.trunk)
    stack.head = StackedLinear(network.head, seeds)
    return stack
