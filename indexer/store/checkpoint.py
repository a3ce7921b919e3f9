"""Saves the catalog's state, so that the manifests up to there need not be read again.

A checkpoint is a few layers. Each write adds one with its changes, and merges it with those that are not much larger.
So their sizes fall by halves or faster, and a record is written again only about once for each doubling.
"""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from indexer.ids import ID_LENGTH
from indexer.store.fact_columns import fact_arrays
from indexer.store.files import write_atomic
from indexer.store.filters import Facts
from indexer.store.layers import Layer, layer_bytes
from indexer.store.stacks import decoded, section_parts
from indexer.store.state import FILES, State

GROWTH = 2  # a layer stays apart while it is this many times larger than all above it
SMALLEST = 1 << 15  # bytes; below this, writing a layer again costs less than one more to look through


class Columns(Mapping[str, np.ndarray]):
    """The arrays in a layer. Each has a row for each of its indexed files, in the order of their keys, but these:

    `shots` has one for each frame, and `replaced` lists the keys of files in lower layers that no longer count."""

    def __init__(self, layer: Layer) -> None:
        self._layer, self._types = layer, layer.heading["columns"]

    def __getitem__(self, name: str) -> np.ndarray:
        dtype, shape = self._types[name]
        return np.frombuffer(self._layer.part(name), dtype).reshape(shape)

    def __contains__(self, name: object) -> bool:
        return name in self._types

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)


def layers_of(state: State, may_merge: bool = True) -> tuple[Layer, ...]:
    """Layers that hold the whole state. The last is new and in memory, unless there is no change to save."""
    if state.layers and state.layers[-1].heading["state"]["position"][0] == state.position.last:
        return state.layers
    unsaved = {stack.name: stack.unsaved() for stack in state.stacks}
    size, kept = sum(len(entry) for entries in unsaved.values() for entry in entries), list(state.layers)
    while may_merge and kept and kept[-1].heading["weight"] < max(SMALLEST, GROWTH * size):
        size += kept.pop().heading["weight"]
    merged = state.layers[len(kept) :]

    parts: dict[str, bytes] = {}
    for stack in state.stacks:
        entries = stack.merged(unsaved.pop(stack.name), len(merged))
        parts |= section_parts(stack.name, entries)
        if stack is state.files:
            columns = _columns(entries)
    columns["replaced"] = _replaced(state, merged) if kept else np.zeros(0, np.int64)
    heading = {
        "state": state.heading(),
        "weight": sum(len(parts[stack.name]) for stack in state.stacks),
        "columns": {name: (column.dtype.str, column.shape) for name, column in columns.items()},
    }
    parts |= {name: column.tobytes() for name, column in columns.items()}
    return *kept, Layer(layer_bytes(heading, parts))


def save(folder: Path, layers: Sequence[Layer]) -> str:
    """Write those layers that are only in memory, and return the checkpoint's name."""
    names = []
    for layer in layers:
        names.append(layer.path.name if layer.path else f"{uuid.uuid4().hex[:12]}.layer")
        if not layer.path:
            write_atomic(folder / names[-1], layer.data)
    return ",".join(names)


def sweep(folder: Path, checkpoint: str) -> None:
    """Delete the layers that are not this checkpoint's."""
    for path in folder.glob("*.layer"):
        if path.name not in checkpoint.split(","):
            with suppress(OSError):
                path.unlink()


def _columns(entries: Sequence[bytes]) -> dict[str, np.ndarray]:
    """What the table of frames needs of these entries of files."""
    keys, numbers, counts, contents, added, facts, shots = [], [], [], [], [], [], []
    for number, entry in enumerate(entries):
        file = decoded(entry, FILES)[1]
        if file and file.content:
            keys.append(file.key)
            numbers.append(number)
            counts.append(len(file.content.times))
            contents.append(file.content.id)
            added.append(file.added)
            facts.append(Facts.of(file))
            shots.append([(np.nan, np.nan)] * counts[-1] if file.content.fps is None else file.content.shots())
    order = np.argsort(np.array(keys, np.int64)).tolist()
    return {
        "keys": np.array(keys, np.int64)[order],
        "entries": np.array(numbers, np.int32)[order],
        "counts": np.array(counts, np.int32)[order],
        "contents": np.array(contents, f"S{ID_LENGTH}")[order],
        "added": np.array(added, np.float64)[order],
        "shots": np.array([shot for file in order for shot in shots[file]], np.float64).reshape(-1, 2),
        **fact_arrays([facts[file] for file in order]),
    }


def _replaced(state: State, merged: Sequence[Layer]) -> np.ndarray:
    keys = np.array([old.key for old, _ in state.files.changes() if old and old.content], np.int64)
    return np.unique(np.concatenate([keys, *(Columns(layer)["replaced"] for layer in merged)]))
