"""A webhook's receiver on loopback, and alerts that are raised without any looking."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from search_api.appearances.appearance import Appearance, TrackPoint
from search_api.monitoring.alerts import Alerts
from search_api.values.regions import Box
from search_api.workbench.topic import About, Described
from search_api.workbench.topics import Topics

KEY = b"a key of at least twenty-four bytes"
SECRET = f"whsec_{base64.b64encode(KEY).decode()}"


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.path, self.headers, body))
        self.send_response(self.server.answer(json.loads(body)["data"]))
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    """Gives a server with its `url` and its `posts`. Its `answer` makes a status of an alert."""
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.posts, server.answer = [], lambda _: 204
        server.url = f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def topic_named(service, name):
    topics = Topics(service.collection)
    known = [topic for topic in topics.all() if topic.about.name == name]
    return known[0] if known else topics.create(Described.of("ann", About(name=name)))


def raise_alerts(service, name, path, starts=(None,)):
    """One for each of the `starts`, in the indexed file with this path."""
    table = service.table()
    file, content = next(entry for entry in table.entries() if entry[0].path == path)
    source, size = table.sources[file.source].name, content.size(0)
    found = [
        Appearance(name, source, path, start, start and start + 1, 0.9, track, content.id, *size, start)
        for start in starts
        for track in [(TrackPoint(start, Box(20, 30, 100, 80)),)]
    ]
    return Alerts(service.collection).add(topic_named(service, name), found, content.times[0])
