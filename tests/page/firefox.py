"""A stock Firefox, driven by its own Marionette protocol, since Playwright needs a Firefox of its own."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from itertools import takewhile

PATIENCE = 120  # seconds; only a failing test waits this long
ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # WebDriver's key for a reference to one


class Firefox:
    """A message is its length, a colon, and JSON."""

    def __init__(self, stream):
        self.stream = stream
        self.receive()
        self.call("NewSession")
        self.call("SetWindowRect", width=1280, height=900)

    def receive(self):
        digits = b"".join(takewhile(bytes.isdigit, iter(lambda: self.stream.read(1), b"")))
        return json.loads(self.stream.read(int(digits)))

    def call(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert not error, error
        return result

    def until(self, expression):
        """Its value, once that is true."""
        deadline = time.monotonic() + PATIENCE
        while not (value := self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]):
            assert time.monotonic() < deadline, expression
            time.sleep(0.05)
        return value

    def find(self, selector, text=""):
        """The last such element that holds the text."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.until(f"{found}.findLast((each) => each.textContent.includes({json.dumps(text)}))")

    def click(self, selector, text=""):
        self.call("ElementClick", id=self.find(selector, text)[ELEMENT])

    def type(self, selector, text):
        self.call("ElementSendKeys", id=self.find(selector)[ELEMENT], text=text)

    def point(self, selector, *path, button=0):
        """Press at the first of these offsets from the element's centre, and let go at the last."""
        moves = [{"type": "pointerMove", "origin": self.find(selector), "x": x, "y": y} for x, y in path]
        down, up = ({"type": kind, "button": button} for kind in ("pointerDown", "pointerUp"))
        mouse = {"type": "pointer", "id": "mouse", "actions": [moves[0], down, *moves[1:], up]}
        self.call("PerformActions", actions=[mouse])


@contextmanager
def firefox(profile, closed_port):
    """Headless. All but loopback goes to a proxy that is not there, so it cannot call home."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "put firefox-esr or firefox on PATH"
    preferences = {"marionette.port": 0, "media.autoplay.default": 0}
    preferences |= {
        "network.proxy.type": 1,
        "network.proxy.failover_direct": False,
        "network.proxy.allow_bypass": False,
    }
    for scheme in ("http", "ssl"):
        preferences |= {f"network.proxy.{scheme}": "127.0.0.1", f"network.proxy.{scheme}_port": closed_port}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});" for name, value in preferences.items()]
    (profile / "user.js").write_text("\n".join(lines))
    with subprocess.Popen([program, "--headless", "--marionette", "--no-remote", "--profile", profile]) as process:
        try:
            port, deadline = profile / "MarionetteActivePort", time.monotonic() + PATIENCE
            while not (port.exists() and port.read_text()):
                assert process.poll() is None and time.monotonic() < deadline
                time.sleep(0.05)
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address, PATIENCE) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()
