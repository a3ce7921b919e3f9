import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image
from pycocotools import mask as coco

from indexer.errors import BadInput, NotMedia, TooLarge, Unreadable
from indexer.media.photos import read_photo
from search_api.values.originals import from_bytes
from search_api.values.regions import Box, decode_rle, encode_rle, read_mask
from tests.helpers import difference, encoded, photo

UPRIGHT = photo("coffee", (90, 60))
# How a camera stores an upright picture under each EXIF orientation
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.swapaxes(0, 1),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90(UPRIGHT, -1),
}


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_orientation(format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    original = from_bytes(encoded(STORED[orientation], format, exif=exif.tobytes()))
    assert (original.width, original.height) == (90, 60)
    assert difference(original.read(None).pixels, UPRIGHT) < 9
    assert original.read(30).pixels.shape == (20, 30, 3)


@pytest.mark.parametrize(
    ("mode", "format"), [("CMYK", "JPEG"), ("LAB", "TIFF"), ("P", "GIF"), ("RGBA", "PNG"), ("RGB", "BMP")]
)
def test_colour_modes(mode, format):
    Image.fromarray(UPRIGHT).convert(mode).save(buffer := io.BytesIO(), format)
    assert difference(read_photo(buffer.getvalue()).pixels, UPRIGHT) < 16


@pytest.mark.parametrize("gain", [16, 257])
def test_deep_grey_is_scaled_and_not_clipped(gain):
    grey = UPRIGHT[:, :, 0]
    assert difference(read_photo(encoded(grey.astype(np.uint16) * gain)).pixels[:, :, 0], grey) < 3


@pytest.mark.parametrize(("ink", "backdrop"), [(0, 255), (255, 0)])
def test_a_transparent_logo_stays_visible(ink, backdrop):
    logo = np.full((20, 20, 4), (ink, ink, ink, 0), np.uint8)
    logo[5:15, 5:15, 3] = 255
    pixels = read_photo(encoded(logo)).pixels
    assert (pixels[10, 10, 0], pixels[0, 0, 0]) == (ink, backdrop)


def test_damage_is_named():
    with pytest.raises(Unreadable, match="truncated"):
        read_photo(encoded(photo("coffee"), "JPEG")[:3000])
    with pytest.raises(NotMedia):
        read_photo(b"%!PS-Adobe-3.0 EPSF-3.0")


def test_too_many_pixels_are_refused_from_the_header():
    small = encoded(UPRIGHT)
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + small[24:29]
    with pytest.raises(TooLarge, match="250 megapixels"):
        read_photo(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=6)), st.integers(1, 200))
def test_rle_is_cocos(cells, side):
    mask = np.kron(cells, np.ones((side, 3), bool))
    rle = encode_rle(mask)
    assert rle["counts"] == coco.encode(np.asfortranarray(mask, np.uint8))["counts"].decode()
    assert (decode_rle(tuple(rle["size"]), rle["counts"]) == mask).all()


@given(st.text(max_size=12) | st.text("0123456789:PQoO`a", max_size=12) | st.lists(st.integers(0, 12), max_size=4))
def test_any_rle_is_decoded_or_refused(counts):
    try:
        assert decode_rle((3, 4), counts).shape == (3, 4)
    except BadInput as error:
        assert "mask" in str(error)


def test_masks_as_people_save_them():
    mask = np.zeros((48, 64), bool)
    mask[10:30, 21:43] = True
    grey = mask.astype(np.uint8)
    cut_out = np.dstack([photo("coffee", (64, 48)), 255 * grey])
    forms = [encoded(form) for form in (mask, grey, 255 * grey, np.dstack([0 * grey, 0 * grey, grey]), cut_out)]
    for data in (*forms, encoded(255 * grey, "JPEG")):
        assert (read_mask(data) == mask).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("1,2,3", "four numbers"), ("1,2,0,4", "empty"), ("nan,0,1,1", "finite"), ("90,0,5,5", "outside")],
)
def test_bad_boxes(text, cause):
    with pytest.raises(BadInput, match=cause):
        Box.parse(text).window(90, 60)


def test_an_overhanging_box_is_cut():
    assert Box.parse("[-5, 10.5, 20, 100]").window(90, 60) == (slice(10, 60), slice(0, 15))
