"""An open invitation as 0.2.0 writes it, a statement a line. Never change the file to make this pass."""

from pathlib import Path

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.engine.stored.trust import Trust
from ramet.protocol.membership import card_of
from ramet.protocol.membership.paper import admit_by_invitation
from ramet.storage.crypto.keys import Identity
from ramet.storage.crypto.phrase import invitation_of
from tests.sim.disk import FakeDisk


def test_its_code_admits_a_receive_only_device_until_its_time():
    statements = list(map(bytes.fromhex, (Path(__file__).parent / "invitation.hex").read_text().split()))
    code, device = invitation_of("abandon-" * 11 + "about"), Identity(b"b" * 32)
    with pytest.raises(RametError, match="has expired"):
        admit_by_invitation(statements, code, card_of(device, "b"), 2_000_000_001)
    admitted = admit_by_invitation(statements, code, card_of(device, "b"), 2_000_000_000)
    trust = Trust.open(FakeDisk(), device, admitted)
    assert trust.receives_only and trust.safe_key() is not None
