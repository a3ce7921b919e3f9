"""The finder as a whole, on a short film and two photographs into which known things are pasted."""

import shutil

import numpy as np
import pytest

from indexer.errors import BadInput
from indexer.ids import frame_id
from indexer.progress import SILENT, Progress
from search_api.appearances import finder, footage, scouting
from search_api.appearances.appearance import Sought
from search_api.appearances.background import Background, backdrops_of
from search_api.appearances.evidence import Evidence
from search_api.appearances.finder import find
from search_api.retrieval.examples import Example
from search_api.retrieval.question import Conditions, Feedback
from search_api.service.core import Service
from search_api.values.originals import from_bytes
from search_api.values.regions import Box
from tests.helpers import encoded, film, pasted, photo, save

SIZE, RATE = (320, 240), 8
FACE = photo("astronaut")[20:180, 100:260][::2, ::2]  # 80 pixels square
CAT = photo("chelsea")[40:232, 90:330][::3, ::3]  # 80 by 64
ROAD = photo("rocket", SIZE)
PHOTOS, FILMS = Conditions(kind="photo"), Conditions(kind="video")


def face_at(time):
    """It comes at 0.5 s, glides to the right, is gone from 2 s to 4 s, and then stays."""
    if 0.5 <= time < 2:
        return Box(round(20 + 40 * time), 30, 80, 80)
    return Box(30, 140, 80, 80) if time >= 4 else None


def frame_at(time):
    pixels = pasted(ROAD, FACE, *face_at(time)[:2]) if face_at(time) else ROAD
    pixels = pasted(pixels, CAT, 220, 160) if 1 <= time < 3 else pixels
    return pasted(pixels, FACE, 200, 20) if time >= 4 else pixels


def example(pixels, box=None, mask=None):
    return Example(from_bytes(encoded(pixels)), box, mask)


def face(**options):
    return Sought("face", [example(pasted(ROAD, FACE, 120, 100), Box(120, 100, 80, 80))], **options)


def spans(appearances):
    return [(found.start, found.end) for found in appearances]


class Problems(Progress):
    def __init__(self):
        self.paths = []

    def problem(self, path, cause):
        self.paths.append(path)


@pytest.fixture(scope="module")
def folder(resight, tmp_path_factory):
    root = tmp_path_factory.mktemp("finder")
    film(root / "media" / "film.mp4", [frame_at(number / RATE) for number in range(5 * RATE)], RATE)
    save(root / "media" / "two.png", pasted(pasted(photo("coffee", SIZE), FACE, 20, 20), FACE, 200, 130))
    shutil.copy(root / "media" / "two.png", root / "media" / "two again.png")
    for name in ("brick", "motorcycle_left", "ihc"):
        save(root / "media" / f"{name}.png", photo(name, SIZE))
    resight("index", root / "media", "-c", root / "collection")
    return root


@pytest.fixture(scope="module")
def service(folder):
    return Service(folder / "collection")


@pytest.fixture(scope="module")
def found(service):
    """The face, from an example among its surroundings, and the cat, from a picture of nothing else."""
    walks, frames_between = [], footage.frames_between
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(footage, "frames_between", lambda *given: walks.append(given) or frames_between(*given))
        appearances = list(find(service, [face(), Sought("cat", [example(CAT)])]))
    starts = [start for _, _, start, _ in walks]
    assert len(starts) == len(set(starts)), "the topics share one pass"
    return appearances


def of(found, topic, path):
    return [own for own in found if (own.topic, own.path) == (topic, path)]


def test_an_object_leaves_and_returns_as_two_instances(found):
    first, *returned = of(found, "face", "film.mp4")
    assert spans([first, *returned]) == [(0.5, 2), (4, 5), (4, 5)]
    assert all(first.box_at(time).overlap(face_at(time)) > 0.6 for time in np.arange(0.5, 2, 1 / RATE))
    left, right = sorted(own.box_at(4.5) for own in returned)
    assert left.overlap(face_at(4.5)) > 0.6 and right.overlap(Box(200, 20, 80, 80)) > 0.6
    assert not first.keyframes_only and first.start <= first.time < first.end


def test_a_whole_image_is_found_among_surroundings(found):
    (cat,) = [own for own in found if own.topic == "cat"]
    assert (cat.path, cat.start, cat.end) == ("film.mp4", 1, 3)
    assert cat.box_at(2).overlap(Box(220, 160, 80, 64)) > 0.6


def test_each_instance_in_each_copy_of_a_photograph_is_an_appearance(found):
    assert {own.path for own in found} == {"film.mp4", "two.png", "two again.png"}
    for path in ("two.png", "two again.png"):
        left, right = of(found, "face", path)
        assert left.box_at(None).overlap(Box(20, 20, 80, 80)) > 0.6
        assert right.box_at(None).overlap(Box(200, 130, 80, 80)) > 0.6
        written = left.as_json()
        assert (written["start"], written["end"], [point["time"] for point in written["track"]]) == (None, None, [None])


def test_a_mask_and_a_second_example_are_taken(service):
    mask = np.zeros(SIZE[::-1], bool)
    mask[100:180, 125:195] = True
    examples = [example(pasted(ROAD, FACE, 120, 100), mask=mask), example(FACE)]
    assert [own.path for own in find(service, [Sought("face", examples)], Conditions(path_prefix="two."))] == [
        "two.png"
    ] * 2


def test_an_absent_object_is_not_found_and_no_footage_is_walked(service, monkeypatch):
    monkeypatch.delattr(footage, "frames_between")
    assert not list(find(service, [Sought("coins", [example(photo("coins"), Box(20, 20, 150, 150))])]))


def test_judged_frames_overrule_the_finder(service, found):
    first = of(found, "face", "film.mp4")[0]
    feedback = Feedback(relevant=[frame_id(first.content, 4.5)], not_relevant=[first.frame])
    judged = list(find(service, [face(feedback=feedback)], FILMS))
    assert spans(judged) == [(4, 5), (4, 5)]
    assert judged[0].confidence == 1


def test_verified_keyframes_do_not_bring_back_what_was_refused(service, found):
    refused = [own.frame for own in of(found, "face", "film.mp4")]
    assert not list(find(service, [face(feedback=Feedback(not_relevant=refused))], FILMS))


@pytest.mark.parametrize("box", [Box(0, 0, 1, 1), Box(-50, 238, 500, 9)])
def test_a_box_of_next_to_nothing_is_no_error(service, box):
    found = find(service, [Sought("speck", [example(photo("coffee", SIZE), box)])], PHOTOS, min_confidence=0)
    assert all(0 <= own.confidence <= 1 and min(own.box_at(None)[2:]) > 0 for own in found)


def test_without_the_original_the_keyframes_answer(service, folder):
    path, problems = folder / "media" / "film.mp4", Problems()
    path.rename(away := folder / "away.mp4")
    try:
        appearances = list(find(service, [face()], FILMS, progress=problems))
    finally:
        away.rename(path)
    assert problems.paths == ["film.mp4"]
    assert all(own.keyframes_only for own in appearances)
    assert np.allclose(spans(appearances), [(0.5, 2), (4, 5)], atol=0.5)


def test_elasticsearch_gives_the_same_answers(resight, folder, found, elasticsearch, tmp_path):
    copy = shutil.copytree(folder / "collection", tmp_path / "collection")
    resight("index", folder / "media", "-c", copy, "--engine", elasticsearch)
    assert list(find(Service(copy), [face(), Sought("cat", [example(CAT)])])) == found


@pytest.mark.parametrize("least", [-0.1, 1.5, float("nan")])
def test_a_confidence_is_from_0_to_1(service, least):
    with pytest.raises(BadInput, match="from 0 to 1"):
        next(find(service, [face()], min_confidence=least))


def test_a_judged_frame_must_be_a_frame(service):
    with pytest.raises(BadInput, match="not the id of a frame"):
        next(find(service, [face(feedback=Feedback(["film.mp4"]))], PHOTOS))


def test_a_filter_spares_screening_the_other_files(service, monkeypatch):
    screened, screen = [], finder.screen
    monkeypatch.setattr(finder, "screen", lambda *given: screened.append(given[1].id) or screen(*given))
    assert list(find(service, [Sought("cat", [example(CAT)])], Conditions(path_prefix="brick"))) == []
    assert screened == [content.id for file, content in service.table().entries() if file.path == "brick.png"]


def test_a_hurried_topic_is_sketched_from_keyframes_once_its_allowance_is_spent(service, monkeypatch):
    monkeypatch.setattr(scouting, "FOLLOWED", 0)
    monkeypatch.setattr(footage, "frames_between", None)
    collection, table = service.collection, service.table()
    learning = FILMS, Background.of(collection, table), backdrops_of(collection, table)
    sweep = finder.Sweep(
        collection, table, [Evidence.gather(service, face(), *learning)], 0.5, SILENT, hurried={"face"}
    )
    first, second = sweep.appearances([row for row in table.firsts if table.content(row).fps])
    assert spans([first, second]) == [(0.5, 1.5), (3.5, 5)] and first.keyframes_only
    assert first.box_at(first.time).overlap(face_at(first.time)) > 0.6
