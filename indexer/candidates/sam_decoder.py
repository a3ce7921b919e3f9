"""SAM 2's mask decoder, rearranged for one image and few prompts. The weights and the results are transformers'.

The decoder attends between 4,096 image cells and about ten tokens. Projecting the cells is most of its cost, so here
the tokens are carried through the projections instead, and all that depends on the image alone is computed once.
Cells never see one another, so bands of them go through a whole layer side by side, one on each core.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from indexer.parallel import cores, each

T = TypeVar("T")

CELLS = 64  # along each side of the image
SIDE = 4 * CELLS  # of a mask's logits
HEADS = 8
BANDS = 2 if cores() < 4 else 4  # more bands than cores lose time in Python
PIECE = 512  # cells upscaled at a time, so that their 512 channels stay in the processor's cache
# Logits come out by cell, by part and by part of a part. This is where each pixel's lies.
RASTER = np.arange(SIDE**2).reshape(CELLS, CELLS, 2, 2, 2, 2).transpose(0, 2, 4, 1, 3, 5).reshape(SIDE, SIDE)


@dataclass(frozen=True)
class Embedding:
    """One image, 22 MB. Each tensor's first axis is the band."""

    cells: Tensor  # (cells, 256)
    keys: Tensor  # (heads, 16, cells) the first layer's projections of the cells, with their places
    queries: Tensor  # likewise
    values: Tensor  # likewise, without the places
    halves: Tensor  # (cells, 4 × 64) features of each cell's 2×2 parts, with the upscaling's bias
    quarters: Tensor  # (cells × 4, 4 × 32) likewise for the parts of each part


class Probe:
    """Tokens that are to be multiplied with cells whose projection is `fixed + weight @ varying`."""

    def __init__(self, tokens: Tensor, weight: Tensor, fixed: Tensor) -> None:
        self.heads, self.fixed = _heads(tokens).contiguous(), fixed
        self.carried = (self.heads @ weight.view(HEADS, -1, weight.shape[1])).flatten(0, 1)

    def scores(self, band: int, varying: Tensor) -> Tensor:
        """(heads, tokens, cells)."""
        scores = self.heads @ self.fixed[band]
        scores.flatten(0, 1).addmm_(self.carried, varying.T)
        return scores

    def shares(self, band: int, varying: Tensor) -> Tensor:
        """(cells, heads × tokens): how each cell divides its attention."""
        return self.scores(band, varying).softmax(1).flatten(0, 1).T

    def average(self, band: int, varying: Tensor, fixed: Tensor | None = None) -> Tensor:
        """Each token's average of the band's `varying` and `fixed` values. Last comes the log of the band's weight."""
        scores = self.scores(band, varying)
        peaks = scores.amax(2, keepdim=True)
        weights = scores.sub_(peaks).clamp_(min=-60).exp_()  # the floor keeps out denormals, which are slow
        totals = weights.sum(2, keepdim=True)
        sums = [weights @ varying] if fixed is None else [weights @ varying, weights @ fixed.mT]
        return torch.cat([*(part / totals for part in sums), peaks + totals.log()], 2)


class Decoder:
    @torch.inference_mode()
    def __init__(self, model: Any) -> None:
        self.prompts, self.head = model.prompt_encoder, model.mask_decoder
        self.first, self.second = self.head.transformer.layers
        self.last = self.head.transformer.final_attn_token_to_image
        outputs = self.head.obj_score_token, self.head.iou_token, self.head.mask_tokens
        self.outputs = torch.cat([token.weight for token in outputs])
        self.places = model.get_image_wide_positional_embeddings()[0].flatten(1).T
        self.read_places = _banded(self.second.cross_attn_token_to_image.k_proj(self.places))
        self.write_places = _banded(self.second.cross_attn_image_to_token.q_proj(self.places))
        self.last_places = _banded(self.last.k_proj(self.places))
        # A mask prompt reaches each cell through 16 channels. A constant 17th carries the bias, an 18th "no mask".
        spread = self.prompts.mask_embed.conv3
        self.spread = torch.cat([spread.weight.flatten(1).T, spread.bias[None], self.prompts.no_mask_embed.weight])
        read, write = self.first.cross_attn_token_to_image, self.first.cross_attn_image_to_token
        self.hint_keys, self.hint_values, self.hint_queries = (
            projection.weight @ self.spread.T for projection in (read.k_proj, read.v_proj, write.q_proj)
        )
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
        read, write = self.first.cross_attn_token_to_image, self.first.cross_attn_image_to_token
        return Embedding(
            cells=cells.view(BANDS, -1, cells.shape[1]),
            keys=_banded(read.k_proj(cells + self.places)),
            queries=_banded(write.q_proj(cells + self.places)),
            values=_banded(read.v_proj(cells)),
            halves=halves.reshape(BANDS, -1, self.halve.shape[1]),
            quarters=quarters.permute(0, 3, 1, 4, 2, 5, 6).reshape(BANDS, -1, self.quarter.shape[1]),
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
        torch.set_num_threads(1)
        places = self.prompts.shared_embedding(torch.tensor(points, dtype=torch.float32))
        kinds = self.prompts.point_embed(torch.tensor(labels, dtype=torch.int64))
        prompt = torch.cat([self.outputs, places + kinds, self.prompts.not_a_point_embed.weight])
        tokens, hints = self._read_image(image, prompt, previous)
        tokens, cells = self._write_and_read(image, prompt, tokens, hints)
        tokens, cells = self._write_and_finish(prompt, tokens, cells)
        mlps = self.head.output_hypernetworks_mlps
        filters = torch.stack([mlp(token) for mlp, token in zip(mlps, tokens[1:], strict=True)])
        logits = np.concatenate(_by_band(lambda band: self._upscaled(image, band, cells[band], filters)), axis=1)
        return logits, self.head.iou_prediction_head(tokens[0]).numpy()

    def _hint(self, band: int, previous: np.ndarray | None) -> Tensor:
        """The mask prompt as (cells, 18)."""
        hint = torch.zeros(len(self.spread), CELLS**2 // BANDS)
        if previous is None:
            hint[-1] = 1
            return hint.T
        embed, planes = self.prompts.mask_embed, torch.tensor(previous.reshape(BANDS, 1, -1, SIDE)[band])
        for layer, norm in (embed.conv1, embed.layer_norm1), (embed.conv2, embed.layer_norm2):
            patches = functional.pixel_unshuffle(planes, 2)
            mixed = torch.addmm(layer.bias[:, None], layer.weight.flatten(1), patches.flatten(1))
            mixed -= mixed.mean(0)
            mixed *= (mixed.square().mean(0) + norm.eps).rsqrt()
            planes = functional.gelu(mixed * norm.weight[:, None] + norm.bias[:, None]).view(-1, *patches.shape[1:])
        hint[:-2], hint[-2] = planes.flatten(1), 1
        return hint.T

    def _read_image(self, image: Embedding, prompt: Tensor, previous: np.ndarray | None) -> tuple[Tensor, list[Tensor]]:
        """The first layer's tokens, and each band's mask prompt."""
        layer, read = self.first, self.first.cross_attn_token_to_image
        tokens = layer.layer_norm1(_among(layer.self_attn, prompt, prompt))
        reader = Probe(read.q_proj(tokens + prompt) * read.scaling, self.hint_keys, image.keys)

        def work(band: int) -> tuple[Tensor, Tensor]:
            hint = self._hint(band, previous)
            return hint, reader.average(band, hint, image.values[band])

        hints, averages = zip(*_by_band(work), strict=True)
        hinted, plain = _pooled(averages).tensor_split([len(self.spread)], 2)
        values = plain + hinted @ self.hint_values.view(HEADS, -1, len(self.spread)).mT
        return _digested(layer, tokens + read.o_proj(_merged(values))), list(hints)

    def _write_and_read(
        self, image: Embedding, prompt: Tensor, tokens: Tensor, hints: list[Tensor]
    ) -> tuple[Tensor, list[Tensor]]:
        """The second layer's tokens, and the first layer's cells."""
        write, layer, read = self.first.cross_attn_image_to_token, self.second, self.second.cross_attn_token_to_image
        writer = Probe(write.k_proj(tokens + prompt) * write.scaling, self.hint_queries, image.queries)
        messages = _messages(write, tokens)
        tokens = layer.layer_norm1(tokens + _among(layer.self_attn, tokens + prompt, tokens))
        reader = Probe(read.q_proj(tokens + prompt) * read.scaling, read.k_proj.weight, self.read_places)

        def work(band: int) -> tuple[Tensor, Tensor]:
            cells = torch.addmm(image.cells[band], hints[band], self.spread)
            cells = self.first.layer_norm4(cells.addmm_(writer.shares(band, hints[band]), messages))
            return cells, reader.average(band, cells)

        cells, averages = zip(*_by_band(work), strict=True)
        return _digested(layer, tokens + _learnt(read, averages)), list(cells)

    def _write_and_finish(self, prompt: Tensor, tokens: Tensor, cells: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The final quality token and four mask tokens, and the second layer's cells."""
        write = self.second.cross_attn_image_to_token
        writer = Probe(write.k_proj(tokens + prompt) * write.scaling, write.q_proj.weight, self.write_places)
        messages, placed = _messages(write, tokens), (tokens + prompt)[1:6]
        reader = Probe(self.last.q_proj(placed) * self.last.scaling, self.last.k_proj.weight, self.last_places)

        def work(band: int) -> tuple[Tensor, Tensor]:
            final = self.second.layer_norm4(cells[band].addmm_(writer.shares(band, cells[band]), messages))
            return final, reader.average(band, final)

        finals, averages = zip(*_by_band(work), strict=True)
        return self.head.transformer.layer_norm_final_attn(tokens[1:6] + _learnt(self.last, averages)), list(finals)

    def _upscaled(self, image: Embedding, band: int, cells: Tensor, filters: Tensor) -> np.ndarray:
        """The band's rows of the four masks."""
        norm, pieces = self.head.upscale_layer_norm, []
        features = cells.split(PIECE), image.halves[band].split(PIECE), image.quarters[band].split(4 * PIECE)
        for piece, halves, quarters in zip(*features, strict=True):
            parts = torch.addmm(halves, piece, self.halve).view(4 * PIECE, -1)
            parts = functional.layer_norm(parts, norm.normalized_shape, norm.weight, norm.bias, norm.eps)
            pixels = functional.gelu(torch.addmm(quarters, functional.gelu(parts), self.quarter))
            pieces.append(filters @ pixels.view(16 * PIECE, -1).T)
        return torch.cat(pieces, 1).numpy().take(RASTER[: SIDE // BANDS], axis=1)


def _by_band(work: Callable[[int], T]) -> list[T]:
    @torch.inference_mode()
    def alone(band: int) -> T:
        torch.set_num_threads(1)
        return work(band)

    return each(alone, range(BANDS))


def _banded(cells: Tensor) -> Tensor:
    """(4096, channels) as (bands, heads, channels of a head, cells)."""
    return cells.view(BANDS, len(cells) // BANDS, HEADS, -1).permute(0, 2, 3, 1).contiguous()


def _heads(tokens: Tensor) -> Tensor:
    """(tokens, channels) as (heads, tokens, channels of a head)."""
    return tokens.view(len(tokens), HEADS, -1).transpose(0, 1)


def _merged(heads: Tensor) -> Tensor:
    return heads.transpose(0, 1).flatten(1)


def _among(attention: Any, placed: Tensor, tokens: Tensor) -> Tensor:
    """What the tokens learn from one another."""
    weights = (_heads(attention.q_proj(placed) * attention.scaling) @ _heads(attention.k_proj(placed)).mT).softmax(2)
    return attention.o_proj(_merged(weights @ _heads(attention.v_proj(tokens))))


def _pooled(averages: tuple[Tensor, ...]) -> Tensor:
    """The average over the whole image, from each band's `Probe.average`."""
    stacked = torch.stack(averages)
    return (stacked[..., :-1] * stacked[..., -1:].softmax(0)).sum(0)


def _learnt(attention: Any, averages: tuple[Tensor, ...]) -> Tensor:
    """What the tokens learn from the cells, which were averaged first and are projected only now."""
    weight = attention.v_proj.weight
    values = _pooled(averages) @ weight.view(HEADS, -1, weight.shape[1]).mT
    return attention.o_proj(_merged(values) + attention.v_proj.bias)


def _digested(layer: Any, tokens: Tensor) -> Tensor:
    tokens = layer.layer_norm2(tokens)
    return layer.layer_norm3(tokens + layer.mlp(tokens))


def _messages(attention: Any, tokens: Tensor) -> Tensor:
    """(heads × tokens, 256): what a cell receives from each token through each head."""
    output = attention.o_proj
    messages = _heads(attention.v_proj(tokens)) @ output.weight.T.reshape(HEADS, -1, len(output.bias))
    return messages.flatten(0, 1) + output.bias / HEADS  # each head's weights sum to 1
