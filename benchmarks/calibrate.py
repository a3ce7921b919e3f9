"""Write the usual size of each layer's inputs, which int8 needs, into indexer/features/networks/activations.

    python -m benchmarks.calibrate

The pictures are scikit-image's samples, whole and in part, so no evaluation set has a say in the constants.
"""

import numpy as np
import skimage.data

from indexer.features.networks import NETWORKS
from indexer.features.networks.conversion import export
from indexer.features.networks.cpu import compile_model
from indexer.features.networks.network import PATCHES
from indexer.features.networks.quantisation import linear_layers
from indexer.features.networks.vino import ov

COLOURED = ("astronaut", "chelsea", "coffee", "colorwheel", "logo", "rocket")
GREY = ("brick", "camera", "coins", "grass", "horse", "page", "text")
LAYERS = 12 * 4  # each block has four inputs to linear layers. SigLIP's pooling head, which follows, stays as it is


def pictures() -> list[np.ndarray]:
    """Each sample as RGB, and its middle, as an example's box would show it."""
    samples = [getattr(skimage.data, name)() for name in sorted(COLOURED + GREY)] + [
        skimage.data.stereo_motorcycle()[0]
    ]
    samples = [skimage.util.img_as_ubyte(sample) for sample in samples]
    wholes = [np.dstack([sample] * 3)[:, :, :3] for sample in samples]
    middles = [np.array_split(np.array_split(whole, 3)[1], 3, axis=1)[1] for whole in wholes]
    return wholes + middles


def main() -> None:
    for network in NETWORKS.values():
        graph = network.adapter.graph
        if not graph.int8:
            continue
        model = export(graph)
        inputs = [products[0].input_value(0) for products in linear_layers(model)[:LAYERS]]
        probe = compile_model(ov.Model(inputs, model.get_parameters()), threads=1)
        powers = []
        for picture in pictures():
            outputs = probe(np.array(network.adapter.fit(picture, PATCHES))).values()
            powers.append([np.square(output[0]).mean(axis=0) for output in outputs])
        sizes = [np.sqrt(np.mean(layer, axis=0)).astype(np.float16) for layer in zip(*powers, strict=True)]
        np.savez_compressed(graph.activations, *sizes)
        print(graph.activations)


if __name__ == "__main__":
    main()
