"""A TCP relay on loopback that can go silent, as a link does, and counts what passes."""

import contextlib

import trio


class Proxy:
    def __init__(self, port):
        self.port = port
        self.passed = 0
        self.generation = 0

    async def start(self, nursery):
        listeners = await nursery.start(
            lambda **status: trio.serve_tcp(self._relay, 0, host="127.0.0.1", **status)
        )
        self.address = f"127.0.0.1:{listeners[0].socket.getsockname()[1]}"
        return self

    def stall(self):
        """Connections that are open swallow everything from now on. New ones work."""
        self.generation += 1

    async def _relay(self, near):
        generation = self.generation

        async def pump(source, target):
            with contextlib.suppress(trio.BrokenResourceError):
                async for data in source:
                    if generation == self.generation:
                        self.passed += len(data)
                        await target.send_all(data)
            if generation == self.generation:
                nursery.cancel_scope.cancel()

        with contextlib.suppress(OSError):
            async with (
                await trio.open_tcp_stream("127.0.0.1", self.port) as far,
                trio.open_nursery() as nursery,
            ):
                nursery.start_soon(pump, near, far)
                nursery.start_soon(pump, far, near)
