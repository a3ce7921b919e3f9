"""Files that are sent to the server, and files that leave while work uses them."""

import io
import json
import time
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from indexer.pipeline import library
from indexer.store.collection import Collection
from tests.helpers import encoded, finished, photo

SMALL = encoded(photo("rocket", (64, 48)))


def test_any_name_stays_in_the_library_and_replaces_nothing(tmp_path):
    collection, kept = Collection.create(tmp_path / "c"), {}
    names = st.text(st.sampled_from("a./\\ \0é猫"), max_size=8) | st.text(
        st.sampled_from("a猫"), min_size=80, max_size=300
    )

    @given(names, names, st.binary(max_size=1))
    def check(name, folder, data):
        path = library.keep(collection, name, io.BytesIO(data), folder)
        assert not any(part.startswith(".") for part in Path(path).parts) and not Path(path).is_absolute()
        assert kept.setdefault(path, data) == data

    check()
    assert {path: (collection.library / path).read_bytes() for path in kept} == kept
    assert library.keep(collection, f"{'b' * 251}.png", io.BytesIO()) == f"{'b' * 251}.png"


def test_an_upload_that_a_restart_interrupted_is_indexed(desk, folder):
    library.keep(Collection(folder), "late.png", io.BytesIO(SMALL))
    restarted = desk("ann")
    [job] = restarted.get("/jobs")["jobs"]
    while (state := restarted.get(f"/jobs/{job['id']}")["state"]) in ("queued", "running"):
        time.sleep(0.02)
    assert state == "done" and restarted.get("/files", contains="late")["total"] == 1
    assert desk("ann").get("/jobs")["jobs"] == []


def test_the_fields_beside_the_files_are_checked(ann, folder):
    for fields, cause in (({"modified": "yesterday"}, "milliseconds"), ({"folder": ["a", "b"]}, "one for each file")):
        assert cause in ann.call("POST", "/files", 400, data={"file": (io.BytesIO(SMALL), "a.png"), **fields})["error"]
    assert not (folder / "library").exists()


def test_a_removed_file_is_warned_of_and_spoils_only_itself(ann, folder, resight, tmp_path):
    cup, coins = ann.frame("coffee"), ann.frame("coins")
    for name, frames in {"cup": [cup], "both": [cup, coins]}.items():
        ann.post("/topics", 201, name=name, examples=[{"image": frame} for frame in frames])
    tasks = [{"image": frame, "description": "it"} for frame in (cup, coins)]
    traces = f"/task-lists/{ann.post('/task-lists', 201, name='cuts', tasks=tasks)['id']}/traces"
    for task in (0, 1):
        ann.post(traces, task=task, clicks=[{"x": 50, "y": 50, "foreground": True}])

    removal = "/api/files?source=photos&path=things/coffee.png"
    refusal = ann.client.delete(removal)
    assert refusal.status_code == 409 and all(name in refusal.json["error"] for name in ("“cup”", "“both”", "“cuts”"))
    assert ann.call("GET", "/files/uses?source=photos&path=brick.png") == {"uses": []}
    finished(ann.client, ann.client.delete(f"{removal}&force=true"))

    run = ann.client.get("/api/exports?format=run")
    assert run.text.startswith("both Q0 photos/things/coins.png 1 ") and len(json.loads(run.headers["X-Notes"])) == 2
    (tmp_path / "traces.json").write_text(json.dumps(ann.get(traces)))
    fusing = "crowd", "fuse", tmp_path / "traces.json", "-c", folder, "-o", tmp_path / "masks", "--method", "grabcut"
    assert "skipped 'it' in things/coffee.png: its file is not in" in resight(*fusing, status=3).stderr
    assert [path.name for path in (tmp_path / "masks").glob("*.png")] == ["1-coins-it.png"]
    said = resight("remove", "things/coins.png", "-c", folder).stderr
    assert said.startswith("warning: this removes an example of the topic “both”\n")
