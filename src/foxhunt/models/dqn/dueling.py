"""The dueling head (Wang et al., 2016)."""

from torch import Tensor


def combined(outputs: Tensor) -> Tensor:
    """[..., 1 + actions], a value and then advantages, to [..., actions], whose mean is the value."""
    value, advantage = outputs[..., :1], outputs[..., 1:]
    return value + advantage - advantage.mean(-1, keepdim=True)
