import io
from types import SimpleNamespace

import numpy as np
import pytest
from skimage import data

from benchmarks.segmentation import objects
from indexer.store.collection import Collection
from search_api.http.access import Access
from search_api.http.app import create_app
from search_api.service.core import Service
from search_api.values.originals import from_bytes
from tests.helpers import encoded


def shown(pixels, **facts):
    file = encoded(pixels)
    return SimpleNamespace(pixels=pixels, file=file, original=from_bytes(file), **facts)


@pytest.fixture(scope="session")
def scene():
    """240×160: a red disc about (70, 80), and a bar that is blue above (180, 80) and yellow below, on noisy green."""
    ys, xs = np.indices((160, 240))
    disc, bar = np.hypot(xs - 70, ys - 80) < 40, (abs(xs - 180) < 22) & (abs(ys - 80) < 50)
    pixels = np.full((160, 240, 3), (70, 130, 80))
    pixels[disc], pixels[bar], pixels[bar & (ys > 80)] = (210, 40, 40), (40, 50, 200), (220, 210, 40)
    pixels += np.random.default_rng(0).integers(-12, 13, pixels.shape)
    return shown(pixels.astype(np.uint8), disc=disc, bar=bar)


@pytest.fixture(scope="session")
def coffee():
    """600×400: a cup on a saucer."""
    return shown(data.coffee())


@pytest.fixture(scope="session")
def jaccard():
    return objects.jaccard


@pytest.fixture
def api(tmp_path):
    """A client of a server with an empty collection, and a way to upload to it."""
    app = create_app(Service(Collection.create(tmp_path / "collection").folder), Access())
    client = app.test_client()
    client.upload = lambda file: client.post("/api/images", data={"image": (io.BytesIO(file), "a")}).json["id"]
    return client
