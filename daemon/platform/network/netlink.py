"""News of changes to the network interfaces, from the kernel."""

import contextlib
import socket
import struct
from collections.abc import Callable

import trio

# From linux/rtnetlink.h: RTMGRP_LINK, RTMGRP_IPV4_IFADDR and RTMGRP_IPV6_IFADDR.
_GROUPS = 0x1 | 0x10 | 0x100
_RTM_NEWLINK = 16
_LINK_MESSAGE = struct.Struct("=4xH14xiI")  # nlmsg_type, ifi_index, ifi_flags
_BURST_SECONDS = 0.2


async def watch_network(on_news: Callable[[bool], None]) -> None:
    """Call `on_news` after each burst of events, with whether the state of some link changed.

    The addresses may have changed in either case, or nothing at all.
    """
    with trio.socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as netlink:
        await netlink.bind((0, _GROUPS))
        link_flags: dict[int, int] = {}
        while True:
            await trio.lowlevel.wait_readable(netlink)
            flags_before = dict(link_flags)
            with trio.move_on_after(_BURST_SECONDS):
                while True:
                    with contextlib.suppress(OSError):  # The kernel's queue overflowed.
                        kind, index, flags = _LINK_MESSAGE.unpack(await netlink.recv(_LINK_MESSAGE.size))
                        if kind == _RTM_NEWLINK:
                            link_flags[index] = flags
            on_news(link_flags != flags_before)
