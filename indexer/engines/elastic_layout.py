"""How an index and its documents lie in Elasticsearch.

An index has two halves there. The main one holds the tokens and all that is fetched, and the other the vectors for kNN.
Each of a frame's vectors is a Lucene document, and among those a token query would take several times as long. Both
halves hold each frame's key and the facts that filters look at.

Segments of any size are compound files. Elasticsearch maps those into memory, while it reads a separate file of stored
fields in small pieces, which makes a fetch take twice as long.
"""

from typing import Any

import numpy as np
import pybase64

import mappings
from indexer.encoding.fields import Schema, Tokens
from indexer.engines.base import Document
from indexer.engines.elastic_filter import fact_fields

VECTORS = ".vectors"  # ends the name of the second half


def write_alias(index: str) -> str:
    """Writes insist on an alias. Otherwise a write to an index that was lost would make one with guessed mappings."""
    return f"{index}.write"


def blob_field(field: str) -> str:
    """The stored field with the bytes of a blob or of vectors, which cannot be read back from their own field."""
    return f"{field}_blob"


def definitions(schema: Schema) -> dict[str, dict[str, Any]]:
    """The settings and mappings of each half, by the end of its name. Without vectors there is only the main one."""
    main, vectors = mappings.index(), mappings.index()
    main["mappings"]["_meta"] = {"has_vectors": bool(schema.vectors)}
    for field in schema.tokens:
        main["mappings"]["properties"] |= mappings.field("tokens", field)
    for field in (*schema.vectors, *schema.blobs):
        main["mappings"]["properties"] |= mappings.field("blob", blob_field(field))
    for field, (count, dimensions) in schema.vectors.items():
        vectors["mappings"]["properties"] |= mappings.field("vector" if count == 1 else "vectors", field, dimensions)
    return {"": main, VECTORS: vectors} if schema.vectors else {"": main}


def main_source(document: Document) -> dict[str, Any]:
    """A frame in the main half. Each token weighs the frame's scale, of which Elasticsearch keeps nine bits."""
    source = {"key": document.key, **fact_fields(document.facts)}
    for name, value in document.fields.items():
        if isinstance(value, Tokens):
            short_scale = float(f"{value.scale:.4g}")  # it is written out for each token
            source[name] = dict.fromkeys(map(str, value.ids.tolist()), short_scale)
        else:
            source[blob_field(name)] = pybase64.b64encode_as_string(bytes(value))
    return source


def vector_source(document: Document) -> dict[str, Any]:
    """A frame in the half with the vectors."""
    source = {"key": document.key, **fact_fields(document.facts)}
    for name, value in document.fields.items():
        if isinstance(value, np.ndarray):
            vectors = [vector.tobytes().hex() for vector in value]
            source[name] = vectors[0] if len(vectors) == 1 else [{"vector": vector} for vector in vectors]
    return source
