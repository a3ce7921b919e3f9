"""A collection that a release stored opens, whole, in every later one.

`stored/format-N.zip` is never made again. It holds small copies of photographs that scikit-image ships: coffee (Rachel
Michetti), camera (Lav Varshney) and chelsea (Stefan van der Walt), all CC0, and rocket (SpaceX, public domain).
"""

import io
import json
import shutil
from pathlib import Path

import pytest

from indexer.features import parts
from indexer.store.collection import FORMAT, Collection
from search_api.service.core import Service
from tests.helpers import encoded, photo, save


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_collection_opens_whole(resight, make_client, tmp_path, version):
    shutil.unpack_archive(Path(__file__).parent / "stored" / f"format-{version}.zip", tmp_path)
    client = make_client(tmp_path)

    def hits(name):
        answer = client.post("/api/search", data={"image": (io.BytesIO(encoded(photo(name, (160, 120)))), "q")}).json
        return [(hit["document"], hit["verified"]) for hit in answer["hits"]]

    for upkeep in ("verify", "rebuild"):
        assert hits("coffee")[0] == ("coffee.jpg", True) and hits("chelsea")[0] == ("clip.mp4#t=0.000,0.300", True)
        assert len(hits("camera")) == 3  # its file was removed
        assert client.get("/api/exports?format=qrels").text == "cup 0 coffee.jpg 1\n"
        assert "1 repairs" not in resight(upkeep, "-c", tmp_path).stdout


def as_format_1(folder):
    """The store is what format 1 left. Of what was derived, only the number says so."""
    shutil.rmtree(folder / "features" / parts.FAMILY)
    for name in ("collection.json", "published.json"):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | {"format": 1}))


def test_a_search_migrates_and_a_rebuild_completes_it(resight, search, copied, media):
    asked = (media / "photos/things/coffee.png", "-c", copied)
    before, index = search(*asked), Collection(copied).published().index
    as_format_1(copied)
    assert "format 1" in resight("status", "-c", copied).stdout
    migrated = search(*asked)
    assert (migrated[0]["path"], migrated[0]["verified"], len(migrated)) == ("things/coffee.png", True, len(before))
    assert Collection(copied).format == FORMAT and Collection(copied).published().index != index
    resight("rebuild", "-c", copied)
    assert [hit["score"] for hit in search(*asked)][:2] == pytest.approx([hit["score"] for hit in before][:2], abs=0.3)
    assert len(list(copied.glob(f"features/{parts.FAMILY}/*/*"))) == len(Service(copied).table())


@pytest.mark.parametrize("upkeep", ["rebuild", "verify"])
def test_a_frame_whose_original_is_gone_stays_searchable(resight, search, tmp_path, upkeep):
    paths = [save(tmp_path / "s" / f"{name}.png", photo(name, (160, 120))) for name in ("coffee", "rocket")]
    resight("index", tmp_path / "s", "-c", tmp_path / "c")
    as_format_1(tmp_path / "c")
    query = paths[0].rename(tmp_path / "q.png")
    assert "coffee.png is gone" in resight(upkeep, "-c", tmp_path / "c").stderr
    assert len(list(tmp_path.glob(f"c/features/{parts.FAMILY}/*/*"))) == 1
    assert search(query, "-c", tmp_path / "c", "--mode", "cnn")[0]["path"] == "coffee.png"
