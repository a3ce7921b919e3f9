"""A segment: some documents in an immutable folder of memory-mapped columns and postings."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import sparse

from indexer.engines.base import EVERYTHING, Blobs, Document, Facts, Fields, Filter, Schema, Tokens
from indexer.engines.products import least_hamming, signs
from indexer.parallel import slices
from indexer.store.files import content_id, write_atomic

CHECKSUM = "checksum"


def write_segment(folder: Path, schema: Schema, documents: Iterable[Document]) -> None:
    """Blobs and vectors stream to disk; only keys, facts and tokens are held until the end."""
    folder.mkdir(parents=True)
    keys, facts = [], []
    tokens: dict[str, list[Tokens]] = defaultdict(list)
    lengths: dict[str, list[int]] = defaultdict(lambda: [0])
    with ExitStack() as stack:
        streams = {
            name: stack.enter_context((folder / f"{name}.bin").open("wb")) for name in (*schema.vectors, *schema.blobs)
        }
        for document in documents:
            keys.append(document.key)
            facts.append(document.facts)
            for name, value in document.fields.items():
                if isinstance(value, Tokens):
                    tokens[name].append(value)
                else:
                    lengths[name].append(streams[name].write(bytes(value)))
    distinct = {fact: number for number, fact in enumerate(dict.fromkeys(facts))}  # a video's frames share theirs
    columns: dict[str, np.ndarray] = {
        "keys": np.array(keys, np.int64),
        "facts": np.array([distinct[fact] for fact in facts], np.int32),
    }
    for name, values in zip(Facts._fields, zip(*distinct, strict=True), strict=True):
        columns[f"facts.{name}"] = np.array(values, np.int64 if name == "date" else np.bytes_)
    for name, sizes in lengths.items():
        columns[f"{name}.offsets"] = np.cumsum(sizes)
    for name, shape in schema.vectors.items():
        vectors = np.memmap(folder / f"{name}.bin", np.int8, "r", shape=(len(keys), *shape))
        centre = columns[f"{name}.centre"] = vectors.mean(axis=(0, 1), dtype=np.float32)
        columns[f"{name}.signs"] = np.concatenate(
            [signs(vectors[part], centre) for part in slices(len(keys), 256, 256)]
        )
    for name, lists in tokens.items():
        columns |= {f"{name}.{part}": values for part, values in _invert(lists).items()}
    for name, column in columns.items():
        np.save(folder / f"{name}.npy", column)
    for path in folder.iterdir():
        with path.open("rb+") as stream:
            os.fsync(stream.fileno())
    write_atomic(folder / CHECKSUM, _checksum(folder))


def is_intact(folder: Path) -> bool:
    return (folder / CHECKSUM).exists() and (folder / CHECKSUM).read_bytes() == _checksum(folder)


def _checksum(folder: Path) -> bytes:
    return " ".join(content_id(path) for path in sorted(folder.glob("*.*"))).encode()


def _invert(lists: list[Tokens]) -> dict[str, np.ndarray]:
    terms, columns = np.unique(np.concatenate([tokens.ids for tokens in lists]), return_inverse=True)
    starts = np.cumsum([0, *(len(tokens.ids) for tokens in lists)])
    postings = sparse.csr_array((np.ones(len(columns), np.int8), columns, starts), (len(lists), len(terms))).tocsc()
    return {
        "terms": terms.astype(np.int64),
        "starts": postings.indptr.astype(np.int32),
        "rows": postings.indices.astype(np.int32),
        "ones": postings.data,
        "scales": np.array([tokens.scale for tokens in lists], np.float32),
    }


class Segment:
    """Every file is mapped on opening, so a search goes on undisturbed when a writer deletes the folder."""

    def __init__(self, folder: Path, schema: Schema, deleted: Iterable[int] = ()) -> None:
        def column(name: str) -> np.ndarray:
            return np.asarray(np.load(folder / f"{name}.npy", mmap_mode="r"))

        self.name, self.schema, self.keys = folder.name, schema, column("keys")
        self.live = np.ones(len(self.keys), bool)
        self.live[list(deleted)] = False
        self.fact_numbers, self.facts = column("facts"), {name: column(f"facts.{name}") for name in Facts._fields}
        self.values: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        for name in (*schema.vectors, *schema.blobs):
            offsets = column(f"{name}.offsets")
            data = (
                np.memmap(folder / f"{name}.bin", mode="r", shape=offsets[-1])
                if offsets[-1]
                else np.frombuffer(b"", "u1")
            )
            self.values[name] = np.asarray(data), offsets
        self.signs = {name: (column(f"{name}.signs"), column(f"{name}.centre")) for name in schema.vectors}
        self.postings: dict[str, tuple[np.ndarray, sparse.csr_array, np.ndarray]] = {}
        for name in schema.tokens:
            terms, ones, rows, starts, scales = (
                column(f"{name}.{p}") for p in ("terms", "ones", "rows", "starts", "scales")
            )
            self.postings[name] = terms, sparse.csr_array((ones, rows, starts), (len(terms), len(self.keys))), scales

    def __len__(self) -> int:
        return int(self.live.sum())

    @cached_property
    def _by_key(self) -> np.ndarray:
        return np.argsort(self.keys)

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of `keys` are here, and in which rows."""
        rows = self._by_key[np.searchsorted(self.keys, keys, sorter=self._by_key).clip(max=len(self.keys) - 1)]
        places = np.flatnonzero((self.keys[rows] == keys) & self.live[rows])
        return places, rows[places]

    def allowed(self, where: Filter) -> np.ndarray:
        if where == EVERYTHING:
            return self.live
        passes = np.strings.startswith(self.facts["path"], where.path_prefix.encode())
        if where.sources:
            passes &= np.isin(self.facts["source"], [source.encode() for source in where.sources])
        if where.kind:
            passes &= self.facts["kind"] == where.kind.encode()
        if where.since is not None:
            passes &= self.facts["date"] >= where.since
        if where.until is not None:
            passes &= self.facts["date"] <= where.until
        return self.live & passes[self.fact_numbers]

    def token_scores(self, field: str, ids: np.ndarray, weights: np.ndarray) -> np.ndarray:
        terms, postings, scales = self.postings[field]
        found = np.searchsorted(terms, ids)
        known = found < len(terms)
        known[known] = terms[found[known]] == ids[known]
        return (weights[known] @ postings[found[known]]) * scales

    def sign_distances(self, field: str, vector: np.ndarray, rows: np.ndarray) -> np.ndarray:
        stored, centre = self.signs[field]
        return least_hamming(stored, rows, signs(vector, centre))

    def blobs(self, field: str, places: np.ndarray, rows: np.ndarray) -> Blobs:
        data, offsets = self.values[field]
        return Blobs(places, data, offsets[rows], offsets[rows + 1])

    def documents(self) -> Iterator[Document]:
        """The live documents, for a merge."""
        by_row = {name: postings.tocsc() for name, (_, postings, _) in self.postings.items()}
        for row in np.flatnonzero(self.live):
            fields: Fields = {name: data[at[row] : at[row + 1]].tobytes() for name, (data, at) in self.values.items()}
            for name, (terms, _, scales) in self.postings.items():
                start, end = by_row[name].indptr[row : row + 2]
                fields[name] = Tokens(terms[by_row[name].indices[start:end]], float(scales[row]))
            source, path, kind, date = (column[self.fact_numbers[row]] for column in self.facts.values())
            yield Document(int(self.keys[row]), Facts(source.decode(), path.decode(), kind.decode(), int(date)), fields)
