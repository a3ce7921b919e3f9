"""The parts of transformers' SAM 2 as torch modules. Only a conversion or a GPU imports this, which is slow."""

import copy
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, Sam2Config, Sam2Model

from indexer.features.networks.stock import Normalise, pretrained

# OpenVINO 2026.5 silently gets the usual attention wrong in two blocks of the encoder, so they get an equivalent one.
# It mistakes the axes in block 0, which has one head, and in block 3, which has as many heads as a window has queries.
OTHER_ATTENTION = {0: "eager", 3: "with_spare_query"}


def whole_model(folder: Path) -> Any:
    """SAM for still images."""
    config = Sam2Config.from_json_file(folder / "config.json")  # it describes the video model, of which this is a part
    return pretrained(Sam2Model, folder, config)


def _attention_with_spare_query(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    """Plain attention on (windows, heads, tokens, d), with one more query whose answer is dropped."""
    queries = torch.cat([query, query[:, :, :1]], dim=2)
    attended = nn.functional.scaled_dot_product_attention(queries, key, value, scale=scaling)
    return attended.transpose(1, 2)[:, :-1], None


class Encoder(nn.Module):
    """From an image's pixels to its three feature maps, the finest first."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.model, self.normalise = whole_model(folder), Normalise()
        AttentionInterface.register("with_spare_query", _attention_with_spare_query)
        for number, implementation in OTHER_ATTENTION.items():
            attention = self.model.vision_encoder.backbone.blocks[number].attn
            attention.config = copy.deepcopy(attention.config)
            attention.config._attn_implementation = implementation

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.model.get_image_embeddings(self.normalise(pixels)))


class PointEncoder(nn.Module):
    """From points and their labels to a token for each, and one that ends the list."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.prompts = whole_model(folder).prompt_encoder

    def forward(self, points: Tensor, labels: Tensor) -> tuple[Tensor]:
        tokens, _ = self.prompts(points[None, None], labels[None, None], None, None)
        return (tokens[0, 0],)


class Decoder(nn.Module):
    """From the feature maps and a prompt to four masks, and the quality that SAM expects of each."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        model = whole_model(folder)
        self.prompts, self.masks = model.prompt_encoder, model.mask_decoder
        self.positions = nn.Buffer(model.get_image_wide_positional_embeddings())
        # The model computes four masks and then chooses one. Resight chooses for itself, so it takes them all.
        self.masks.dynamic_multimask_via_stability = True
        self.masks._dynamic_multimask_via_stability = lambda logits, quality: (logits, quality)

    def forward(
        self, fine: Tensor, medium: Tensor, coarse: Tensor, tokens: Tensor, previous: Tensor
    ) -> tuple[Tensor, Tensor]:
        """`previous` is all zeros when there is no earlier mask."""
        without_mask = self.prompts.no_mask_embed.weight.reshape(1, -1, 1, 1)
        with_mask = self.prompts.mask_embed(previous[None, None])
        logits, quality, *_ = self.masks(
            image_embeddings=coarse,
            image_positional_embeddings=self.positions,
            sparse_prompt_embeddings=tokens[None, None],
            dense_prompt_embeddings=torch.where(previous.abs().max() > 0, with_mask, without_mask),
            multimask_output=False,
            high_resolution_features=[fine, medium],
        )
        return logits[0, 0], quality[0, 0]
