"""How good quantile forecasts are."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from foxhunt.arrays import Array
from foxhunt.models.tft.network import QUANTILES


def quantile_loss(quantiles: Tensor, returns: Tensor) -> Tensor:
    """The mean pinball loss."""
    errors = (returns[..., None] - quantiles).unbind(-1)
    return torch.stack([torch.maximum(q * e, (q - 1) * e) for q, e in zip(QUANTILES, errors, strict=True)]).mean()


def constant_quantiles(returns: Array) -> Tensor:
    """[horizon, 3]: the forecast of someone who knows only the training range's distribution."""
    return torch.from_numpy(np.quantile(returns, QUANTILES, axis=0).T.astype(np.float32))


def forecast_scores(quantiles: Tensor, returns: Tensor, constant: Tensor) -> dict[str, Any]:
    loss, plain = quantile_loss(quantiles, returns).item(), quantile_loss(constant, returns).item()
    inside = (quantiles[..., 0] <= returns) & (returns <= quantiles[..., -1])
    return {
        "quantile_loss": loss,
        "skill": 1 - loss / plain if plain else None,
        "coverage": inside.float().mean().item(),
    }
