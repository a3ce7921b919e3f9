"""Where pretrained models come from: a folder that the user names, or the Hugging Face hub."""

import os
from dataclasses import dataclass
from pathlib import Path

from indexer.errors import Unavailable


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
        from huggingface_hub import hf_hub_download

        try:
            paths = [hf_hub_download(self.name, file, revision=self.revision) for file in self.files]
        except Exception as error:  # the hub client raises its own, its HTTP library's and the OS's errors
            raise Unavailable(
                f"cannot download {self.name} from the model hub ({type(error).__name__}): check the connection, or "
                f"copy {' and '.join(self.files)} into FOLDER/{self.name} and set RESIGHT_MODELS=FOLDER"
            ) from error
        return Path(paths[0]).parent
