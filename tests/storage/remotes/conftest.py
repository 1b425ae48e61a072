import pytest

from ramet.storage.remotes import connections
from tests.storage.remotes.real_servers import openssh, rclone_sftp, rclone_webdav, seaweed, wsgidav  # noqa: F401
from tests.storage.remotes.s3_server import s3  # noqa: F401


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr(connections, "PAUSES", [0.001] * 6)
