"""Find an object, a logo or a place in your photographs and video.

    import resight

    archive = resight.open("resight-data")  # or resight.connect("http://127.0.0.1:8000", token)
    archive.index("footage")
    for hit in archive.search("sign.jpg", box=(120, 40, 200, 150)):
        print(hit.path, hit.time, hit.box, hit.confidence)

`Collection` has the verbs. Importing is quick, since the networks and the array libraries wait until they are needed.
"""

from resight import _neighbours  # noqa: F401

# isort: split
from indexer.errors import BadInput, Busy, Full, NotFound, ResightError, TooLarge, Unavailable, Unreadable
from resight.collection import Collection, connect, open
from resight.questions import Example, Filters, Topic
from resight.results import Appearance, Appearances, Batch, Cutout, Hit, Hits, Problem, Report, TrackPoint
from search_api.client.errors import Denied

__all__ = [
    "Appearance",
    "Appearances",
    "BadInput",
    "Batch",
    "Busy",
    "Collection",
    "Cutout",
    "Denied",
    "Example",
    "Filters",
    "Full",
    "Hit",
    "Hits",
    "NotFound",
    "Problem",
    "Report",
    "ResightError",
    "TooLarge",
    "Topic",
    "TrackPoint",
    "Unavailable",
    "Unreadable",
    "connect",
    "open",
]
