"""Whether networks run on the processor or on a GPU."""

import ctypes
import os
import re
import sys
import warnings

from indexer.errors import BadInput, Unavailable
from indexer.features.networks.hub import announce
from indexer.parallel import once

CPU = "cpu"


def choose_device() -> str:
    """`cpu`, `cuda` or `cuda:N`: the one that RESIGHT_DEVICE names, or else a GPU that works, or else the processor."""
    asked = os.environ.get("RESIGHT_DEVICE", "").strip().lower() or "auto"
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", asked):
        raise BadInput(f"RESIGHT_DEVICE is {asked!r}, and must be auto, cpu, cuda, or a GPU's number such as cuda:1")
    if asked == CPU or (asked == "auto" and not _has_gpu()):
        return CPU
    gpu = "cuda" if asked == "auto" else asked
    fault = _fault(gpu)
    if fault is None:
        return gpu
    if asked != "auto":
        raise Unavailable(f"RESIGHT_DEVICE is {asked}, but torch cannot compute there ({fault}): unset it, or say cpu")
    announce(f"using the processor, since torch cannot compute on this GPU ({fault})")
    return CPU


device = once(choose_device)


def _has_gpu() -> bool:
    """Asks NVIDIA's driver itself, since importing torch would cost every search seconds."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    return bool(driver.cuInit(0) == 0)


def _fault(gpu: str) -> str | None:
    """Why torch cannot compute on `gpu`. It calls a GPU available even if it has no kernels for it, so this tries."""
    import torch

    try:
        with warnings.catch_warnings(action="ignore"):  # they say at length what the error says
            ones = torch.ones(8, 8, dtype=torch.float16, device=gpu)
            (ones @ ones).sum().item()
    except (RuntimeError, AssertionError) as error:  # a torch that was built without CUDA asserts
        return str(error).strip().partition("\n")[0]
    return None
