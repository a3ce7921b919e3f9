"""DINOv2-small, run straight from its published weights.

The forward pass is written out for two gains over transformers, against which it is tested: images of different
shapes share a batch without padding, and a search starts seconds sooner.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from safetensors.torch import load_file
from torch.nn import functional

from indexer.features.networks.device import best_device, normalised
from indexer.features.networks.hub import Model
from indexer.features.networks.network import Embedding
from indexer.media.picture import resized
from indexer.parallel import once

MODEL = Model("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
PATCH, WIDTH, HEADS, LAYERS = 14, 384, 6, 12

Affine = tuple[torch.Tensor, torch.Tensor]  # weight and bias


def fit(pixels: np.ndarray, patches: int) -> np.ndarray:
    """`pixels` scaled to about `patches` whole patches, keeping the aspect."""
    rows = min(patches, max(1, round(math.sqrt(patches * pixels.shape[0] / pixels.shape[1]))))
    columns = min(patches, max(1, round(math.sqrt(patches * pixels.shape[1] / pixels.shape[0]))))
    return resized(pixels, (columns * PATCH, rows * PATCH))


class Dinov2:
    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        stored = load_file(MODEL.folder() / "model.safetensors", device=str(device))

        def norm(name: str) -> Affine:
            return stored[f"{name}.weight"], stored[f"{name}.bias"]

        def linear(*names: str, scale: str = "") -> Affine:
            """The named layers side by side, with the layer scale that follows them folded in."""
            weight, bias = (torch.cat(parts) for parts in zip(*map(norm, names), strict=True))
            if scale:
                weight, bias = weight * stored[scale][:, None], bias * stored[scale]
            return weight.flatten(1).to(dtype), bias.to(dtype)

        self.embed = linear("embeddings.patch_embeddings.projection")
        self.layers = [
            (
                norm(f"{at}.norm1"),
                linear(*(f"{at}.attention.attention.{part}" for part in ("query", "key", "value"))),
                linear(f"{at}.attention.output.dense", scale=f"{at}.layer_scale1.lambda1"),
                norm(f"{at}.norm2"),
                linear(f"{at}.mlp.fc1"),
                linear(f"{at}.mlp.fc2", scale=f"{at}.layer_scale2.lambda1"),
            )
            for at in (f"encoder.layer.{index}" for index in range(LAYERS))
        ]
        self.last_norm = norm("layernorm")
        positions = stored["embeddings.position_embeddings"][0]
        side = math.isqrt(len(positions) - 1)
        self.class_token = stored["embeddings.cls_token"][0] + positions[:1]
        self.position_grid = positions[1:].reshape(1, side, side, WIDTH).permute(0, 3, 1, 2)
        self.positions = lru_cache(64)(self._positions)

    @torch.inference_mode()
    def __call__(self, images: Sequence[np.ndarray], threads: int = 1) -> list[Embedding]:
        """The tokens of RGB images that are fitted, in one batch."""
        torch.set_num_threads(threads)
        sequences = [self._sequence(image) for image in images]
        lengths = [len(sequence) for sequence in sequences]
        tokens = torch.cat(sequences)  # stays float32 between the layers, whatever they compute in
        for norm1, qkv, project, norm2, widen, narrow in self.layers:
            mixed = functional.linear(_normed(tokens, norm1).to(self.dtype), *qkv)
            tokens += functional.linear(torch.cat([_attend(part) for part in mixed.split(lengths)]), *project)
            hidden = functional.linear(_normed(tokens, norm2).to(self.dtype), *widen)
            tokens += functional.linear(functional.gelu(hidden), *narrow)
        outputs = [part.numpy() for part in _normed(tokens, self.last_norm).cpu().split(lengths)]
        return [
            Embedding(output[0], output[1:].reshape(len(image) // PATCH, -1, WIDTH))
            for image, output in zip(images, outputs, strict=True)
        ]

    def _sequence(self, image: np.ndarray) -> torch.Tensor:
        rows, columns = image.shape[0] // PATCH, image.shape[1] // PATCH
        pixels = normalised(image, self.device)
        patches = pixels.reshape(rows, PATCH, columns, PATCH, 3).permute(0, 2, 4, 1, 3).reshape(rows * columns, -1)
        embedded = functional.linear(patches.to(self.dtype), *self.embed)
        return torch.cat([self.class_token, embedded + self.positions(rows, columns)])

    def _positions(self, rows: int, columns: int) -> torch.Tensor:
        return functional.interpolate(self.position_grid, (rows, columns), mode="bicubic")[0].flatten(1).T


def _normed(tokens: torch.Tensor, norm: Affine) -> torch.Tensor:
    return functional.layer_norm(tokens, (WIDTH,), *norm, eps=1e-6)


def _attend(mixed: torch.Tensor) -> torch.Tensor:
    query, key, value = mixed.view(1, len(mixed), 3, HEADS, -1).permute(2, 0, 3, 1, 4)
    return functional.scaled_dot_product_attention(query, key, value)[0].transpose(0, 1).flatten(1)


@once
def network() -> Dinov2:
    """The process's one copy, which any number of threads may call."""
    return Dinov2(*best_device())


def run(images: Sequence[np.ndarray], threads: int) -> list[Embedding]:
    """The class token and the patch tokens of each image."""
    return network()(images, threads)
