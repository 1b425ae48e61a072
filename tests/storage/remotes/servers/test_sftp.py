import contextlib
import os
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from paramiko import sftp

from ramet.storage.remotes import connections
from ramet.storage.remotes.backend import RemoteError
from ramet.storage.remotes.location import open_backend
from ramet.storage.remotes.servers.sftp import _Channel
from tests.storage.remotes.real_servers import PASSWORD, OpenSsh, fingerprint, new_key

pytestmark = pytest.mark.usefixtures("short_pauses")


def created(server, **access):
    backend = open_backend(server.new_place(), {**server.access, **access})
    backend.create()
    return backend


@pytest.mark.parametrize(
    ("lines", "refusal"),
    [
        ("", "not known here.*--host-key SHA256:"),
        ("127.0.0.1 {ed25519}", "not known here"),  # That is port 22.
        ("{name} {other}", "may be an impostor"),
        ("{name} {ed25519}\n@revoked * {ed25519}", "revokes"),
        ("*,!{name} {ed25519}", "not known here"),
        ("@cert-authority * {ed25519}", "not known here"),
        ("# a comment\n\nrubbish\n|1|?? a b\nhost,{name} {ecdsa} a remark", None),
        ("[127.0.0.?]:* {ed25519}", None),
    ],
)
def test_the_host_key_is_checked_before_any_login(openssh, tmp_path, lines, refusal):
    known, logged = tmp_path / "known", len(openssh.log.read_text())
    known.write_text(lines.format(name=openssh.name, other=new_key(tmp_path / "other"), **openssh.host_keys))
    with pytest.raises(RemoteError, match=refusal) if refusal else contextlib.nullcontext():
        created(openssh, known_hosts=str(known))
    assert ("publickey" in openssh.log.read_text()[logged:]) == (refusal is None)


def test_a_hashed_name_and_a_fingerprint_are_understood(openssh, tmp_path):
    known = tmp_path / "known"
    known.write_text(f"{openssh.name} {openssh.host_keys['ecdsa']}\n")
    subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    assert created(openssh, known_hosts=str(known)).list("members") == []
    assert created(openssh, host_key=fingerprint(openssh.host_keys["ed25519"])).list("members") == []
    with pytest.raises(RemoteError, match="may be an impostor"):
        created(openssh, host_key=fingerprint(new_key(tmp_path / "other")))


def test_a_key_may_have_a_passphrase(openssh, tmp_path):
    key = tmp_path / "key"
    public = new_key(key, "ecdsa", "sesame")
    with pytest.raises(RemoteError, match="passphrase is not as given"):
        created(openssh, identity=str(key))
    with pytest.raises(RemoteError, match="refused the key"):
        created(openssh, identity=str(key), password="sesame")
    openssh.authorized.write_text(f"{openssh.authorized.read_text()}{public}\n")
    assert created(openssh, identity=str(key), password="sesame").list("members") == []


def test_a_wrong_password_is_not_repeated_in_the_error(rclone_sftp):
    with pytest.raises(RemoteError, match="refused the password") as raised:
        created(rclone_sftp, password=PASSWORD + "?")
    assert PASSWORD not in str(raised.value)


def test_a_file_is_synced_before_it_is_renamed_and_its_folder_after(openssh, monkeypatch):
    backend, ask, answered = open_backend(f"{openssh.origin}/~/in home", openssh.access), _Channel.ask, []
    backend.create()
    backend.put({"members/first": b""})

    def noting(channel, *request):
        answer = ask(channel, *request)
        if request[0] in (sftp.CMD_OPEN, sftp.CMD_EXTENDED):
            answered.append(request[1].rpartition(".")[2] if request[0] == sftp.CMD_OPEN else request[1])
        return answer

    monkeypatch.setattr(_Channel, "ask", noting)
    backend.put({"members/a": b"content"})
    fsync = "fsync@openssh.com"
    assert answered == ["tmp", fsync, "posix-rename@openssh.com", "/in home/members", fsync]
    assert (openssh.files / "in home/members/a").read_bytes() == b"content"


def test_threads_share_a_server_that_allows_one_session(tmp_path):
    with OpenSsh(tmp_path, "MaxSessions 1") as server, ThreadPoolExecutor(8) as pool:
        backend, objects = created(server), {f"blobs/{n:02x}/a": os.urandom(40_000) for n in range(12)}
        list(pool.map(backend.put, ({name: content} for name, content in objects.items())))
        assert {name: backend.get(name) for name in backend.list("blobs")} == objects


def test_a_write_that_is_refused_fails_and_leaves_nothing(tmp_path):
    with OpenSsh(tmp_path, sftp_options="-P write") as server:
        with pytest.raises(RemoteError, match="refused access"):
            created(server).put({"members/a": bytes(100_000)})
        assert os.listdir(server.latest / "members") == []


class Cable:
    """Forwards to a port, until `left` bytes have gone there. Then it hangs up once, or stalls."""

    def __init__(self, port):
        self.listener, self.left, self.stalls = socket.create_server(("127.0.0.1", 0)), 1 << 60, False
        self.ends = [self.listener]
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def close(self):
        for end in self.ends:
            with contextlib.suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self, port):
        with contextlib.suppress(OSError):
            while True:
                ends = self.listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self.ends += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._forward, args=pair, daemon=True).start()

    def _forward(self, source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                self.left -= len(data)
                if self.left < 0 and self.stalls:
                    return
                if self.left < 0:
                    self.left = 1 << 60
                    break
                target.sendall(data)
        for end in (source, target):  # After a reset too, or the other end would see a stall.
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def test_a_broken_connection_is_made_again_and_a_stalled_one_is_given_up(openssh, monkeypatch):
    with contextlib.closing(Cable(openssh.port)) as cable:
        url = openssh.new_place().replace(f":{openssh.port}", f":{cable.listener.getsockname()[1]}")
        backend = open_backend(url, {**openssh.access, "host_key": fingerprint(openssh.host_keys["ed25519"])})
        backend.create()
        content, cable.left = os.urandom(1 << 20), 300_000
        backend.put({"members/a": content})
        cable.left = 300_000
        assert backend.get("members/a") == content
        cable.left, cable.stalls = 300_000, True
        monkeypatch.setattr(connections, "STALL_SECONDS", 0.3)
        with pytest.raises(RemoteError, match="stopped answering"):
            backend.put({"members/a": bytes(8 << 20)})
        assert (openssh.latest / "members/a").read_bytes() == content
