"""Write what int8 needs to know of each layer's inputs into indexer/features/networks/activations.

    python -m benchmarks.calibrate

The pictures are made from scikit-image's samples, so no evaluation set has a say in the constants.
"""

import string
from collections.abc import Iterator

import numpy as np
import skimage.data
from PIL import Image, ImageDraw, ImageFont

from indexer.features.networks import NETWORKS, SEMANTIC_NETWORK
from indexer.features.networks.conversion import export
from indexer.features.networks.cpu import compile_model
from indexer.features.networks.network import PATCHES, Network
from indexer.features.networks.quantisation import Channels, linear_layers
from indexer.features.networks.vino import ov
from indexer.parallel import each

COLOURED = ("astronaut", "chelsea", "coffee", "colorwheel", "immunohistochemistry", "logo", "retina", "rocket")
GREY = ("brick", "camera", "checkerboard", "clock", "coins", "grass", "horse", "moon", "page", "text")
LAYERS = 12 * 4  # each block has four inputs to linear layers. SigLIP's pooling head, which follows, stays as it is


def pictures() -> Iterator[np.ndarray]:
    """Each sample whole and in part, as an example's box would show it, lettered, and cut out on a plain ground."""
    random = np.random.default_rng(0)

    def colour() -> tuple[int, ...]:
        return tuple(random.choice([0, 255, *random.integers(256, size=2)], 3).tolist())

    def part(image: Image.Image, least: float) -> Image.Image:
        size = random.uniform(0.6, 1, 2) * random.uniform(least, 1) * image.size
        corner = (image.size - size) * random.random(2)
        return image.crop((*corner, *(corner + size)))

    def lettered(image: Image.Image) -> Image.Image:
        word = "".join(random.choice(list(string.ascii_letters + string.digits), 6))
        font = ImageFont.load_default(image.width * random.uniform(0.06, 0.3))
        ImageDraw.Draw(image).text(image.size * random.uniform(0, 0.5, 2), word, colour(), font)
        return image

    samples = [getattr(skimage.data, name)() for name in COLOURED + GREY] + [skimage.data.stereo_motorcycle()[0]]
    for sample in samples:
        whole = Image.fromarray(skimage.util.img_as_ubyte(sample)).convert("RGB")
        ground = Image.new("RGB", whole.size, colour())
        cut_out = ground.copy()
        cut_out.paste(part(whole, 0.3), (whole.width // 8, whole.height // 8))
        parts = [part(whole, 0.1), part(whole, 0.1).rotate(180), lettered(part(whole, 0.5))]
        yield from map(np.asarray, [whole, *parts, cut_out, lettered(ground)])
    yield from (np.full((64, 64, 3), level, np.uint8) for level in (0, 128, 255))


def measured(network: Network) -> list[Channels]:
    """The inputs of the network's linear layers, on all the pictures, in its form that merges the fewest patches."""
    model = export((network.for_frames if network == SEMANTIC_NETWORK else network).adapter.graph)
    inputs = [products[0].input_value(0) for products in linear_layers(model)[:LAYERS]]
    probe = compile_model(ov.Model(inputs, model.get_parameters()), threads=1)

    def summary(picture: np.ndarray) -> list[np.ndarray]:
        outputs = probe.create_infer_request().infer(np.array(network.adapter.fit(picture, PATCHES))).values()
        return [np.stack([own.mean(0), np.square(own).mean(0), own.min(0), own.max(0)]) for (own,) in outputs]

    layers = (np.stack(layer, axis=1) for layer in zip(*each(summary, pictures()), strict=True))
    return [
        Channels(means.mean(0), np.sqrt(squares.mean(0) - means.mean(0) ** 2), lows.min(0), highs.max(0))
        for means, squares, lows, highs in layers
    ]


def main() -> None:
    for network in NETWORKS.values():
        if (graph := network.adapter.graph).int8:
            np.savez_compressed(graph.activations, *(np.float16(layer) for layer in measured(network)))
            print(graph.activations)


if __name__ == "__main__":
    main()
