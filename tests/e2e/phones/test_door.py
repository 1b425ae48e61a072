"""Who gets in, what they can reach, and the life of the door's process."""

import contextlib
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.phones import certificates
from ramet.daemon.webdav.gate import MAX_UPLOAD, MAX_XML
from tests.daemon.photos.samples import jpeg, movie, xmp
from tests.e2e.harness import eventually
from tests.e2e.phones.dav import Phone
from tests.e2e.phones.test_merging import BASE, BOTH, DESK, PHONE, diverged


def door_processes(device):
    found = []
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if f"webdav.server\0{device.home.state_dir}\0".encode() in command.read_bytes():
                found.append(int(command.parent.name))
    return found


def is_closed(phone):
    with socket.socket() as probe:
        return probe.connect_ex((phone.url.hostname, phone.url.port)) != 0


def test_the_door_outlasts_crashes_and_closes_behind_the_last_phone(cluster):
    (a,) = cluster.start("a")
    a.write("a.md", BASE)
    a.share()
    assert not door_processes(a)
    reserved = cluster.device("never-started").address
    phone = Phone(a.json("phone", "add", "pixel", "--listen", reserved))
    assert phone.url.scheme == "https" and phone.get("a.md") == BASE
    stored = b"".join(each.read_bytes() for each in a.home.state_dir.rglob("*") if each.is_file())
    assert phone.added["password"].encode() not in stored and b"PRIVATE KEY" not in stored

    os.kill(*door_processes(a), signal.SIGKILL)
    phone.close()
    phone.put("b.md", "acknowledged\n")
    assert phone.files().keys() == {"a.md", "b.md"}
    a.kill()
    phone.close()
    eventually(lambda: is_closed(phone) and not door_processes(a))

    a.write("a.md", DESK)
    a.start()
    phone.put("a.md", PHONE)
    a.wait(local=True)
    assert a.files() == {"a.md": BOTH.encode(), "b.md": b"acknowledged\n"}
    listed = a.run("phone", "list").stdout
    assert phone.added["url"] in listed and phone.added["password"] not in listed
    a.json("phone", "remove", "pixel")
    phone.close()
    assert not door_processes(a) and is_closed(phone) and not list(a.home.state_dir.rglob("phone-*"))


def test_a_password_opens_one_space_until_its_phone_is_removed(desk, computer):
    phone, other = desk.phone(), desk.phone("other")
    assert list(phone.send("PROPFIND", "/", headers={"Depth": "1"}).body.split(b"href>"))[1:4:2] == [
        b"/</D:",
        f"/{desk.name}/</D:".encode(),
    ]
    assert phone.send("PROPFIND", "/notes/").status == 404 and phone.send("MKCOL", "/vault").status == 403
    anonymous = phone.send("GET", phone.url.path, headers={"Authorization": ""})
    assert anonymous.status == 401 and anonymous.headers["WWW-Authenticate"].startswith("Basic")
    trusted = phone.send("GET", "/ramet.crt", headers={"Authorization": ""}).body
    assert trusted == Path(phone.added["certificate"]).read_bytes()
    other.files()
    desk.client.phone.remove(space=desk.name, name="pixel")
    began = time.monotonic()
    assert phone.ask("PROPFIND", "").status == 401
    assert time.monotonic() - began >= 0.2
    assert other.ask("PROPFIND", "").status == 207


def test_guessers_at_its_own_address_do_not_lock_a_phone_out(desk):
    added = desk.client.phone.add(space=desk.name, name="pixel", listen="127.0.0.1:0", plain=True)
    phone, *guessers = (Phone(added) for _ in range(13))
    for guesser in guessers:
        guesser.connection.request("OPTIONS", "/", headers=guesser.basic("wrong"))
    assert phone.ask("PROPFIND", "").status == 207
    for each in phone, *guessers:
        each.close()


def test_a_phone_goes_on_when_the_folder_moves(desk):
    phone = diverged(desk)
    moved = desk.folder.with_name(f"{desk.name}-moved")
    desk.device.json("move", desk.name, moved)
    phone.put("a.md", PHONE)
    desk.wait()
    assert (moved / "a.md").read_text() == BOTH


def test_no_spelling_reaches_what_is_outside_or_ignored(desk):
    desk.write({"a.md": BASE, "work/later.md": "secret\n"})
    phone = desk.phone()
    assert "work/later.md" in phone.files()
    desk.write(
        {".rametignore": "privé/\n/work/later.md\n", "privé/s.md": "secret\n", ".git/config": "secret\n"}
    )
    (desk.folder / "link.md").symlink_to(desk.folder / "privé/s.md")
    before = desk.files()
    assert phone.listing().keys() == {"", "a.md", ".rametignore", "work/"}
    paths = [
        ".ramet/x",
        ".RAMET/x",
        "%2eramet/x",
        ".git/config",
        "priv%C3%A9/s.md",
        "prive%CC%81/s.md",
        "a.md~",
    ]
    paths += ["work/later.md", "work//later.md", "work%2flater.md", "work/./later.md", "x/../work/later.md"]
    paths += ["../notes/x", "%2e%2e/x", "..%2fx", "a.md%00", "x" * 256, "d/" * 101 + "x", ".ramet"]
    for target in (phone.url.path + path for path in paths):
        for method in "GET", "PROPFIND", "PUT", "MKCOL", "DELETE":
            assert 400 <= phone.send(method, target).status < 500, (method, target)
        for method in "COPY", "MOVE":
            assert (
                400 <= phone.send(method, target, headers={"Destination": phone.target("b.md")}).status < 500
            )
            assert (
                400 <= phone.send(method, phone.target("a.md"), headers={"Destination": target}).status < 500
            )
    assert phone.ask("GET", "link.md").status == 404
    elsewhere = {"Destination": f"https://other.invalid{phone.target('b.md')}"}
    assert phone.send("MOVE", phone.target("a.md"), headers=elsewhere).status == 502
    assert phone.ask("PUT", ".rametignore", "").status == phone.ask("DELETE", ".rametignore").status == 403
    assert phone.ask("MOVE", "work", to="play").status == phone.ask("DELETE", "").status == 403
    assert desk.files() == before


def test_a_browser_runs_nothing_and_sizes_have_limits(desk):
    desk.write({"x.html": "<script>alert(1)</script>"})
    phone = desk.phone()
    headers = phone.do("GET", "x.html").headers
    assert (headers["Content-Type"], headers["Content-Disposition"]) == (
        "application/octet-stream",
        "attachment",
    )
    assert "sandbox" in headers["Content-Security-Policy"] and headers["X-Content-Type-Options"] == "nosniff"
    for method, most in ("PUT", MAX_UPLOAD), ("PROPFIND", MAX_XML):
        assert phone.ask(method, "x.html", Content_Length=str(most + 1)).status == 413
        phone.close()
    assert phone.ask("PROPFIND", "", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>').status == 400
    repeated = f'<propfind xmlns="DAV:" xmlns:x="{"n" * 1000}"><prop>{"<x:a/>" * 50}</prop></propfind>'
    assert phone.ask("PROPFIND", "", repeated).status == 400


@pytest.mark.parametrize("framing", [("Content-Length", "1000"), ("Transfer-Encoding", "chunked")])
def test_a_cut_upload_changes_nothing(desk, computer, framing):
    desk.write({"a.md": BASE})
    phone = desk.phone()
    phone.get("a.md")
    phone.connection.putrequest("PUT", phone.target("a.md"))
    for header in (*phone.login.items(), framing):
        phone.connection.putheader(*header)
    phone.connection.endheaders(b"4\r\none\n\r\n")
    uploads = computer.home.phones_file.with_name(f"uploads-{phone.url.port}")
    eventually(lambda: list(uploads.iterdir()))
    phone.close()
    eventually(lambda: not list(uploads.iterdir()))
    assert desk.files() == {"a.md": BASE}


def test_options_that_will_not_do_are_refused_with_their_cause(desk, tmp_path):
    port = desk.phone().url.port
    (tmp_path / "junk.pem").write_text("junk")
    for options, cause in [
        ({"name": "pixel"}, "has a phone named"),
        ({"name": "a\nb"}, "printable"),
        ({"listen": "0.0.0.0:0", "plain": True}, "only for a proxy"),
        ({"listen": f"127.0.0.1:{port}", "plain": True}, "speaks TLS"),
        ({"listen": f"127.0.0.1:{port}", "host": "bank.example"}, "cannot name"),
        ({"listen": desk.device.address}, "cannot listen"),
        ({"listen": "127.0.0.1:0", "certificate": tmp_path / "junk.pem"}, "not a certificate"),
    ]:
        with pytest.raises(RametError, match=cause):
            desk.client.phone.add(**{"space": desk.name, "name": "new", **options})
    assert [each["name"] for each in desk.client.phone.list(space=desk.name)["phones"]] == ["pixel"]


def test_the_users_own_certificate(desk, tmp_path):
    authority = certificates.new_authority("test", [])
    (tmp_path / "trusted.pem").write_bytes(certificates.without_key(authority))
    (tmp_path / "own.pem").write_bytes(certificates.server_certificate(authority, ["127.0.0.1"], b""))
    added = desk.client.phone.add(
        space=desk.name, name="own", listen="127.0.0.1:0", certificate=tmp_path / "own.pem"
    )
    phone = Phone(added | {"certificate": tmp_path / "trusted.pem"})
    assert added["certificate"] == str(tmp_path / "own.pem") and list(phone.listing()) == [""]
    phone.close()


def test_the_doors_authority_can_vouch_only_for_private_addresses_and_its_own_names():
    authority = certificates.new_authority("desk", ["notes.example"])
    allowed = ["192.168.1.9", "100.64.0.1", "fd00::1", "desk.local", "notes.example"]
    hosts = [*allowed, "192.0.2.1", "2001:db8::1", "example", "footnotes.example"]
    assert [host for host in hosts if certificates.may_name(authority, host)] == allowed
    first = certificates.server_certificate(authority, hosts[:2], b"")
    assert certificates.server_certificate(authority, hosts[:1], first) == first
    assert certificates.server_certificate(authority, hosts, first) != first


def test_a_photo_library_is_an_inbox(computer):
    client = computer.client
    client.create(kind="photos", name="photos", options={})
    phone, other = (Phone(client.phone.add(space="photos", name=name)) for name in ("pixel", "other"))

    def library():
        return {each["name"]: each["live"] for each in client.photos.list(space="photos")["items"]}

    phone.do("MKCOL", "DCIM")
    phone.put("DCIM/a.jpg", jpeg(1), X_OC_Mtime="1600000000")
    assert library() == {"a.jpg": False}
    phone.put("DCIM/b.jpg.part", jpeg(2))
    phone.do("MOVE", "DCIM/b.jpg.part", to="DCIM/b.jpg")
    phone.put("live.AAE", "<plist/>")
    phone.put("live.MOV", movie(live_id="L"))
    phone.put("live.JPG", jpeg(3, live_id="L"))
    other.put("again.jpg", jpeg(1))
    assert phone.ask("PUT", "cut.jpg", jpeg(4)[:-60]).status == 422
    assert phone.ask("PUT", "list.txt", "words").status == 415
    assert phone.files().keys() == {"DCIM/a.jpg", "DCIM/b.jpg", "live.AAE", "live.MOV", "live.JPG"}
    assert phone.stat("DCIM/a.jpg")[:2] == (len(jpeg(1)), 1600000000) and other.files().keys() == {
        "again.jpg"
    }
    assert phone.ask("GET", "DCIM/a.jpg").status == 403
    phone.do("DELETE", "DCIM")
    assert library() == {"a.jpg": False, "b.jpg": False, "live.JPG": True}
    phone.close(), other.close()
    client.leave(space="photos")
    eventually(lambda: not list(computer.home.phones_file.parent.glob("*/*/*")))


def test_the_inbox_takes_sidecars_before_or_after_their_photos(computer):
    client = computer.client
    client.create(kind="photos", name="described", options={})
    phone, sidecar = Phone(client.phone.add(space="described", name="pixel")), xmp('xmp:Rating="4"')
    phone.put(".nomedia", "")
    phone.put("a.xmp", sidecar), phone.put("a.jpg", jpeg(1))
    phone.put("b.jpg", jpeg(2)), phone.put("b.jpg.xmp", sidecar)
    phone.put("c.tmp.jpg", jpeg(3)), phone.do("MOVE", "c.tmp.jpg", to="c.jpg")
    phone.put("c.xmp", sidecar)  # The inbox no longer has the photo at hand, so it asks for it again.
    assert phone.files().keys() == {".nomedia", "a.xmp", "a.jpg", "b.jpg", "b.jpg.xmp", "c.xmp"}
    phone.put("c.jpg", jpeg(3))
    assert [each["rating"] for each in client.photos.list(space="described")["items"]] == [4, 4, 4]
    phone.close()
    client.leave(space="described")
