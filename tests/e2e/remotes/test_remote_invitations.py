"""Joining through a remote, with devices that are never on together."""

import os
import time

import pytest

from ramet.crdt.errors import RametError


@pytest.fixture(scope="module")
def inviter(module_cluster):
    (a,) = module_cluster.start("a")
    a.write("note.md", "one\n")
    a.write("large.bin", os.urandom(100_000))
    a.share()
    a.usb = module_cluster.root / "usb"
    a.client.remote.add(name="usb", url=a.usb)
    return a


@pytest.fixture(scope="module")
def stranger(module_cluster):
    (c,) = module_cluster.start("c")
    return c


def join(device, url, code):
    return device.client.remote.join(url=url, code=code, options={"path": device.folder})


def members(device):
    return {
        each["name"]: each["admitted_by"] for each in device.client.device.list()["devices"] if each["member"]
    }


def test_a_device_joins_while_the_inviter_is_off(module_cluster, inviter, stranger):
    a, (b,) = inviter, module_cluster.start("b")
    (command,) = [line.split() for line in a.run("invite", "--remote").stdout.splitlines() if "join" in line]
    code = command[2]
    assert command[-2:] == ["--remote", str(a.usb)] and "invitation until" in a.run("device", "list").stdout
    a.stop()
    b.write("own.md", "from b\n")
    assert "add --remote" in b.refusal("join", code, b.folder)
    assert b.json("join", "-", b.folder, "--remote", a.usb, input=code)["complete"]
    assert b.read("note.md") == "one\n"
    b.stop()
    with pytest.raises(RametError, match="it is used"):
        join(stranger, a.usb, code)

    assert a.start().client.remote.sync()["problems"] == []
    assert a.files() == b.files() and a.client.device.list()["invitations"] == []
    assert members(a) == {"a": None, "b": "a", "phrase-1": "a"}
    assert a.client.device.remove(device="b")["revoked_phrases"] == []


def test_a_code_can_be_cancelled_and_expires(inviter, stranger):
    a = inviter
    cancelled = a.client.remote.invite()
    assert a.json("invite", "--cancel")["cancelled"] == [cancelled["invitation"]]
    expired = a.client.remote.invite(seconds=1)
    time.sleep(1.05)
    with pytest.raises(RametError, match="expired"):
        join(stranger, a.usb, expired["code"])
    a.client.remote.sync()
    assert a.client.device.list()["invitations"] == []
    for each in (cancelled, expired):
        with pytest.raises(RametError, match="does not open"):
            join(stranger, a.usb, each["code"])
    assert stranger.client.status()["spaces"] == []


def test_a_code_for_a_receive_only_device(inviter, stranger):
    a, c = inviter, stranger
    code = a.client.remote.invite(receive_only=True)["code"]
    assert join(c, a.usb, code)["complete"] and c.space()["receive_only"]
    c.client.leave()
    with pytest.raises(RametError, match="used"):
        join(c, a.usb, code)
    assert a.client.remote.cancel_invitations()["cancelled"] == []
    assert [each["receive_only"] for each in a.client.device.list()["devices"] if each["name"] == "c"] == [
        True
    ]
