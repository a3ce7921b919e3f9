"""ResNet-50, pooled by generalised mean (GeM)."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load_file
from torch.fx.experimental.optimization import fuse
from torchvision.models import resnet50

from indexer.features.device import best_device, normalised
from indexer.hub import Model
from indexer.parallel import once

MODEL = Model("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")
GEM_POWER = 3


@once
def _trunk() -> torch.nn.Module:
    (device, dtype), whole = best_device(), resnet50()
    whole.load_state_dict(load_file(MODEL.folder() / "model.safetensors"))
    trunk = fuse(torch.nn.Sequential(*list(whole.children())[:-2]).eval())  # batch norms folded into convolutions
    return trunk.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


@torch.inference_mode()
def describe(images: Sequence[np.ndarray], threads: int) -> np.ndarray:
    """(n, 2048) float32, from RGB images of one size."""
    trunk, (device, dtype) = _trunk(), best_device()
    torch.set_num_threads(threads)
    maps = trunk(normalised(np.stack(images), device).permute(0, 3, 1, 2).to(dtype)).float()
    return (maps**GEM_POWER).mean(dim=(2, 3)).pow(1 / GEM_POWER).cpu().numpy()
