import pytest

import resight
from search_api.http.access import Access
from tests.page.servers import serving

READ, WRITE = "r" * 16, "w" * 16


@pytest.fixture(scope="session")
def folder(copy_collection):
    return copy_collection()


@pytest.fixture(scope="session")
def url(folder):
    with serving(folder, Access((READ,), (WRITE,))) as address:
        yield address


@pytest.fixture(scope="session")
def local(folder):
    return resight.open(folder)


@pytest.fixture(scope="session")
def remote(url):
    with resight.connect(url, READ) as collection:
        yield collection


@pytest.fixture(params=["local", "remote"])
def archive(request):
    """Shared, in a folder and behind a server in turn."""
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["local", "remote"])
def own_archive(request, copy_collection):
    """One that may be changed."""
    if request.param == "local":
        yield resight.open(copy_collection())
        return
    with serving(copy_collection(), Access((), (WRITE,))) as address, resight.connect(address, WRITE) as collection:
        yield collection


@pytest.fixture(scope="session")
def coffee(media):
    return media / "photos/things/coffee.png"
