"""Fixtures for sources in S3: a real server for the whole session, and a new bucket on it for each test."""

import os
import uuid

import pytest

from scripts import s3_server as starter


class Bucket:
    """`url` is s3://NAME."""

    def __init__(self, server):
        self.server, self.name = server, f"test-{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        server.client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        """`data` is bytes or a file. Gives the object's address."""
        body = data if isinstance(data, bytes) else data.read_bytes()
        self.server.client.put_object(Bucket=self.name, Key=key, Body=body)
        return f"{self.url}/{key}"

    def put_folder(self, prefix, folder):
        """Every file below `folder`. Gives the prefix's address."""
        for path in folder.rglob("*"):
            if path.is_file():
                self.put(f"{prefix}/{path.relative_to(folder)}", path)
        return f"{self.url}/{prefix}"

    def delete(self, *keys):
        for key in keys:
            self.server.client.delete_object(Bucket=self.name, Key=key)


@pytest.fixture(scope="session")
def s3_server():
    with starter.running() as server:
        yield server


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty bucket. For the test, the AWS settings in the environment lead to its server and nowhere else."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_server.settings.items():
        monkeypatch.setenv(name, value)
    return Bucket(s3_server)
