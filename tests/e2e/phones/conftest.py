import itertools

import pytest

from tests.e2e.harness import Cluster
from tests.e2e.phones.dav import Phone

_numbers = itertools.count()


@pytest.fixture(scope="package")
def computer(tmp_path_factory):
    """One daemon for all these tests. A phone that stays keeps its door open."""
    with Cluster(tmp_path_factory.mktemp("phones")) as cluster:
        (device,) = cluster.start("desk")
        device.share()
        device.client.phone.add(name="resident", listen="127.0.0.1:0")
        yield device
        assert "error" not in device.log()


class Desk:
    """A notes space of its own on the shared daemon."""

    def __init__(self, device):
        self.device, self.client, self.name = device, device.client, f"notes{next(_numbers)}"
        self.folder = device.folder.with_name(self.name)
        self.folder.mkdir()
        self.client.create(kind="notes", name=self.name, options={"path": self.folder})
        self._phones = []

    def phone(self, name="pixel"):
        self._phones.append(Phone(self.client.phone.add(space=self.name, name=name)))
        return self._phones[-1]

    def write(self, files):
        for path, content in files.items():
            (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
        self.wait()

    def wait(self):
        self.device.wait(self.name, local=True)

    def files(self):
        self.wait()
        paths = (each for each in self.folder.rglob("*") if each.is_file() and ".ramet" not in each.parts)
        return {str(each.relative_to(self.folder)): each.read_bytes().decode("latin-1") for each in paths}

    def review(self):
        return [(each["path"], each["kind"]) for each in self.client.review(space=self.name)]

    def close(self):
        for phone in self._phones:
            phone.close()
        self.client.leave(space=self.name)


@pytest.fixture
def desk(computer):
    yield (desk := Desk(computer))
    desk.close()
