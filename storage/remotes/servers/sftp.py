"""Files over SFTP, with OpenSSH's fsync and atomic rename where the server has them."""

import contextlib
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

import paramiko
from paramiko import sftp

from ramet.storage.remotes import connections
from ramet.storage.remotes.backend import Access
from ramet.storage.remotes.connections import Failure, SocketOptions, printable
from ramet.storage.remotes.servers import ssh
from ramet.storage.remotes.servers.address import Address

_CHANNELS = 8
"""OpenSSH allows ten on a connection."""
_BLOCK = 32 << 10
_IN_FLIGHT = 64
_WRITE = sftp.SFTP_FLAG_WRITE | sftp.SFTP_FLAG_CREATE | sftp.SFTP_FLAG_TRUNC


class _Refused(Exception):
    """The server answered with this status."""

    def __init__(self, code: int, text: str = "") -> None:
        super().__init__(text)
        self.code = code


class _Channel:
    """One SFTP session, for one thread at a time. It alone uses paramiko's private calls."""

    def __init__(self, transport: paramiko.Transport) -> None:
        self.transport = transport
        channel = transport.open_session()
        channel.settimeout(connections.STALL_SECONDS)
        channel.invoke_subsystem("sftp")
        self._client = paramiko.SFTPClient(channel)
        self._answers: dict[int, tuple[int, paramiko.Message]] = {}

    def ask(self, *request: Any) -> paramiko.Message:
        return self.ask_all([request])[0]

    def ask_all(self, requests: Iterable[tuple[Any, ...]]) -> list[paramiko.Message]:
        """Keeps many under way. Raises the first refusal, once all are answered."""
        numbers = []
        for request in requests:
            numbers.append(self._client._async_request(self, *request))
            while len(numbers) - len(self._answers) >= _IN_FLIGHT:
                self._client._read_response()
        while len(self._answers) < len(numbers):
            self._client._read_response()
        answers = [self._answers.pop(number) for number in numbers]
        for kind, message in answers:
            if kind == sftp.CMD_STATUS and (code := message.get_int()) != sftp.SFTP_OK:
                raise _Refused(code, message.get_binary().decode(errors="replace"))
        return [message for _, message in answers]

    @contextlib.contextmanager
    def opened(self, *request: Any) -> Iterator[bytes]:
        handle = self.ask(*request).get_binary()
        try:
            yield handle
        except _Refused:
            self.ask(sftp.CMD_CLOSE, handle)
            raise
        self.ask(sftp.CMD_CLOSE, handle)

    def file(self, path: str, flags: int = sftp.SFTP_FLAG_READ) -> contextlib.AbstractContextManager[bytes]:
        return self.opened(sftp.CMD_OPEN, path, flags, paramiko.SFTPAttributes())

    def size(self, *request: Any) -> int:
        return int(paramiko.SFTPAttributes._from_msg(self.ask(*request)).st_size or 0)

    def next_names(self, handle: bytes) -> Iterator[str]:
        message = self.ask(sftp.CMD_READDIR, handle)
        for _ in range(min(message.get_int(), len(message.asbytes()))):
            name, _ = message.get_binary(), message.get_binary()
            paramiko.SFTPAttributes._from_msg(message)
            yield name.decode(errors="replace")

    def _async_response(self, kind: int, message: paramiko.Message, number: int) -> None:
        self._answers[number] = kind, message


@contextlib.contextmanager
def _allowing(*codes: int) -> Iterator[None]:
    try:
        yield
    except _Refused as refusal:
        if refusal.code not in codes:
            raise


class SftpServer:
    """A `FileServer`. It owns one connection, made when needed, and lends its channels to threads."""

    def __init__(self, address: Address, access: Access, options: SocketOptions) -> None:
        self._address = address
        self._access = access
        self._options = options
        path = address.path
        self._root = "." + path[2:] if f"{path}/".startswith("/~/") or not path else path
        self._transport: paramiko.Transport | None = None
        self._connecting = threading.Lock()
        self._last_failure: tuple[float, Failure] | None = None
        self._idle: queue.LifoQueue[_Channel | None] = queue.LifoQueue()
        """None stands for a channel that may yet be opened."""
        self._channels = _CHANNELS
        for _ in range(_CHANNELS):
            self._idle.put(None)

    def names(self, folder: str) -> list[str] | None:
        names: list[str] = []
        with self._channel() as channel, _allowing(sftp.SFTP_NO_SUCH_FILE):
            with channel.opened(sftp.CMD_OPENDIR, self._path(folder)) as handle, _allowing(sftp.SFTP_EOF):
                while True:
                    names += channel.next_names(handle)
            return [name for name in names if name not in (".", "..")]
        return None

    def make_folder(self, folder: str) -> None:
        with self._channel() as channel:
            try:
                channel.ask(sftp.CMD_MKDIR, self._path(folder), paramiko.SFTPAttributes())
            except _Refused as refusal:
                with contextlib.suppress(_Refused):
                    channel.ask(sftp.CMD_STAT, self._path(folder))
                    return
                raise Failure(
                    f"could not make a folder ({printable(refusal)}); check that the one above it exists, "
                    "and that this user may write there. A path in the user's home starts with /~/"
                ) from None

    def read(self, path: str, limit: int) -> bytes | None:
        content = bytearray()
        with self._channel() as channel, _allowing(sftp.SFTP_NO_SUCH_FILE):
            with channel.file(self._path(path)) as handle, _allowing(sftp.SFTP_EOF):
                size, step = min(channel.size(sftp.CMD_FSTAT, handle), limit + 1), _BLOCK
                while offsets := range(len(content), size, step):
                    reads = ((sftp.CMD_READ, handle, sftp.int64(at), min(step, size - at)) for at in offsets)
                    for block in (answer.get_binary() for answer in channel.ask_all(reads)):
                        content += block
                        if len(block) < step:  # The end, or the most that this server gives at once.
                            step = len(block)
                            break
                    if not step:
                        break
            return bytes(content)
        return None

    def write(self, path: str, content: bytes) -> None:
        with self._channel() as channel, channel.file(self._path(path), _WRITE) as handle:
            try:
                channel.ask_all(
                    (sftp.CMD_WRITE, handle, sftp.int64(at), content[at : at + _BLOCK])
                    for at in range(0, len(content), _BLOCK)
                )
                with _allowing(sftp.SFTP_OP_UNSUPPORTED):
                    channel.ask(sftp.CMD_EXTENDED, "fsync@openssh.com", handle)
            except _Refused:
                channel.ask(sftp.CMD_REMOVE, self._path(path))  # The disk may be full.
                raise

    def rename(self, source: str, target: str) -> None:
        source, target = self._path(source), self._path(target)
        with self._channel() as channel:
            with _allowing(sftp.SFTP_OP_UNSUPPORTED):
                channel.ask(sftp.CMD_EXTENDED, "posix-rename@openssh.com", source, target)
                return
            with _allowing(sftp.SFTP_NO_SUCH_FILE):  # A plain rename replaces nothing.
                channel.ask(sftp.CMD_REMOVE, target)
            channel.ask(sftp.CMD_RENAME, source, target)

    def remove(self, path: str) -> None:
        with self._channel() as channel, _allowing(sftp.SFTP_NO_SUCH_FILE):
            channel.ask(sftp.CMD_REMOVE, self._path(path))

    def sync_folder(self, folder: str) -> None:
        """OpenSSH opens a folder as it does a file. Other servers refuse, each in its own way."""
        with (
            self._channel() as channel,
            contextlib.suppress(_Refused),
            channel.file(self._path(folder)) as handle,
        ):
            channel.ask(sftp.CMD_EXTENDED, "fsync@openssh.com", handle)

    def _path(self, path: str) -> str:
        return f"{self._root}/{path}".rstrip("/")

    @contextlib.contextmanager
    def _channel(self) -> Iterator[_Channel]:
        channel = self._borrow()
        try:
            yield channel
        except _Refused as refusal:
            raise _explained(refusal) from None
        except (paramiko.SSHException, paramiko.SFTPError, EOFError, OSError) as error:
            raise ssh.give_up(channel.transport, error) from None
        finally:
            self._idle.put(channel)

    def _borrow(self) -> _Channel:
        asked_at = time.monotonic()
        while not ((channel := self._idle.get()) and channel.transport.is_active()):
            try:
                if channel := self._open_channel(asked_at):
                    break
            except BaseException:
                self._idle.put(None)
                raise
        return channel

    def _open_channel(self, asked_at: float) -> _Channel | None:
        """None if the server allows no further one, so that the caller must wait for another thread's."""
        with self._connecting:
            # Threads that waited share a failure. Each trying in turn would multiply a stall, or a bad login.
            if self._last_failure and self._last_failure[0] > asked_at:
                raise self._last_failure[1]
            try:
                if self._transport is None or not self._transport.is_active():
                    self._transport = ssh.connect(self._address, self._access, self._options)
                try:
                    return _Channel(self._transport)
                except (paramiko.SSHException, paramiko.SFTPError, EOFError, OSError) as error:
                    if isinstance(error, paramiko.ChannelException) and self._channels > 1:
                        self._channels -= 1
                        return None
                    raise ssh.give_up(self._transport, error) from None
            except Failure as failure:
                self._last_failure = time.monotonic(), failure
                raise


def _explained(refusal: _Refused) -> Failure:
    cause = printable(refusal)
    if refusal.code == sftp.SFTP_PERMISSION_DENIED:
        return Failure(f"refused access ({cause}); this user must be allowed to read, write and delete there")
    if refusal.code == sftp.SFTP_NO_SUCH_FILE:
        return Failure(f"lost a folder during a write ({cause}); check its disk", may_pass=True)
    return Failure(f"refused a request ({cause}); check that its disk is neither full nor read-only")
