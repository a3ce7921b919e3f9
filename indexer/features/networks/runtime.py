"""The one runtime. A stock torch model runs in OpenVINO on the processor, and in torch on a GPU."""

import threading
from collections.abc import Callable, Sequence

import numpy as np
from cachetools import cached

from indexer.features.networks.device import CPU, device
from indexer.features.networks.graph import Graph

Runner = Callable[[Sequence[np.ndarray], int], list[np.ndarray]]


def infer(graph: Graph, inputs: Sequence[np.ndarray], threads: int = 1) -> list[np.ndarray]:
    """The graph's outputs as float32. Any number of threads may call at once; `threads` above 1 spreads this call."""
    return load(graph)(inputs, threads)


@cached({}, condition=threading.Condition())
def load(graph: Graph) -> Runner:
    """The process's one copy of the graph. Each library is imported only if its device is the chosen one."""
    if device() == CPU:
        from indexer.features.networks.cpu import OpenVinoRunner

        return OpenVinoRunner(graph)
    from indexer.features.networks.gpu import TorchRunner

    return TorchRunner(graph, device())
