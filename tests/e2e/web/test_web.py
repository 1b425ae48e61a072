"""The local page, over real daemons."""

import contextlib
import http.client
import os
from urllib.parse import urlsplit

import pytest
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from playwright.sync_api import expect

from ramet.daemon.logs.otlp.values import key_values
from ramet.daemon.logs.pipe import request_of
from ramet.daemon.release import RELEASE
from tests.daemon.photos.samples import jpeg, movie
from tests.e2e.browser import served
from tests.e2e.harness import PATIENCE, eventually

MARKUP = "<img src=x onerror=alert(1)>\"'&{{7*7}}"
ODD_NAME = MARKUP + os.fsdecode(b"\xe9#?.md")
PHOTOS = 210
FILM = movie(bytes(range(256)) * 9000)


@pytest.fixture(scope="module")
def devices(module_cluster):
    a, b = module_cluster.pair({"budget.md": "rent is 100\n"})
    with module_cluster.apart():
        a.write("budget.md", "rent is 150\n")
        b.write("budget.md", "rent is 200\n")
    module_cluster.converge()
    camera = module_cluster.root / "camera"
    (camera / MARKUP).mkdir(parents=True)
    for number in range(PHOTOS):
        (camera / f"{number}.jpg").write_bytes(
            jpeg(number, date=f"{2020 - number // 12}:{12 - number % 12:02}:01 10:00:00")
        )
    (camera / MARKUP / f"{MARKUP}.mov").write_bytes(FILM)
    a.client.create(kind="photos", name=MARKUP, options={})
    a.call("photos.import", paths=[str(camera)], albums=True)
    a.call("logs.init", space="logs", options={"otlp": "off"})
    return a, b


@pytest.fixture
def page(browser, url):
    """At the overview. It must end with no script error, no injected element and no request to elsewhere."""
    with browser.new_page(viewport={"width": 900, "height": 600}) as page:
        faults = []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: faults.append(sent.url) if _is_stray(sent.url, url) else None)
        page.goto(url)
        yield page
        assert not faults


def _is_stray(address, url):
    return address.endswith("/x") or not address.startswith((url, "data:"))


def card(page, name):
    return page.locator(".card", has=page.get_by_role("heading", name=name))


def fetch(url, method="GET", **headers):
    address = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(address.netloc, timeout=PATIENCE)) as connection:
        headers = {key.replace("_", "-"): value for key, value in headers.items()}
        connection.request(method, f"{address.path}?{address.query}", headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        return response


def test_only_the_page_itself_gets_in(url):
    origin = url.rsplit("/", 2)[0]
    assert origin.startswith("http://127.0.0.1:")
    assert "default-src 'self'" in fetch(url).headers["Content-Security-Policy"]
    invite = url + "invite?space=notes"
    upgrade = {
        "Connection": "upgrade",
        "Upgrade": "websocket",
        "Sec_WebSocket_Version": "13",
        "Sec_WebSocket_Key": "A" * 22 + "==",
    }
    assert fetch(url).status == fetch(invite, "POST", Origin=origin).status == 200
    assert fetch(url + "live-status", Origin=origin, **upgrade).status == 101
    refused = [
        fetch(origin + "/"),
        fetch(origin + "/static/page.css"),
        fetch(url[:-2] + "/"),
        fetch(origin + "/%ff%C3%A9/"),
        fetch(url, Host="rebound.example"),
        fetch(url, Origin="http://127.0.0.1:1"),
        fetch(invite, "POST"),
        fetch(invite, "POST", Origin="null"),
        fetch(url + "live-status", Origin="http://other.example", **upgrade),
    ]
    assert [response.status for response in refused] == [403] * len(refused)
    assert fetch(invite).status == 405


@pytest.mark.parametrize(
    "path",
    [
        "history",
        "history?space=notes&path=../..",
        "history?space=notes&path=%00",
        "ops?space=notes&last=-1",
        "photos?space=notes",
        "photo-items",
    ],
)
def test_a_wrong_address_gets_a_message(url, path):
    response = fetch(url + path)
    assert (response.status, b"a bug" in response.body) == (400, False)


def test_an_original_is_served_in_ranges_and_never_as_a_page(devices, url):
    (film,) = [item for item in devices[0].call("photos.list")["items"] if item["type"] == "video"]
    address = f"{url}photo-original?id={film['id']}"
    whole = fetch(address)
    assert (whole.body, whole.headers["Content-Disposition"].split(";")[0]) == (FILM, "attachment")
    assert fetch(address, Range="bytes=5-1100000").body == FILM[5:1100001]
    assert fetch(address, Range=f"bytes={len(FILM)}-").status == 416


def test_the_overview_follows_peers_and_problems_live(devices, page):
    a, b = devices
    expect(card(page, "notes")).to_contain_text("b in sync")
    card(page, "notes").get_by_role("button").focus()
    b.stop()
    expect(card(page, "notes")).to_contain_text(f"b not connected ramet {RELEASE}")
    expect(card(page, "notes").get_by_role("button")).to_be_focused()
    b.start()
    a.folder.rename(a.folder.with_name("away"))
    expect(card(page, "notes").locator(".problem")).to_be_visible()
    a.folder.with_name("away").rename(a.folder)
    expect(card(page, "notes").locator(".problem")).to_have_count(0)


def test_an_open_page_outlives_a_restart_of_the_daemon_and_says_when_its_server_has_gone(devices, browser):
    b = devices[1]
    with browser.new_page() as page:
        with served(b) as url:
            page.goto(url)
            b.stop()
            expect(page.get_by_role("alert")).to_contain_text("daemon")
            expect(page.locator("[data-live]")).to_have_css("filter", "grayscale(1)")
            b.start()
            expect(page.get_by_role("alert")).to_be_hidden()
            expect(page.locator("[data-live]")).to_have_css("filter", "none")
        expect(page.get_by_role("alert")).to_contain_text("ramet web")


def test_only_its_own_button_invites_a_receive_only_device(url):
    origin = f"http://{urlsplit(url).netloc}"
    plain, limited = (
        fetch(f"{url}{path}?space=notes", "POST", Origin=origin).body
        for path in ("invite", "invite-receive-only")
    )
    assert b"Invite a device" in plain and b"Invite a receive-only device" in limited


def test_invite_and_join(devices, page, url):
    a, b = devices
    card(page, "logs").get_by_role("button", name="Invite").click()
    assert b.client.pair(code=page.locator(".code").inner_text(), at=a.address)["space"] == "logs"
    b.client.create(kind="photos", name="holiday", options={})
    page.goto(url)
    page.get_by_label("Code").fill(b.client.invite(space="holiday")["code"])
    page.get_by_label("Address").fill(b.address)
    page.get_by_role("button", name="Join").click()
    expect(card(page, "holiday")).to_contain_text("b in sync")


def test_history_shows_text_as_text_and_restores_it(devices, page):
    a, b = devices
    for text in (f"{MARKUP}\n", "plain\n" * 9):
        a.write(ODD_NAME, text)
        a.wait("notes", local=True)
    card(page, "notes").get_by_role("link", name="History").click()
    page.get_by_role("link", name=MARKUP + r"\xe9#?.md").first.click()
    expect(page.locator("del")).to_have_text([MARKUP])
    page.get_by_role("button", name="Restore").last.click()
    expect(page.locator("ins").first).to_have_text(MARKUP)
    eventually(lambda: b.read(ODD_NAME) == f"{MARKUP}\n")
    page.get_by_role("link", name="Ops").click()
    expect(page.locator(".op").first).to_contain_text("<img src=x")


def test_review_lists_both_wordings_until_dismissed(page):
    card(page, "notes").get_by_role("link", name="Review").click()
    assert sorted(page.locator("ins").all_inner_texts()) == ["rent is 150", "rent is 200"]
    page.get_by_role("button", name="Dismiss").click()
    expect(page.get_by_text("nothing to review")).to_be_visible()


def test_the_grid_draws_only_what_is_near_and_has_a_viewer_albums_and_a_trash(page):
    card(page, MARKUP).get_by_role("link", name="Photos").click()
    expect(page.locator("#total")).to_have_text(f"{PHOTOS + 1} items")
    page.keyboard.press("End")
    page.get_by_title(f"{PHOTOS - 1}.jpg").click()
    assert page.locator(".tile").count() < 60
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#caption")).to_contain_text(f"{PHOTOS - 2}.jpg")
    expect(page.get_by_alt_text(f"{PHOTOS - 2}.jpg")).to_have_js_property("naturalWidth", 48)
    page.get_by_role("button", name="Move to trash").click()
    expect(page.locator("#total")).to_have_text(f"{PHOTOS} items")
    page.keyboard.press("Escape")
    page.get_by_role("link", name=MARKUP).click()
    expect(page.locator(".tile button")).to_have_text([f"{MARKUP}.mov"])
    page.get_by_role("link", name="Trash").click()
    page.get_by_title(f"{PHOTOS - 2}.jpg").click()
    page.get_by_role("button", name="Restore").click()
    expect(page.locator("#total")).to_have_text("0 items")


def test_the_log_tail_is_live_and_filters(devices, page):
    card(page, "logs").get_by_role("link", name="Logs").click()
    devices[0].json("logs", "pipe", "logs", input=f"started\n{MARKUP}\n")
    expect(page.locator(".record > :last-child")).to_have_text(["started", MARKUP])
    page.get_by_label("Text").fill("<img")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".record > :last-child")).to_have_text([MARKUP])
    page.get_by_role("textbox", name="Trace").fill("not hex")
    page.get_by_role("button", name="Filter").click()
    expect(page.get_by_role("alert")).to_contain_text("written in hex")


def test_a_log_record_opens_whole_and_the_tail_waits_meanwhile(devices, page):
    def export(service, records):
        request = request_of([], service, 0)
        request.resource_logs[0].scope_logs[0].log_records.extend(records)
        devices[0].call("logs.export", space="logs", request=request.SerializeToString())

    long, trace = "x" * 5000 + "end", "ab" * 16
    attributes = key_values({"user": 42, "city": "New York", "long": long, "odd\x1b": "\u202e\0"})
    event = LogRecord(event_name="paid", time_unix_nano=10**18 + 7, attributes=attributes)
    event.trace_id, event.span_id = bytes.fromhex(trace), b"\xcd" * 8
    export("shop", [event, LogRecord(event_name="left")])
    export("mail", [event])
    card(page, "logs").get_by_role("link", name="Logs").click()
    page.get_by_label("Service").fill("shop")
    page.get_by_label("Attributes").fill("city=New York user=42")
    page.get_by_role("textbox", name="Trace").fill(trace + " ")
    page.get_by_role("button", name="Filter").click()
    page.wait_for_url("**service=shop**")
    rows = page.locator(".record")
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("2001-09-0")
    assert "[paid]" in rows.inner_text() and "null" not in rows.inner_text()
    rows.click()
    opened = page.locator("details[open]").inner_text()
    for part in (long, trace, "cd" * 8, "service.name", ".000000007", r"odd\x1b", r"\u202e\x00"):
        assert part in opened
    assert not {"\x1b", "\u202e", "\0"} & set(page.content())

    event.ClearField("attributes")
    event.attributes.extend(attributes[:2])
    export("shop", [event] * 1000)
    resume = page.get_by_role("button", name="Resume (new records)")
    expect(resume).to_be_visible()
    expect(rows).to_have_count(1)
    resume.click()
    # However the flood was cut into messages, each record is either shown or counted in a mark.
    page.wait_for_function(
        "() => [...document.querySelector('.tail').children]"
        ".reduce((sum, line) => sum + Number(line.dataset.skipped ?? 1), 0) === 1001"
    )
