"""What a daemon process does about those who should not get in."""

import contextlib
import os
import socket
import subprocess
import sys

from ramet.daemon.peers.transport.tls import dialler_context
from tests.bench.transport import peak_mib
from tests.e2e.harness import eventually

OLDER = """
import runpy
from ramet.protocol import handshake
handshake.VERSION = 1
runpy.run_module("ramet.daemon.cli", run_name="__main__")
"""


def test_junk_and_wrong_codes_get_nothing_cost_little_and_leave_the_code_good(cluster):
    a, b = cluster.start("a", "b")
    a.write("secret.md", "words\n")
    code = a.json("share", a.folder, "--name", "diary")["code"]
    before, heard = peak_mib(a), b""
    with contextlib.ExitStack() as flood:
        for number in range(150):
            plain = flood.enter_context(socket.create_connection(("127.0.0.1", a.port), timeout=60))
            with contextlib.suppress(OSError):
                if number % 3:
                    secured = flood.enter_context(dialler_context().wrap_socket(plain))
                    heard += secured.recv(1000)
                    secured.sendall(b"\xff\xff\xff\xff" + bytes(100_000) if number % 2 else b"\0\0\4\0")
                else:
                    plain.sendall(os.urandom(1000))
        assert b"ramet" in heard and b"diary" not in heard and peak_mib(a) - before < 20
        wrong = code.rpartition("-")[0] + ("-zone" if code.endswith("-zoo") else "-zoo")
        assert "wrong, used or expired" in b.refusal("join", wrong, b.folder, "--at", a.address)
        assert "folder" in b.refusal("join", code, a.folder / "secret.md", "--at", a.address)
        assert b.client.status()["spaces"] == [] and a.space()["peers"] == []
        b.json("join", code, b.folder, "--at", a.address)
    assert b.read("secret.md") == "words\n" and "error" not in a.log()


def test_a_device_of_the_first_version_is_named_and_nothing_changes(cluster):
    a, b = cluster.pair({"note.md": "one\n"}, names=["new", "old"])
    b.stop()
    a.write("note.md", "two\n")
    b.process = subprocess.Popen([sys.executable, "-c", OLDER, "run"], env=b.environment, cwd="/")
    eventually(lambda: any(each.endswith("upgrade ramet on old") for each in a.space()["problems"]))
    eventually(b.home.socket_path.exists)
    code = b.client.invite()["code"]
    assert "upgrade ramet on the other device" in a.refusal("join", code, "--at", b.address)
    assert b.read("note.md") == "one\n"
    b.restart()
    assert cluster.converge() == {"note.md": b"two\n"}
    assert a.space()["problems"] == []
