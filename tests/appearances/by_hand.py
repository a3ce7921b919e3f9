"""Appearances in the tests' shared collection, to stand in for the finder's."""

from search_api.appearances.appearance import Appearance, TrackPoint
from search_api.values.regions import Box


def hand_made(service, topic):
    """Two that overlap in the film, from 0.5 to 2 s in a quarter of its picture, and one in a photograph."""
    contents = {file.path: content for file, content in service.table().entries()}

    def seen(source, path, start, end):
        content, track = contents[path], (TrackPoint(start, Box(80, 60, 160, 120)),)
        return Appearance(topic, source, path, start, end, 0.9, track, content.id, content.width, content.height, start)

    return [
        seen("films", "three.mp4", 0.5, 1.5),
        seen("films", "three.mp4", 1.0, 2.0),
        seen("photos", "things/coffee.png", None, None),
    ]
