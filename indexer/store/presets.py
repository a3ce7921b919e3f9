"""A collection's preset: which networks describe each frame as a whole, beside the one that gives its parts."""

from indexer.errors import BadInput
from indexer.store.collection import Collection
from indexer.store.files import read_json, write_json

DEFAULT = "default"
PRESETS = {"fast": (), DEFAULT: ("siglip2",), "accurate": ("siglip2", "dinov2-base")}  # keys of the table of networks
FILE = "preset.json"


def check_preset(name: str) -> str:
    """The preset's name as the collection keeps it."""
    if name.lower() not in PRESETS:
        raise BadInput(f"a preset is {', '.join(PRESETS)}, not {name!r}")
    return name.lower()


def preset(collection: Collection) -> str:
    """The name of the one that was chosen last."""
    path = collection.folder / FILE
    return check_preset(read_json(path)["preset"]) if path.exists() else DEFAULT


def choose_preset(collection: Collection, name: str) -> None:
    """Keep a preset for this and all later writers."""
    write_json(collection.folder / FILE, {"preset": check_preset(name)})
