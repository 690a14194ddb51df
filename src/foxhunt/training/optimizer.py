"""AdamW with gradient clipping, whose whole state lives on the device and can be reset in place."""

import torch
from torch import Tensor, nn

from foxhunt.training.config import TrainingConfig


class Optimizer:
    def __init__(self, network: nn.Module, config: TrainingConfig) -> None:
        self.weights: list[Tensor] = list(network.parameters())
        self.config = config
        device = self.weights[0].device
        self.learning_rate = torch.tensor(config.learning_rate, device=device)
        self.adam = torch.optim.AdamW(
            self.weights,
            self.learning_rate,
            weight_decay=config.weight_decay,
            fused=True,
            capturable=device.type == "cuda",
        )

    def step(self, loss: Tensor) -> None:
        loss.backward()
        norm = nn.utils.get_total_norm([weight.grad for weight in self.weights if weight.grad is not None])
        # The fused kernel divides gradients by this as it reads them, which saves clipping a pass of its own.
        self.adam.grad_scale = (norm / self.config.max_grad_norm).clamp(min=1)  # type: ignore[attr-defined]
        self.adam.step()
        self.adam.zero_grad()

    def reset(self) -> None:
        for state in self.adam.state.values():
            for tensor in state.values():
                tensor.zero_()
