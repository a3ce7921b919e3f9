"""Running a graph in OpenVINO, which is how the processor is used."""

import threading
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from indexer.features.networks.conversion import converted
from indexer.features.networks.graph import Graph
from indexer.features.networks.vino import ov
from indexer.parallel import cores

WIDEST = 8  # cores that one call may take, so that a large machine still answers several calls at once


class OpenVinoRunner:
    """A graph on the processor.

    OpenVINO fixes the threads of a call when it compiles, and each compilation packs the weights anew. So there are at
    most two: one for calls that want a single core, and one for calls that want more.
    """

    def __init__(self, graph: Graph) -> None:
        self.model, self.float32 = converted(graph), graph.float32
        self.compiled: dict[int, ov.CompiledModel] = {}
        self.idle: dict[int, list[ov.InferRequest]] = defaultdict(list)  # by threads. A new one costs a millisecond
        self.compiling = threading.Lock()

    def __call__(self, inputs: Sequence[np.ndarray], threads: int) -> list[np.ndarray]:
        threads = min(WIDEST, cores()) if threads > 1 else 1
        with self.compiling:
            if threads not in self.compiled:
                self.compiled[threads] = compile_model(self.model, threads, self.float32)
            idle = self.idle[threads]
            request = idle.pop() if idle else self.compiled[threads].create_infer_request()
        request.start_async(list(inputs))  # this takes any free stream, where `infer` waits for the caller's own
        request.wait()
        outputs = [tensor.data.copy() for tensor in request.output_tensors]
        idle.append(request)
        return outputs


def compile_model(model: ov.Model, threads: int, float32: bool = False) -> ov.CompiledModel:
    """With as many streams of `threads` threads as the cores can carry. The streams share the weights.

    OpenVINO's CACHE_DIR would be quicker, but it sets the whole process's locale to C meanwhile, and can leave it so.
    """
    core, streams = ov.Core(), cores() // threads
    has_bfloat16 = "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    settings = {
        "NUM_STREAMS": streams,
        "INFERENCE_NUM_THREADS": streams * threads,
        "INFERENCE_PRECISION_HINT": "bf16" if has_bfloat16 and not float32 else "f32",
        "ENABLE_HYPER_THREADING": True,  # as `cores` counts them
        "ENABLE_CPU_PINNING": False,  # other networks, SIFT and other processes want the same cores
    }
    return core.compile_model(model, "CPU", settings)
