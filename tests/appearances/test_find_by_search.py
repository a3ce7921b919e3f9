"""What `resight search` passes on and says of confidence. The hits are made by hand."""

from types import SimpleNamespace

import pytest

from search_api.service.core import Service


@pytest.fixture
def ask(resight, embedded_collection, monkeypatch):
    """Searches by words, and gives the command's result and the question that it asked."""

    def ask(confidences, *arguments):
        facts = {"score": 1.0, "verified": False, "source": "s", "path": "a.jpg", "time": None, "box": None}
        hits, asked = [SimpleNamespace(metadata={}, confidence=confidence, **facts) for confidence in confidences], []
        monkeypatch.setattr(Service, "search", lambda self, mode, question, progress: asked.append(question) or hits)
        return resight("search", "--text", "a cup", "-c", embedded_collection, *arguments), asked[0]

    return ask


def test_words_need_no_image_and_the_table_has_the_confidence(ask):
    result, question = ask([0.97, 0.3], "--min-confidence", 0.25)
    assert (question.text, question.min_confidence, question.examples) == ("a cup", 0.25, [])
    assert "confidence" in result.stdout and "0.97" in result.stdout and not result.stderr


@pytest.mark.parametrize(
    ("confidences", "arguments", "is_absent"),
    [
        ([0.49, 0.1], [], True),
        ([], ["--min-confidence", 0.5], True),
        ([0.5], [], False),
        ([None], [], False),
        ([0.2], ["--offset", 20], False),
        ([], ["--min-confidence", 0.9], False),
    ],
)
def test_the_object_is_called_absent_only_when_no_likely_hit_was_left_out(ask, confidences, arguments, is_absent):
    assert ("probably absent" in ask(confidences, *arguments)[0].stderr) == is_absent


def test_a_search_needs_an_image_or_words(resight, embedded_collection):
    assert "or --text" in resight("search", "--text", " ", "-c", embedded_collection, status=2).stderr
    assert "no image" in resight("search", "--text", "a", "--box", "1,1,9,9", status=2).stderr
