"""Running a graph in torch, which is how a GPU is used."""

import threading
from collections.abc import Sequence

import numpy as np
import torch

from indexer.features.networks.graph import Graph


class TorchRunner:
    """A graph on one of torch's devices."""

    def __init__(self, graph: Graph, device: str) -> None:
        self.device = torch.device(device)
        self.module = graph.build().to(self.device)
        self.halved = self.device.type == "cuda" and not graph.float32
        self.turn = threading.Lock()  # calls take turns, so that the GPU's memory does not grow with the cores

    def __call__(self, inputs: Sequence[np.ndarray], threads: int) -> list[np.ndarray]:
        half_precision = torch.autocast(self.device.type, torch.float16, enabled=self.halved)
        with self.turn, torch.inference_mode(), half_precision:
            tensors = [torch.tensor(np.ascontiguousarray(array), device=self.device) for array in inputs]
            return [output.float().cpu().numpy() for output in self.module(*tensors)]
