"""SigLIP 2, whose two towers put images and words in one space."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from indexer.features.networks.graph import Graph, Input
from indexer.features.networks.hub import Model
from indexer.features.networks.network import Embedding
from indexer.features.networks.runtime import infer
from indexer.media.picture import resized
from indexer.parallel import once

MODEL = Model("google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2")
TEXT_MODEL = replace(MODEL, files=("model.safetensors", "tokenizer.json"))
SIDE, WIDTH = 224, 768  # an image's side in pixels, and the length of a vector
TOKENS = 64  # it was trained on texts in lower case that are padded to this many, and is much worse on others
TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"


class Siglip2:
    """The adapter of SigLIP 2 base. Nothing of the text tower is loaded until a text is given."""

    text_graph = Graph("siglip2-base-text", TEXT_MODEL, f"{__package__}.stock:SiglipText", (Input((TOKENS, WIDTH)),))

    def __init__(self, module: str) -> None:
        builder, pixels = f"{__package__}.stock:{module}", Input((SIDE, SIDE, 3), np.uint8)
        self.graph = Graph("siglip2-base", MODEL, builder, (pixels,), int8=True, takes_batches=True, version=3)

    def fit(self, pixels: np.ndarray, patches: int) -> np.ndarray:
        """`pixels` stretched to the square on which the network was trained."""
        return resized(pixels, (SIDE, SIDE))

    def run(self, images: Sequence[np.ndarray], threads: int) -> list[Embedding]:
        """The pooled output of each image. Its patches are merged on the way, so the grid has a single cell."""
        vectors = [infer(self.graph, [image], threads)[0] for image in images]
        return [Embedding(vector, vector[None, None]) for vector in vectors]

    def run_text(self, texts: Sequence[str], threads: int) -> np.ndarray:
        """(n, d): the pooled output of each text, of which the first 63 tokens count."""
        vectors = np.empty((len(texts), WIDTH), np.float32)
        for row, text in enumerate(texts):
            (vectors[row],) = infer(self.text_graph, [_token_vectors(text)], threads)
        return vectors


def _token_vectors(text: str) -> np.ndarray:
    """(TOKENS, d). The table of all tokens is 786 MB, so only the rows that are needed are read from its file."""
    words = " ".join(text.lower().split())
    words = words.encode(errors="replace").decode()  # a command's argument may hold bytes that are no UTF-8
    tokens = _tokenizer().encode(words).ids
    with safe_open(TEXT_MODEL.folder() / "model.safetensors", "numpy") as weights:
        table = weights.get_slice(TOKEN_TABLE)
        return np.vstack([table[token : token + 1] for token in tokens])


@once
def _tokenizer() -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(TEXT_MODEL.folder() / "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding(length=TOKENS)
    tokenizer.encode_special_tokens = True  # so that "<eos>" in a user's text is only text
    return tokenizer


BASE = Siglip2("SiglipVision")
BASE_FOR_FRAMES = Siglip2("SiglipForFrames")
