"""CUDA graphs, which spare PyTorch the launch of each kernel. Small networks on a GPU wait on little else."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

EAGER_CALLS = 2  # before recording, to tune kernels and make the optimiser's state


class Replayed:
    """A function of tensors, recorded once for each shape of its inputs and then replayed."""

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function = function
        self._calls: Counter[Any] = Counter()
        self._recorded: dict[Any, tuple[Any, list[Tensor], Tensor]] = {}
        self._stream = torch.cuda.Stream()  # the default one cannot be recorded

    def __call__(self, *inputs: Tensor) -> Tensor:
        shapes = tuple(each.shape for each in inputs)
        self._calls[shapes] += 1
        if self._calls[shapes] <= EAGER_CALLS:
            return self._on_own_stream(self._function, *inputs)
        if shapes not in self._recorded:
            self._recorded[shapes] = self._on_own_stream(self._record, *inputs)
        graph, places, output = self._recorded[shapes]
        for place, each in zip(places, inputs, strict=True):
            place.copy_(each)
        graph.replay()
        return output.clone()

    def _on_own_stream(self, function: Callable[..., Any], *inputs: Tensor) -> Any:
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            outcome = function(*inputs)
        torch.cuda.synchronize()
        return outcome

    def _record(self, *inputs: Tensor) -> tuple[Any, list[Tensor], Tensor]:
        places = [each.clone() for each in inputs]
        graph = torch.cuda.CUDAGraph()
        graph.capture_begin()
        output = self._function(*places)
        graph.capture_end()
        return graph, places, output
