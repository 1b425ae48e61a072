"""History, review and a held change on the page, at a desktop's width and a phone's."""

import shutil
import time

import pytest
from playwright.sync_api import expect

from tests.e2e.harness import PATIENCE

WIDTHS = 1200, 375
LINES = "one\ntwo\nthree\nfour\nfive\n"
RENT = "- [x] שכר הדירה הוא {} שקלים.\n"


@pytest.fixture(scope="module")
def devices(module_cluster):
    """A folder with a clean merge and four items to review."""
    files = {
        "merged.md": (LINES, LINES.replace("one", "1"), LINES.replace("five", "5")),
        "rent.md": [RENT.format(each) for each in (100, 150, 200)],
        "due.md": [f"---\ndue: {each}\n---\n" for each in ("May", "June", "July")],
        "gone.md": ("the old idea\n", None, "the better idea\n"),
        "map.bin": [bytes([each]) * 50_000 for each in range(3)],
    }
    files = {f"home/{name}": each for name, each in files.items()}
    a, b = module_cluster.pair({path: first for path, (first, _, _) in files.items()})
    with module_cluster.apart():
        for path, (_, ours, theirs) in files.items():
            a.write(path, ours) if ours else (a.folder / path).unlink()
            b.write(path, theirs)
    module_cluster.converge()
    return a, b


@pytest.fixture
def page(browser):
    """No page may be wider than the window, or have a script error."""
    with browser.new_page() as page:
        page.set_default_timeout(PATIENCE * 1000)
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        yield page
        assert not faults


def press(within, name):
    """The page must fit, and the button must be in reach, at each width."""
    button = within.get_by_role("button", name=name, exact=True).first
    button.wait_for()
    for width in WIDTHS:
        button.page.set_viewport_size({"width": width, "height": 700})
        assert button.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
        button.click(trial=True)
    with button.page.expect_navigation():
        button.click()


def card(page, text):
    return page.locator("section", has_text=text)


def save(device, path, text):
    device.write(path, text)
    device.wait(local=True)


def test_each_kind_of_item_is_settled(devices, url, page, module_cluster):
    a, _ = devices
    waiting = a.space()["review"]
    assert len(a.call("review", paths=["home"])) == 4 and waiting == len(a.call("review"))
    page.goto(url)
    expect(page.get_by_text(f"{waiting} items to review")).to_be_visible()
    page.get_by_role("link", name="Review").click()
    wording = card(page, "home/rent.md").locator(".wording", has_text="150")
    expect(wording.locator("ins")).to_have_css("direction", "rtl")
    press(wording, "Keep this")
    due = card(page, "home/due.md")
    due.get_by_text("Write your own").click()
    due.get_by_role("textbox").fill("due: August")
    press(due, "Save")
    page.get_by_role("link", name="Recovered/home/gone.md").click()
    expect(page.get_by_text("This is a recovered copy")).to_be_visible()
    expect(page.get_by_role("button", name="Restore")).to_have_count(0)
    page.get_by_role("link", name="Compare it").click()
    expect(card(page, "home/gone.md").locator("mark")).to_have_text(["old", "better"])
    press(card(page, "home/gone.md"), "Keep")
    recovered = a.files()["Recovered/home/map.bin"]
    press(card(page, "home/map.bin"), "Replace the original")
    expect(page.get_by_role("status")).to_contain_text("is now home/map.bin")
    files = module_cluster.converge()
    assert [files[f"home/{name}"] for name in ("rent.md", "due.md", "gone.md", "map.bin")] == [
        RENT.format(150).encode(),
        b"---\ndue: August\n---\n",
        b"the better idea\n",
        recovered,
    ]
    assert a.space()["review"] == waiting - 4 and "Recovered/home" not in "".join(files)


def test_the_merged_text_is_restored_and_one_change_is_undone(devices, url, page):
    a, _ = devices
    merged = a.read(path := "home/merged.md")
    save(a, path, merged + "a bad save\n")
    page.goto(f"{url}history?space=notes&path={path}")
    press(page.locator("section").nth(1), "Restore")
    assert a.read(path) == merged == "1\ntwo\nthree\nfour\n5\n"
    press(page.locator("section", has=page.locator("del", has_text="five")).last, "Undo")
    expect(page.get_by_role("status")).to_contain_text("was undone")
    assert a.read(path) == "1\ntwo\nthree\nfour\nfive\n"


def test_a_folder_is_searched_and_restored(devices, url, page):
    a, _ = devices
    folder = a.folder / "home/trip"
    for name in "draft", "tickets":
        save(a, folder / f"{name}.md", f"{name}\nمرحبا بكم في الرحلة.\n")
    then = time.time()
    time.sleep(0.01)  # History has times in milliseconds.
    (folder / "draft.md").rename(folder / "plan.md")
    (folder / "tickets.md").unlink()
    a.wait(local=True)
    save(a, folder / "draft.md", "a newer note\n")
    page.goto(history := f"{url}history?space=notes&path=home/trip")
    page.get_by_label("Text that was").fill("الرحلة")
    page.get_by_label("Part of a name").fill("draft")
    press(page, "Show")
    page.locator("section").get_by_role("link", name="draft.md").click()
    expect(page.get_by_role("heading")).to_have_text("home/trip/plan.md")
    page.goto(history)
    press(page, "List deleted")
    press(card(page, "tickets.md"), "Restore")
    assert (folder / "tickets.md").exists()

    page.goto(history)
    page.get_by_label("Take this folder back to").fill(f"@{then}")
    press(page, "Preview")
    page.get_by_role("link", name="newer files deleted").click()
    expect(page.get_by_text("is deleted")).to_be_visible()
    save(a, folder / "draft.md", "a newer note\nthat the preview did not know\n")
    press(page, "Restore the folder")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was restored")
    press(page, "Restore the folder")
    assert sorted(each.name for each in folder.iterdir()) == ["draft.md", "tickets.md"]
    assert a.read(folder / "draft.md").startswith("draft\n")


@pytest.mark.parametrize("answer", ["undo", "confirm"])
def test_a_held_change_is_shown_and_answered(devices, url, page, answer, module_cluster):
    a, _ = devices
    for number in range(40):
        a.write(f"many/{number}.md", f"note {number}\n")
    before = module_cluster.converge()
    shutil.rmtree(a.folder / "many")
    page.goto(url)
    page.get_by_role("link", name="Look at the held change").click()
    page.get_by_role("link", name="many/1.md").click()
    expect(page.locator("del")).to_have_text("note 1")
    if answer == "undo":
        press(page, "Undo it")
        assert module_cluster.converge() == before
    else:
        (a.folder / "home/merged.md").unlink()
        press(page, "Confirm, on every device")
        expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
        press(page, "Confirm, on every device")
        assert "many/1.md" not in module_cluster.converge()
    expect(page.get_by_text("Nothing is held")).to_be_visible()
