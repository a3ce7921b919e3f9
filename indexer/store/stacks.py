"""Dictionaries that lie in the layers of a checkpoint, with their later changes in memory: a log-structured merge tree.

A layer holds a dictionary as entries in the order of their bytes. An entry is the JSON of `[key, value]` with a tab
before the value. A null value deletes the key from the layers below.
"""

import heapq
import json
import struct
from array import array
from bisect import bisect_left
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping, Sequence, ValuesView
from itertools import accumulate
from typing import Any, NamedTuple, TypeVar

from indexer.store.layers import Layer

K = TypeVar("K")  # text, or a tuple of texts
V = TypeVar("V")

SEPARATOR = b"\t"  # JSON escapes any that a key holds
DELETED = SEPARATOR + b"null]"
OFFSET, SPAN = struct.Struct("Q"), struct.Struct("QQ")
REMEMBERED_KEYS = 8192  # of a section; every bisection starts with the same few

_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class Codec(NamedTuple):
    """How the values of a dictionary become what JSON can hold, and come back."""

    encode: Callable[[Any], Any] = lambda value: value
    decode: Callable[[Any, Any], Any] = lambda key, stored: stored


PLAIN = Codec()


def decoded(entry: bytes, codec: Codec) -> tuple[Any, Any]:
    """The key and the value, which is None if the entry deletes the key."""
    key, stored = json.loads(entry.decode())
    key = tuple(key) if isinstance(key, list) else key
    return key, None if stored is None else codec.decode(key, stored)


def section_parts(name: str, entries: Sequence[bytes]) -> dict[str, bytes]:
    """The parts of a layer in which `Section` finds these sorted entries."""
    offsets = array("Q", accumulate(map(len, entries), initial=0))
    return {name: b"".join(entries), f"{name}.offsets": offsets.tobytes()}


class Section:
    """One dictionary's entries in one layer."""

    def __init__(self, layer: Layer, name: str) -> None:
        self._layer, self._start = layer, layer.spans[name][0]
        self._offsets, end = layer.spans[f"{name}.offsets"]
        self._count = (end - self._offsets) // OFFSET.size - 1
        self._keys: dict[int, bytes] = {}

    def entry(self, number: int) -> bytes:
        """By its position."""
        offset = self._offsets + number * OFFSET.size
        start, end = SPAN.unpack(self._layer.read(offset, offset + SPAN.size))
        return bytes(self._layer.read(self._start + start, self._start + end))

    def starting(self, prefix: bytes) -> Iterator[bytes]:
        """The entries whose keys start so, in their order."""
        if len(self._keys) > REMEMBERED_KEYS:
            self._keys = {}
        for number in range(bisect_left(range(self._count), prefix, key=self._key), self._count):
            if not (entry := self.entry(number)).startswith(prefix):
                return
            yield entry

    def _key(self, number: int) -> bytes:
        return self._keys.get(number) or self._keys.setdefault(number, _key_in(self.entry(number)))


class Stack(Mapping[K, V]):
    """A dictionary without None among its values. One key costs a bisection in each layer, and no more.

    Iterating decodes every entry, once. A value that is changed in place must be stored again."""

    def __init__(self, layers: Sequence[Layer], name: str, codec: Codec = PLAIN) -> None:
        self.name, self._codec = name, codec
        self._sections = [Section(layer, name) for layer in reversed(layers)]  # the newest first
        self._changes: dict[K, V | None] = {}
        self._whole: dict[K, V] | None = None if layers else {}

    def get(self, key: K, default: Any = None) -> Any:
        """As a dictionary's. Other threads may call this while one changes the stack."""
        if self._whole is not None:
            return self._whole.get(key, default)
        value = self._changes[key] if key in self._changes else self._saved(key)
        return default if value is None else value

    def put(self, key: K, value: V | None) -> None:
        """Set a key, or with None delete one that need not be there."""
        if value is None and key not in self:
            return
        if self._sections:
            self._changes[key] = value
        if self._whole is None:
            return
        if value is None:
            del self._whole[key]
        else:
            self._whole[key] = value

    def below(self, *first: str) -> Iterator[tuple[K, V]]:
        """The items whose keys are tuples that start with these texts. Only those are read, and only as asked for."""
        if not self._sections:
            return iter([item for item in self.items() if _starts_with(item[0], first)])
        prefix = b"[" + _as_json(first).encode().removesuffix(b"]") + b","
        changed = self._encoded(item for item in self._changes.items() if _starts_with(item[0], first))
        entries = _newest([changed, *(section.starting(prefix) for section in self._sections)])
        return (decoded(entry, self._codec) for entry in entries if not entry.endswith(DELETED))

    def changes(self) -> Iterator[tuple[V | None, V | None]]:
        """For each key that was set or deleted since the layers, its value there and its value now."""
        return ((self._saved(key), value) for key, value in self._changed())

    def unsaved(self) -> list[bytes]:
        """The changes, as sorted entries."""
        return self._encoded(self._changed())

    def merged(self, unsaved: list[bytes], count: int) -> list[bytes]:
        """The entries of a layer that holds the `unsaved` ones and replaces the newest `count` layers."""
        entries = _newest([unsaved, *(section.starting(b"") for section in self._sections[:count])])
        is_lowest = count == len(self._sections)
        return [entry for entry in entries if not (is_lowest and entry.endswith(DELETED))]

    def items(self) -> ItemsView[K, V]:
        """As a dictionary's."""
        return self._all().items()

    def values(self) -> ValuesView[V]:
        """As a dictionary's."""
        return self._all().values()

    def __getitem__(self, key: K) -> V:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __contains__(self, key: Any) -> bool:
        return self.get(key) is not None

    def __setitem__(self, key: K, value: V) -> None:
        self.put(key, value)

    def __iter__(self) -> Iterator[K]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def _changed(self) -> Iterable[tuple[K, V | None]]:
        return self._changes.items() if self._sections else self.items()

    def _saved(self, key: K) -> V | None:
        prefix = _key_of(key)
        for section in self._sections:
            for entry in section.starting(prefix):
                return decoded(entry, self._codec)[1]
        return None

    def _all(self) -> dict[K, V]:
        if self._whole is None:
            saved = _newest([section.starting(b"") for section in self._sections])
            everything = dict(decoded(entry, self._codec) for entry in saved) | self._changes
            self._whole = {key: value for key, value in everything.items() if value is not None}
        return self._whole

    def _encoded(self, items: Iterable[tuple[K, V | None]]) -> list[bytes]:
        stored = ((key, None if value is None else self._codec.encode(value)) for key, value in items)
        return sorted(_key_of(key) + _as_json(value).encode() + b"]" for key, value in stored)


def _key_of(key: object) -> bytes:
    """How the key's entries start."""
    return b"[" + _as_json(key).encode() + b"," + SEPARATOR


def _key_in(entry: bytes) -> bytes:
    return entry[: entry.index(SEPARATOR) + 1]


def _starts_with(key: Any, first: tuple[str, ...]) -> bool:
    return key[: len(first)] == first


def _newest(sections: Sequence[Iterable[bytes]]) -> Iterator[bytes]:
    """Merges sorted entries. Of those with one key, that of the first section is kept."""
    last = None
    for entry in heapq.merge(*sections, key=_key_in):  # which is stable
        if last is None or not entry.startswith(last):
            last = _key_in(entry)
            yield entry
