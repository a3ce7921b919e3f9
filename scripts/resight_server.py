"""A real `resight serve` on a free loopback port, for tests and benchmarks."""

import http.client
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any


class Server:
    def __init__(self, port: int, pid: int, log: Path) -> None:
        self.port, self.pid, self.log, self.url = port, pid, log, f"http://127.0.0.1:{port}"

    def request(self, method: str, path: str, body: bytes | None = None, **headers: str) -> tuple[int, Any]:
        """The status, and the JSON or else the bytes."""
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
            response = connection.getresponse()
            is_json = response.headers.get_content_type() == "application/json"
            return response.status, json.load(response) if is_json else response.read()

    def post(self, path: str, body: dict) -> tuple[int, Any]:
        return self.request("POST", path, json.dumps(body).encode(), content_type="application/json")

    def search(self, body: dict) -> list[dict]:
        while (answer := self.post("/api/search", body))[0] == 202:
            time.sleep(0.5)
        assert answer[0] == 200, answer
        return answer[1]["hits"]

    def send_image(self, data: bytes) -> tuple[int, Any]:
        head = b'--edge-of-part\r\nContent-Disposition: form-data; name="image"; filename="q"\r\n\r\n'
        body, kind = head + data + b"\r\n--edge-of-part--\r\n", "multipart/form-data; boundary=edge-of-part"
        return self.request("POST", "/api/images", body, content_type=kind)

    def upload(self, data: bytes) -> str:
        return self.send_image(data)[1]["id"]


@contextmanager
def serving(
    collection: Path, program: Sequence[Any] = (sys.executable, "-m", "cli"), **options: Any
) -> Iterator[Server]:
    """`options` go to `Popen`."""
    command = [*program, "serve", "-c", collection, "--port", "0"]
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, stderr=log, **options) as process:
        try:
            while not (ready := re.search(r"ready at .*:(\d+)\n", said := Path(log.name).read_text())):
                assert process.poll() is None, said
                time.sleep(0.05)
            yield Server(int(ready[1]), process.pid, Path(log.name))
        finally:
            process.kill()
