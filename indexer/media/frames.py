"""A decoded frame of video, and its conversion to a picture as a player shows it."""

import struct
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from indexer.media.hdr import HLG, PQ, tone_map
from indexer.media.picture import Picture, check_pixels, fitted

# Colour matrices, in the numbering of ITU-T H.273
UNSPECIFIED, YCGCO, BT2020 = 2, 8, 9
SCALER_MATRICES = (0, 1, 2, 4, 5, 6, 7, 9)  # FFmpeg's scaler refuses the others
YCGCO_MATRICES = (8, 16, 17)
LIKE_BT2020 = (10, 11, 12, 13, 14, 15)  # constant luminance, ICtCp and their kin: grey is right, and colours are near
YCGCO_TO_RGB = np.array([[1, -1, 1], [1, 1, 0], [1, -1, -1]], np.float32)
FULL_RANGE = 2


class Origin(NamedTuple):
    """The packet that a frame was decoded from."""

    part: int
    position: int | None
    size: int
    dts: int | None
    is_keyframe: bool


@dataclass(slots=True)
class Frame:
    """A frame as the decoder left it. Nothing is converted until `picture` is called."""

    decoded: av.VideoFrame
    stamp: float | None  # seconds, on the file's own clock
    duration: float
    origin: Origin | None
    pixel_aspect: Fraction
    oriented_like: av.VideoFrame  # the frame that carries the rotation, which a stream states only now and then
    scaler: VideoReformatter
    passed_over: int = 0  # how many frames just before this one were not decoded
    is_ycgco: bool = False

    def __post_init__(self) -> None:
        matrix = self.decoded.colorspace
        if matrix not in SCALER_MATRICES:
            self.is_ycgco = matrix in YCGCO_MATRICES
            self.decoded.colorspace = BT2020 if matrix in LIKE_BT2020 else UNSPECIFIED

    @property
    def size(self) -> tuple[int, int]:
        """The width and height as shown."""
        width, height = self._stretched_size()
        return (height, width) if self._is_sideways() else (width, height)

    def picture(self, longest: int | None = None) -> Picture:
        """The frame upright and in sRGB, reduced until its longer side is at most `longest`."""
        check_pixels(*self.size)
        pixels = self._rgb(*fitted(*self._stretched_size(), longest))
        if matrix := self.oriented_like.side_data.get("DISPLAYMATRIX"):
            a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))  # (x, y) is shown at (ax + cy, bx + dy)
            if self._is_sideways():
                pixels, a, d = pixels.swapaxes(0, 1), c, b
            pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
        return Picture(np.ascontiguousarray(pixels), *self.size)

    def _stretched_size(self) -> tuple[int, int]:
        width = self.decoded.width
        if self.pixel_aspect != 1:
            width = max(1, round(width * self.pixel_aspect))
        return width, self.decoded.height

    def _is_sideways(self) -> bool:
        return 45 < abs(self.oriented_like.rotation) < 135

    def _rgb(self, width: int, height: int) -> np.ndarray:
        frame = _deinterlaced(self.decoded) if self.decoded.interlaced_frame else self.decoded

        def scaled(format: str) -> np.ndarray:
            return self.scaler.reformat(frame, width, height, format, interpolation="BICUBIC", threads=1).to_ndarray()

        if self.is_ycgco:
            return _from_ycgco(scaled("yuv444p"), frame.color_range == FULL_RANGE)
        if frame.color_trc in (PQ, HLG):
            return tone_map(scaled("rgb48le"), frame.color_trc)
        return scaled("rgb24")


def _from_ycgco(planes: np.ndarray, full_range: bool) -> np.ndarray:
    """(3, rows, columns) Y, Cg and Co → (rows, columns, 3) RGB."""
    centred = np.moveaxis(planes, 0, -1) - np.array([0, 128, 128], np.float32)
    rgb = centred @ YCGCO_TO_RGB.T
    if not full_range:
        rgb = (rgb - 16) * (255 / 219)
    return rgb.round().clip(0, 255).astype(np.uint8)


def _deinterlaced(frame: av.VideoFrame) -> av.VideoFrame:
    """Without the combs that motion leaves between two fields. It needs no other frame, so a seek gives the same."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1/1",
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()
