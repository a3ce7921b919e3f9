"""ResNet-50, pooled by generalised mean (GeM)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load_file
from torch.fx.experimental.optimization import fuse
from torchvision.models import resnet50

from indexer.features.networks.device import best_device, normalised
from indexer.features.networks.hub import Model
from indexer.features.networks.network import Embedding
from indexer.media.picture import resized
from indexer.parallel import once

MODEL = Model("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")
GEM_POWER = 3
PIXELS = 320**2  # of a whole image, whatever its aspect


def fit(pixels: np.ndarray, patches: int) -> np.ndarray:
    """`pixels` scaled to about PIXELS, keeping the aspect."""
    scale = math.sqrt(PIXELS / (pixels.shape[0] * pixels.shape[1]))
    width, height = (int(np.clip(round(side * scale), 32, PIXELS // 32)) for side in pixels.shape[1::-1])
    return resized(pixels, (width, height))


@once
def _trunk() -> torch.nn.Module:
    (device, dtype), whole = best_device(), resnet50()
    whole.load_state_dict(load_file(MODEL.folder() / "model.safetensors"))
    trunk = fuse(torch.nn.Sequential(*list(whole.children())[:-2]).eval())  # batch norms folded into convolutions
    return trunk.to(device, dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]


@torch.inference_mode()
def run(images: Sequence[np.ndarray], threads: int) -> list[Embedding]:
    """The last feature map of each image, and its generalised mean. The images have one size."""
    trunk, (device, dtype) = _trunk(), best_device()
    torch.set_num_threads(threads)
    maps = trunk(normalised(np.stack(images), device).permute(0, 3, 1, 2).to(dtype)).float()
    pooled = (maps**GEM_POWER).mean(dim=(2, 3)).pow(1 / GEM_POWER)
    return list(map(Embedding, pooled.cpu().numpy(), maps.permute(0, 2, 3, 1).cpu().numpy()))
