"""Checks passwords, and slows down whoever guesses."""

import base64
import binascii
import hashlib
import hmac
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import trio

from ramet.daemon.control.refusal import refusal

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0
_FORGET_AFTER = 600.0
_MAX_WAITING = 8
_MAX_ADDRESSES = 1000


class Login(NamedTuple):
    phone: str
    user: str
    password_hash: bytes
    folder: str

    def within_space(self, url_path: str) -> bytes | None:
        """None if the path is not in the phone's folder."""
        folder, _, inner = unquote_to_bytes(url_path.strip("/")).partition(b"/")
        return inner if folder == self.folder.encode() else None


class _Guesser:
    def __init__(self) -> None:
        self.turn = trio.Lock()
        self.pause = _FIRST_PAUSE
        self.last_miss = trio.current_time()


class Logins:
    """An address has its wrong passwords answered one at a time, each after a pause.

    The right one never waits, so a guesser behind the same proxy or router cannot lock a phone out.
    """

    def __init__(self) -> None:
        self.known: list[Login] = []
        self._guessers: dict[str, _Guesser] = {}

    async def check(self, address: str, authorization: str) -> Login:
        if not authorization:
            raise refusal(HTTPStatus.UNAUTHORIZED, "give the user and password that `ramet phone add` showed")
        if login := self._find(authorization):
            return login
        guesser = self._guesser(address)
        if guesser.turn.statistics().tasks_waiting >= _MAX_WAITING:
            await trio.sleep(_LONGEST_PAUSE)
            raise refusal(HTTPStatus.TOO_MANY_REQUESTS, "too many wrong passwords came from this address")
        async with guesser.turn:
            await trio.sleep(guesser.pause)
            guesser.pause, guesser.last_miss = min(2 * guesser.pause, _LONGEST_PAUSE), trio.current_time()
        raise refusal(HTTPStatus.UNAUTHORIZED, "the user or the password is wrong")

    def _find(self, authorization: str) -> Login | None:
        scheme, _, encoded = authorization.partition(" ")
        try:
            user, _, password = base64.b64decode(encoded.encode("latin-1")).partition(b":")
        except binascii.Error:
            return None
        hashed = hashlib.sha256(password).digest()
        for login in self.known if scheme.lower() == "basic" else ():
            if hmac.compare_digest(hashed, login.password_hash) and user == login.user.encode():
                return login
        return None

    def _guesser(self, address: str) -> _Guesser:
        guesser = self._guessers.get(address)
        if guesser is None or trio.current_time() >= guesser.last_miss + _FORGET_AFTER:
            if len(self._guessers) >= _MAX_ADDRESSES:
                del self._guessers[next(iter(self._guessers))]
            guesser = self._guessers[address] = _Guesser()
        return guesser
