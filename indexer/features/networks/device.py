"""Where networks run, in what precision, and how they take pixels."""

import numpy as np
import torch

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's, with which all these networks were trained


def best_device() -> tuple[torch.device, torch.dtype]:
    """CUDA when present. bfloat16 only where the processor has it: emulated, it is far slower than float32."""
    if torch.cuda.is_available():
        return torch.device("cuda"), torch.float16
    able = torch.cpu.get_capabilities()
    return torch.device("cpu"), torch.bfloat16 if able.get("avx512_bf16") or able.get("amx_bf16") else torch.float32


def normalised(pixels: np.ndarray, device: torch.device) -> torch.Tensor:
    """From uint8, with red, green and blue along the last axis."""
    mean, deviation = (255 * torch.tensor(values, device=device) for values in (MEAN, STD))
    return (torch.tensor(np.ascontiguousarray(pixels), device=device) - mean) / deviation
