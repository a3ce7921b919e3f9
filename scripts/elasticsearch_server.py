"""A throwaway Elasticsearch on this machine, for the tests, the demo and the benchmarks. It needs Java 17 or later.

    python -m scripts.elasticsearch_server COMMAND...

runs the command while a server is up, with the server's address in RESIGHT_TEST_ES and in place of any `{url}`.
"""

import hashlib
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

VERSION = "8.19.21"
ARTIFACT = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{VERSION}:zip"  # Elastic's small distribution
SHA256 = "215d5f3dbf0609a149f6218a9e47b6ae2df34ebbff3c5754e35f15a5e5393c8a"
CACHE = Path(__file__).resolve().parent.parent / ".cache"
NOBODY = 65534  # Elasticsearch refuses to run as root
STARTUP_SECONDS = 180


def archive() -> Path:
    path = CACHE / f"elasticsearch-{VERSION}.zip"
    if not path.exists():
        if not shutil.which("mvn"):
            sys.exit("Maven fetches Elasticsearch: install it with Java 17, or set RESIGHT_TEST_ES to a server's URL")
        command = ["mvn", "-q", "-B", "dependency:copy", f"-Dartifact={ARTIFACT}", f"-DoutputDirectory={CACHE}"]
        subprocess.run(command, check=True)
    if hashlib.sha256(path.read_bytes()).hexdigest() != SHA256:
        sys.exit(f"{path} has the wrong checksum: delete it and try again")
    return path


def java_version(java: str) -> int:
    """The major version. Java 8 and older call themselves 1."""
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(\d+)', said)
    return int(found[1]) if found else 0


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Node:
    """An unpacked server below `folder`, which can be stopped and started again."""

    def __init__(self, folder: Path, settings: dict[str, str] | None = None, heap: str = "1g") -> None:
        if not (java := shutil.which("java")) or java_version(java) < 17:
            sys.exit("Elasticsearch needs Java 17 or later: install it, or set RESIGHT_TEST_ES to a server's URL")
        with zipfile.ZipFile(archive()) as packed:
            packed.extractall(folder)
        self.folder, self.home, self.port = folder, folder / f"elasticsearch-{VERSION}", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": str(self.port),
            "transport.port": str(free_port()),
            "xpack.security.enabled": "false",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        } | (settings or {})
        java_home = str(Path(java).resolve().parent.parent)
        self.environment = os.environ | {"ES_JAVA_HOME": java_home, "ES_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}"}
        self.process: subprocess.Popen | None = None
        for script in (self.home / "bin").iterdir():
            script.chmod(0o755)

    def start(self) -> None:
        (self.home / "config" / "elasticsearch.yml").write_text(
            "".join(f"{k}: {v}\n" for k, v in self.settings.items())
        )
        user = NOBODY if os.geteuid() == 0 else None
        if user:
            for path in (self.folder, *self.folder.rglob("*")):
                os.chown(path, user, user)
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                [self.home / "bin" / "elasticsearch"],
                env=self.environment,
                cwd=self.home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                user=user,
                group=user,
                start_new_session=True,
            )

    def answers(self) -> bool:
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/_cluster/health?wait_for_status=yellow"):
            return True
        return False

    def wait(self, answers: Callable[[], bool] | None = None) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            if (answers or self.answers)():
                return
            time.sleep(0.25)
        raise RuntimeError(f"Elasticsearch did not start:\n{(self.folder / 'log').read_text()[-3000:]}")

    def stop(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # the launcher and the server that it started
            self.process.wait()
            self.process = None


@contextmanager
def running() -> Iterator[str]:
    """The URL in RESIGHT_TEST_ES, or else that of a server which lives as long as the block."""
    if url := os.environ.get("RESIGHT_TEST_ES"):
        yield url
        return
    with tempfile.TemporaryDirectory(prefix="resight-es-", ignore_cleanup_errors=True) as folder:
        node = Node(Path(folder), heap="2g")
        try:
            node.start()
            node.wait()
            yield node.url
        finally:
            node.stop()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the server is stopped too
    with running() as address:
        arguments = [argument.replace("{url}", address) for argument in sys.argv[1:]]
        sys.exit(subprocess.run(arguments, env=os.environ | {"RESIGHT_TEST_ES": address}).returncode)
