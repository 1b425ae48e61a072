"""Ways to reach the page: the browser that `ramet web` opens, and Firefox."""

import contextlib
import subprocess
from urllib.parse import urlsplit

from ramet.daemon.cli.common.launch import RAMET
from tests.e2e.browser import served
from tests.e2e.harness import eventually
from tests.e2e.web.firefox import firefox
from tests.e2e.web.test_web import fetch


def test_the_browser_is_opened_with_an_address_that_works_once(cluster, tmp_path):
    (a,) = cluster.start("a")
    (stand_in := tmp_path / "browser").write_text('#!/bin/sh\necho "$1" > "$0.opened"\n')
    stand_in.chmod(0o755)
    environment = {**a.environment, "BROWSER": str(stand_in), "DISPLAY": ":none"}
    with subprocess.Popen([*RAMET, "web"], env=environment, stdout=subprocess.PIPE, text=True) as web:
        try:
            url = web.stdout.readline().split()[-1]
            opened = eventually((tmp_path / "browser.opened").read_text).strip()
            assert urlsplit(url).path.strip("/") not in opened
            assert fetch(opened).headers["Location"] == urlsplit(url).path
            assert (fetch(url).status, fetch(opened).status) == (200, 403)
        finally:
            web.terminate()


def test_firefox_joins_by_the_code_alone_and_follows_the_daemon(lan, tmp_path):
    lan.mdns = True
    a, b = lan.start("a", "b")
    a.write("note.md", "one\n")
    a.share()
    with contextlib.ExitStack() as stack:
        with b.host.entered():
            url = stack.enter_context(served(b))
        browser = stack.enter_context(firefox(b.host, tmp_path / "firefox"))
        browser.call("Navigate", url=url)
        browser.type(".guarded #join [name=code]", a.client.invite()["code"])
        browser.type("#join [name=folder]", str(b.folder))
        browser.click("#join button")
        eventually(lambda: "in sync" in browser.text())
        assert b.read("note.md") == "one\n"
        browser.click("a[href^=history]")
        eventually(lambda: "note.md" in browser.text())
        b.stop()
        eventually(lambda: "lost the daemon" in browser.text())
        b.start()
        eventually(lambda: "lost the daemon" not in browser.text())
