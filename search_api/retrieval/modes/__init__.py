"""The retrieval modes. One is named `NAME` or `NAME:SETTING=VALUE:SETTING=VALUE`, where NAME is a mode or a preset."""

from pydantic import ValidationError

from indexer.errors import BadInput
from search_api.retrieval.mode import Mode
from search_api.retrieval.modes.bow import Bow
from search_api.retrieval.modes.cnn import Cnn
from search_api.retrieval.modes.hybrid import Hybrid
from search_api.validation import explain

DEFAULT_MODE = "hybrid"
MODES: dict[str, type[Mode]] = {"hybrid": Hybrid, "bow": Bow, "cnn": Cnn}
PRESETS: dict[str, str] = {}


def parse_mode(text: str) -> Mode:
    first, colon, rest = text.strip().lower().partition(":")
    name, *settings = (PRESETS.get(first, first) + colon + rest).split(":")
    if name not in MODES:
        raise BadInput(f"there is no mode {first[:80]!r}; there are {', '.join([*MODES, *PRESETS])}")
    values = {key.strip(): value.strip() for key, _, value in (setting.partition("=") for setting in settings)}
    try:
        return MODES[name].model_validate(values)
    except ValidationError as error:
        raise BadInput(f"{explain(error)} ({name} has the settings {', '.join(MODES[name].model_fields)})") from None
