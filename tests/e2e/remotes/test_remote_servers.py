"""Real daemons, with remotes on real SFTP and WebDAV servers."""

import os
import threading

from tests.e2e.harness import eventually
from tests.storage.remotes.real_servers import PASSWORD, command_line_for, openssh, wsgidav  # noqa: F401


def test_a_space_goes_to_sftp_and_back_while_a_webdav_server_stalls(cluster, openssh, wsgidav):  # noqa: F811
    a, b = cluster.start("a", "b")
    a.write("note.md", "one\n")
    a.write("large.bin", os.urandom(1 << 20))
    a.share()
    dav, sftp = wsgidav.new_place(), openssh.new_place()
    assert "there is no password" in a.refusal("remote", "add", "notes", "dav", dav)
    a.environment["RAMET_REMOTE_PASSWORD"] = PASSWORD
    phrase = a.json("remote", "add", "notes", "dav", dav)["phrase"]
    assert a.call("remote.sync")["problems"] == []

    stalled, ended = threading.Event(), threading.Event()
    wsgidav.intercept = lambda *_: (stalled.set(), ended.wait(), None)[-1]
    try:
        a.write("note.md", "two\n")
        eventually(stalled.is_set)
        del a.environment["RAMET_REMOTE_PASSWORD"]
        login, _ = command_line_for(openssh.access)
        a.json("remote", "add", "notes", "nas", sftp, *login)
        assert a.call("remote.sync", name="nas")["problems"] == []
        shown = repr(a.client.status())
        a.stop()
    finally:
        wsgidav.intercept = None
        ended.set()
    assert b.json("recover", sftp, b.folder, *login, input=phrase)["complete"]
    assert b.files() == a.files()
    stored = [path.read_bytes() for path in a.home.state_dir.rglob("*") if path.is_file()]
    assert not any(PASSWORD.encode() in each for each in (*stored, shown.encode()))
