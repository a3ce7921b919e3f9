"""A collection that a release stored opens, whole, in every later one.

`stored/format-N.zip` is never made again. It holds small copies of photographs that scikit-image ships: coffee (Rachel
Michetti), camera (Lav Varshney) and chelsea (Stefan van der Walt), all CC0, and rocket (SpaceX, public domain).
"""

import io
import shutil
from pathlib import Path

import pytest

from indexer.store.collection import FORMAT
from tests.helpers import encoded, photo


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
