import csv
import json
import re

import pytest

from indexer.errors import BadInput
from search_api.evaluation.topics import read_topics
from search_api.values.regions import Box
from tests.helpers import overlap, pan, photo, save

CLEAN = "topic,image,x,y,width,height\ncup,q/a.png,10,20.5,30,40\ncup,q/a.png,,,,\nwall,q/a.png,,,,\n"


@pytest.fixture
def read(tmp_path):
    save(tmp_path / "q" / "a.png", photo("coffee"))

    def read(text, encoding="utf-8"):
        (tmp_path / "topics.csv").write_bytes(text.encode(encoding))
        return [
            (topic.id, [example.box for example in topic.examples()]) for topic in read_topics(tmp_path / "topics.csv")
        ]

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("20.5", "20,5"),
        CLEAN.replace(",", "\t").replace("q/", "q\\"),
        CLEAN.replace(",", ", ").replace("topic", "Topic").replace("width", "WIDTH"),
        CLEAN.replace("x,y,width,height", "x (px),Y [px],width_px,Height in pixels"),
        CLEAN.replace("topic", "Topic ID").replace("\nwall", "\n\ufeffTopic ID,image,x,y,width,height\nwall"),
        "Topics, spring\n,,,,,\n" + CLEAN.replace("\nwall", "\n,,,,,\n\nwall"),
        'Image,Box,Topic,Notes\nq/a.png,"10,20.5,30,40",cup,"two\nlines"\nq/a.png,,cup\nq/a.png,,wall,\n',
    ],
)
def test_topics_as_people_save_them(read, text):
    assert read(text) == [("cup", [Box(10, 20.5, 30, 40), None]), ("wall", [None])]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("new,q/b.png,,,,", "line 5: .*b.png: No such file"),
        ("new,q/a.png,1,2,,", "line 5: a box needs"),
        ("new,q/a.png,1,2,wide,4", "line 5: width is 'wide'"),
        ('new,q/a.png,"1,200",2,3,4', "line 5: .*ambiguous"),
        ("new,q/a.png,1,5,2,3,4", "line 5: 7 cells"),
        ("new,q/a.png,900,2,3,4", "line 5: .*outside"),
        ("new,q/a.png,0.1,0.2,0.5,0.5", "line 5: .*fractions"),
        ("new,q/a.png,1,2,1.200,4", "line 5: width .*ambiguous"),
        ("cup.,q/a.png,,,,", "line 5: is 'cup.' the topic 'cup'"),
        ("Cup,q/a.png,,,,", "line 5: is 'Cup' the topic 'cup'"),
        (",q/a.png,,,,", "line 5: the topic or the image is empty"),
    ],
)
def test_a_bad_row_is_named_by_line(read, row, cause):
    with pytest.raises(BadInput, match=cause):
        read(CLEAN + row)


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        ("x (%),y (%),width (%),height (%)", "1,2,3,4"),
        ("pos x,pos y,size", "1,2,3"),
        ("links,oben,breite,höhe", "1,2,3,4"),
        ("where", '"1, 2, 3, 4"'),
        ("object mask", "m.png"),
        ("maks", "m.png"),
        ("catgory", "logo"),
        ("image 2", "q/a.png"),
    ],
)
def test_a_column_that_seems_meant_to_count_is_not_passed_over(read, columns, cells):
    with pytest.raises(BadInput, match=re.escape(f"column {columns.split(',')[0]!r}")):
        read(f"topic,image,{columns}\ncup,q/a.png,{cells}\n")


def test_columns_of_the_users_own_are_passed_over(read):
    assert read("topic,image,task,image width,year,context\ncup,q/a.png,find,400,2020,a\n") == [("cup", [None])]


def test_a_topic_has_images_or_words_or_both(read, tmp_path):
    assert read("topic,image,text\ncup,q/a.png,\ncup,,a cup\nsign,,a red sign\n") == [("cup", [None]), ("sign", [])]
    assert [topic.text for topic in read_topics(tmp_path / "topics.csv")] == ["a cup", "a red sign"]
    assert read("topic,text\nsign,a red sign\n") == [("sign", [])]
    with pytest.raises(BadInput, match="line 3: this topic already has the text 'red'"):
        read("topic,text\nsign,red\nsign,blue\n")
    with pytest.raises(BadInput, match="line 2: there is a box or a mask, but no image"):
        read("topic,text,mask\nsign,red,m.png\n")


def test_files_that_are_not_topics(read):
    with pytest.raises(BadInput, match="not UTF-8"):
        read(CLEAN.replace("cup", "café"), "cp1252")
    with pytest.raises(BadInput, match="column 'x min'"):
        read("topic,image,X_min,Y_min,X_max,Y_max\ncup,q/a.png,1,2,3,4\n")
    with pytest.raises(BadInput, match="header"):
        read("cup,q/a.png\n")


def test_a_run_names_documents_as_promised(resight, collection, media, tmp_path):
    save(tmp_path / "cat.png", photo("chelsea"))
    (tmp_path / "t.csv").write_text(f"topic,image\nthe cat,cat.png\nbike,{media}/photos/things/motor bike.jpg\n")
    resight("run", tmp_path / "t.csv", "-c", collection, "-o", tmp_path / "out" / "run.txt")
    lines = [line.split(" ") for line in (tmp_path / "out" / "run.txt").read_text().splitlines()]
    assert [line[:4] + line[5:] for line in lines if line[3] == "1"] == [
        ["the%20cat", "Q0", "films/three.mp4#t=0.000,2.000", "1", "hybrid"],
        ["bike", "Q0", "photos/things/motor%20bike.jpg", "1", "hybrid"],
    ]
    scores = [float(line[4]) for line in lines if line[0] == "bike"]
    assert len(scores) == 11 and scores == sorted(set(scores), reverse=True)


def test_a_batch_gives_boxes_and_times(resight, embedded_collection, tmp_path):
    save(tmp_path / "cup.png", photo("coffee"))
    save(tmp_path / "cat.png", pan("chelsea", 20)[10])
    (tmp_path / "t.csv").write_text('topic,image,box\n=cup,cup.png,"110,10,170,200"\ncat,cat.png,\n')

    def written(name, *options):
        output = tmp_path / name
        resight(
            "run", tmp_path / "t.csv", "-c", embedded_collection, "--mode", "bow", "--top", 1, "-o", output, *options
        )
        return output.read_text("utf-8-sig")

    cup, cat = json.loads(written("hits.json"))["hits"]
    assert (cup["topic"], cup["rank"], cup["path"]) == ("=cup", 1, "things/coffee.png")
    assert overlap(cup["box"], (110, 10, 170, 200)) > 0.8 and 0 <= cat["start"] <= cat["time"] < cat["end"] <= 2
    rows = list(csv.DictReader(written("hits.CSV").splitlines()))
    assert [(row["topic"], float(row["x"])) for row in rows] == [("'=cup", cup["box"][0]), ("cat", cat["box"][0])]
    assert {json.loads(line)["kind"] for line in written("hits.jsonl", "--kind", "video").splitlines()} == {"video"}
