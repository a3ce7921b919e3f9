"""Where networks run, and in what precision."""

import torch


def best_device() -> tuple[torch.device, torch.dtype]:
    """CUDA when present. bfloat16 only where the processor has it: emulated, it is far slower than float32."""
    if torch.cuda.is_available():
        return torch.device("cuda"), torch.float16
    able = torch.cpu.get_capabilities()
    return torch.device("cpu"), torch.bfloat16 if able.get("avx512_bf16") or able.get("amx_bf16") else torch.float32
