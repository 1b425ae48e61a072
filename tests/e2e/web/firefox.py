"""Headless Firefox, driven by Marionette. Playwright drives only a build of its own."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess

import pytest

from tests.e2e.harness import PATIENCE, eventually

_PORT = 2828


class Firefox:
    def __init__(self, connection):
        self._stream = connection.makefile("rwb")
        self._receive()
        self.call("NewSession")

    def _receive(self):
        length = b""
        while (byte := self._stream.read(1)) not in b":":
            length += byte
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **arguments):
        message = json.dumps([0, 0, f"WebDriver:{command}", arguments]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        *_, error, result = self._receive()
        assert not error, error
        return result and result.get("value")

    def text(self):
        return self.call("ExecuteScript", script="return document.body?.innerText ?? ''", args=[])

    def _find(self, selector):
        (element,) = eventually(
            lambda: self.call("FindElement", using="css selector", value=selector)
        ).values()
        return element

    def type(self, selector, text):
        self.call("ElementSendKeys", id=self._find(selector), text=text)

    def click(self, selector):
        self.call("ElementClick", id=self._find(selector))


@contextlib.contextmanager
def firefox(host, folder):
    """It runs in `host`, a namespace with no route out, since Firefox calls its maker's servers."""
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    folder.mkdir()
    with host.entered():
        process = subprocess.Popen(
            [program, "--headless", "--marionette", "--no-remote", "--profile", folder],
            env={"PATH": os.environ["PATH"], "HOME": str(folder)},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    def connect():
        with host.entered(), contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection(("127.0.0.1", _PORT), PATIENCE)

    try:
        with eventually(connect) as connection:
            yield Firefox(connection)
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
