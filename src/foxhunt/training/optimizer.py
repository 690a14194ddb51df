"""AdamW with gradient clipping, accumulation and loss scaling, in a form that a CUDA graph can capture."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from foxhunt.training.config import TrainingConfig

BETAS, EPSILON = (0.9, 0.999), 1e-8
FIRST_LOSS_SCALE, STEPS_TO_DOUBLE_IT = 2.0**14, 1000
# The fused kernel gives each 65,536 weights one block of threads, so a small network is cut finer to fill the GPU.
SMALL_NETWORK, PIECE = 2**19, 2**14


class Optimizer:
    """AdamW whose whole state, the learning rate included, lives on the device and is reset in place."""

    def __init__(self, network: nn.Module, config: TrainingConfig, dtype: torch.dtype = torch.float32) -> None:
        self.weights: list[Tensor] = list(network.parameters())
        self.config, self.scales_loss = config, dtype == torch.float16
        device = self.weights[0].device
        self.first, self.second = ([torch.zeros_like(weight) for weight in self.weights] for _ in range(2))
        self.steps = torch.zeros(len(pieces(self.weights)), device=device)
        self.learning_rate, self.loss_scale = torch.zeros((), device=device), torch.zeros((), device=device)
        self.steady_steps = torch.zeros((), dtype=torch.int32, device=device)
        self.reset()

    def state(self) -> list[Tensor]:
        """The tensors that a checkpoint holds, in its order."""
        return [*self.first, *self.second, self.steps, self.learning_rate, self.loss_scale, self.steady_steps]

    def reset(self) -> None:
        for tensor in self.state():
            tensor.zero_()
        self.learning_rate.fill_(self.config.learning_rate)
        self.loss_scale.fill_(FIRST_LOSS_SCALE)

    def backward(self, loss: Tensor) -> None:
        """Add this loss's gradients to those that have accumulated."""
        (loss * self.loss_scale if self.scales_loss else loss).backward()

    def take_gradients(self) -> list[Tensor]:
        """Return this network's accumulated gradients, and clear them."""
        return taken_gradients(self.weights)

    def step(self, gradients: Sequence[Tensor] | None = None) -> None:
        """Update the weights with the given gradients, or the accumulated ones."""
        fused_step(self.weights, gradients or self.take_gradients(), self.state(), self.config, self.scales_loss)


def taken_gradients(weights: Sequence[Tensor]) -> list[Tensor]:
    """Return the gradients that have accumulated, and clear them."""
    gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    for weight in weights:
        weight.grad = None
    return gradients


@torch.no_grad()
def fused_step(
    weights: Sequence[Tensor],
    gradients: Sequence[Tensor],
    state: Sequence[Tensor],
    config: TrainingConfig,
    scales_loss: bool,
) -> None:
    """Update one network with torch's fused kernel, given its `Optimizer.state`. A step that overflowed is skipped."""
    (*moments, steps, learning_rate, loss_scale, steady_steps), parts = state, pieces(gradients)
    norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(parts)))
    # The fused kernel divides gradients as it reads them, which saves clipping and unscaling a pass each.
    divisor = (norm / config.max_grad_norm).clamp(min=loss_scale if scales_loss else 1)
    overflowed = (~norm.isfinite()).float() if scales_loss else None
    # The kernel is called directly, because torch.optim takes seconds to import the compiler.
    steps += 1
    torch._fused_adamw_(
        pieces(weights),
        parts,
        pieces(moments[: len(weights)]),
        pieces(moments[len(weights) :]),
        [],
        list(steps.unbind()),
        grad_scale=divisor,
        found_inf=overflowed,
        amsgrad=False,
        beta1=BETAS[0],
        beta2=BETAS[1],
        lr=learning_rate,
        weight_decay=config.weight_decay,
        eps=EPSILON,
        maximize=False,
    )
    if overflowed is not None:
        steps -= overflowed
        torch._amp_update_scale_(loss_scale, steady_steps, overflowed, 2.0, 0.5, STEPS_TO_DOUBLE_IT)


def pieces(tensors: Sequence[Tensor]) -> list[Tensor]:
    """A network's tensors as the fused kernel takes them."""
    if tensors[0].is_cuda and sum(map(torch.numel, tensors)) <= SMALL_NETWORK:
        return [piece for tensor in tensors for piece in tensor.view(-1).split(PIECE)]
    return list(tensors)


def scheduled_rate(config: TrainingConfig, done: int, per_epoch: int, decay: float) -> float:
    """The learning rate of the update that follows `done` others. Over the last share `decay`, it falls towards zero.

    Fill an optimizer's `learning_rate` with it before each step. A captured step reads that from the device.
    """
    left = 1 - done / (config.epochs * per_epoch)
    return config.learning_rate * (min(left / decay, 1) if decay else 1)
