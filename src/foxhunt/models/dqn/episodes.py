"""Many ε-greedy episodes at once. Every tensor is [episodes, length], and rewards are in volatilities."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from foxhunt.models.dqn.market import Market


class Episodes(NamedTuple):
    row: Tensor
    position: Tensor  # Before the action.
    action: Tensor
    reward: Tensor  # Of the bar, after costs.


def before(values: Tensor) -> Tensor:
    """What stood a step earlier. An episode starts flat, with nothing earned."""
    return F.pad(values[:, :-1], (1, 0))


def first_rows(rows: range, episodes: int, length: int, device: torch.device) -> Tensor:
    """Evenly spread with a random shift, so that the episodes cover the range and none leaves it."""
    share = (torch.arange(episodes, device=device) + torch.rand((), device=device).double()) / episodes
    return rows.start + (share * (len(rows) - length + 1)).long()


def play(market: Market, worth: Tensor, first: Tensor, length: int, epsilon: float) -> Episodes:
    """`worth` is G for every row. It does not depend on the position, so no step has to wait for the one before."""
    row = first[:, None] + torch.arange(length, device=first.device)
    rows, choices = row.flatten(), len(market.targets)
    explores = torch.rand(len(rows), 1, device=row.device) < epsilon
    at_random = market.allowed(torch.randint(choices, (len(rows), 1), device=row.device), rows)
    moves = torch.where(explores, at_random, market.best_actions(worth[rows], rows)).view(*row.shape, choices)
    # Each move maps a position to the next. Composing them by doubling gives every path in log(length) passes.
    for shift in (2**n for n in range((length - 1).bit_length())):
        moves = torch.cat([moves[:, :shift], moves[:, shift:].gather(2, moves[:, :-shift])], dim=1)
    action = moves[..., 0]
    held, was = market.targets[action], market.targets[before(action)]
    return Episodes(row, before(action), action, market.gain[row] * held - market.cost[row] * (held - was).abs())
