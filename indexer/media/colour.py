"""From any of Pillow's modes and any colour profile to plain sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

WHITE_INK = 224  # the grey level from which a logo would vanish on white


def opaque(image: Image.Image) -> Image.Image:
    """The image in RGB or CMYK, with eight bits and no transparency."""
    if image.mode.startswith(("I", "F")):  # deep grey: `convert` would clip it at 255, and cameras fill 10 to 16 bits
        values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0).clip(0)
        scaled = values * (255 / (values.max() or 1))
        image = Image.fromarray(scaled.round().astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        backdrop = Image.new("RGBA", image.size, _backdrop(image))
        return Image.alpha_composite(backdrop, image).convert("RGB")
    return image if image.mode in ("RGB", "CMYK") else image.convert("RGB")


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An RGB or CMYK image in sRGB. A profile that is damaged, or made for another mode, is ignored as viewers do."""
    if isinstance(profile, bytes) and (transform := _transform(profile, image.mode)):
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        if mode == "RGB" and ImageCms.getProfileDescription(source).startswith("sRGB IEC61966"):
            return None
        return ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    except (OSError, ImageCms.PyCMSError):
        return None


def _backdrop(image: Image.Image) -> str:
    """White, as viewers show it, unless that would hide the picture: a white logo on nothing is common."""
    solid = image.getchannel("A").point(lambda alpha: 255 * (alpha > 127))
    histogram = image.convert("L").histogram(solid)
    return "black" if sum(histogram[WHITE_INK:]) > 0.95 * sum(histogram) else "white"
