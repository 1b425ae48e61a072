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
# Fewer processes, no start page and few frames: these save a third of the CPU that a start takes.
_PREFERENCES = {
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.processCount": 1,
    "extensions.webextensions.remote": False,
    "extensions.enabledScopes": 1,
    "network.process.enabled": False,
    "media.rdd-process.enabled": False,
    "browser.tabs.remote.separatePrivilegedContentProcess": False,
    "browser.newtabpage.enabled": False,
    "browser.newtab.preload": False,
    "browser.startup.page": 0,
    "browser.aboutwelcome.enabled": False,
    "layout.frame_rate": 5,
    "ui.prefersReducedMotion": 1,
    "toolkit.telemetry.enabled": False,
    "app.normandy.enabled": False,
}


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
    lines = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in _PREFERENCES.items())
    (folder / "user.js").write_text("".join(lines))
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
