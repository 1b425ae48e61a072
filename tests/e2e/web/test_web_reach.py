"""Ways to reach the page: the browser that `ramet web` opens, an SSH forward, and Firefox."""

import contextlib
import getpass
import subprocess
from urllib.parse import urlsplit

from playwright.sync_api import expect

from ramet.daemon.cli.common.launch import RAMET
from tests.e2e.browser import chromium, served
from tests.e2e.harness import eventually
from tests.e2e.web.firefox import firefox
from tests.e2e.web.test_web import fetch
from tests.storage.remotes.real_servers import OpenSsh, program, reserve_port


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


def test_the_page_works_through_a_forward_from_another_port(cluster, tmp_path):
    (a,) = cluster.start("a")
    a.write("note.md", "one\n")
    (folder := tmp_path / "ssh").mkdir()
    with contextlib.ExitStack() as stack:
        address, port = urlsplit(stack.enter_context(served(a))), reserve_port(stack)
        sshd = stack.enter_context(OpenSsh(folder, "DisableForwarding no", f"PermitOpen {address.netloc}"))
        command = [program("ssh"), "-NF", "none", "-p", str(sshd.port), "-i", sshd.access["identity"]]
        command += ["-oBatchMode=yes", "-oIdentityAgent=none", f"-oUserKnownHostsFile={folder / 'known'}"]
        command += ["-L", f"127.0.0.1:{port}:{address.netloc}", f"{getpass.getuser()}@127.0.0.1"]
        forwarded = f"http://localhost:{port}{address.path}"

        def answers():
            with contextlib.suppress(ConnectionRefusedError):
                return fetch(f"http://127.0.0.1:{port}{address.path}").status == 200

        def forward():
            ssh = stack.enter_context(subprocess.Popen(command))
            stack.callback(ssh.kill)
            eventually(answers)
            return ssh

        ssh, page = forward(), stack.enter_context(chromium()).new_page()
        page.goto(forwarded)
        page.get_by_label("Folder to share").fill(str(a.folder))
        page.get_by_role("button", name="Share").click()
        page.get_by_role("link", name="Back to the spaces").click()
        expect(page.locator(".cards")).to_contain_text("1 file")
        ssh.kill()
        ssh.wait()
        expect(page.get_by_role("alert")).to_contain_text("lost the daemon")
        a.write("more.md", "two\n")
        forward()
        expect(page.locator(".cards")).to_contain_text("2 files")
        expect(page.get_by_role("alert")).to_have_count(0)
        assert page.url.startswith(forwarded)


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
