"""The networks that describe images. Each is an adapter in this folder, and a line in `NETWORKS`."""

from indexer.features.networks.network import Network

NETWORKS = {
    "dinov2": Network("dinov2-small", 384, "dinov2:SMALL", "dinov2:SMALL_FOR_FRAMES"),
    "dinov2-base": Network("dinov2-base", 768, "dinov2:BASE"),
    "siglip2": Network("siglip2-base", 768, "siglip2:BASE", "siglip2:BASE_FOR_FRAMES"),
    "resnet50": Network("resnet50", 2048, "resnet:RESNET50"),
}
PATCH_NETWORK = NETWORKS["dinov2"]  # describes the patches of an example or a frame
VIEW_NETWORK = Network(PATCH_NETWORK.name, PATCH_NETWORK.width, "dinov2:SMALL_FOR_VIEWS")  # for following an object
SEMANTIC_NETWORK = NETWORKS["siglip2"]  # knows what a picture shows, reads lettering, and also embeds words
