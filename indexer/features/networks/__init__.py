"""The networks that describe images. Each is an adapter in this folder, and a line in `NETWORKS`."""

from indexer.features.networks.network import Network

NETWORKS = {
    "dinov2": Network("dinov2-small", 384, "dinov2"),
    "resnet50": Network("resnet50", 2048, "resnet"),
}
PATCH_NETWORK = NETWORKS["dinov2"]  # gives every frame its regions and parts
