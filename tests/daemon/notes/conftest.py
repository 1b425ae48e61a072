import pytest

from tests.daemon.notes.desks import Desk, connect
from tests.rig import FakeClock


@pytest.fixture
def desk(tmp_path):
    """Makes devices that have a folder and no space yet. They share one clock unless given their own."""
    made, shared = [], FakeClock()

    def make(name, clock=shared):
        made.append(Desk(tmp_path, name, clock))
        return made[-1]

    yield make
    for each in made:
        each.unwatch()


@pytest.fixture
def pair(desk):
    """Makes devices in sync on some files, and apart."""

    def make(files=None, names="ab"):
        desks = [desk(name) for name in names]
        for path, content in (files or {}).items():
            desks[0].write(path, content)
        connect(*desks)
        return desks

    return make
