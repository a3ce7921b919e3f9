"""What goes into the API and what comes out of it, apart from any collection."""

import io
import pickle
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import ExifTags, Image

import resight
from indexer.media.photos import read_photo
from search_api.client.images import as_image, as_mask
from search_api.values.regions import read_mask
from tests.helpers import encoded, photo

PLANES = array_shapes(min_dims=2, max_dims=2, max_side=6)


@given(
    arrays(np.uint8, PLANES.map(lambda shape: (*shape, 3))),
    st.sampled_from([(float, 1), (np.uint16, 65535), (int, 255)]),
)
def test_an_array_keeps_its_colours_in_any_type(pixels, scale):
    kind, white = scale
    converted = pixels / 255 if kind is float else pixels.astype(kind) * (white // 255)
    assert np.array_equal(read_photo(as_image(converted)).pixels, pixels)


@given(arrays(bool, PLANES), st.sampled_from([bool, np.uint8, np.int32, np.float32]))
def test_a_mask_keeps_its_pixels_in_any_form(mask, kind):
    for form in mask.astype(kind), Image.fromarray(mask.astype(kind)):
        assert np.array_equal(read_mask(as_mask(form)), mask)


def test_a_pillow_image_is_seen_as_its_file_is_and_left_as_it_was():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = encoded(photo("coffee", (60, 40)), "JPEG", exif=exif)
    image = Image.open(io.BytesIO(file))
    assert np.array_equal(read_photo(as_image(image)).pixels, read_photo(file).pixels)
    assert image.size == (60, 40) and image.getexif()[ExifTags.Base.Orientation] == 6


@pytest.mark.parametrize(
    ("convert", "given", "cause"),
    [
        (as_image, np.zeros((3, 20, 30)), "channels last"),
        (as_image, np.full((5, 5), 200.0), "from 0 to 1, not from 200"),
        (as_image, np.full((5, 5), np.nan), "from 0 to 1"),
        (as_image, np.zeros((0, 5)), "not empty"),
        (as_image, Image.new("RGB", (0, 5)), "empty"),
        (as_image, Image.open(io.BytesIO(encoded(photo("coffee", (60, 40)))[:200])), "truncated"),
        (as_image, {"image": "a.png"}, "not dict"),
        (as_mask, np.full((5, 5), 0.3), "fractions"),
        (as_mask, np.ones((5, 5, 5)), r"\(height, width\)"),
    ],
)
def test_what_could_be_misread_is_refused(convert, given, cause):
    with pytest.raises(resight.BadInput, match=cause):
        convert(given)


@pytest.fixture(scope="module")
def hits(local, coffee):
    return local.search(coffee, mode="bow", top=2)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_notebook_shows_pictures_and_users_text_stays_text(hits):
    odd = "\"'><script>alert(1)</script> &amp; $x$"
    shown = hits[:]
    shown[0] = replace(hits[0], path=odd, metadata={odd[:12]: odd})
    page = Page(resight.Batch({odd: shown})._repr_html_())
    assert {tag for tag, _ in page.tags} == {"div", "p", "b", "img"} and page.text.count(odd) == 3
    pictures = [attributes for tag, attributes in page.tags if tag == "img"]
    assert [picture["alt"] for picture in pictures] == [odd, hits[1].path]
    assert all(picture["src"].startswith("data:image/jpeg;base64,") for picture in pictures)


def test_hits_can_be_pickled_and_shown_without_their_pictures(hits):
    copy = pickle.loads(pickle.dumps(hits))
    assert copy == hits and "no picture" in copy._repr_html_()
    gone = hits[:1]
    gone[0] = replace(hits[0], frame="0" * 24 + "-0")
    assert "no picture: there is no frame" in gone._repr_html_()


def test_no_hits_make_a_frame_with_the_same_columns(hits):
    empty, full = hits[:0].to_pandas(), hits.to_pandas()
    assert list(empty) == list(full) and full.start.dtype == float and list(full["rank"]) == [1, 2]
