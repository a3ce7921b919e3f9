import csv
import io
import shutil
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from indexer.store.collection import Collection
from search_api.evaluation.topics import read_topics
from search_api.values.spreadsheet import inert
from search_api.workbench.topic import About, Described, ExamplesChanged, KeptExample
from search_api.workbench.topics import Topics
from tests.helpers import encoded, pan, photo

CUP = encoded(photo("coffee"))


def imported(desk, table, files, status=200):
    sent = [(io.BytesIO(data), name) for name, data in files]
    form = {"user": desk.user, "topics": (io.BytesIO(table.encode()), "t.csv"), "file": sent}
    return desk.call("POST", "/topic-imports", status, data=form)


def test_compare_reads_the_bundle_and_importing_it_gives_the_topics_back(ann, folder, resight, tmp_path):
    mask = np.zeros(photo("coffee").shape[:2], np.uint8)
    mask[10:200, 100:300] = 255
    examples = {
        "the cup": {"image": ann.upload(photo("coffee")), "mask": ann.upload(mask)},
        "=page": {"image": ann.frame("three.mp4"), "box": [0, 0, 300, 200]},
    }
    for (name, example), wanted in zip(examples.items(), ("coffee", "three.mp4"), strict=True):
        topic = ann.post("/topics", 201, name=name, examples=[example], description='a, "b";\nc')
        ann.judge(f"/topics/{topic['id']}", True, ann.frame(wanted))
        ann.judge(f"/topics/{topic['id']}", False, ann.frame("brick"))
    with zipfile.ZipFile(io.BytesIO(ann.get("/exports", format="bundle"))) as bundle:
        bundle.extractall(tmp_path)
    arguments = tmp_path / "topics.csv", tmp_path / "qrels.txt", "-c", folder, "--modes", "bow", "-o", tmp_path / "out"
    result = resight("compare", *arguments)
    assert result.stdout.partition("bow")[2].split()[0] == "100.0" and "left out" not in result.stderr

    before = ann.get("/topics")["topics"][1]
    ann.call("DELETE", f"/topics/{before['id']}?user=ann", 204)
    files = [(path.name, path.read_bytes()) for path in (tmp_path / "images").iterdir()]
    after = imported(ann, (tmp_path / "topics.csv").read_text(), files)["topics"][1]
    assert (after["examples"], after["description"]) == (before["examples"], before["description"])


def test_judgements_name_shots_and_every_copy_as_hits_do(ann, bob, folder, media, resight, tmp_path):
    topic = ann.topic("t")
    [hit] = ann.call("POST", "/search", json={"examples": [{"image": ann.upload(pan("page", 20)[5])}], "top": 1})[
        "hits"
    ]
    times = ann.get(f"/frames/{hit['frame']}/shots")["shots"][1]["times"]
    frames = [f"{hit['frame'][:24]}-{round(1000 * time)}" for time in times]
    ann.judge(topic, False, *frames)
    bob.judge(topic, True, frames[0], ann.frame("coffee"))
    shutil.copy(media / "photos" / "things" / "coffee.png", tmp_path / "my cup.png")
    resight("index", tmp_path / "my cup.png", "-c", folder)
    assert ann.get("/exports", format="qrels", user="ann").decode() == f"t 0 {hit['document']} 0\n"
    assert ann.get("/exports", format="qrels").decode().splitlines() == [
        f"t 0 {hit['document']} 1",
        "t 0 my%20cup.png/my%20cup.png 1",
        "t 0 photos/things/coffee.png 1",
    ]


def test_a_run_of_all_topics_is_refined_by_their_judgements(ann):
    ann.post("/topics", 201, name="no example")
    ann.judge(topic := ann.topic("cup"), True, ann.frame("brick"))
    ann.judge(topic, False, ann.frame("coins"))
    lines = [line.split() for line in ann.get("/exports", format="run").decode().splitlines()]
    documents, scores = [line[2] for line in lines], [float(line[4]) for line in lines]
    assert documents[:2] == ["photos/brick.png", "photos/things/coffee.png"]
    assert "photos/things/coins.png" not in documents and scores == sorted(set(scores), reverse=True)
    assert "resight run" in ann.get("/exports", 400, format="run", mode="ebow")["error"]


def test_a_search_s_hits_are_exported_in_their_order(ann):
    hits = [{"frame": ann.frame("three.mp4"), "score": -1.5, "box": [-5, 2, 30, 40]}, {"frame": ann.frame("coins")}]
    data = ann.call("POST", "/exports", json={"format": "csv", "hits": hits})
    film, coins = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
    assert [film[column] for column in ("rank", "score", "start", "end", "x", "width")] == [
        *("1", "-1.5", "2.0", "4.0", "0.0", "25.0")
    ]
    assert (coins["rank"], coins["path"], coins["time"]) == ("2", "things/coins.png", "")


@given(st.text("=+-@ \t\r\nab1'"))
def test_no_cell_starts_a_formula(text):
    assert not inert(text).lstrip().startswith(tuple("=+-@")) and inert(text) in (text, f"'{text}")


def test_importing_adds_to_a_topic_that_exists(ann):
    ann.judge(topic := ann.topic("cup", category="object"), True, ann.frame("coffee"))
    table = f"Topic;Image;Box;Description\ncup;q\\cup.png;1,2,30,40;Red\ncup;{ann.frame('coins')};;\n"
    for _ in range(2):
        imported(ann, table, [("cup.png", CUP)])
    after = ann.get(topic)
    assert (len(after["examples"]), after["relevant"]) == (3, 1)
    assert (after["category"], after["description"]) == ("object", "Red")


@pytest.mark.parametrize(
    ("rows", "files", "cause"),
    [
        ("b,other.png", [], "line 3: other.png is not among the files"),
        ("b,elsewhere/cup.png", [], "several images are named cup.png"),
        ("b,cup.png", [("cup.png", b"other")], "several images are named cup.png"),
        ("b,cut.png", [("cut.png", CUP[:60])], "line 3: "),
        (f"{'b' * 101},cup.png", [], "at most 100 characters"),
    ],
)
def test_a_faulty_table_imports_nothing(ann, folder, rows, files, cause):
    assert cause in imported(ann, f"topic,image\na,cup.png\n{rows}\n", [("cup.png", CUP), *files], 400)["error"]
    assert not (folder / "work").exists() and not (folder / "uploads").exists()


def imported_bundle(desk, data, status=200):
    return desk.call("POST", "/topic-imports", status, data={"user": desk.user, "topics": (io.BytesIO(data), "t.zip")})


def test_a_bundle_imports_back_as_it_was(ann, bob):
    cup, mask = ann.frame("coffee"), np.zeros(photo("coffee").shape[:2], np.uint8)
    mask[10:200, 100:300] = 255
    clicked = {"image": cup, "mask": ann.upload(mask), "clicks": [{"x": 150, "y": 50, "foreground": True}]}
    about = {"description": "- a list\n- of two", "category": "@home", "text": "+cup", "minutes": 7}
    topic = f"/topics/{ann.post('/topics', 201, name='=cup', examples=[clicked], **about)['id']}"
    ann.judge(topic, True, cup, ann.frame("three.mp4"))
    bob.judge(topic, False, cup)
    bob.post(f"{topic}/saved", hits=[{"frame": ann.frame("coins")}], saved=True)
    ann.post("/topics", 201, name="words alone", text="a red bus")
    ann.post("/topics", 201, name="nothing yet", minutes=3)

    def everything():
        topics = [ann.get(f"/topics/{each['id']}") for each in ann.get("/topics")["topics"]]
        return [each | {"kept": sorted(each["kept"], key=lambda kept: kept["hit"]["frame"])} for each in topics]

    before, bundle = everything(), ann.get("/exports", format="bundle")
    assert imported_bundle(ann, bundle)["notes"] == [] and everything() == before
    for each in before:
        ann.call("DELETE", f"/topics/{each['id']}?user=ann", 204)
    assert "cannot be unpacked" in imported_bundle(ann, bundle[:-30], 400)["error"]
    imported_bundle(ann, bundle)
    assert everything() == before


def test_stored_names_that_differ_in_case_give_a_bundle_that_reads(ann, folder, tmp_path):
    ann.topic("Adidas")
    assert "'Adidas' already" in ann.post("/topics", 400, name="adidas")["error"]
    example = KeptExample(image=ann.frame("coins"), box=None, mask=None, width=384, height=303)
    namesake = Described.of("ann", About(name="adidas"))
    Topics(Collection(folder)).start(namesake, [ExamplesChanged(user="ann", added=[example])])
    before, data = ann.get("/topics"), ann.get("/exports", format="bundle")
    with zipfile.ZipFile(io.BytesIO(data)) as bundle:
        bundle.extractall(tmp_path)
    assert [topic.id for topic in read_topics(tmp_path / "topics.csv")] == ["Adidas", "adidas (2)"]
    imported_bundle(ann, data)
    assert ann.get("/topics") == before


def test_an_import_replaces_wording_only_when_told_and_says_so(ann):
    topic = ann.topic("cup", description="Mine")
    for replace, stored, note in ((False, "Mine", "The table says “Theirs”"), (True, "Theirs", "It was “Mine”")):
        form = {"user": "ann", "topics": (io.BytesIO(b"topic,text,description\nCup,a cup,Theirs\n"), "t.csv")}
        [said] = ann.call("POST", "/topic-imports", data=form | {"replace": replace})["notes"]
        assert note in said and (ann.get(topic)["description"], ann.get(topic)["text"]) == (stored, "a cup")


def test_each_copy_of_a_file_is_exported_under_its_own_name(ann, folder, media, resight, tmp_path):
    resight("index", shutil.copy(media / "photos" / "things" / "coffee.png", tmp_path / "twin.png"), "-c", folder)
    places = [("twin.png", "twin.png"), ("photos", "things/coffee.png")]
    hits = [{"frame": ann.frame("coffee"), "source": source, "path": path} for source, path in places]
    data = ann.call("POST", "/exports", json={"format": "csv", "hits": hits})
    assert [(row["source"], row["path"]) for row in csv.DictReader(io.StringIO(data.decode("utf-8-sig")))] == places
