"""An Elasticsearch on this machine, for the tests, the demo and the benchmarks.

    python -m scripts.elasticsearch_server [--major 9] [--keep FOLDER --port PORT] COMMAND...

runs the command while a server is up, with the server's address in RESIGHT_TEST_ES and in place of any `{url}`.
Elasticsearch 8 needs Java 17 or later, and Elasticsearch 9 needs Java 21 or later.
"""

import argparse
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
from typing import NamedTuple


class Release(NamedTuple):
    """A version of Elastic's small distribution on Maven."""

    version: str
    sha256: str
    java: int  # the oldest that it runs on


RELEASES = {
    8: Release("8.19.21", "215d5f3dbf0609a149f6218a9e47b6ae2df34ebbff3c5754e35f15a5e5393c8a", 17),
    9: Release("9.1.5", "44d43090e4e17147500ed1601c1f5688ba9a4806c8111e2367f2953235335dd9", 21),
}
USUAL_MAJOR = int(os.environ.get("RESIGHT_TEST_ES_MAJOR", "8"))
CACHE = Path(__file__).resolve().parent.parent / ".cache"
JAVA_FOLDERS = ("usr/lib/jvm/*", "Library/Java/JavaVirtualMachines/*/Contents/Home")  # of Linux and of macOS
NOBODY = 65534  # Elasticsearch refuses to run as root
STARTUP_SECONDS = 180
# A server that lives for minutes and holds little gains nothing from the optimising compiler or a concurrent collector.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC -XX:-AlwaysPreTouch"


def archive(release: Release) -> Path:
    """The distribution's zip file, which is fetched only once."""
    path = CACHE / f"elasticsearch-{release.version}.zip"
    if not path.exists():
        if not shutil.which("mvn"):
            sys.exit("Maven fetches Elasticsearch: install it, or set RESIGHT_TEST_ES to a server's URL")
        artifact = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{release.version}:zip"
        command = ["mvn", "-q", "-B", "dependency:copy", f"-Dartifact={artifact}", f"-DoutputDirectory={CACHE}"]
        subprocess.run(command, check=True)
    if hashlib.sha256(path.read_bytes()).hexdigest() != release.sha256:
        sys.exit(f"{path} has the wrong checksum: delete it and try again")
    return path


def java_homes() -> list[Path]:
    """The one that ES_JAVA_HOME names, or else the one on the PATH and those in the system's usual folders."""
    if named := os.environ.get("ES_JAVA_HOME"):
        return [Path(named)]
    homes = [home for pattern in JAVA_FOLDERS for home in sorted(Path("/").glob(pattern))]
    if on_path := shutil.which("java"):
        homes.append(Path(on_path).resolve().parent.parent)
    return homes


def java_version(home: Path) -> int:
    """The major version, or 0 if there is no Java. Java 8 and older call themselves 1."""
    with suppress(OSError):
        if found := re.search(r'JAVA_VERSION="(\d+)', (home / "release").read_text()):
            return int(found[1])
    return 0


def java_home(release: Release) -> Path:
    """The newest Java at hand, if that is new enough."""
    newest = max(java_homes(), key=java_version, default=None)
    if not newest or java_version(newest) < release.java:
        sys.exit(
            f"Elasticsearch {release.version} needs Java {release.java} or later. Install one, such as Temurin or the "
            "package openjdk-21-jre-headless, and name its folder in ES_JAVA_HOME unless it is in /usr/lib/jvm"
        )
    return newest


def free_port() -> int:
    """One on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Node:
    """An unpacked server below `folder`, which can be stopped and started again. It keeps any data that is there."""

    def __init__(
        self,
        folder: Path,
        settings: dict[str, str] | None = None,
        heap: str = "1g",
        major: int = USUAL_MAJOR,
        java_options: str = QUICK_START,
    ) -> None:
        self.release = RELEASES[major]
        self.environment = os.environ | {
            "ES_JAVA_HOME": str(java_home(self.release)),
            "ES_JAVA_OPTS": f"-Xms{heap} -Xmx{heap} {java_options}",
            "CLI_JAVA_OPTS": "-XX:TieredStopAtLevel=1",  # for the launcher
        }
        with zipfile.ZipFile(archive(self.release)) as packed:
            packed.extractall(folder)
        self.folder, self.home = folder, folder / f"elasticsearch-{self.release.version}"
        self.settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": str(free_port()),
            "transport.port": str(free_port()),
            "path.data": str(folder / "data"),
            "xpack.security.enabled": "false",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        } | (settings or {})
        self.url = f"http://127.0.0.1:{self.settings['http.port']}"
        self.process: subprocess.Popen | None = None
        for script in (self.home / "bin").iterdir():
            script.chmod(0o755)

    def start(self) -> None:
        """Returns at once, before the server answers."""
        lines = [f"{name}: {value}\n" for name, value in self.settings.items()]
        (self.home / "config" / "elasticsearch.yml").write_text("".join(lines))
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
        """Whether it is up, with all its data."""
        with suppress(OSError), urllib.request.urlopen(f"{self.url}/_cluster/health?wait_for_status=yellow"):
            return True
        return False

    def wait(self, answers: Callable[[], bool] | None = None) -> None:
        """Until it `answers`."""
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.process and self.process.poll() is None and time.monotonic() < deadline:
            if (answers or self.answers)():
                return
            time.sleep(0.1)
        raise RuntimeError(f"Elasticsearch did not start:\n{(self.folder / 'log').read_text()[-3000:]}")

    def stop(self) -> None:
        """As a power cut would."""
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)  # the launcher and the server that it started
            self.process.wait()
            self.process = None


@contextmanager
def _up(node: Node) -> Iterator[str]:
    try:
        node.start()
        node.wait()
        yield node.url
    finally:
        node.stop()


@contextmanager
def throwaway(major: int) -> Iterator[str]:
    """The URL of a server which lives as long as the block."""
    with (
        tempfile.TemporaryDirectory(prefix="resight-es-", ignore_cleanup_errors=True) as folder,
        _up(Node(Path(folder), major=major)) as url,
    ):
        yield url


@contextmanager
def running(major: int = USUAL_MAJOR) -> Iterator[str]:
    """The URL in RESIGHT_TEST_ES, or else that of a throwaway server."""
    if url := os.environ.get("RESIGHT_TEST_ES"):
        yield url
    else:
        with throwaway(major) as url:
            yield url


def main() -> int:
    """The command's exit status."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--major", type=int, choices=RELEASES, default=USUAL_MAJOR)
    parser.add_argument("--keep", type=Path, help="for benchmarks: a server at full speed, whose data stays here")
    parser.add_argument("--port", default="9200", help="of a server that is kept, since collections remember it")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    if not given.command:
        parser.error("name the command to run")
    if given.keep:
        settings = {"http.port": given.port, "indices.memory.index_buffer_size": "40%"}  # so that less is merged
        server = _up(Node(given.keep.resolve(), settings, "4g", given.major, java_options=""))
    else:
        server = running(given.major)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the server is stopped too
    with server as url:
        command = [argument.replace("{url}", url) for argument in given.command]
        return subprocess.run(command, env=os.environ | {"RESIGHT_TEST_ES": url}).returncode


if __name__ == "__main__":
    sys.exit(main())
