"""Converting a graph from torch to OpenVINO, and the cache that makes this happen once on a machine."""

import hashlib
import os
import threading
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from filelock import FileLock
from huggingface_hub import constants

from indexer.features.networks import quantisation
from indexer.features.networks.graph import Graph
from indexer.features.networks.hub import announce
from indexer.features.networks.vino import ov

_exporting = threading.Lock()  # torch.export keeps its state in globals


def converted(graph: Graph) -> ov.Model:
    """The graph as OpenVINO takes it: from the cache, where the first process to need it puts it."""
    graph.model.folder()  # a missing model is reported, or downloaded, before anything is said of converting it
    path = cache_path(graph)
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    _save(_convert(graph), path)
    except OSError as error:
        announce(f"cannot write to {path.parent} ({error.strerror}): set HF_HOME to a folder that can be written")
        return _convert(graph)
    try:
        return ov.Core().read_model(path)
    except RuntimeError:  # the files are damaged, or a cleaner has taken one of the two
        return _convert(graph)


def cache_path(graph: Graph) -> Path:
    """Beside the downloaded models, under a name that changes with all that the conversion depends on."""
    recipe = hashlib.sha256(f"{graph.model.revision} {graph.version} {graph.inputs} {ov.__version__}".encode())
    if graph.int8:
        recipe.update(f"int8 {quantisation.VERSION}".encode() + graph.activations.read_bytes())
    return Path(constants.HF_ASSETS_CACHE, "resight", f"{graph.name}-{recipe.hexdigest()[:16]}.xml")


def export(graph: Graph) -> ov.Model:
    """The graph in float32."""
    with _exporting, warnings.catch_warnings(action="ignore"):  # they concern the libraries' own internals
        import torch

        module = graph.build()
        examples = tuple(torch.from_numpy(np.zeros(each.shape, each.dtype)) for each in graph.inputs)
        free_axes = [dict.fromkeys(each.free, torch.export.Dim.DYNAMIC) for each in graph.inputs]
        model = ov.convert_model(torch.export.export(module, examples, dynamic_shapes=free_axes))
    shapes = [[-1 if axis in each.free else size for axis, size in enumerate(each.shape)] for each in graph.inputs]
    model.reshape(dict(enumerate(map(ov.PartialShape, shapes))))  # the converter leaves every axis free
    return model


def _convert(graph: Graph) -> ov.Model:
    announce(f"preparing {graph.name} for this processor, which takes some seconds…")
    model = export(graph)
    if graph.int8:
        with np.load(graph.activations) as activations:
            quantisation.quantise(model, list(activations.values()))
    return model


def _save(model: ov.Model, path: Path) -> None:
    """The weights arrive first, so that whoever finds `path` finds a whole model."""
    with TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        try:
            ov.save_model(model, draft, compress_to_fp16=False)
        except RuntimeError as error:  # as OpenVINO reports a full disk
            raise OSError(0, "the model could not be saved") from error
        for suffix in ".bin", ".xml":
            with draft.with_suffix(suffix).open("rb+") as file:
                os.fsync(file.fileno())
            draft.with_suffix(suffix).replace(path.with_suffix(suffix))
