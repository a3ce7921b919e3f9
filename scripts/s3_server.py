"""A throwaway S3 server on this machine, for the tests and the benchmarks.

    python -m scripts.s3_server [COMMAND...]

runs the command while a server is up, with the AWS settings that lead to it. Without a command it only fetches the
server. That is SeaweedFS, if `weed` is on the PATH or micromamba can fetch it from conda-forge, and otherwise moto's,
which checks no credentials.
"""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock

PACKAGE = "seaweedfs=4.09"  # 4.18 holds up writes for its first 15 seconds
CACHE = Path(__file__).resolve().parent.parent / ".cache"
HOST = "127.0.0.1"
ACCESS_KEY, SECRET_KEY, REGION = "made-up-access-key", "made-up-secret-key", "us-east-1"
STARTUP_SECONDS = 90


def seaweedfs() -> str | None:
    """The program, which is fetched the first time. None if there is no way to get it."""
    if installed := shutil.which("weed"):
        return installed
    home = CACHE / "seaweedfs"
    program = home / "bin" / "weed"
    CACHE.mkdir(exist_ok=True)
    with FileLock(CACHE / "seaweedfs.lock"):
        if not program.exists() and shutil.which("micromamba"):
            subprocess.run(["micromamba", "create", "-q", "-y", "-p", home, "-c", "conda-forge", PACKAGE], check=True)
    return str(program) if program.exists() else None


def free_ports(count: int) -> list[int]:
    """All different."""
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((HOST, 0))).getsockname()[1] for _ in range(count)]


class Server:
    """How to reach a running server."""

    def __init__(self, port: int) -> None:
        self.url = f"http://{HOST}:{port}"
        self.settings = {  # for the environment. They leave boto3 nowhere else to look
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        session = boto3.Session(ACCESS_KEY, SECRET_KEY, region_name=REGION)
        self.client: Any = session.client("s3", endpoint_url=self.url, config=Config(retries={"max_attempts": 0}))

    def environment(self) -> dict[str, str]:
        """This process's, with no AWS settings but the server's."""
        return {name: value for name, value in os.environ.items() if not name.startswith("AWS_")} | self.settings

    def answers(self) -> bool:
        """Whether it can make a bucket."""
        with suppress(BotoCoreError, ClientError):
            self.client.create_bucket(Bucket="started")
            return True
        return False


def _command(folder: Path, port: int, other_ports: list[int]) -> list[str]:
    if not (weed := seaweedfs()):
        return [sys.executable, "-m", "moto.server", "--host", HOST, "--port", str(port)]
    keys = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
    user = {"name": "tester", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "users.json").write_text(json.dumps({"identities": [user]}))
    listeners = [f"{part}.port{kind}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    options = dict(zip([*listeners, "s3.port.grpc"], other_ports, strict=True)) | {
        "dir": folder,
        "ip": HOST,
        "ip.bind": HOST,
        "master.telemetry": "false",
        "master.peers": "none",  # so that it holds no election
        "volume.max": 1000,  # each bucket takes several
        "volume.minFreeSpace": 0,
        "filer.localSocket": folder / "filer.sock",
        "s3": "true",
        "s3.port": port,
        "s3.port.iceberg": 0,
        "s3.localSocket": folder / "s3.sock",
        "s3.config": folder / "users.json",
    }
    return [weed, f"-logdir={folder}", "server", *(f"-{name}={value}" for name, value in options.items())]


@contextmanager
def running() -> Iterator[Server]:
    """A server that lives as long as the block."""
    with tempfile.TemporaryDirectory(prefix="resight-s3-", ignore_cleanup_errors=True) as name:
        folder, (port, *other_ports) = Path(name), free_ports(8)
        command, server = _command(folder, port, other_ports), Server(port)
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(command, cwd=folder, env=server.environment(), stdout=log, stderr=log) as process,
        ):
            try:
                deadline = time.monotonic() + STARTUP_SECONDS
                while not server.answers():
                    if process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError(f"the S3 server did not start:\n{(folder / 'log').read_text()[-3000:]}")
                    time.sleep(0.1)
                yield server
            finally:
                process.kill()
                server.client.close()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that the server is stopped too
    if not sys.argv[1:]:
        print(seaweedfs() or "SeaweedFS cannot be had without micromamba, so moto's server stands in")
        sys.exit()
    with running() as started:
        sys.exit(subprocess.run(sys.argv[1:], env=started.environment()).returncode)
