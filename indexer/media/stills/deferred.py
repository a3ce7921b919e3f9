"""The base of the formats that a library other than Pillow decodes."""

from datetime import datetime
from typing import Any

from PIL import Image


class Deferred(Image.Image):
    """An upright image whose size is known from its header, and which is decoded only when its pixels are needed."""

    def __init__(self, size: tuple[int, int]) -> None:
        super().__init__()
        self._size, self._mode, self._is_decoded = size, "RGB", False

    def decode(self) -> Image.Image:
        """The upright pixels."""
        raise NotImplementedError

    def date_taken(self) -> datetime | None:
        """When the photograph was taken, by the camera's clock."""
        raise NotImplementedError

    def load(self) -> Any:
        """Called by Pillow before it touches any pixel."""
        if not self._is_decoded:
            decoded = self.decode()
            decoded.load()
            self.im, self._size, self._mode, self._is_decoded = decoded.im, decoded.size, decoded.mode, True
            self.info["icc_profile"] = decoded.info.get("icc_profile")
        return super().load()
