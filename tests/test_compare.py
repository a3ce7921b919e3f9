import io

import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from indexer.errors import BadInput
from indexer.progress import SILENT
from search_api.evaluation.comparison import compare
from search_api.evaluation.documents import JudgedDocuments
from search_api.evaluation.judgements import parse_judgements, parse_run
from search_api.evaluation.metrics import measure, p_value
from search_api.evaluation.runs import Run, falling
from search_api.evaluation.topics import Topic
from search_api.retrieval.modes import named_modes
from search_api.service.core import Service
from tests.helpers import encoded, finished, photo, save

QRELS = "cup 0 things/a%20b.jpg 1\ncup 0 x.jpg -1\ncat 0 v.mp4#t=0.000,2.500 0\n"


@pytest.mark.parametrize(
    "text",
    [
        QRELS,
        "My judgements\r\n\r\n" + QRELS.replace(" ", "\t").replace("\n", "\r\n"),
        QRELS.replace(" ", ";") + ";;;\n",
        'cup,0,things/a b.jpg,1\ncup,0,x.jpg,-1\ncat,0,"v.mp4#t=0,2.5",0\n',
        "Topic;Document;Relevance\ncup;things\\a b.jpg;yes\ncup;x.jpg;−1\n;;\ncat;v.mp4#t=0,2.5;0,0\n",
        "topic iteration document grade\n" + QRELS,
    ],
)
def test_judgements_as_people_save_them(text):
    assert parse_judgements(text, "q") == {
        "cup": {"things/a%20b.jpg": 1, "x.jpg": -1},
        "cat": {"v.mp4#t=0.000,2.500": 0},
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (QRELS + "cup 0 y.jpg\n", "line 4: expected the 4 fields"),
        ("cup 0 y.jpg\n" + QRELS, "line 1: expected the 4 fields"),
        (QRELS + "cup 0 y.jpg maybe\n", "line 4: grade is 'maybe'"),
        (QRELS + "cup 0 y.jpg 0.5\n", "line 4: a grade is a small whole number"),
        (QRELS + "cup 0 x.jpg 1\n", "line 4: x.jpg already has the grade -1"),
        (QRELS + "Cup 0 y.jpg 1\n", "line 4: is 'Cup' the topic 'cup'"),
        (QRELS + "cup\u200b 0 y.jpg 1\n", "line 4: is .* the topic 'cup'"),
        ("", "no rows"),
    ],
)
def test_bad_judgements_are_named_by_line(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_judgements(text, "q")


def test_another_systems_run_is_ordered_as_trec_eval_does():
    run = parse_run("t Q0 a 1 0.5 x\nt Q0 b 2 0.5 x\nt Q0 c 3 7e-1 x\n", "r", "r")
    assert [document for document, _ in run.topics["t"]] == ["c", "b", "a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t Q0 a 1 2 x\nT Q0 b 2 1 x\n", "line 2: is 'T' the topic 't'"),
        ("t Q0 a 1 0.1 x\nt Q0 b 2 0.4 x\nt Q0 c 3 0.9 x\n", "scores rise with the rank"),
        ("t Q0 a 1 2 x\nt Q0 b 1 9 y\n", "line 2: .* a file of its own"),
    ],
)
def test_runs_that_would_be_misread(text, cause):
    with pytest.raises(BadInput, match=cause):
        parse_run(text, "r", "r")


@pytest.fixture
def score(embedded_collection):
    """Compares another system's run alone, which searches nothing."""

    def score(judgements, run):
        topics, theirs = [Topic("old tower"), Topic("007")], parse_run(run, "r", "r")
        return compare(Service(embedded_collection), topics, parse_judgements(judgements, "q"), {}, [theirs], SILENT)

    return score


JUDGED = "old%20tower 0 photos/brick.png 1\n007 0 photos/ihc.png 1\n007 0 films/three.mp4#t=0,2 0\n"
RUN = "old%20tower Q0 photos/brick.png 1 1 x\n007 Q0 photos/ihc.png 1 1 x\n"


@pytest.mark.parametrize(
    ("old", "new"), [("old%20tower", "Old_Tower"), ("007", "7"), ("brick.png", "Brick.PNG"), ("photos", "/photos")]
)
def test_files_that_spell_a_name_differently_still_agree(score, old, new):
    for result in (score(JUDGED.replace(old, new), RUN), score(JUDGED, RUN.replace(old, new))):
        assert result.summary().loc["r", "mAP"] == 100 and result.notes == []


@pytest.mark.parametrize(
    ("judgements", "run", "cause"),
    [
        (JUDGED + "7 0 photos/brick.png 1", RUN, "is '7' the topic '007'"),
        (JUDGED + "007 0 photos/IHC.png 0", RUN, "two grades"),
        (JUDGED, "q1 Q0 photos/ihc.png 1 1 x", "none of the judged topics: it has q1"),
        (JUDGED, RUN.replace(".png", ""), "like photos/brick, which matches nothing"),
        (JUDGED.replace("photos/", ""), RUN, "matches nothing"),
        (JUDGED, RUN + "007 Q0 films/three.mp4 2 0 x", "its shots are judged"),
    ],
)
def test_names_that_cannot_be_matched_are_refused(score, judgements, run, cause):
    with pytest.raises(BadInput, match=cause):
        score(judgements, run)


def test_all_that_matches_nothing_is_named(score):
    notes = score(JUDGED + "towr 0 a.png 1", RUN.replace("007", "008") + "old%20tower Q0 lost.png 2 0 x").notes
    assert [note.rpartition(": ")[2] for note in notes] == ["towr", "007", "008", "lost.png"]


def test_accents_match_in_either_unicode_form():
    (topic, grades), *_ = parse_judgements("cafe\u0301 0 e\u0301.jpg 1", "q").items()
    assert (
        topic == "caf\xe9"
        and grades[JudgedDocuments(grades).match("%C3%A9.jpg")]
        == grades[JudgedDocuments(grades).match("e%CC%81.jpg")]
        == 1
    )


def test_shots_meet_judgements_made_on_other_cuts():
    judged = JudgedDocuments(["a.mp4#t=2,6", "a.mp4#t=6,7", "b.mp4"])
    shots = ["a.mp4#t=2.04,6.2", "a.mp4#t=0,2.1", "b.mp4#t=0,1", "c.jpg"]
    assert [judged.match(shot) for shot in shots] == ["a.mp4#t=2.000,6.000", "a.mp4#t=0.000,2.100", "b.mp4", "c.jpg"]


@given(
    st.dictionaries(st.sampled_from("abcdefghijklmn"), st.integers(-1, 2)),
    st.permutations("abcdefghijklmn"),
    st.integers(0, 14),
)
def test_measures_against_their_definitions(grades, order, length):
    grades |= {"z": 1}
    run = Run("r", {"t": falling((document, 1.0) for document in order[:length])})
    right = [grades.get(document, 0) > 0 for document in order[:length] if grades.get(document, 0) >= 0]
    relevant = sum(grade > 0 for grade in grades.values())
    precision = sum(sum(right[:rank]) / rank for rank, found in enumerate(right, 1) if found) / relevant
    table = measure(run, {"t": grades, "missed": {"a": 1}}) / 100
    assert table.loc["t", ["AP", "P@10", "recall"]].tolist() == pytest.approx(
        [precision, sum(right[:10]) / 10, sum(right) / relevant]
    )
    assert not table.loc["missed"].any()


def test_the_paired_test():
    first = pd.Series([10.0, 50, 90, 30, 70, 20])
    assert (p_value(first + 1, first), p_value(first, first)) == (pytest.approx(2 / 2**6), 1)


def test_presets_and_named_variants():
    modes = named_modes(["tno", "flat=ebow:polar=0", "cnn:knn=exact", " bow"])
    assert list(modes) == [
        "tno-annmsk-1",
        "tno-inomsk-2",
        "tno-annmsk-3",
        "tno-inordr-4",
        "flat",
        "cnn:knn=exact",
        "bow",
    ]
    assert modes["flat"].polar == 0 and not modes["tno-inordr-4"].masked and not modes["tno-annmsk-1"].enlarge


@pytest.fixture
def study(tmp_path):
    for name in ("chelsea", "motorcycle_left", "rocket"):
        save(tmp_path / f"{name}.png", photo(name))
    (tmp_path / "t.csv").write_text(
        "topic,image,category,description\n=cat,chelsea.png,$\\frac$,<script>alert(1)</script>\n"
        "bike,motorcycle_left.png,object,\nbike,rocket.png,,\nnobody,rocket.png,,\n"
    )
    (tmp_path / "q.txt").write_text(
        "=cat 0 films/three.mp4#t=0,2 1\n=cat 0 photos/brick.png 1\n"
        "bike 0 photos/motorcycle_left.png -1\nbike 0 photos/things/motor%20bike.jpg 1\nbike 0 photos/lost.jpg 1\n"
    )
    (tmp_path / "theirs.run").write_text("bike Q0 photos/ihc.png 1 9 x\nbike Q0 photos/things/motor%20bike.jpg 2 8 x\n")
    return tmp_path


def test_compare(resight, collection, study):
    out = study / "out"
    result = resight(
        "compare",
        study / "t.csv",
        study / "q.txt",
        "-c",
        collection,
        "-o",
        out,
        "--modes",
        "hybrid,../flat=ebow:polar=0",
        "--run",
        study / "theirs.run",
    )
    assert "nobody" in result.stderr and "1 relevant documents are not in" in result.stderr
    summary = pd.read_csv(out / "summary.csv", index_col="run")
    assert summary.loc["theirs", "mAP"] == 12.5 and summary["latency ms"].notna().tolist() == [True, True, False]
    grades = pytrec_eval.parse_qrel((out / "judgements.qrels").read_text().splitlines())
    for name, file in (("hybrid", "hybrid.run"), ("../flat", "%2Fflat.run")):
        lines = [
            line for line in (out / file).read_text().splitlines() if grades[line.split()[0]].get(line.split()[2]) != -1
        ]
        scores = pytrec_eval.RelevanceEvaluator(grades, {"map"}).evaluate(pytrec_eval.parse_run(lines))
        assert summary.loc[name, "mAP"] == pytest.approx(50 * sum(topic["map"] for topic in scores.values()), abs=1e-3)
    assert pd.read_csv(out / "by-topic.csv")["topic"].tolist() == ["'=cat", "bike"]
    assert pd.read_csv(out / "by-category.csv", index_col=0).loc["object", "hybrid"] == 50
    page = (out / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert page.count("picture right") >= 4 and page.count("data:image/png") == 2 and page.count("data:image/jpeg") > 10


def test_judgements_on_whole_videos(resight, embedded_collection, study):
    (study / "q.txt").write_text("=cat 0 films/three.mp4 1\n")
    result = resight(
        "compare",
        study / "t.csv",
        study / "q.txt",
        "-c",
        embedded_collection,
        "-o",
        study / "out",
        "--modes",
        "bow:frames=sum",
    )
    assert result.stdout.splitlines()[1].split()[:2] == ["bow:frames=sum", "100.0"]
    assert (study / "out" / "bow+frames=sum.run").read_text().count("three.mp4") == 1


@pytest.mark.parametrize(
    ("judgements", "options", "cause"),
    [
        ("dog 0 photos/brick.png 1", [], "no topic has a relevant document"),
        ("bike 0 brick.png 1", [], "none of the relevant documents is in the collection"),
        ("bike 0 photos/brick.png 1", ["--modes", "a=bow,a=cnn"], "two different runs"),
        ("bike 0 photos/brick.png 1", ["--modes", "ebow:best=0:triple=0"], "must be above 0"),
        ("bike 0 photos/brick.png 1", ["--run", "{study}/theirs.run", "-o", "{study}"], "would be overwritten"),
    ],
)
def test_a_comparison_that_cannot_be_made(resight, embedded_collection, study, judgements, options, cause):
    (study / "q.txt").write_text(judgements)
    options = [option.format(study=study) for option in options]
    assert (
        cause
        in resight(
            "compare",
            study / "t.csv",
            study / "q.txt",
            "-c",
            embedded_collection,
            "-o",
            study / "o",
            *options,
            status=2,
        ).stderr
    )


def test_compare_over_http(client):
    image = client.post("/api/images", data={"image": (io.BytesIO(encoded(photo("coffee"))), "q")}).json["id"]
    body = {
        "topics": f"topic,image\ncup,{image}\n",
        "judgements": "cup 0 photos/things/coffee.png 1",
        "modes": ["bow", "ebow"],
    }
    result = finished(
        client, client.post("/api/comparisons", json=body | {"runs": {"a/b": "cup Q0 photos/brick.png 1 1 x"}})
    )["result"]
    assert [(row["run"], row["mAP"]) for row in result["summary"]] == [("bow", 100), ("ebow", 100), ("a/b", 0)]
    assert all(client.get(address, buffered=True).status_code == 200 for address in result["files"].values())
    assert "3 runs on 1 topics" in client.get(result["files"]["report.html"], buffered=True).text
    refused = client.post("/api/comparisons", json=body | {"topics": "topic,image\ncup,/etc/hostname\n"})
    assert refused.status_code == 400 and "line 2" in refused.json["error"]
