import io

import pytest

from tests.helpers import encoded, photo


class Desk:
    """One user's calls to a server. Each checks the status, and gives the JSON or else the bytes."""

    def __init__(self, client, user):
        self.client, self.user = client, user

    def call(self, method, path, status=200, **options):
        response = self.client.open(f"/api{path}", method=method, **options)
        assert response.status_code == status, response.text
        return response.json if response.is_json and response.data else response.data

    def get(self, path, status=200, **query):
        return self.call("GET", path, status, query_string=query)

    def post(self, path, status=200, **body):
        return self.call("POST", path, status, json={"user": self.user} | body)

    def upload(self, pixels):
        return self.call("POST", "/images", data={"image": (io.BytesIO(encoded(pixels)), "a.png")})["id"]

    def frame(self, path):
        return self.get("/files", contains=path)["files"][0]["frame"]

    def topic(self, name, example="coffee", **about):
        """Gives the topic's path."""
        made = self.post("/topics", 201, name=name, examples=[{"image": self.upload(photo(example))}], **about)
        return f"/topics/{made['id']}"

    def judge(self, topic, relevant, *frames):
        return self.post(f"{topic}/judgements", hits=[{"frame": frame} for frame in frames], relevant=relevant)


@pytest.fixture
def folder(copy_collection):
    return copy_collection()


@pytest.fixture
def desk(make_client, folder):
    """Each call starts another server on the same collection."""
    return lambda user, access=None: Desk(make_client(folder, access), user)


@pytest.fixture
def ann(desk):
    return desk("ann")


@pytest.fixture
def bob(desk):
    return desk("bob")
