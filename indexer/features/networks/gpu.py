"""Running a graph in torch, which is how a GPU is used."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future

import numpy as np
import torch

from indexer.features.networks.graph import Graph

LARGEST_BATCH = 32


class TorchRunner:
    """A graph on one of torch's devices.

    Calls take turns, so that the GPU's memory does not grow with the cores. Whoever has the turn also answers the calls
    of the same shape that came meanwhile, in one batch. So batches grow with the load, and no call waits to fill one.
    """

    def __init__(self, graph: Graph, device: str) -> None:
        self.device = torch.device(device)
        self.module = graph.build().to(self.device)
        self.halved = self.device.type == "cuda" and not graph.float32
        self.largest_batch = LARGEST_BATCH if graph.takes_batches else 1
        self.turn = threading.Lock()
        self.waiting: dict[Future[list[np.ndarray]], Sequence[np.ndarray]] = {}  # the inputs, by where the answer goes

    def __call__(self, inputs: Sequence[np.ndarray], threads: int) -> list[np.ndarray]:
        answer: Future[list[np.ndarray]] = Future()
        self.waiting[answer] = inputs
        with self.turn:
            if not answer.done():
                alike = [other for other, own in self.waiting.copy().items() if _shapes(own) == _shapes(inputs)]
                self._answer(list(dict.fromkeys([answer, *alike]))[: self.largest_batch])
        return answer.result()

    def _answer(self, answers: list[Future[list[np.ndarray]]]) -> None:
        calls = [self.waiting.pop(answer) for answer in answers]
        try:
            if len(calls) == 1:
                results = [self._run(calls[0])]
            else:
                outputs = self._run([np.stack(arrays) for arrays in zip(*calls, strict=True)])
                results = [list(own) for own in zip(*outputs, strict=True)]
        except BaseException as error:
            for answer in answers:
                answer.set_exception(error)
        else:
            for answer, result in zip(answers, results, strict=True):
                answer.set_result(result)

    def _run(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        with torch.inference_mode(), torch.autocast(self.device.type, torch.float16, enabled=self.halved):
            tensors = [torch.tensor(np.ascontiguousarray(array), device=self.device) for array in inputs]
            return [output.float().cpu().numpy() for output in self.module(*tensors)]


def _shapes(inputs: Sequence[np.ndarray]) -> list[tuple[int, ...]]:
    return [array.shape for array in inputs]
