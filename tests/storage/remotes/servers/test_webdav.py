import os
import shutil
import threading

import pytest

from ramet.storage.remotes import connections
from ramet.storage.remotes.backend import RemoteError
from ramet.storage.remotes.location import access_for, check_access, normal_url, open_backend
from tests.storage.remotes.real_servers import PASSWORD


@pytest.fixture
def backend(wsgidav, short_pauses):
    backend = open_backend(wsgidav.new_place(), wsgidav.access)
    backend.create()
    yield backend
    wsgidav.intercept = None


def answering(status, body=b"", seen=None, **headers):
    def intercept(environ, start_response):
        environ["wsgi.input"].read()
        if seen is not None:
            seen.append(environ["PATH_INFO"])
        start_response(status, [(name.replace("_", "-"), value) for name, value in headers.items()])
        return [body]

    return intercept


def test_the_certificate_and_its_name_are_checked(rclone_webdav):
    url = rclone_webdav.new_place()
    with pytest.raises(RemoteError, match="certificate that is not trusted.*--ca FILE"):
        open_backend(url, {"password": PASSWORD}).create()
    with pytest.raises(RemoteError, match="certificate that is not trusted"):
        open_backend(url.replace("127.0.0.1", "localhost"), rclone_webdav.access).create()
    assert not rclone_webdav.latest.exists()


def test_a_password_file_must_be_private_and_is_read_again(wsgidav, tmp_path):
    file = tmp_path / "password"
    file.write_text("mistaken\n")
    file.chmod(0o644)
    backend = open_backend(wsgidav.new_place(), {"file": str(file)})
    with pytest.raises(RemoteError, match="chmod 600"):
        backend.create()
    file.chmod(0o600)
    with pytest.raises(RemoteError, match="refused the login") as raised:
        backend.create()
    assert "mistaken" not in str(raised.value)
    file.write_text(f"{PASSWORD}\r\n")
    backend.create()
    assert sorted(os.listdir(wsgidav.latest)) == ["members", "operations"]


@pytest.mark.parametrize("status", ["301 Moved", "302 Found", "307 Temporary"])
def test_no_redirect_is_followed(backend, wsgidav, status):
    seen = []
    wsgidav.intercept = answering(status, seen=seen, location=f"http://127.0.0.1:{wsgidav.port}/elsewhere")
    with pytest.raises(RemoteError, match="redirects to .*elsewhere.*never followed"):
        backend.get("members/a")
    assert len(seen) == 1


def test_a_login_page_is_taken_for_neither_a_success_nor_damage(backend, wsgidav):
    backend.put({"members/a": b"a"})
    wsgidav.intercept = answering("200 OK", b"<html>Log in</html>", content_type="text/html")
    for call, argument in (
        (backend.put, {"members/b": b"b"}),
        (backend.get, "members/a"),
        (backend.list, "x"),
    ):
        with pytest.raises(RemoteError, match="did not answer as WebDAV does"):
            call(argument)
    wsgidav.intercept = answering("207 Multi-Status", b'<multistatus xmlns="DAV:"><response><href>/a')
    with pytest.raises(RemoteError, match="no whole listing"):
        backend.list("members")


@pytest.mark.parametrize("method", ["PUT", "MOVE"])
def test_a_put_whose_answer_is_lost_is_done_again(backend, wsgidav, method):
    def lose_answer(environ, start_response):
        if environ["REQUEST_METHOD"] != method:
            return None
        wsgidav.intercept = None
        list(wsgidav.app(environ, lambda *_: None))
        return answering("502 Bad Gateway")(environ, start_response)

    wsgidav.intercept = lose_answer
    backend.put({"members/a": b"content"})
    assert wsgidav.intercept is None and backend.get("members/a") == b"content"


def test_a_stall_ends_and_leaves_the_old_object(backend, wsgidav, monkeypatch):
    backend.put({"members/a": b"old"})
    ended = threading.Event()

    def stall(environ, start_response):
        if environ["REQUEST_METHOD"] == "MOVE":
            ended.wait()
            return answering("500 Oops")(environ, start_response)
        return None

    wsgidav.intercept = stall
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.3)
    try:
        with pytest.raises(RemoteError, match="stopped answering"):
            open_backend(f"{wsgidav.base}/{wsgidav.latest.name}", wsgidav.access).put({"members/a": b"new"})
    finally:
        ended.set()
    assert backend.get("members/a") == b"old"


def test_a_lost_folder_is_made_again_but_not_a_lost_remote(backend, wsgidav):
    backend.put({"blobs/00/a": b"a"})
    shutil.rmtree(wsgidav.latest / "blobs")
    backend.put({"blobs/00/a": b"a"})
    assert backend.list("blobs") == ["blobs/00/a"]
    shutil.rmtree(wsgidav.latest)
    wsgidav.latest.mkdir()
    for call, argument in ((backend.put, {"blobs/00/a": b""}), (backend.get, "operations/a")):
        with pytest.raises(RemoteError, match="holds no remote"):
            call(argument)
    assert os.listdir(wsgidav.latest) == []


@pytest.mark.parametrize(
    "url",
    ["https://me:secret@host/a", "sftp://me:se/cret@host", "davs://me:secret@host", "http://m%3Asecret@h"],
)
def test_a_password_in_the_url_is_refused_and_not_repeated(url):
    with pytest.raises(RemoteError) as raised:
        normal_url(url)
    assert "cret" not in str(raised.value)


def test_a_password_never_travels_in_the_clear():
    variables = {"RAMET_REMOTE_PASSWORD": "secret", "all_proxy": "http://127.0.0.1:1"}
    assert access_for("http://me@localhost/a", variables, {}) == {"password": "secret"}
    with pytest.raises(RemoteError, match="in the clear"):
        check_access("http://me@dav.example/a", {"password": "secret"})
    with pytest.raises(RemoteError, match="there is no password for me"):
        check_access("https://me@dav.example/a", {})
