"""Sharing, joining, remotes and hooks on the page, an SSH forward, and the loss of the daemon."""

import concurrent.futures
import contextlib
import getpass
import os
import shlex
import signal
import subprocess
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from tests.daemon.photos.samples import jpeg
from tests.e2e.browser import served
from tests.e2e.harness import PATIENCE, eventually
from tests.e2e.web.test_web import card, fetch
from tests.storage.remotes.real_servers import OpenSsh, program, reserve_port


@pytest.fixture(scope="module")
def devices(module_cluster):
    return module_cluster.pair({"note.md": "one\n"})


@pytest.fixture(params=[1280, 360], ids=["desktop", "phone"])
def page(browser, url, request):
    with browser.new_page(viewport={"width": request.param, "height": 740}) as page:
        faults = []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.goto(url)
        yield page
        assert not faults and page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def expect_alert(page, text):
    """Set RAMET_SCREENSHOTS to a folder to get a picture of each."""
    alert = page.get_by_role("alert").last
    expect(alert).to_contain_text(text)
    expect(alert).to_be_in_viewport()
    if folder := os.environ.get("RAMET_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{len(os.listdir(folder)):02}.png")


def test_the_forms_keep_what_was_typed_and_then_share_and_join(devices, page, url, tmp_path):
    a, b = devices
    folder = tmp_path / "my vault"
    page.get_by_label("Folder to share").fill(f"{folder}/")
    page.get_by_role("button", name="Share").click()
    expect_alert(page, "does not exist")
    folder.mkdir()
    page.get_by_role("button", name="Share").dblclick()
    expect(page.locator("pre")).to_contain_text("~/'my vault'")
    a.client.leave(space="my vault")

    b.client.create(kind="notes", name="theirs", options={"path": folder})
    page.goto(url)
    page.get_by_label("Code").fill(b.client.invite(space="theirs")["code"])
    page.get_by_label("Address").fill(b.address)
    page.get_by_label("Folder, for notes").fill("relative")
    page.get_by_role("button", name="Join").click()
    expect_alert(page, "whole path")
    page.get_by_label("Folder, for notes").fill(str(tmp_path / "joined"))
    page.get_by_role("button", name="Join").dblclick()
    expect(card(page, "theirs")).to_contain_text("b in sync")
    expect(page.get_by_role("alert")).to_have_count(0)
    for device in devices:
        device.client.leave(space="theirs")


def test_a_join_that_is_sent_three_times_at_once_succeeds_each_time(devices, url):
    a, b = devices
    b.client.create(kind="photos", name="photos")
    form = urlencode({"code": b.client.invite(space="photos")["code"], "at": b.address})
    with concurrent.futures.ThreadPoolExecutor() as pool:
        sent = [pool.submit(fetch, f"{url}join?{form}", "POST", Origin=url.rsplit("/", 2)[0]) for _ in "123"]
    assert [each.result().status for each in sent] == [303] * 3
    for device in devices:
        device.client.leave(space="photos")


def test_a_remote_is_shown_and_synced(devices, page, tmp_path):
    a, _ = devices
    a.client.remote.add(space="notes", name="usb", url=tmp_path / "usb")
    a.client.remote.sync(space="notes")
    (tmp_path / "usb").rename(tmp_path / "unplugged")
    a.write(f"{tmp_path.name}.md", "new\n")
    expect(card(page, "notes")).to_contain_text("lacks 1 change, synced 2")
    page.get_by_role("button", name="Sync usb").click()
    expect_alert(page, "remote usb: ")
    (tmp_path / "unplugged").rename(tmp_path / "usb")
    page.get_by_role("button", name="Sync usb").click()
    expect(page.get_by_role("status")).to_have_text("Synced notes with usb.")
    expect(card(page, "notes")).to_contain_text("up to date")
    a.client.remote.remove(space="notes", name="usb")


@pytest.mark.parametrize("page", [360], indirect=True)
def test_a_hook_is_written_out_tested_and_removed(devices, page):
    a, _ = devices
    page.get_by_role("link", name="Notifications and hooks").click()
    page.get_by_label("Name").fill("mine")
    page.get_by_label("Command").fill("sh -c 'echo \"<b>oh no\" >&2; exit 1'")
    page.get_by_role("button", name="Show the command").click()
    expect_alert(page, "one or more of these events")
    page.get_by_label("Changes arrive").check()
    page.get_by_role("button", name="Show the command").click()
    expect(page.locator("pre")).to_be_in_viewport()
    assert not a.client.hook.list()["hooks"]
    assert a.run(*shlex.split(page.locator("pre").inner_text())[1:]).returncode == 0
    page.goto(page.url.partition("#")[0])
    page.get_by_role("button", name="Test", exact=True).click()
    expect_alert(page, "status 1: <b>oh no")
    page.get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Turn off").click()
    expect(page.get_by_text("Notifications are off.")).to_be_visible()
    assert not a.client.hook.list()["hooks"] and not a.client.notifications()["on"]
    a.client.notifications(on=True)


def test_a_page_that_may_add_hooks_does(devices):
    a, _ = devices
    form = urlencode({"name": "mine", "command": "true 'two words'", "hold": "on"})
    with served(a, options=["--allow-hooks"]) as url:
        assert fetch(f"{url}hooks?{form}", "POST", Origin=url.rsplit("/", 2)[0]).status == 303
    (hook,) = a.client.hook.list()["hooks"]
    assert (hook["events"], hook["command"][1:]) == (["hold"], ["two words"])
    a.client.hook.remove(name="mine")


def test_the_page_works_through_a_forward_from_another_port(devices, browser, url, tmp_path):
    a, _ = devices
    (shared := tmp_path / "far").mkdir()
    (shared / "note.md").write_text("one\n")
    (folder := tmp_path / "ssh").mkdir()
    with contextlib.ExitStack() as stack:
        address, port = urlsplit(url), reserve_port(stack)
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

        ssh, page = forward(), stack.enter_context(browser.new_page())
        page.goto(forwarded)
        page.get_by_label("Folder to share").fill(str(shared))
        page.get_by_role("button", name="Share").click()
        page.get_by_role("link", name="Back to the spaces").click()
        expect(card(page, "far")).to_contain_text("1 file")
        ssh.kill()
        ssh.wait()
        expect(page.get_by_role("alert")).to_contain_text("lost the daemon")
        (shared / "more.md").write_text("two\n")
        forward()
        expect(card(page, "far")).to_contain_text("2 files")
        expect(page.get_by_role("alert")).to_have_count(0)
        assert page.url.startswith(forwarded)
    a.client.leave(space="far")


def test_every_page_says_when_the_daemon_hangs_or_stops_and_recovers(devices, browser, url, tmp_path):
    a, _ = devices
    (tmp_path / "a.jpg").write_bytes(jpeg(1))
    a.client.create(kind="photos", name="pictures")
    a.client.photos.import_(space="pictures", paths=[tmp_path / "a.jpg"])
    a.client.logs.init(space="logs", options={"otlp": "off"})
    with contextlib.closing(browser.new_context(viewport={"width": 360, "height": 740})) as context:
        pages = []
        for view in "", "history?space=notes", "logs?space=logs", "photos?space=pictures":
            pages.append(context.new_page())
            pages[-1].goto(url + view)
        pages[-1].locator("#grid img").click()

        def expect_recovery():
            for page in pages:
                expect(page.locator(".lost, .stale, .lost-notice:visible")).to_have_count(0)

        a.process.send_signal(signal.SIGSTOP)
        for page in pages:
            expect_alert(page, "lost the daemon: it does not answer")
        a.process.send_signal(signal.SIGCONT)
        expect_recovery()

        a.stop()
        pages.append(late := context.new_page())
        late.goto(url + "history?space=notes")
        for page in pages:
            expect_alert(page, "lost the daemon: it is not running")
        pages[0].get_by_label("Folder to share").fill("/kept")
        pages[0].get_by_role("button", name="Share").click()
        expect(pages[0].locator("#share")).to_contain_text("no daemon is running")
        a.start()
        expect_recovery()
        expect(pages[0].get_by_label("Folder to share")).to_have_value("/kept")
        expect(late.locator("main")).to_contain_text("note.md")
