"""Reading a remote's members with nothing but a recovery phrase, or an invitation's code."""

from ramet.crdt.errors import RametError
from ramet.daemon.remotes.frames.members import read_member_files, statements_in
from ramet.daemon.remotes.objects.store import ObjectStore, Threads
from ramet.protocol.membership.paper import NEW_CODE
from ramet.storage.crypto.keys import Identity
from ramet.storage.errors import DamagedError
from ramet.storage.remotes.backend import Backend, RemoteError
from ramet.storage.remotes.sealing import LockedError

WRONG_PHRASE = "this phrase does not open {}: it is another space's, or it was removed; try another phrase"
WRONG_CODE = "that code does not open {}: it is used, cancelled, expired or another space's; " + NEW_CODE


async def read_statements(
    url: str, backend: Backend, threads: Threads, paper: Identity, if_locked: str = WRONG_PHRASE
) -> list[bytes]:
    files = await read_member_files(ObjectStore(backend, threads, lambda key_id: None, paper))
    opened = [content for content in files.values() if isinstance(content, bytes)]
    if opened:
        return [raw for content in opened for raw in statements_in(content)]
    if any(isinstance(content, LockedError) for content in files.values()):
        raise RametError(if_locked.format(url))
    if files:
        raise DamagedError(f"every copy of the keys in {url}/members is damaged; try another remote")
    raise RemoteError(f"{url} holds no remote; check the place, and that its disk is mounted")
