"""Fitting a learner into memory. The batch that the optimizer sees never changes, only how it is computed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product

from foxhunt.errors import InputError
from foxhunt.gpu.memory import GIB

REPLAY_SHARE = 0.7
MARGIN = 1.1  # The error that a predicted peak may have.
STEP_DOWN = 0.9
MOST_PARTS = 256


@dataclass(frozen=True)
class Footprint:
    """What a learner asks of memory, in bytes."""

    batch: int
    working: Callable[[int, bool], float]  # Weights, optimizer and activations, by micro-batch and checkpointing.
    data: int
    unit: int = 1  # A micro-batch is a multiple of this.
    replay: int = 0  # Entries wanted.
    least_replay: int = 0
    entry: int = 0


@dataclass(frozen=True)
class Plan:
    micro_batch: int
    accumulation: int = 1
    checkpointing: bool = False
    streamed: bool = False
    replay: int = 0
    peak: int = 0  # Predicted, in reserved bytes.

    @classmethod
    def of(cls, need: Footprint, parts: int = 1, checkpointing: bool = False) -> "Plan":
        """With the data and the whole replay on the device."""
        return _plan(need, need.replay, False, parts, checkpointing)

    def __str__(self) -> str:
        parts = f" as {self.accumulation} micro-batches of {self.micro_batch:,}" * (self.accumulation > 1)
        said = [f"batch {self.micro_batch * self.accumulation:,}{parts}"]
        said += ["checkpointing"] * self.checkpointing + ["data streamed from the host"] * self.streamed
        said += [f"replay of {self.replay:,}"] * bool(self.replay)
        return ", ".join([*said, f"about {self.peak / GIB:.2f} GiB"])


def plan_memory(need: Footprint, budget: float, checkpointing: bool | None = None, can_stream: bool = True) -> Plan:
    """The fastest plan that fits."""

    def least(asked: Footprint) -> float:
        return MARGIN * min(plan.peak for plan in _in_order_of_preference(asked, budget, checkpointing, can_stream))

    for plan in _in_order_of_preference(need, budget, checkpointing, can_stream):
        if plan.peak * MARGIN <= budget:
            return plan
    rounder = need.unit * 2 ** round(math.log2(need.batch / need.unit))
    cure = "Make the network narrower, raise gpu.memory_limit, or use a larger card."
    if least(replace(need, batch=rounder)) <= budget:
        cure = f"A batch of {need.batch:,} does not divide into small enough parts. One of {rounder:,} would fit."
    raise InputError(
        f"Training needs at least {least(need) / GIB:.2f} GiB, and {budget / GIB:.2f} GiB can be had. {cure}"
    )


def step_down(need: Footprint, failed: Plan, budget: float, checkpointing: bool | None, can_stream: bool) -> Plan:
    """The fastest plan that is clearly smaller than one that ran out of memory, or else the smallest."""
    plans = [p for p in _in_order_of_preference(need, budget, checkpointing, can_stream) if p.peak < failed.peak]
    if not plans:
        raise InputError(
            f"Memory ran out even with the smallest plan: {failed}. "
            "Stop whatever else uses the card, make the network narrower, or use a larger card."
        )
    return next((p for p in plans if p.peak <= failed.peak * STEP_DOWN), min(plans, key=lambda p: p.peak))


def _in_order_of_preference(need: Footprint, budget: float, forced: bool | None, can_stream: bool) -> Iterator[Plan]:
    """A smaller replay changes what is learned, so it comes last. The other cuts only cost time."""
    units = need.batch // need.unit
    divisors = [parts for parts in range(1, min(units, MOST_PARTS) + 1) if units % parts == 0]
    places = [False] if not can_stream else [True] if need.data > budget / 2 else [False, True]
    recomputing = [False, True] if forced is None else [forced]
    replay = max(min(need.replay, int(REPLAY_SHARE * budget / max(need.entry, 1))), need.least_replay)
    while True:
        yield from (_plan(need, replay, *choice) for choice in product(places, divisors, recomputing))
        if replay == need.least_replay:
            return
        replay = max(replay * 3 // 4, need.least_replay)


def _plan(need: Footprint, replay: int, streamed: bool, parts: int, checkpointing: bool) -> Plan:
    peak = need.working(need.batch // parts, checkpointing) + need.data * (not streamed) + replay * need.entry
    return Plan(need.batch // parts, parts, checkpointing, streamed, replay, int(peak))
