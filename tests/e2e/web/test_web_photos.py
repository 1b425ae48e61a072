"""The photo page: its position, paging, selections, corrections and the viewer."""

import contextlib
import http.client
import re
import urllib.request
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.daemon.photos.samples import encoded, jpeg, motion_photo, picture, video
from tests.e2e.browser import button, served
from tests.e2e.harness import PATIENCE
from tests.e2e.web.photo_library import Library, many_items

MANY = 900
HEVC = Path(__file__).with_name("hevc_with_sound.mp4")
_ON_SCREEN = """() => {
    const top = document.getElementById("tools").getBoundingClientRect().bottom + 2;
    const isSeen = (tile, box = tile.getBoundingClientRect()) => box.bottom > top && box.top < innerHeight;
    const tiles = [...document.querySelectorAll(".tile")].filter((tile) => isSeen(tile));
    return tiles.length && tiles.every((tile) => tile.title) && tiles.map((tile) => tile.title);
}"""


@pytest.fixture(scope="module")
def devices(module_cluster):
    return [many_items(module_cluster, MANY)]


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 1000, "height": 700}) as page:
        faults = []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: faults.append(said.text) if "Security Policy" in said.text else None)
        yield page
        assert not faults


def on_screen(page):
    """The names of the tiles in sight, once they are all there."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.wait_for_function(_ON_SCREEN).json_value()


def go_to(page, date):
    page.get_by_label("Go to date").fill(date)
    page.keyboard.press("Enter")
    expect(page.get_by_label("Go to date")).to_have_value("")


def test_the_position_outlasts_a_reload_a_resize_and_back(url, page):
    page.goto(f"{url}photos?space=large")
    go_to(page, "2019-03")
    expect(page.get_by_role("heading", name="March 2019")).to_be_in_viewport()
    first = on_screen(page)[0]
    page.reload()
    assert on_screen(page)[0] == first
    for width in 390, 1400, 1000:
        page.set_viewport_size({"width": width, "height": 700})
        assert on_screen(page)[0] == first
    page.get_by_role("link", name="Trash").click()
    expect(page.get_by_text("The trash is empty")).to_be_visible()
    page.go_back()
    assert on_screen(page)[0] == first
    page.get_by_title(first).click()
    page.reload()
    expect(page.locator("#caption")).to_contain_text(first)
    page.go_back()
    expect(page.locator("#viewer")).to_be_hidden()
    assert on_screen(page)[0] == first


def test_scrolling_skips_nothing_while_the_library_changes(devices, url, page):
    items = devices[0].call("photos.list", space="large", limit=MANY)["items"]
    ids = {item["name"]: item["id"] for item in items}
    page.set_viewport_size({"width": 1600, "height": 1400})
    page.goto(f"{url}photos?space=large")
    seen, trashed = on_screen(page), []
    while items[-1]["name"] not in seen:
        page.evaluate("scrollBy(0, 1000)")
        behind = [ids[name] for name in seen if ids[name] not in trashed][:25]
        devices[0].call("photos.trash", space="large", ids=behind)
        trashed += behind
        seen += [name for name in on_screen(page) if name not in seen]
    devices[0].call("photos.restore", space="large", ids=trashed)
    assert seen == list(ids)


def test_a_range_is_trashed_and_brought_back_and_put_in_an_album(devices, url, page):
    def listed(**view):
        return [
            item["name"]
            for item in devices[0].call("photos.list", space="large", limit=MANY, **view)["items"]
        ]

    names = listed()
    page.goto(f"{url}photos?space=large")
    page.get_by_label(f"Select {names[2]}").check()
    go_to(page, "2019-03")
    last = on_screen(page)[1]
    page.get_by_title(last).click(modifiers=["Shift"])
    chosen = names[2 : names.index(last) + 1]
    expect(page.locator("#selected")).to_have_text(f"{len(chosen)} selected")
    button(page, "Move to trash").click()
    expect(button(page, "Undo")).to_be_in_viewport()
    assert listed(trash=True) == chosen
    button(page, "Undo").click()
    expect(page.locator("#total")).to_have_text(f"{MANY} items")
    go_to(page, "2019-03")
    button(page, "Select March 2019").click()
    button(page, "Add to album").click()
    page.get_by_label("Name of a new album").fill("Trips/<b>")
    button(page, "Save").click()
    page.get_by_role("link", name="Trips/<b> 31").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Trips/<b>")
    assert listed(album="Trips/<b>") == listed(since="2019-03", until="2019-03")
    page.get_by_role("searchbox").fill(last)
    page.keyboard.press("Enter")
    expect(page.locator("#total")).to_have_text("1 item")
    page.get_by_label(f"Select {last}").check()
    button(page, "Remove from album").click()
    expect(page.get_by_role("link", name="Trips/<b> 30")).to_be_visible()
    expect(page.get_by_text("Nothing here fits")).to_be_visible()


def test_corrections_change_only_the_fields_that_were_typed(devices, url, page):
    library = Library(devices[0], 3)
    library("edit", ids=library.ids[1:2], title="Kept", add_keywords=["old"])
    library("edit", ids=library.ids[:1], add_keywords=["Paris, France", "B"])
    page.goto(f"{url}photos?space={library.name}")
    page.get_by_title("0.jpg").click()
    button(page, "Edit").click()
    editor = page.locator("#editor")
    for label, text in {"Name": "Tram", "Date": "July", "Place": "38.72, -9.14", "Keywords": "a, b"}.items():
        editor.get_by_label(label, exact=True).fill(text)
    button(page, "Save").click()
    expect(editor.get_by_role("alert")).to_contain_text("'July' is not a date")
    editor.get_by_label("Date").fill("2021-07-14T15:30+02:00")
    button(page, "Save").click()
    expect(page.locator("#caption")).to_have_text("Tram · 14 July 2021, 15:30")
    expect(page.locator("#facts")).to_contain_text("38.72° N, 9.14° W")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename == "Tram.jpg"
    button(page, "Close").click()
    expect(page.locator("#viewer")).to_be_hidden()
    page.keyboard.press("Control+a")
    button(page, "Edit").click()
    for label, text in {"Or shift by": "-2", "Add keywords": "new", "Remove keywords": "a"}.items():
        editor.get_by_label(label).fill(text)
    editor.get_by_label("Rating").select_option("4")
    button(page, "Save").click()
    expect(page.locator("#report")).to_have_text("Changed 3 items.")
    keys = "date", "title", "keywords", "rating", "gps"
    assert [[library("show", id=id)[key] for key in keys] for id in library.ids[:2]] == [
        ["2021-07-14T13:30:00+02:00", None, ["b", "new"], 4, [38.72, -9.14]],
        ["2019-01-01T08:00:00", "Kept", ["new", "old"], 4, None],
    ]


def test_an_empty_library_has_a_hint_until_photos_arrive_and_videos_play(devices, url, page):
    library = Library(devices[0], 0)
    page.goto(f"{url}photos?space={library.name}")
    expect(page.get_by_text(f"ramet photos import {library.name}")).to_be_visible()
    film = video(1, "webm", "libvpx", seconds=30, creation_time="2021-01-01T00:00:00Z")
    library.take({"film.webm": film, "live.jpg": motion_photo(video(2, "mp4", "libvpx-vp9"), "samsung")})
    expect(page.get_by_title("live.jpg")).to_have_text("LIVE")
    page.get_by_title("film.webm").click()
    expect(page.locator("video")).to_be_visible()
    page.locator("video").focus()
    page.keyboard.press("ArrowRight")
    page.wait_for_function("() => document.querySelector('video').currentTime > 0")
    expect(page.locator("#caption")).to_contain_text("film.webm")
    page.keyboard.press("PageDown")
    button(page, "Play Live Photo").click()
    page.wait_for_function("() => document.querySelector('video')?.ended")
    expect(page.get_by_alt_text("live.jpg")).to_be_visible()
    page.evaluate("document.activeElement.blur()")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#caption")).to_contain_text("film.webm")


def test_the_viewer_shows_the_thumbnail_and_says_why_there_is_no_more(devices, url, page):
    library = Library(devices[0], 1)
    files = {
        "bad.png": (encoded(picture(), "PNG")[:60], "this file is damaged"),
        "bare.nef": (b"II*\0" + bytes(99), "holds no preview"),
        "old.avi": (video(1, "avi"), "cannot play AVI files"),
        "phone.mp4": (HEVC.read_bytes(), r"cannot play HEVC \(H.265\) video"),
    }
    library.take({name: data for name, (data, _) in files.items()})
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto(f"{url}photos?space={library.name}")
    status, held = page.locator("#stage-status"), []
    for name, (_, reason) in files.items():
        page.get_by_title(name).click()
        expect(status).to_have_text(re.compile(reason))
        note, arrow = status.bounding_box(), button(page, "Next").bounding_box()
        assert note["y"] + note["height"] <= arrow["y"]
        page.keyboard.press("Escape")
    page.route("**/*large=1", lambda route: held.append(route))
    with page.expect_request("**/*large=1"):
        page.get_by_title("0.jpg").click()
    expect(status).to_have_text("Loading…")
    expect(page.locator(".stand-in")).to_have_js_property("naturalWidth", 48)
    held[0].abort()
    expect(status).to_contain_text("the transfer broke off")
    expect(page.locator(".stand-in")).to_be_visible()
    page.unroute("**/*large=1")
    button(page, "Try again").click()
    expect(page.get_by_alt_text("0.jpg")).to_be_visible()


def test_a_daemon_that_stops_during_a_download_is_no_bug(devices):
    library = Library(devices[0], 0)
    library.take({"large.jpg": jpeg(padding=24 << 20)})
    complaint = rb"ramet: a request failed: (the daemon stopped|no daemon is running)[^\n]*\n"
    with served(devices[0], complaint) as url, contextlib.ExitStack() as stack:
        address = f"{url}photo-original?space={library.name}&id={library.listed()[0]}"
        response = stack.enter_context(urllib.request.urlopen(address, timeout=PATIENCE))
        devices[0].stop()
        stack.callback(devices[0].start)
        with pytest.raises(http.client.IncompleteRead):
            response.read()
