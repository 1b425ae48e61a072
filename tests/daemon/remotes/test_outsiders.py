"""A remote that a device wrote to under a key of its own, unaware that it was no member."""

import os

import pytest

from ramet.daemon.engine.invitations import add_invitation, end_invitations
from ramet.daemon.engine.stored.founding import enter_space
from ramet.daemon.remotes.recover import read_statements
from ramet.protocol.membership import card_of, keyring
from ramet.protocol.membership.paper import admit_by_invitation
from ramet.storage.crypto.keys import Identity
from ramet.storage.crypto.phrase import invitation_of
from ramet.storage.remotes.backend import RemoteError
from tests.daemon.remotes.rig import SteppedThreads, Syncer, run, sharing


def join(name, place, code):
    device, paper = Syncer(name, place), invitation_of(code)
    statements = run(read_statements("/place", place, SteppedThreads(), paper))
    statements = admit_by_invitation(statements, paper, card_of(device.identity, name), 0)
    enter_space(device.disk, device.identity, statements, "space", {})
    return device.start().sync()


def invite(device):
    invitation = add_invitation(device.space, "usb", 60, False)
    device.sync()
    return invitation


def turn_key(device):
    passer_by = Identity(os.urandom(32))
    device.space.trust.admit(card_of(passer_by, "passer-by"))
    device.space.trust.remove(passer_by.public_key)


def test_a_device_that_joins_by_a_cancelled_code_leaves_the_remote_sound():
    a, b = sharing("ab")
    a.write(b"before", 1)
    key, code = invite(a)
    end_invitations(a.space, [key])
    late = join("late", a.place, code)
    late.write(b"does not count", 1)
    late.put(b"1", b"an attachment")
    late.sync()
    a.sync().write(b"after", 2)
    for device in a, b, join("newcomer", a.place, invite(a)[1]):
        assert device.sync().values.keys() == {b"before", b"after"}
        assert device.remote.unfetched() == device.verify().problems == []
        assert late.space.trust.key(device.space.trust.sealing_key().id) is None
    with pytest.raises(RemoteError, match="this device was removed"):
        late.sync()
    ref = a.put(b"2", b"an attachment")
    a.sync()
    assert b.sync().space.blobs.read(ref) == b"an attachment"


def test_so_does_a_removed_device_that_turned_the_key_but_its_keys_are_counted(monkeypatch):
    monkeypatch.setattr(keyring, "MAX_ADOPTED", 2)
    a, b = sharing("ab")
    a.space.trust.remove(b.identity.public_key)
    turn_key(b)
    b.write(b"does not count", 1)
    b.sync(), turn_key(b), turn_key(b), b.sync()
    before = len(a.space.trust.keys())
    assert a.sync().remote.unfetched() == [] and not a.values
    assert len(a.space.trust.keys()) == before + 2
    assert b.space.trust.key(a.space.trust.sealing_key().id) is None


def test_a_key_is_not_passed_to_a_device_that_its_maker_shut_out():
    a, b, c = sharing("abc")
    a.space.trust.remove(b.identity.public_key)
    b.space.trust.remove(c.identity.public_key)
    b.sync(), a.sync()
    assert a.space.trust.key(b.space.trust.sealing_key().id) is None
