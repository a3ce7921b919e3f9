"""Where pretrained models come from: a folder that the user names, or the Hugging Face hub."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tqdm import tqdm

from indexer.errors import Unavailable

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # the hub's client reads this when it is imported

REDRAW_SECONDS, LOG_SECONDS = 0.2, 10.0  # between two reports of a download, on a terminal and in a log


def announce(message: str) -> None:
    """Tell the user on stderr why there is a wait, over any line of progress."""
    print("\r\x1b[K" * sys.stderr.isatty() + message, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Model:
    """A model on the hub. The revision is pinned, since stored features are comparable only under equal weights."""

    name: str
    revision: str
    files: tuple[str, ...] = ("model.safetensors",)

    def folder(self) -> Path:
        """The folder that holds `files`. Once they are cached, this needs no network."""
        if root := os.environ.get("RESIGHT_MODELS"):
            folder = Path(root, self.name)
            if missing := [file for file in self.files if not (folder / file).is_file()]:
                raise Unavailable(f"{folder / missing[0]} is missing: put it there, or unset RESIGHT_MODELS")
            return folder
        try:
            paths = [self._download(file) for file in self.files]
        except Exception as error:  # the hub client raises its own, its HTTP library's and the OS's errors
            raise Unavailable(
                f"cannot download {self.name} from the model hub ({type(error).__name__}): check the connection and "
                f"that HF_HOME can be written, or copy {' and '.join(self.files)} into FOLDER/{self.name} and set "
                "RESIGHT_MODELS=FOLDER"
            ) from error
        return paths[0].parent

    def _download(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        name = self.name

        class Bar(tqdm):
            """The client makes one when bytes are about to flow. Its own bar is silent in a log."""

            def __init__(self, **options: Any) -> None:
                megabytes = (options.get("total") or 0) / 1e6
                if large := megabytes >= 1:
                    announce(f"downloading {file} of {name} ({megabytes:,.0f} MB); this happens once")
                interval = REDRAW_SECONDS if sys.stderr.isatty() else LOG_SECONDS
                super().__init__(**options | {"disable": not large, "mininterval": interval})

        return Path(hf_hub_download(name, file, revision=self.revision, tqdm_class=Bar))
