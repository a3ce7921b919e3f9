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

from indexer.features.networks import products, quantisation
from indexer.features.networks.graph import Graph
from indexer.features.networks.hub import announce
from indexer.features.networks.vino import ov

SAMPLING = "coordinate_transformation_mode"  # the attribute of OpenVINO's Interpolate

_exporting = threading.Lock()  # torch.export keeps its state in globals


def converted(graph: Graph) -> ov.Model:
    """The graph as OpenVINO takes it: from the cache, where the first process to need it puts it."""
    graph.model.folder()  # a missing model is reported, or downloaded, before anything is said of converting it
    path = cache_path(graph)
    if model := _read(path):
        return model
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not _read(path):  # another process may have made it meanwhile
                model = _convert(graph)
                _save(model, path)
    except OSError as error:
        announce(f"cannot write to {path.parent} ({error.strerror}): set HF_HOME to a folder that can be written")
    return _read(path) or model or _convert(graph)  # a file is mapped into memory, so processes share it


def cache_path(graph: Graph) -> Path:
    """Beside the downloaded models, under a name that changes with all that the conversion depends on."""
    recipe = hashlib.sha256(f"{graph.model.revision} {graph.builder} {graph.version} {graph.inputs}".encode())
    recipe.update(ov.__version__.encode())
    if graph.int8:
        recipe.update(
            f"int8 {quantisation.VERSION} {type(products.quickest()).__name__}".encode()
            + graph.activations.read_bytes()
        )
    return Path(constants.HF_ASSETS_CACHE, "resight", f"{graph.name}-{recipe.hexdigest()[:16]}.xml")


def export(graph: Graph) -> ov.Model:
    """The graph in float32."""
    with _exporting, warnings.catch_warnings(action="ignore"):  # they concern the libraries' own internals
        import torch
        from numba.core.compiler_lock import global_compiler_lock

        module = graph.build()
        examples = tuple(torch.from_numpy(np.zeros(each.shape, each.dtype)) for each in graph.inputs)
        free_axes = [dict.fromkeys(each.free, torch.export.Dim.DYNAMIC) for each in graph.inputs]
        with (
            torch.no_grad(),  # or a model's own no_grad becomes a subgraph, whose weights the converter mixes up
            global_compiler_lock,  # torch swaps Python's `min` and `max` meanwhile, for ones that numba cannot compile
        ):
            program = torch.export.export(module, examples, dynamic_shapes=free_axes)
        model = ov.convert_model(program)
    shapes = [[-1 if axis in each.free else size for axis, size in enumerate(each.shape)] for each in graph.inputs]
    model.reshape(dict(enumerate(map(ov.PartialShape, shapes))))  # the converter leaves every axis free
    _interpolate_as_torch(model)
    return model


def _interpolate_as_torch(model: ov.Model) -> None:
    """Resized to one row or column, torch samples the middle. The converter chooses a mode that samples the edge."""
    for node in model.get_ops():
        if node.get_type_name() == "Interpolate" and node.get_attributes()[SAMPLING] == "pytorch_half_pixel":
            node.set_attribute(SAMPLING, "half_pixel")


def _convert(graph: Graph) -> ov.Model:
    announce(f"preparing {graph.name} for this processor, which takes some seconds…")
    model = export(graph)
    if graph.int8:
        with np.load(graph.activations) as activations:
            inputs = [quantisation.Channels(*own.astype(np.float32)) for own in activations.values()]
        quantisation.quantise(model, inputs, products.quickest())
    return model


def _read(path: Path) -> ov.Model | None:
    """None if either of the model's two files is missing or cut short."""
    try:
        return ov.Core().read_model(path, path.with_suffix(".bin"))
    except RuntimeError:
        return None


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
