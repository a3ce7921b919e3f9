"""Keeps files beside the user's script from being taken for the packages that Resight is made of.

Python looks beside the script first, and `indexer` and `mappings` are names that anyone might choose. This module runs
before any of those packages is imported, and so cannot be part of them.
"""

import sys
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path

PACKAGES = ("mappings", "indexer", "search_api")
HOME = Path(__file__).resolve().parents[1]


def _claim(name: str) -> None:
    """Make `name` mean our package, unless that would take from the program a module that it may want itself."""
    loaded = sys.modules.get(name)
    found = getattr(loaded, "__spec__", None) if loaded else find_spec(name)
    origin = Path(found.origin).resolve() if found and found.origin else None
    if origin == HOME / name / "__init__.py":
        return
    script = getattr(sys.modules["__main__"], "__file__", None)
    is_the_script = script and origin == Path(script).resolve()
    has_code = origin or any(any(Path(folder).glob("*.py")) for folder in _folders(found))
    if loaded or (has_code and not is_the_script):
        theirs = (
            origin.parent if origin and origin.name == "__init__.py" else origin or next(iter(_folders(found)), name)
        )
        raise ImportError(f"{theirs} hides `{name}`, a package that Resight is made of: rename it", name=name)
    ours = PathFinder.find_spec(name, [str(HOME)])
    assert ours and ours.loader
    sys.modules[name] = module_from_spec(ours)
    ours.loader.exec_module(sys.modules[name])


def _folders(found: object) -> list[str]:
    return list(getattr(found, "submodule_search_locations", None) or [])


for package in PACKAGES:
    _claim(package)
