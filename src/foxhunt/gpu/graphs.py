"""A step captured once as a CUDA graph, and then replayed with a single launch."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor

WARM_UP_STEPS = 3


@cache
def _stream() -> torch.cuda.Stream:
    """One for all graphs, since cuBLAS keeps a workspace for every stream that it has seen."""
    return torch.cuda.Stream()


class CapturedStep:
    """`step` must work in place on tensors that outlive it. Warming up runs it, so reset its state afterwards."""

    def __init__(self, step: Callable[[], Tensor]) -> None:
        stream = _stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                step()
        torch.cuda.current_stream().wait_stream(stream)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.output = step()

    def __call__(self) -> Tensor:
        """The same tensor each time: the next replay overwrites it."""
        self.graph.replay()
        return self.output
