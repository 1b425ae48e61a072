"""`ramet web` as a process, and headless Chromium to look at it."""

import contextlib
import json
import re
import shutil
import subprocess

import pytest
from playwright.sync_api import expect, sync_playwright

from ramet.daemon.cli.common.launch import RAMET
from tests.e2e.harness import PATIENCE

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextlib.contextmanager
def served(device, complaints=b"", options=()):
    """The page's address. `complaints` is all that it may print, as a pattern."""
    with subprocess.Popen(
        [*RAMET, "web", "--json", *options],
        env=device.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as web:
        try:
            yield json.loads(web.stdout.readline())["url"]
        finally:
            web.terminate()
        printed, errors = web.communicate(timeout=PATIENCE)
        assert (printed, bool(re.fullmatch(complaints, errors)), web.returncode) == (b"", True, 0), errors


@contextlib.contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("Chromium is not installed")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as driver, driver.chromium.launch(executable_path=program, args=_QUIET) as browser:
        yield browser


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)
