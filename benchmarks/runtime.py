"""Milliseconds a frame of each network on one core: in torch, and in OpenVINO without and with int8.

    python -m benchmarks.runtime [--networks dinov2 siglip2] [--repeats 5]

The time is the processor's, and the least of the repeats. "Float" is bfloat16 where the processor has it. To see a
processor with fewer instructions, set ONEDNN_MAX_CPU_ISA=AVX2 or AVX2_VNNI. Only the int8 column is then right, because
the float32 products of both libraries ignore that variable.
"""

import argparse
import os
import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import skimage.data
import torch

from benchmarks.common import print_markdown
from indexer.features.networks import NETWORKS
from indexer.features.networks.cpu import OpenVinoRunner
from indexer.features.networks.network import PATCHES
from indexer.features.vectors import unit


def measured(run: Callable[[], object], repeats: int) -> tuple[str, np.ndarray]:
    """The least time of a call, and its unit vector of the whole picture."""
    whole, seconds = torch.as_tensor(run()[0]).float().numpy(), []
    for _ in range(repeats):
        started = time.process_time()
        run()
        seconds.append(time.process_time() - started)
    return f"{1000 * min(seconds):.0f}", unit(whole.ravel())


@torch.inference_mode()
def in_torch(module: torch.nn.Module, image: np.ndarray, bfloat16: bool) -> object:
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        return module(torch.tensor(image))


def row(network: str, repeats: int) -> list[str]:
    """One network's times, and the cosine between its vectors in int8 and in float32."""
    adapter = NETWORKS[network].for_frames.adapter
    image, module = adapter.fit(skimage.data.stereo_motorcycle()[1], PATCHES), adapter.graph.build()
    floating, rounded = OpenVinoRunner(replace(adapter.graph, int8=False)), OpenVinoRunner(adapter.graph)
    runs = [
        lambda: in_torch(module, image, False),
        lambda: in_torch(module, image, True),
        lambda: floating([image], 1),
        lambda: rounded([image], 1),
    ]
    times, vectors = zip(*(measured(run, repeats) for run in runs), strict=True)
    return [network, *times, f"{vectors[0] @ vectors[-1]:.4f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--networks", nargs="+", default=("dinov2", "siglip2"))
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    os.environ["RESIGHT_THREADS"] = "1"  # so that OpenVINO has one stream, which the first call warms
    torch.set_num_threads(1)
    header = ["network", "torch float32", "torch bfloat16", "OpenVINO float", "OpenVINO int8", "int8's cosine"]
    print_markdown(header, [row(network, given.repeats) for network in given.networks])


if __name__ == "__main__":
    main()
