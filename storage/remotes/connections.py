"""What every remote on a network shares: when to give up, and when to try again."""

import random
import re
import socket
import time
from collections.abc import Callable
from typing import TypeAlias, TypeVar

T = TypeVar("T")
SocketOptions: TypeAlias = list[tuple[int, int, int]]
LimitUnsent: TypeAlias = Callable[[int], SocketOptions]
"""Gives the socket options that bound the kernel's queue to so many bytes."""

STALL_SECONDS = 120.0
"""The longest that a request may make no progress. There is no limit on its whole time."""
PAUSES = (0.1, 0.3, 1.0, 3.0, 6.0, 10.0)
"""The most seconds before each retry."""
BLOCK = 16 << 10
ADD_AGAIN = "run `ramet remote add` again"


class Failure(Exception):
    """The cause and the next step, worded to follow the remote's URL."""

    def __init__(self, cause: str, may_pass: bool = False) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


def retrying(attempt: Callable[[], T]) -> T:
    for pause in PAUSES:
        try:
            return attempt()
        except Failure as failure:
            if not failure.may_pass:
                raise
        time.sleep(pause * random.uniform(0.5, 1))
    return attempt()


def socket_options(limit_unsent: LimitUnsent | None) -> SocketOptions:
    # Without a limit the kernel takes megabytes at once, and sending those looks like a stall.
    return [(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1), *(limit_unsent(2 * BLOCK) if limit_unsent else ())]


def printable(text: object) -> str:
    """For words that a server chose."""
    return re.sub("[^ -~]", " ", getattr(text, "strerror", None) or str(text))[:200]
