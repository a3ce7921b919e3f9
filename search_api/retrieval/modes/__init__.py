"""The retrieval modes. One is named `NAME` or `NAME:SETTING=VALUE:SETTING=VALUE`, where NAME is a mode or a preset."""

import re
from collections.abc import Sequence

from pydantic import ValidationError

from indexer.errors import BadInput
from search_api.retrieval.mode import Mode
from search_api.retrieval.modes.bow import Bow
from search_api.retrieval.modes.cnn import Cnn
from search_api.retrieval.modes.ebow import Ebow
from search_api.retrieval.modes.hybrid import Hybrid
from search_api.retrieval.modes.sift import Sift
from search_api.values.faults import explain

DEFAULT_MODE = "hybrid"
COMPARED = ("hybrid", "bow", "cnn")  # by default: those that need nothing built
MODES: dict[str, type[Mode]] = {"hybrid": Hybrid, "bow": Bow, "cnn": Cnn, "ebow": Ebow, "sift": Sift}

_TNO, _THESIS = "pooling=sum:frames=sum", "cnn:network=resnet50:scene=true"
PRESETS = {
    "tno-annmsk-1": f"sift:enlarge=false:{_TNO}",
    "tno-inomsk-2": f"ebow:{_TNO}",
    "tno-annmsk-3": f"sift:{_TNO}",
    "tno-inordr-4": f"ebow:masked=false:{_TNO}",
    "thesis-global": f"{_THESIS}:vectors=global",
    "thesis-local": f"{_THESIS}:vectors=local",
    "thesis-concatenation": f"{_THESIS}:vectors=concatenation",
    "thesis-aggregation": f"{_THESIS}:vectors=aggregation",
    "thesis-rerank": f"{_THESIS}:vectors=rerank",
}


def parse_mode(text: str) -> Mode:
    """The mode that a user's text names, with its settings."""
    first, colon, rest = text.strip().lower().partition(":")
    name, *settings = (PRESETS.get(first, first) + colon + rest).split(":")
    if name not in MODES:
        raise BadInput(f"there is no mode {first[:80]!r}; there are {', '.join([*MODES, *PRESETS])}")
    values = {key.strip(): value.strip() for key, _, value in (setting.partition("=") for setting in settings)}
    try:
        return MODES[name].model_validate(values)
    except ValidationError as error:
        raise BadInput(f"{explain(error)} ({name} has the settings {', '.join(MODES[name].model_fields)})") from None


def named_modes(specs: Sequence[str]) -> dict[str, Mode]:
    """Each is a mode, `NAME=mode`, or `tno` or `thesis` for all presets of that paper."""
    modes: dict[str, Mode] = {}
    for spec in filter(None, map(str.strip, specs)):
        named = re.fullmatch(r"([^:=]+)=(.*)", spec)
        family = [preset for preset in PRESETS if preset.startswith(f"{spec.lower()}-")]
        for name, text in [named.groups()] if named else [(own, own) for own in family or [spec]]:
            if modes.setdefault(name.strip(), parse_mode(text)) != parse_mode(text):
                raise BadInput(f"two different runs are named {name!r}")
    return modes
