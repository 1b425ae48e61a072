"""The typed client against real daemons: results have the declared shapes, and paths are the caller's."""

import socket
from pathlib import Path

import pytest
import trio

from ramet.crdt.errors import RametError
from ramet.daemon.client import AsyncClient, Client
from ramet.daemon.control import rpc
from ramet.daemon.logs.pipe import request_of
from tests.daemon.client.declared import METHODS, event_and_result_of, mismatches
from tests.daemon.photos.samples import jpeg, write_files
from tests.e2e.harness import PATIENCE, eventually


class CheckingClient(Client):
    """Holds every result and event against its declared type, and notes the method in `called`."""

    def __init__(self, home, called):
        super().__init__(home)
        self.called = called

    def call(self, method, /, **arguments):
        events = []
        result = super().call(method, on_event=events.append, **arguments)
        event_type, result_type = event_and_result_of(method)
        assert mismatches(result, result_type, method) + mismatches(events, list[event_type], method) == []
        self.called.add(method)
        return result

    def events(self, method, /, **arguments):
        for event in super().events(method, **arguments):
            assert mismatches(event, event_and_result_of(method)[0], method) == []
            self.called.add(method)
            yield event


def test_every_method_gives_what_the_client_declares(cluster, tmp_path):
    a, b, c = cluster.start("a", "b", "c")
    called = set()
    client, other, third = (CheckingClient(str(each.home.state_dir), called) for each in (a, b, c))
    a.write("note.md", "pay 100\n")
    client.create(kind="notes", name="notes", options={"path": a.folder})
    other.pair(code=client.invite()["code"], at=a.address, options={"path": b.folder})
    assert not client.internet()["on"]
    cluster.converge(a, b)
    use_notes(client, a.folder)

    phrase = client.remote.add(name="usb", url=tmp_path / "usb")["phrase"]
    assert client.remote.sync()["remotes"] and client.remote.list()["remotes"]
    client.remote.verify()
    assert third.recover(url=tmp_path / "usb", phrase=phrase, options={"path": c.folder})["complete"]
    code = client.remote.invite()["code"]
    third.leave()
    assert third.remote.join(url=tmp_path / "usb", code=code, options={"path": c.folder})["complete"]
    client.remote.invite(receive_only=True)
    assert client.device.list()["invitations"] and client.remote.cancel_invitations()["cancelled"]
    client.phrase()
    client.device.remove(device="b")
    assert client.device.list()["devices"]
    client.device.readmit(device="b")
    use_choices(client, third, c)

    assert client.hook.add(name="x", events=["hold"], command=["true"]) == client.hook.test(name="x")
    assert client.hook.list()["hooks"] and not client.hook.remove(name="x")["hooks"]
    assert not client.notifications(on=False)["on"]
    use_phones(client, tmp_path)
    use_photos(client, tmp_path)
    use_logs(client)
    assert len(client.status()["spaces"]) == len(next(client.subscribe.events())["spaces"]) == 3
    assert client.doctor(space="photos")["checked"] and client.compact(dry_run=True)["spaces"]
    assert client.ops(space="notes")
    client.remote.remove(space="notes", name="usb")
    client.leave(space="notes")
    client.stop()
    assert called == METHODS.keys()


def use_choices(client, limited, device):
    assert client.phrase_for_all()["spaces"] == client.pause()["spaces"] == client.resume()["spaces"]
    assert client.ignore.add(rules=["*.md"])["rules"] and client.ignore.list()["rules"]
    client.ignore.remove(rules=["*.md"])
    limited.remote.sync()
    client.remote.sync()
    client.device.set_role(device=device.name, receive_only=True)
    client.remote.sync()
    limited.remote.sync()
    device.write("kept.md", "kept\n")
    device.write("undone.md", "undone\n")
    assert limited.local.list()["changes"] and limited.local.keep(paths=["kept.md"])["rules"]
    assert limited.local.revert()["set_aside"]
    assert limited.move(path=device.folder.with_name("moved"))["moved_files"]


def use_notes(client, folder):
    for settle in (
        lambda id: client.review.settle(id=id, text="pay 1"),
        lambda id: client.review.dismiss(ids=[id]),
    ):
        page = client.outline.open(page=Path("note.md"))
        for text in "pay 150", "pay 200":  # Both on one version, which leaves something to review.
            edit = {"do": "edit", "id": page["blocks"][0]["id"], "text": text}
            client.outline.apply(page="note", changes=[edit], version=page["version"])
        assert settle(client.review(words=True)[0]["id"])
    assert client.held()["token"]
    changes = [{"do": "create", "text": "Water", "name": "new"}, {"do": "snooze", "id": "new", "until": 5}]
    made = client.outline.apply(page="note", changes=changes)
    assert client.outline.open(page="note")["blocks"][-1]["snoozed_until"] == 5
    assert client.outline.due() and client.outline.pages()
    client.outline.open(page="other", create=True)
    for page, to in ("note", "other"), ("other", "note"):
        client.outline.move(page=page, id=made["ids"][0], to=to)
    client.outline.delete(page=client.outline.rename(page="other", to="spare")["path"])
    client.outline.apply(page="note", changes=[{"do": "trash", "id": made["ids"][0]}])
    assert client.outline.trashed(page="note")
    newest = client.history(path=folder / "note.md", diff=True)["versions"][0]
    assert client.history(path=Path("note.md"), version=newest["id"])["versions"][0]["text"]
    assert client.restore(path=Path("note.md"))["changes"]
    client.confirm()
    client.wait(local=True, timeout=PATIENCE)
    pages = client.outline.subscribe.events(page="note")
    assert next(pages)["blocks"]
    assert client.purge(path="note.md", token=client.purge(path="note.md")["token"])["purged"]
    assert list(pages)[-1]["deleted"]
    client.purge.pending()


def use_phones(client, tmp_path):
    client.phone.add(name="pixel", listen="127.0.0.1:0")
    (listed,) = client.phone.list()["phones"]
    at = {"phone": listed["id"], "path": b"phone.md"}
    (tmp_path / "upload").write_text("typed\n")
    etag = client.door.put(**at, file=tmp_path / "upload")["etag"]
    client.door.change(**at, do="set-time", time=5)
    assert [each["time"] for each in client.door.list(**at)] == [5]
    assert client.door.read(**at, etag=etag, offset=0) == b"typed\n"
    client.phone.remove(name="pixel")


def use_photos(client, tmp_path):
    client.create(kind="photos", name="photos")
    card = write_files(
        tmp_path / "card", {"a.jpg": jpeg(1), "b.jpg": jpeg(2), "empty.jpg": b"", "a.txt": b"a"}
    )
    photos = client.photos
    assert photos.import_(paths=(card,))["failures"]
    id = photos.list(limit=1)["items"][0]["id"]
    photos.album.create(path="Trips/Rome")
    photos.album.add(album="Trips/Rome", ids=[id])
    photos.album.cover(album="Trips/Rome", id=id)
    group = photos.group.create(album="Trips/Rome")["id"]
    photos.group.add(group=group, ids=[id])
    assert photos.albums()[1]["groups"]
    photos.rename(id=id, name="Forum")
    photos.set(id=id, key="title", value="Noon")
    photos.edit(ids=[id], place=[41.9, 12], rating=4, add_keywords=["ruins"])
    assert photos.list(search="ruins", months=True)["months"]
    assert photos.show(id=id)["albums"]
    assert photos.thumbnail(id=id) and photos.render(id=id) and photos.read(id=id)
    assert photos.export(directory=tmp_path / "out")["written"] == 2
    photos.group.remove(group=group, ids=[id])
    photos.group.delete(group=group)
    photos.album.remove(album="Trips/Rome", ids=[id])
    photos.album.move(album="Trips/Rome")
    photos.album.rename(album="Rome", name="Roma")
    photos.album.delete(album="Roma")
    photos.trash(ids=[id])
    photos.restore(ids=[id])
    photos.trash(ids=[id])
    photos.delete(ids=[id])
    photos.empty_trash(ids=[id])
    photos.settings(changes={"budget": 2**30})


def use_logs(client):
    logs = client.logs
    logs.init(space="logs", options={"otlp": "off"})
    logs.set(options={"max_records": 100})
    assert logs.export(request=request_of([b"hello"], "app", 9).SerializeToString())["spans"]
    assert logs.count(service="app")["counts"] == [{"service": "app", "level": "info", "records": 1}]
    assert next(logs.show.events())[0]["body"] == "hello"
    logs.show(otlp=True)
    members, *frames = logs.snapshot.events()
    logs.merge(members=members, frames=frames)
    logs.note_overflow(lines=1)
    with socket.socket() as backend:  # Bound and not listening, so it refuses.
        backend.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{backend.getsockname()[1]}"
        logs.forward(url=url, keep=True)
        assert logs.health()["forwards"] and logs.dismiss()["losses"] and logs.clear()["unforwarded"]
        logs.stop_forward(url=url)


def test_a_relative_path_is_the_callers(cluster, tmp_path, monkeypatch):
    (a,) = cluster.start("a")
    monkeypatch.chdir(tmp_path)
    client = Client(Path("a/home"))
    a.write("caf\udce9.md", "A name that is not UTF-8.\n")
    client.create(kind="notes", name="notes", options={"path": Path("a/notes")})
    assert a.space()["path"] == str(a.folder)
    assert eventually(lambda: client.call("history", path=a.folder / "caf\udce9.md")["versions"])
    assert client.call("remote.add", name="usb", url="usb")["url"] == str(tmp_path / "usb")
    with pytest.raises(RametError, match="not a remote"):
        client.remote.add(name="empty", url="")

    client.create(kind="photos", name="photos")
    write_files(tmp_path / "card", {"a.jpg": jpeg(1), "b.jpg": jpeg(2)})
    assert client.photos.import_(paths=[Path("card/a.jpg"), "card/b.jpg"])["imported"] == 2
    client.photos.export(directory="out")
    assert sorted(each.name for each in (tmp_path / "out").glob("*.jpg")) == ["a.jpg", "b.jpg"]
    assert client.photos.settings(changes={"inbox": Path("card")})["inbox"] == str(tmp_path / "card")


def test_the_daemon_refuses_a_relative_remote_from_another_client(cluster, tmp_path):
    (a,) = cluster.start("a")
    a.share()
    with socket.socket(socket.AF_UNIX) as connection, a.home.short_path(a.home.socket_path.name) as address:
        connection.connect(address)
        # The daemon runs in `/`, so if it did resolve this, the remote would still be in the test's folder.
        arguments = {"name": "usb", "url": str(tmp_path / "usb").lstrip("/")}
        connection.sendall(rpc.encode([rpc.REQUEST, 0, "remote.add", [arguments]]))
        (answer,) = rpc.Decoder(bounded=False).feed(connection.recv(4096))
    assert "whole path" in answer[2] and not (tmp_path / "usb").exists()


def test_the_async_client_has_the_same_methods(cluster):
    (a,) = cluster.start("a")
    a.write("note.md", "one\n")

    async def main():
        client, batches = AsyncClient(a.home.state_dir), []
        await client.create(kind="notes", name="notes", options={"path": a.folder})
        await client.wait(local=True)
        assert await client.review() == []
        assert await client.ops(on_event=batches.extend) == len(batches) > 0
        async with client.outline.subscribe.events(page="note") as pages:
            return await anext(pages)

    assert trio.run(main)["blocks"][0]["text"] == "one"
