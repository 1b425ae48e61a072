"""One device's choices, made on the page. RAMET_SCREENSHOTS names a folder for a picture of each view."""

import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.e2e.harness import PATIENCE, eventually


@pytest.fixture(scope="module")
def devices(module_cluster):
    return module_cluster.start("laptop", "desktop")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def look(page, name):
    for width in (390, 1100):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("RAMET_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


def test_every_choice_can_be_made_on_the_page(devices, url, browser):
    laptop, desktop = devices
    desktop.write("plan.md", "plan\n")
    desktop.write("video/trip.mov", bytes(100_000))
    desktop.share()
    laptop.write("<b>own & more.md", "own\n")
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(url)
        page.get_by_role("link", name="See first what a join would do").click()
        for label, text in {"Code": desktop.client.invite()["code"], "Address": desktop.address}.items():
            page.get_by_label(label).fill(text)
        page.get_by_label("Leave out").fill("video/")
        page.get_by_label("Folder").fill("notes")
        press(page, "Preview")
        expect(page.locator(".settings .problem")).to_contain_text("whole path")
        page.get_by_label("Folder").fill(str(laptop.folder))
        press(page, "Preview")
        expect(page.locator("details", has_text="would be sent")).to_contain_text("<b>own & more.md")
        look(page, "preview")
        assert laptop.client.status()["spaces"] == []
        press(page, "Join")
        eventually(lambda: laptop.files().keys() == {"plan.md", "<b>own & more.md"} <= desktop.files().keys())

        page.get_by_role("link", name="Settings").click()
        press(page, "Pause")
        eventually(lambda: desktop.space()["peers"][0]["paused"])
        look(page, "settings")
        page.goto(url)
        look(page, "overview")
        page.get_by_role("link", name="Paused").click()
        press(page, "Resume")
        press(page, "Remove")
        eventually(lambda: "video/trip.mov" in laptop.files())
        page.get_by_label("Rule").fill("*.mov")
        press(page, "Leave out")
        expect(page.get_by_text("These rules leave out 1 file")).to_be_visible()

        laptop.folder = laptop.folder.with_name("new place")
        page.get_by_label("New path").fill(str(laptop.folder))
        press(page, "Move")
        expect(page.get_by_role("status")).to_contain_text(f"now synced in {laptop.folder}")
        press(page, "Make a new phrase")
        words = page.locator(".code").inner_text()
        look(page, "phrase")
        assert laptop.client.phrase_for_all(existing=words)["spaces"] == ["notes"]
        press(page, "Make receive-only")
        eventually(lambda: desktop.space()["receive_only"])
        press(page, "Let it write")
        eventually(lambda: not desktop.space()["receive_only"])

        desktop.client.device.set_role(device="laptop", receive_only=True)
        eventually(lambda: laptop.space()["receive_only"])
        for path in ("a draft #1.md", "plan.md", "scratch.md"):
            laptop.write(path, "mine\n")
        laptop.client.local.list()
        page.get_by_role("link", name="Settings").click()
        look(page, "local")
        press(page, "Keep")
        expect(page.get_by_role("status")).to_contain_text("Kept 1 change")
        laptop.write("unseen.md", "unseen\n")
        press(page, "Revert all")
        expect(page.locator(".settings .problem")).to_contain_text("no longer as it was shown")
        press(page, "Revert all")
        expect(page.get_by_role("status")).to_contain_text("Reverted 3 changes")
        assert (laptop.read("plan.md"), laptop.read("a draft #1.md")) == ("plan\n", "mine\n")
