"""SAM 2's mask decoder, rearranged for one image and few prompts. The weights and the results are transformers'.

The decoder attends between 4,096 image cells and about ten tokens. Projecting the cells is most of its cost, so here
the tokens are carried through the projections instead, and all that depends on the image alone is computed once.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

CELLS = 64  # along each side of the image
SIDE = 4 * CELLS  # of a mask's logits
HEADS = 8
BAND = 512  # cells upscaled at a time, so that their 512 channels stay in the processor's cache
# Logits come out by cell, by part and by part of a part. This is where each pixel's lies.
RASTER = np.arange(SIDE**2).reshape(CELLS, CELLS, 2, 2, 2, 2).transpose(0, 2, 4, 1, 3, 5).reshape(SIDE, SIDE)


@dataclass(frozen=True)
class Embedding:
    """One image, cell by cell: 22 MB."""

    cells: Tensor  # (4096, 256)
    projected: Tensor  # (384, 4096) the first layer's keys, values and queries of the cells
    halves: Tensor  # (4096, 4 × 64) features of each cell's 2×2 parts, with the upscaling's bias
    quarters: Tensor  # (4096 × 4, 4 × 32) likewise for the parts of each part


class Decoder:
    @torch.inference_mode()
    def __init__(self, model: Any) -> None:
        self.prompts, self.head = model.prompt_encoder, model.mask_decoder
        self.first, self.second = self.head.transformer.layers
        self.last = self.head.transformer.final_attn_token_to_image
        self.outputs = torch.cat(
            [t.weight for t in (self.head.obj_score_token, self.head.iou_token, self.head.mask_tokens)]
        )
        places = model.get_image_wide_positional_embeddings()[0].flatten(1).T

        def placed(projection: Any) -> Tensor:
            return projection(places).T.contiguous()

        read, write = self.first.cross_attn_token_to_image, self.first.cross_attn_image_to_token
        self.projection = torch.cat([read.k_proj.weight, read.v_proj.weight, write.q_proj.weight])
        value_bias = read.v_proj.bias[:, None].expand(-1, CELLS**2)
        self.projection_bias = torch.cat([placed(read.k_proj), value_bias, placed(write.q_proj)])
        self.read_places = placed(self.second.cross_attn_token_to_image.k_proj)
        self.write_places = placed(self.second.cross_attn_image_to_token.q_proj)
        self.last_places = placed(self.last.k_proj)
        # A mask prompt reaches each cell through 16 channels. A constant 17th carries the bias, an 18th "no mask".
        spread = self.prompts.mask_embed.conv3
        self.spread = torch.cat([spread.weight.flatten(1).T, spread.bias[None], self.prompts.no_mask_embed.weight])
        self.projected_spread = self.projection @ self.spread.T
        self.halve, self.quarter = (
            layer.weight.permute(0, 2, 3, 1).flatten(1).contiguous()
            for layer in (self.head.upscale_conv1, self.head.upscale_conv2)
        )

    @torch.inference_mode()
    def embedding(self, features: list[Tensor]) -> Embedding:
        """From the three feature maps of `Sam2Model.get_image_embeddings`."""
        quarters, halves, cells = (feature[0].permute(1, 2, 0) for feature in features)
        cells = cells.reshape(CELLS**2, -1).contiguous()
        halves = (halves + self.head.upscale_conv1.bias).reshape(CELLS, 2, CELLS, 2, -1).transpose(1, 2)
        quarters = (quarters + self.head.upscale_conv2.bias).reshape(CELLS, 2, 2, CELLS, 2, 2, -1)
        return Embedding(
            cells,
            torch.addmm(self.projection_bias, self.projection, cells.T),
            halves.reshape(CELLS**2, -1),
            quarters.permute(0, 3, 1, 4, 2, 5, 6).reshape(4 * CELLS**2, -1),
        )

    @torch.inference_mode()
    def __call__(
        self, image: Embedding, points: np.ndarray, labels: np.ndarray, previous: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Four masks as (4, 256, 256) logits, and the Jaccard index that SAM expects of each.

        `points` are (n, 2) fractions of the width and height. `labels` are 0 for background, 1 for foreground, and 2
        and 3 for a box's corners. `previous` is an earlier mask's logits. The first mask is meant for a clear prompt,
        the other three are the readings of an ambiguous one.
        """
        places = self.prompts.shared_embedding(torch.tensor(points, dtype=torch.float32))
        kinds = self.prompts.point_embed(torch.tensor(labels, dtype=torch.int64))
        prompt = torch.cat([self.outputs, places + kinds, self.prompts.not_a_point_embed.weight])
        tokens, cells = self._first_layer(image, prompt, self._hint(previous))
        tokens, cells = self._second_layer(cells, tokens, prompt)
        tokens, prompt = tokens[1:6], prompt[1:6]  # only the quality token and the four mask tokens are read
        tokens = tokens + _read(self.last, tokens + prompt, cells, self.last_places)
        tokens = self.head.transformer.layer_norm_final_attn(tokens)
        filters = torch.stack(
            [mlp(token) for mlp, token in zip(self.head.output_hypernetworks_mlps, tokens[1:], strict=True)]
        )
        logits = self._upscaled(image, cells, filters).numpy().take(RASTER, axis=1)
        return logits, self.head.iou_prediction_head(tokens[0]).numpy()

    def _hint(self, previous: np.ndarray | None) -> Tensor:
        """The mask prompt as (18, 4096)."""
        hint = torch.zeros(len(self.spread), CELLS**2)
        if previous is None:
            hint[-1] = 1
            return hint
        embed, planes = self.prompts.mask_embed, torch.tensor(previous)[None]
        for layer, norm in (embed.conv1, embed.layer_norm1), (embed.conv2, embed.layer_norm2):
            patches = functional.pixel_unshuffle(planes, 2)
            mixed = torch.addmm(layer.bias[:, None], layer.weight.flatten(1), patches.flatten(1))
            mixed -= mixed.mean(0)
            mixed *= (mixed.square().mean(0) + norm.eps).rsqrt()
            planes = functional.gelu(mixed * norm.weight[:, None] + norm.bias[:, None]).view(-1, *patches.shape[1:])
        hint[:-2], hint[-2] = planes.flatten(1), 1
        return hint

    def _first_layer(self, image: Embedding, prompt: Tensor, hint: Tensor) -> tuple[Tensor, Tensor]:
        layer = self.first
        read, write = layer.cross_attn_token_to_image, layer.cross_attn_image_to_token
        keys, values, queries = torch.addmm(image.projected, self.projected_spread, hint).view(3, HEADS, -1, CELLS**2)
        tokens = layer.layer_norm1(_among(layer.self_attn, prompt, prompt))
        weights = (_heads(read.q_proj(tokens + prompt) * read.scaling) @ keys).softmax(2)
        tokens = layer.layer_norm2(tokens + read.o_proj(_merged(weights @ values.mT)))
        tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
        weights = (_heads(write.k_proj(tokens + prompt) * write.scaling) @ queries).softmax(1).flatten(0, 1)
        cells = torch.addmm(
            image.cells, torch.cat([weights, hint]).T, torch.cat([_messages(write, tokens), self.spread])
        )
        return tokens, layer.layer_norm4(cells)

    def _second_layer(self, cells: Tensor, tokens: Tensor, prompt: Tensor) -> tuple[Tensor, Tensor]:
        layer, write = self.second, self.second.cross_attn_image_to_token
        tokens = layer.layer_norm1(tokens + _among(layer.self_attn, tokens + prompt, tokens))
        tokens = layer.layer_norm2(
            tokens + _read(layer.cross_attn_token_to_image, tokens + prompt, cells, self.read_places)
        )
        tokens = layer.layer_norm3(tokens + layer.mlp(tokens))
        scores = _scores(write.k_proj(tokens + prompt) * write.scaling, write.q_proj, cells, self.write_places)
        return tokens, layer.layer_norm4(cells.addmm_(scores.softmax(1).flatten(0, 1).T, _messages(write, tokens)))

    def _upscaled(self, image: Embedding, cells: Tensor, filters: Tensor) -> Tensor:
        norm, bands = self.head.upscale_layer_norm, []
        for band, halves, quarters in zip(
            cells.split(BAND), image.halves.split(BAND), image.quarters.split(4 * BAND), strict=True
        ):
            parts = torch.addmm(halves, band, self.halve).view(4 * BAND, -1)
            parts = functional.gelu(
                functional.layer_norm(parts, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
            )
            bands.append(filters @ functional.gelu(torch.addmm(quarters, parts, self.quarter)).view(16 * BAND, -1).T)
        return torch.cat(bands, 1)


def _heads(tokens: Tensor) -> Tensor:
    """(tokens, channels) as (heads, tokens, channels of a head)."""
    return tokens.view(len(tokens), HEADS, -1).transpose(0, 1)


def _merged(heads: Tensor) -> Tensor:
    return heads.transpose(0, 1).flatten(1)


def _among(attention: Any, placed: Tensor, tokens: Tensor) -> Tensor:
    """What the tokens learn from one another."""
    weights = (_heads(attention.q_proj(placed) * attention.scaling) @ _heads(attention.k_proj(placed)).mT).softmax(2)
    return attention.o_proj(_merged(weights @ _heads(attention.v_proj(tokens))))


def _scores(tokens: Tensor, projection: Any, cells: Tensor, places: Tensor) -> Tensor:
    """(heads, tokens, cells) products of `tokens` with the projected cells and places, without projecting a cell."""
    heads = _heads(tokens)
    carried = (heads @ projection.weight.view(HEADS, -1, cells.shape[1])).flatten(0, 1)
    scores = heads @ places.view(HEADS, -1, len(cells))
    scores.flatten(0, 1).addmm_(carried, cells.T)
    return scores


def _read(attention: Any, placed: Tensor, cells: Tensor, places: Tensor) -> Tensor:
    """What the tokens learn from the cells, which are averaged first and projected after."""
    weights = _scores(attention.q_proj(placed) * attention.scaling, attention.k_proj, cells, places).softmax(2)
    values = weights @ cells @ attention.v_proj.weight.view(HEADS, -1, cells.shape[1]).mT
    return attention.o_proj(_merged(values) + attention.v_proj.bias)


def _messages(attention: Any, tokens: Tensor) -> Tensor:
    """(heads × tokens, 256): what a cell receives from each token through each head."""
    output = attention.o_proj
    messages = _heads(attention.v_proj(tokens)) @ output.weight.T.reshape(HEADS, -1, len(output.bias))
    return messages.flatten(0, 1) + output.bias / HEADS  # each head's weights sum to 1
