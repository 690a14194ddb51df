"""AdamW for a stack of seeds, each of which is clipped, scaled and skipped on its own."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from foxhunt.gpu.tensor_ops import aligned
from foxhunt.training.config import TrainingConfig
from foxhunt.training.optimizer import (
    BETAS,
    EPSILON,
    FIRST_LOSS_SCALE,
    STEPS_TO_DOUBLE_IT,
    fused_step,
    pieces,
    taken_gradients,
)


class FlatWeights:
    """Moves weights of shape [seeds, ...] into one matrix with a row for each seed, and leaves them as views of it.

    An operation on all of a network's weights is then one kernel.
    """

    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = list(weights)
        self.sizes = [weight[0].numel() for weight in self.weights]
        self.padding = self.weights[0].new_zeros(len(self.weights[0]), 8)
        self.values = self.joined([weight.detach() for weight in self.weights])
        for weight, view in zip(self.weights, self.split(self.values), strict=True):
            weight.data = view

    def joined(self, tensors: Iterable[Tensor]) -> Tensor:
        """One matrix from tensors that have the shapes of the weights. Each is padded, so that the next is aligned."""
        parts = []
        for tensor, size in zip(tensors, self.sizes, strict=True):
            parts.append(tensor.reshape(-1, size))
            if size < aligned(size):
                parts.append(self.padding[:, : aligned(size) - size])
        return torch.cat(parts, dim=1)

    def split(self, matrix: Tensor) -> list[Tensor]:
        """Views of such a matrix, in the shapes of the weights."""
        parts = zip(matrix.split(list(map(aligned, self.sizes)), dim=1), self.sizes, self.weights, strict=True)
        return [part[:, :size].view(weight.shape) for part, size, weight in parts]

    def share(self, place: int, network: nn.Module) -> None:
        """Make the parameters of one seed's own network, which come in the same order, views of its row."""
        for own, weight in zip(network.parameters(), self.weights, strict=True):
            own.data = weight.detach()[place].view(own.shape)


class StackedOptimizer:
    """What `Optimizer` does for one network, for weights that have a leading axis of seeds.

    Build it once the weights are on their device, and before anything is compiled or captured, since it moves them.
    """

    def __init__(self, weights: Iterable[Tensor], config: TrainingConfig, dtype: torch.dtype = torch.float32) -> None:
        self.flat, self.config, self.scales_loss = FlatWeights(weights), config, dtype == torch.float16
        values = self.flat.values
        # A single seed on a GPU uses torch's fused AdamW, which is faster but cannot treat several seeds apart.
        self.is_lone = len(values) == 1 and values.is_cuda
        self.first, self.second = torch.zeros_like(values), torch.zeros_like(values)
        # A checkpoint has the layout of `Optimizer`, which counts the steps of each piece.
        self.steps = values.new_zeros(len(values), len(pieces([weight.detach()[0] for weight in self.flat.weights])))
        self.learning_rate, self.loss_scale = values.new_zeros(len(values)), values.new_zeros(len(values))
        self.steady_steps = values.new_zeros(len(values), dtype=torch.int32)
        self.reset()

    def _state(self) -> list[Tensor]:
        moments = [*self.flat.split(self.first), *self.flat.split(self.second)]
        return [*moments, self.steps, self.learning_rate, self.loss_scale, self.steady_steps]

    def state(self, place: int) -> list[Tensor]:
        """The tensors that one seed's checkpoint holds, in its order."""
        return [tensor[place] for tensor in self._state()]

    def reset(self) -> None:
        for tensor in (self.first, self.second, self.steps, self.steady_steps):
            tensor.zero_()
        self.learning_rate.fill_(self.config.learning_rate)
        self.loss_scale.fill_(FIRST_LOSS_SCALE)

    def backward(self, losses: Tensor) -> None:
        """Add the gradients of each seed's loss to those that have accumulated."""
        (losses * self.loss_scale if self.scales_loss else losses).sum().backward()

    @torch.no_grad()
    def step(self) -> None:
        """Update the weights with the accumulated gradients. In fp16, a seed whose gradient overflowed is skipped."""
        if self.is_lone:
            weights = self.flat.weights
            own, gradients = ([x[0] for x in tensors] for tensors in (weights, taken_gradients(weights)))
            fused_step(own, gradients, self.state(0), self.config, self.scales_loss)
        else:
            self._step_all(self.flat.joined(taken_gradients(self.flat.weights)))

    def _step_all(self, gradient: Tensor) -> None:
        beta1, beta2 = BETAS
        norm, rate = torch.linalg.vector_norm(gradient, dim=1, keepdim=True), self.learning_rate[:, None]
        if self.scales_loss:
            counts = norm.isfinite()
            gradient.div_((norm / self.config.max_grad_norm).maximum(self.loss_scale[:, None])).masked_fill_(~counts, 0)
            self.first.lerp_(gradient, (1 - beta1) * counts)
            self.second.lerp_(gradient.square_(), (1 - beta2) * counts)
            self.steps += counts
            steps, rate = self.steps[:, :1].clamp(min=1), rate * counts
            self._adapt_scale(counts[:, 0])
        else:
            self.first.lerp_(gradient.div_((norm / self.config.max_grad_norm).clamp(min=1)), 1 - beta1)
            self.second.lerp_(gradient.square_(), 1 - beta2)
            steps = self.steps.add_(1)[:, :1]
        spread = torch.div(self.second, _corrected(beta2, steps), out=gradient).sqrt_().add_(EPSILON)
        direction = torch.div(self.first, spread, out=spread).div_(_corrected(beta1, steps))
        self.flat.values.addcmul_(direction.add_(self.flat.values, alpha=self.config.weight_decay), rate, value=-1)

    def _adapt_scale(self, counts: Tensor) -> None:
        """Halve the loss scale after an overflow, and double it after a long stretch without one."""
        self.steady_steps.add_(1).mul_(counts)
        doubles = self.steady_steps == STEPS_TO_DOUBLE_IT
        self.loss_scale.mul_(0.5 + 0.5 * counts + doubles)
        self.steady_steps.mul_(~doubles)


def _corrected(beta: float, steps: Tensor) -> Tensor:
    """Adam's correction 1 - beta**steps, without the cancellation of that form."""
    return (steps * math.log(beta)).expm1_().neg_()
