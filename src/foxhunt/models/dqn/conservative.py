"""Distrust of actions that the replay does not hold: CQL (Kumar et al., 2020) and IQL (Kostrikov et al., 2021)."""

from torch import Tensor


def cql_penalty(q: Tensor, action: Tensor) -> Tensor:
    """[batch] from Q [batch, actions]. It pushes every action down, and the one that was taken up."""
    return q.logsumexp(1) - q.gather(1, action[:, None])[:, 0]


def expectile_error(value: Tensor, q_taken: Tensor, expectile: float) -> Tensor:
    error = q_taken - value
    return (expectile - (error < 0).float()).abs() * error.square()
