"""The gradient vaccine: an update may not undo what another stretch of the training range asks for."""

from collections.abc import Sequence

import torch
from torch import Tensor

from foxhunt.models.dqn.sizes import Sizes

EVERY = 10
STRETCHES = 4


def held_out(slot: Tensor, draws: Tensor, sizes: Sizes) -> tuple[Tensor, Tensor]:
    """A second batch from one random stretch, and whether each of `slot` lies in it. `draws` is [batch + 1].

    Each collection's episodes are in the order of their rows, so a run of episodes is a stretch of time.
    """
    episodes = sizes.episodes // STRETCHES
    first = draws[0] % (sizes.episodes - episodes + 1)
    offset = slot % sizes.experience // sizes.length - first
    return first * sizes.length + draws[1:] % (episodes * sizes.length), (offset >= 0) & (offset < episodes)


def without_conflict(gradients: Sequence[Tensor], other: Sequence[Tensor]) -> list[Tensor]:
    ours, theirs = (torch.cat([part.flatten() for part in parts]) for parts in (gradients, other))
    opposed = ((ours * theirs).sum() / theirs.square().sum().clamp(min=1e-30)).clamp(max=0)
    parts = (ours - opposed * theirs).split([part.numel() for part in gradients])
    return [part.view_as(like) for part, like in zip(parts, gradients, strict=True)]
