"""How an adapter describes a model to the runtime."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError

from indexer.errors import Unavailable
from indexer.features.networks.hub import Model

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class Input:
    """One of the arrays that a graph takes."""

    shape: tuple[int, ...]  # of an example
    dtype: type = np.float32
    free: tuple[int, ...] = ()  # the axes whose length may differ from call to call


@dataclass(frozen=True)
class Graph:
    """A function from arrays to arrays, made of a published model."""

    name: str
    model: Model
    builder: str  # MODULE:NAME of what makes a torch module from the model's folder; it is imported only if needed
    inputs: tuple[Input, ...]
    int8: bool = False  # whether its transformer layers multiply in 8 bits on the processor
    float32: bool = False  # whether it needs full precision, where 16 bits would be faster
    takes_batches: bool = False  # whether the module also takes its inputs stacked, and then stacks its outputs
    version: int = 1  # raise it when the module or its export changes, so that a cached conversion is not taken

    def build(self) -> "torch.nn.Module":
        """The torch module, in float32 on the processor."""
        folder, builder = self.model.folder(), resolve_name(self.builder)
        try:
            return builder(folder).eval().requires_grad_(False)
        except (OSError, RuntimeError, SafetensorError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise Unavailable(f"{folder} does not hold {self.model.name} whole ({cause}): fetch it again") from error

    @property
    def activations(self) -> Path:
        """The file that describes each layer's inputs, which int8 needs. benchmarks/calibrate.py writes it."""
        return Path(__file__).with_name("activations") / f"{self.name}.npz"
