"""Photographs as archives hold them: raw, JPEG XL, cut short, or with metadata that is damaged."""

import io
import struct
from datetime import datetime

import numpy as np
import pillow_heif
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin

from indexer.errors import TooLarge, Unreadable
from indexer.media import files, photos
from indexer.media.photos import read_photo
from tests.helpers import difference, encoded, photo, save

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")  # as `photos` itself has it

PICTURE = photo("coffee", (240, 160))
TAKEN = "2019:05:04 03:02:01"


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    tags.get_ifd(0x8769)[36867] = TAKEN
    return tags.tobytes()


def header(data):
    with photos.opened(data) as image:
        return photos.shown_size(image), photos.capture_date(image)


def recorded(path, data):
    path.write_bytes(data)
    *_, content = files.decode(path, *files.identify(path), 1, 1)
    return content


def camera_raw(orientation=1, preview=None, is_dng=True):
    """Laid out as cameras do it: a thumbnail first, and below it the sensor's data and perhaps a JPEG."""
    light = (PICTURE / 255) ** 2.2 * 4095
    mosaic = light[:, :, 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    xyz_to_srgb = [32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570]
    tags = [(271, "s", 0, "NIKON CORPORATION"), (272, "s", 0, "NIKON TEST"), (274, "H", 1, orientation)]
    tags += [(36867, "s", 0, TAKEN)]
    if is_dng:
        tags += [(50706, "B", 4, (1, 4, 0, 0)), (50728, "2I", 3, (1,) * 6)]
        tags += [(50721, "2i", 9, [part for value in xyz_to_srgb for part in (value, 10_000)])]
    sensor = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]
    with tifffile.TiffWriter(buffer := io.BytesIO()) as tiff:
        tiff.write(PICTURE[::8, ::8], subfiletype=1, subifds=1 + (preview is not None), extratags=tags, metadata=None)
        tiff.write(mosaic.astype(np.uint16), photometric="CFA", extratags=sensor, metadata=None)
        if preview is not None:
            strips = iter([encoded(preview, "JPEG", quality=95)])
            layout = {"shape": preview.shape, "dtype": np.uint8, "rowsperstrip": len(preview), "metadata": None}
            tiff.write(strips, subfiletype=1, compression="ZLIB", photometric="RGB", **layout)
    zlib, jpeg = (struct.pack("<HHIH", 259, 3, 1, compression) for compression in (8, 7))
    return buffer.getvalue().replace(zlib, jpeg)  # tifffile writes no JPEG by itself


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (6, -1), (8, 1), (3, 2)])
@pytest.mark.parametrize("preview", [None, PICTURE[::2, ::2], PICTURE[2:-2, 2:-2]], ids=["none", "small", "full"])
def test_camera_raw_is_never_its_thumbnail(preview, orientation, turns):
    data = camera_raw(orientation, preview)
    is_used = preview is not None and len(preview) > 100
    shown = np.rot90(preview if is_used else PICTURE, turns)
    assert header(data) == (shown.shape[1::-1], datetime(2019, 5, 4, 3, 2, 1))
    assert difference(read_photo(data).pixels, shown) < (5 if is_used else 20)
    small = read_photo(data, 60)
    assert (small.height, small.width) == shown.shape[:2] and max(small.pixels.shape) == 60


def test_a_makers_own_raw_format_and_a_damaged_one():
    picture = read_photo(data := camera_raw(is_dng=False))
    assert np.corrcoef(picture.pixels[:, :, 1].ravel(), PICTURE[:, :, 1].ravel())[0, 1] > 0.9
    with pytest.raises(Unreadable, match="camera raw"):
        read_photo(data[: len(data) // 2])


@settings(max_examples=20)
@given(st.sampled_from([8, 48, 64, 90, 256, 600]), st.sampled_from([8, 32, 48, 60, 128, 513]), st.booleans())
def test_the_size_of_a_jpeg_xl_is_read_from_its_header(width, height, boxed):
    data = encoded(np.zeros((height, width, 3), np.uint8), "JXL", use_container=boxed, effort=1)
    assert header(data) == ((width, height), None) and read_photo(data).pixels.shape == (height, width, 3)


@pytest.mark.parametrize("from_jpeg", [False, True])
def test_jpeg_xl_is_upright_and_dated(tmp_path, from_jpeg):
    if from_jpeg:
        with Image.open(save(tmp_path / "a.jpg", np.rot90(PICTURE), exif=exif(6))) as image:
            image.save(buffer := io.BytesIO(), "JXL", lossless_jpeg=True)
        data = buffer.getvalue()
    else:
        data = encoded(PICTURE, "JXL", exif=exif(6))  # the codestream's orientation rules, and not EXIF's
    assert header(data) == ((240, 160), datetime(2019, 5, 4, 3, 2, 1))
    assert difference(read_photo(data).pixels, PICTURE) < 6


def test_a_huge_jpeg_xl_is_refused_from_its_header():
    side = 2 | 19_999 << 2  # a selector, and then 18 bits
    with pytest.raises(TooLarge):
        header(b"\xff\x0a" + (side << 1 | 1 << 21 | 1 << 24).to_bytes(8, "little"))


@pytest.mark.parametrize("share", [0.5, 0.95])
@pytest.mark.parametrize("kind", ["HEIF", "tiled HEIF", "AVIF", "JXL", "WEBP", "PNG", "JPEG", "progressive JPEG"])
def test_a_photograph_that_was_cut_short_is_reported(tmp_path, monkeypatch, kind, share):
    monkeypatch.setattr(pillow_heif.options, "GRID_TILE_SIZE", 64 if "tiled" in kind else 0, raising=False)
    data = encoded(PICTURE[:128, :128], kind.split()[-1], progressive="progressive" in kind)
    assert read_photo(data).width == 128
    with pytest.raises(Unreadable):
        recorded(tmp_path / "half", data[: int(share * len(data))])


@pytest.mark.parametrize("missing", [1, 2])
@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_without_its_end_marker_is_whole(progressive, missing):
    data = encoded(PICTURE, "JPEG", progressive=progressive)
    assert np.array_equal(read_photo(data[:-missing]).pixels, read_photo(data).pixels)


@settings(max_examples=60)
@given(
    st.sampled_from(["JPEG", "WEBP", "PNG"]),
    st.sampled_from([256, 271, 282, 283, 306, 0x8769, 0x8825]),
    st.integers(0, 13),
    st.integers(0, 4),
    st.binary(min_size=4, max_size=4),
)
def test_a_mistyped_exif_tag_costs_nothing(format, tag, kind, count, value):
    entries = [(274, 3, 1, b"\6\0\0\0"), (296, 3, 1, b"\2\0\0\0"), (tag, kind, count, value)]
    block = b"Exif\0\0II*\0\x08\0\0\0\3\0" + b"".join(struct.pack("<HHI4s", *entry) for entry in entries) + bytes(4)
    data = encoded(PICTURE[:16, :24], format, exif=block)
    assert header(data) == ((16, 24), None) and read_photo(data).pixels.shape == (24, 16, 3)


@pytest.mark.parametrize("format", ["JPEG", "WEBP", "PNG", "AVIF", "HEIF"])
def test_exif_that_is_no_exif_costs_nothing(tmp_path, format):
    data = encoded(PICTURE, format, exif=exif(1)).replace(b"MM\0*", b"junk")
    assert recorded(tmp_path / "a", data).width == 240 and difference(read_photo(data).pixels, PICTURE) < 8


def test_a_png_with_megabytes_of_xmp():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "<rdf:li>ancestor</rdf:li>" * 200_000, zip=True)
    assert np.array_equal(read_photo(encoded(PICTURE, pnginfo=notes)).pixels, PICTURE)


def test_further_pages_are_reported_but_thumbnails_are_not(tmp_path):
    pages = {"save_all": True, "append_images": [Image.fromarray(PICTURE[::-1])]}
    assert "2 pages" in recorded(tmp_path / "a", encoded(PICTURE, "TIFF", **pages)).damage
    assert "first frame" in recorded(tmp_path / "a", encoded(PICTURE, "WEBP", **pages)).damage
    assert "2 images" in recorded(tmp_path / "a", encoded(PICTURE, "HEIF", **pages)).damage
    assert not recorded(tmp_path / "a", encoded(PICTURE, "MPO", **pages)).damage
    with tifffile.TiffWriter(buffer := io.BytesIO()) as tiff:
        tiff.write(PICTURE[::8, ::8], subfiletype=1)
        tiff.write(PICTURE)
    content = recorded(tmp_path / "a", buffer.getvalue())
    assert (content.width, content.damage) == (240, "")


def test_a_colour_profile_is_applied_unless_it_is_damaged():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    assert difference(read_photo(encoded(PICTURE[:, :, ::-1], icc_profile=swapped)).pixels, PICTURE) < 1
    assert np.array_equal(read_photo(encoded(PICTURE, icc_profile=srgb[:100])).pixels, PICTURE)
