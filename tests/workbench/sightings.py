"""Hits in imagined videos."""

from hypothesis import strategies as st

from search_api.workbench.sightings import Sighting


def sighting(time, start, end, content="a"):
    place = {"source": "s", "path": "v.mp4", "document": "v.mp4#t=0.000,60.000", "date": "2020-01-01T00:00:00"}
    facts = {"box": None, "score": 1, "verified": False, "kind": "video", "width": 4, "height": 3}
    return Sighting(frame=f"{content * 24}-{1000 * time}", time=time, start=start, end=end, **place, **facts)


@st.composite
def stretches(draw):
    time = draw(st.integers(0, 30))
    return sighting(time, draw(st.integers(0, time)), draw(st.integers(time + 1, 31)), draw(st.sampled_from("aaab")))
