"""A button acts once, only on what the page showed, and says what came of it."""

import os
import pty
import re
import subprocess

import pytest
from playwright.sync_api import expect

from ramet.daemon.cli.common.launch import RAMET
from tests.e2e.browser import button
from tests.e2e.harness import PATIENCE, eventually
from tests.e2e.web.photo_library import Library


@pytest.fixture(scope="module")
def devices(module_cluster):
    return module_cluster.pair()


@pytest.fixture
def page(browser):
    """`posts` has the address of each change that it sent."""
    with browser.new_page(viewport={"width": 900, "height": 600}) as page:
        page.set_default_timeout(PATIENCE * 1000)
        page.posts = []
        page.on("request", lambda sent: page.posts.append(sent.url) if sent.method == "POST" else None)
        yield page


def test_emptying_deletes_only_what_was_listed_and_is_still_there(devices, url, page):
    a, b = devices
    library = Library(a, 60)
    *shown, unseen = library.ids
    library("trash", ids=shown)
    b.join(a, library.name)
    page.goto(f"{url}photos?space={library.name}&trash=1")
    expect(page.locator("#total")).to_have_text("59 items")
    expect(button(page, "Empty the trash")).to_be_enabled()
    assert page.locator(".tile").count() < 59
    b.call("photos.trash", space=library.name, ids=[unseen])
    b.call("photos.restore", space=library.name, ids=shown[:1])
    b.call("photos.delete", space=library.name, ids=shown[1:2])
    eventually(lambda: library.listed(trash=True) == [*shown[2:], unseen])
    page.keyboard.press("End")
    expect(page.get_by_title("58.jpg")).to_be_visible()
    page.once("dialog", lambda dialog: dialog.dismiss())
    button(page, "Empty the trash").click()
    asked = []
    page.on("dialog", lambda dialog: (asked.append(dialog.message), dialog.accept()))
    button(page, "Empty the trash").dblclick()
    expect(page.locator("#report")).to_have_text(
        "Deleted 57 items. Skipped 2 that had left the trash meanwhile."
        " Kept 1 that reached the trash meanwhile."
    )
    expect(page.locator("#total")).to_have_text("1 item")
    assert (len(page.posts), asked) == (1, ["Delete the 59 items listed here, on every device, for good?"])
    assert (library.listed(), library.listed(trash=True)) == (shown[:1], [unseen])


def test_a_trash_that_takes_several_requests_to_list_is_emptied_whole(devices, url, page):
    library = Library(devices[0], 8)
    library("trash", ids=library.ids[1:])
    page.route(
        "**/photo-items?*",
        lambda route: route.continue_(url=re.sub(r"limit=\d+", "limit=3", route.request.url)),
    )
    page.goto(f"{url}photos?space={library.name}&trash=1")
    expect(page.locator("#total")).to_have_text("7 items")
    page.on("dialog", lambda dialog: dialog.accept())
    button(page, "Empty the trash").click()
    expect(page.locator("#report")).to_have_text("Deleted 7 items.")
    assert (library.listed(), library.listed(trash=True)) == (library.ids[:1], [])


def click_again(page):
    """The second half of a double click, however late it comes."""
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)


@pytest.mark.parametrize("name", ["Move to trash", "Restore"])
def test_one_gesture_moves_one_photo(devices, url, page, name):
    library, in_trash = Library(devices[0], 6), name == "Restore"
    if in_trash:
        library("trash", ids=library.ids)
    page.goto(f"{url}photos?space={library.name}" + "&trash=1" * in_trash)
    page.get_by_title("0.jpg").click()

    def then_shows(number):
        expect(page.locator("#caption")).to_contain_text(f"{number}.jpg")
        expect(page.locator("#report")).to_contain_text(f"{number - 1}.jpg")
        expect(button(page, name)).to_have_attribute("aria-disabled", "false")

    button(page, name).click()
    then_shows(1)
    click_again(page)
    page.keyboard.down("Enter")
    then_shows(2)
    page.keyboard.down("Enter")  # held
    page.keyboard.up("Enter")
    # A separate press, at the moment when the next photo appears.
    page.evaluate(
        "new MutationObserver(() => document.getElementById('move').click())"
        ".observe(document.getElementById('caption'), {childList: true})"
    )
    page.keyboard.press("Space")
    then_shows(3)
    assert (len(page.posts), library.listed(trash=in_trash)) == (3, library.ids[3:])


def test_a_failed_move_is_said_where_it_can_be_seen(devices, url, page):
    library = Library(devices[0], 40)
    page.goto(f"{url}photos?space={library.name}")
    page.route("**/photo-version?*", lambda route: route.abort())
    expect(page.locator("#total")).to_have_text("40 items")
    page.keyboard.press("End")
    page.get_by_title("39.jpg").click()
    library("trash", ids=library.ids[-1:])
    library("delete", ids=library.ids[-1:])
    button(page, "Move to trash").click()
    expect(page.get_by_role("alert")).to_contain_text("Trashing 39.jpg failed: there is no item")
    expect(page.get_by_role("alert")).to_be_in_viewport()


def test_restore_leaves_a_change_that_the_page_never_showed(devices, url, page, module_cluster):
    a, b = devices
    for text in "one\n", "two\n":
        a.write("plan.md", text)
        module_cluster.converge(space="notes")
    page.goto(f"{url}history?space=notes&path=plan.md")
    b.write("plan.md", "two\nunseen\n")
    module_cluster.converge(space="notes")
    button(page, "Restore").last.click()
    expect(page.get_by_role("alert")).to_contain_text("Nothing was restored")
    assert a.read("plan.md") == "two\nunseen\n"
    a.write("plan.md", "3\n")
    button(page, "Restore").last.click()
    expect(page.locator("section", has_text="edited").locator("ins").first).to_have_text("3")
    assert a.read("plan.md").startswith("3\n")
    button(page, "Restore").last.click()
    expect(page.get_by_role("status")).to_contain_text("was restored")
    button(page, "Restore").first.click()
    expect(page.get_by_role("status")).to_contain_text("already")
    assert a.read("plan.md") == "one\n"


def test_a_double_click_dismisses_one_item_and_a_form_is_sent_once(devices, url, page):
    a, _ = devices
    for name in "xyz":
        a.write(f"{name}.md", "- pay 100\n")
        read = a.call("outline.open", page=name)
        for text in "pay 150", "pay 200":
            change = {"do": "edit", "id": read["blocks"][0]["id"], "text": text}
            a.call("outline.apply", page=name, version=read["version"], changes=[change])
    page.goto(f"{url}review?space=notes")
    button(page, "Dismiss").first.click()
    expect(button(page, "Dismiss")).to_have_count(2)
    click_again(page)
    page.wait_for_load_state()
    page.evaluate("for (const form of document.forms) form.requestSubmit()")
    expect(button(page, "Dismiss")).to_have_count(1)
    assert (len(page.posts), [item["path"] for item in a.call("review")]) == (2, ["z.md"])


def test_the_focus_stays_on_its_own_space_when_another_goes(devices, url, page):
    a, _ = devices
    first, second, _ = (Library(a, 1).name for _ in range(3))
    page.goto(url)
    invite = page.locator(f"form[action$='={second}'] button")
    invite.focus()
    a.client.leave(space=first)
    expect(page.locator(f"form[action$='={first}']")).to_have_count(0)
    expect(invite).to_be_focused()


@pytest.mark.parametrize(("answer", "code", "deleted"), [("y", 0, 2), ("", 1, 0), (None, 0, 2)])
def test_the_command_asks_a_person_but_not_a_script(devices, answer, code, deleted):
    library = Library(devices[0], 3)
    library("trash", ids=library.ids[:2])
    ours, theirs = pty.openpty()
    with (
        subprocess.Popen(
            [*RAMET, "photos", "empty-trash", library.name],
            env=library.device.environment,
            stdin=theirs,
            stderr=theirs,
            stdout=subprocess.DEVNULL,
            process_group=None if answer is None else 0,
        ) as command,
        open(ours) as terminal,
    ):
        os.close(theirs)
        if answer is not None:
            lines = [terminal.readline() for _ in range(3)]
            assert ("1.jpg" in lines[1], "Delete 2 items" in lines[2]) == (True, True)
            library("trash", ids=library.ids[2:])
            os.write(ours, f"{answer}\n".encode())
        assert command.wait(PATIENCE) == code
    assert library.listed(trash=True) + library.listed() == library.ids[deleted:]
