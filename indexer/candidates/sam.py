"""SAM 2.1 tiny: loading it, embedding an image, and the candidates that a grid of clicks draws from it."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch

from indexer.candidates.masks import Candidates
from indexer.candidates.ranking import overlaps
from indexer.candidates.sam_decoder import Decoder, Embedding
from indexer.features.networks.hub import Model
from indexer.features.networks.stock import Normalise
from indexer.media.picture import resized
from indexer.parallel import cores, each

SAM = Model(
    "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", ("config.json", "model.safetensors")
)
INPUT = 1024  # the side of the square that SAM stretches every image to
GRID = 12  # clicks along each side: 144 decoder runs cost about as much as the embedding
SAME = 0.9  # the Jaccard index above which two masks count as one candidate

# The encoder takes every core, so images take turns. On one thread, as the allocator keeps each thread's peak memory.
_encoder = ThreadPoolExecutor(1, thread_name_prefix="sam")


@cache
def network() -> tuple[Any, Decoder]:
    folder = SAM.folder()
    from transformers import Sam2Config, Sam2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    config = Sam2Config.from_json_file(folder / "config.json")  # it describes the video model, of which this is a part
    model = Sam2Model.from_pretrained(folder, config=config).eval().requires_grad_(False)
    return model, Decoder(model)


def features(pixels: np.ndarray) -> list[torch.Tensor]:
    """The encoder's feature maps of an RGB image. This takes seconds."""
    square = Normalise()(torch.tensor(resized(pixels, (INPUT, INPUT))))

    def encode() -> list[torch.Tensor]:
        model, _ = network()
        torch.set_num_threads(cores())
        return model.get_image_embeddings(square)

    return _encoder.submit(encode).result()


def embed(pixels: np.ndarray) -> Embedding:
    maps = features(pixels)
    return decoder().embedding(maps)


def decoder() -> Decoder:
    return network()[1]


def stability(logits: np.ndarray) -> np.ndarray:
    """For each of (masks, rows, columns) logits, how little the mask changes when its threshold moves by 1."""
    return np.array([np.count_nonzero(plane > 1) / (np.count_nonzero(plane > -1) or 1) for plane in logits])


def sam_candidates(image: Embedding) -> Candidates:
    """The distinct masks that single clicks on a grid give, ranked by expected quality and stability."""

    def readings(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logits, quality = decoder()(image, point[None], np.ones(1))
        return logits[1:] > 0, quality[1:] * stability(logits[1:])

    grid = (np.indices((GRID, GRID)).reshape(2, -1).T + 0.5) / GRID
    masks, merits = map(np.concatenate, zip(*each(readings, grid), strict=True))
    order = np.argsort(-merits, kind="stable")
    coarse = masks[order, ::2, ::2].reshape(len(order), -1)
    repeats = np.triu(overlaps(coarse, np.ones(coarse.shape[1])) > SAME, 1)
    kept: list[int] = []
    for rank in range(len(order)):
        if not kept or (coarse[rank].any() and not repeats[kept, rank].any()):
            kept.append(rank)
    merits = merits[order[kept]].clip(1e-3, 1 - 1e-3)
    return Candidates.of_masks(masks[order[kept]], np.log(merits / (1 - merits)))
