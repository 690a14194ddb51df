"""Hindsight experience replay (Andrychowicz et al., 2017), with a profit as the goal.

The network is told how much of the goal remains at the sampled entry. Reaching it pays a bonus, and from there on the
value is that of having nothing left to reach. A goal at or below the entry's profit counts as reached already.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from foxhunt.models.dqn.n_step import Path
from foxhunt.models.dqn.replay import Replay

BONUS = 1.0  # In volatilities.


class Pursuit(NamedTuple):
    remaining: Tensor
    bonus: Tensor  # Discounted, if the goal is reached along the path.
    remaining_after: Tensor


def goals(replay: Replay, slot: Tensor, draws: Tensor) -> Tensor:
    """`draws` is [batch, 3], uniform. A relabelled goal is a profit that was in fact reached."""
    config, length = replay.config, replay.sizes.length
    left = length - slot % length
    if config.her == "final":
        source = slot + left - 1
    elif config.her == "future":
        source = slot + (draws[:, 1] * left).long().minimum(left - 1)
    else:  # Anywhere in the first collection's place, which is always filled.
        episode = (draws[:, 1] * replay.sizes.episodes).long().clamp(max=replay.sizes.episodes - 1)
        source = episode * length + (draws[:, 2] * length).long().clamp(max=length - 1)
    return torch.where(draws[:, 0] < config.her_share, replay.read("profit", source), config.her_goal)


def pursue(replay: Replay, slot: Tensor, path: Path, goal: Tensor) -> Pursuit:
    remaining, profit = (goal - replay.read_before("profit", slot)).clamp(min=0), replay.read("profit", path.slots)
    reached = (profit >= goal[:, None]) & (remaining > 0)[:, None]
    still_open = (remaining > 0) & ~reached.any(1)
    return Pursuit(remaining, BONUS * (reached * path.weights).amax(1), still_open * (goal - profit[:, -1]))
