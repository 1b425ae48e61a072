"""The control methods for history and review, called on a desk."""

from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.host.methods.table import find_method


class _OneSpace(Spaces):
    """It opens no space, so it needs none of the abstract methods."""


_OneSpace.__abstractmethods__ = frozenset()


async def call(desk, method, **arguments):
    """The desk's engine is run by hand, in place of the driver that a method would wait for."""

    async def work(*_, **__):
        desk.run(3)

    spaces, kind = _OneSpace(), desk.space.kind
    spaces._open[desk.space.id] = desk.space
    kind.flush = kind.catch_up = work
    return await find_method(method)(spaces, **arguments, **({"emit": None} if method == "history" else {}))


async def versions(desk, path=".", **arguments):
    return (await call(desk, "history", path=path, **arguments))["versions"]
