"""How many pixels of a frame are looked at, and how a long or very large one is cut into tiles.

A tile gets as much work and as many features as an ordinary frame. The frame stays one frame, with one id.
"""

import math

TILE_PIXELS = 1920 * 1080  # so HD video is seen as it is
MAX_TILES = 9
LONG = 2.5  # the aspect above which a frame is tiled. The widest cinema format is 2.39
TILE_ASPECT, LEAST_TILE = 1.5, 300  # what tiles of a long frame aim at; the pixels that each has along it at least
VERY_LARGE = 16 * TILE_PIXELS  # 33 megapixels get 2×2 tiles, and four times as many 3×3


def working_side(width: int, height: int) -> int:
    """The longer side, in pixels, to which an original of this size is reduced before features are extracted."""
    tiles = _along(width, height)
    if tiles == 1 and width * height >= VERY_LARGE:
        tiles = 4 if width * height < 4 * VERY_LARGE else 9
    return math.ceil(max(width, height) * min(1, math.sqrt(tiles * TILE_PIXELS / (width * height))))


def tile_grid(width: int, height: int) -> tuple[int, int]:
    """The columns and rows of tiles in a frame that has its working size."""
    if (along := _along(width, height)) > 1:
        return (along, 1) if width > height else (1, along)
    side = max(1, round(math.sqrt(width * height / TILE_PIXELS)))
    return side, side


def _along(width: int, height: int) -> int:
    short, long = sorted((width, height))
    if long <= LONG * short:
        return 1
    return max(1, min(MAX_TILES, round(long / short / TILE_ASPECT), long // LEAST_TILE))
