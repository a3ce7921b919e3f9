"""The Elasticsearch settings and mappings. `index.json` is what all indexes have; `fields.json` the kinds of field."""

import json
from importlib.resources import files
from string import Template
from typing import Any


def index() -> dict[str, Any]:
    """The settings of a new index, and the fields that filters use."""
    return json.loads((files(__name__) / "index.json").read_text())


def field(kind: str, name: str, dimensions: int = 0) -> dict[str, Any]:
    """The properties that hold one field of an engine."""
    template = json.dumps(json.loads((files(__name__) / "fields.json").read_text())[kind])
    return json.loads(Template(template.replace('"$dimensions"', str(dimensions))).substitute(name=name))
