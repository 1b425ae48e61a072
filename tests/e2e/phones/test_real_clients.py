"""litmus, rclone, the `webdav` package of npm, and a browser."""

import json
import os
import random
import shutil
import subprocess
import time
import unicodedata
from pathlib import Path

import pytest

from tests.e2e.harness import PATIENCE, read_folder
from tests.e2e.phones.dav import Phone
from tests.e2e.phones.test_merging import BASE, BOTH, DESK, PHONE

NAMES = "a.md", "Café/日本語 #1.md", unicodedata.normalize("NFD", "Übung.md")


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


def run(*words, **options):
    done = subprocess.run(
        words, capture_output=True, text=True, errors="replace", timeout=PATIENCE, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_litmus(desk, tmp_path):
    litmus = program("litmus")
    # Over TLS it skips the test of `Expect`.
    added = desk.client.phone.add(space=desk.name, name="litmus", listen="127.0.0.1:0", plain=True)
    environment = {**os.environ, "TESTS": "basic copymove http"}
    printed = run(litmus, added["url"], added["user"], added["password"], cwd=tmp_path, env=environment)
    assert printed.count(" 0 failed. 100.0%") == 3 and "SKIPPED" not in printed


def rclone_for(added, folder, vendor):
    """Runs rclone with the door as the remote `door:`."""
    rclone = program("rclone")
    remote = {"TYPE": "webdav", "URL": added["url"], "USER": added["user"], "VENDOR": vendor}
    remote["PASS"] = run(rclone, "obscure", added["password"]).strip()
    environment = {f"RCLONE_CONFIG_DOOR_{key}": value for key, value in remote.items()}
    environment |= {"HOME": str(folder), "RCLONE_RETRIES": "1", "RCLONE_WEBDAV_PACER_MIN_SLEEP": "0"}
    trust = ["--ca-cert", added["certificate"]] if added["certificate"] else []
    return lambda *words: run(rclone, *trust, *map(str, words), env=environment)


def edit_on_both_sides(desk, local):
    for name in NAMES:
        (local / name).write_text(PHONE)
    desk.write(dict.fromkeys(NAMES, DESK + "later\n"))


def test_rclone_copy_and_sync(desk, tmp_path):
    rclone, local = rclone_for(desk.phone().added, tmp_path, "other"), tmp_path / "local"
    desk.write(
        dict.fromkeys(NAMES, BASE) | {"gone.md": "gone\n", "p.png": random.Random(1).randbytes(2_200_000)}
    )
    rclone("copy", "door:", local)
    assert read_folder(local) == read_folder(desk.folder)
    edit_on_both_sides(desk, local)
    (local / "gone.md").unlink()
    rclone("sync", local, "door:")
    assert desk.files().keys() == {*NAMES, "p.png"}
    rclone("sync", "door:", local)
    assert read_folder(local) == read_folder(desk.folder)
    assert {(local / name).read_text() for name in NAMES} == {BOTH + "later\n"}


@pytest.mark.parametrize(
    "options", ["", "--conflict-resolve newer", "--conflict-resolve newer --conflict-loser delete"]
)
def test_rclone_bisync_merges(desk, tmp_path, options):
    rclone, local = rclone_for(desk.phone().added, tmp_path, "owncloud"), tmp_path / "local"
    desk.write(dict.fromkeys(NAMES, BASE) | {"same.md": "same\n"})
    local.mkdir()
    bisync = "bisync", local, "door:", *options.split()
    rclone(*bisync, "--resync")
    edit_on_both_sides(desk, local)
    merged = dict.fromkeys(NAMES, BOTH + "later\n") | {"same.md": "same\n"}
    rclone(*bisync)
    assert desk.files() == merged
    rclone(*bisync), rclone(*bisync)
    assert desk.files() == merged and read_folder(local) == read_folder(desk.folder)


def test_rclone_gets_changes_of_one_size_and_second_and_brings_no_early_time_back(desk, tmp_path):
    rclone, local = rclone_for(desk.phone().added, tmp_path, "owncloud"), tmp_path / "local"
    began = time.time()
    for text, options in ("one", []), ("two", []), ("six", ["--update"]):
        (desk.folder / "a.md").write_text(text)
        os.utime(desk.folder / "a.md", (began, began))
        desk.wait()
        rclone("copy", "door:", local, *options)
        assert (local / "a.md").read_text() == text
    shutil.copy2(local / "a.md", local / "b.md")
    rclone("copy", local, "door:")
    assert desk.files()["b.md"] == "six" and (desk.folder / "b.md").stat().st_mtime > began - 1


def test_the_webdav_package_of_npm(desk):
    node, modules = program("node"), Path(os.environ.get("NODE_PATH", ""))
    if not (modules / "webdav").is_dir():
        pytest.skip("NODE_PATH names no folder with the npm package webdav")
    added = desk.phone().added

    def client(*calls):
        environment = {"NODE_EXTRA_CA_CERTS": added["certificate"], "NODE_PATH": str(modules)}
        script = Path(__file__).with_name("npm_client.cjs")
        return json.loads(run(node, script, input=json.dumps([added, calls]), env=environment))

    paths = [f"/{desk.name}/{name}" for name in NAMES]
    desk.write(dict.fromkeys(NAMES, BASE))
    fetch = [["getFileContents", path, {"format": "text"}] for path in paths]
    assert client(["exists", f"/{desk.name}/"], *fetch) == [True, BASE, BASE, BASE]
    desk.write(dict.fromkeys(NAMES, DESK))
    *_, stat, listed, first, second, third = client(
        ["getDAVCompliance", f"/{desk.name}/"],
        ["createDirectory", f"/{desk.name}/new"],
        ["putFileContents", paths[1] + ".tmp", PHONE],
        ["moveFile", paths[1] + ".tmp", paths[1]],
        *(["putFileContents", path, PHONE] for path in paths[::2]),
        *(["stat", path] for path in paths),
        ["getDirectoryContents", f"/{desk.name}", {"deep": True}],
        *fetch,
    )
    sizes = {each["filename"]: each["size"] for each in listed if each["type"] == "file"}
    assert stat["size"] == len(PHONE) and sizes == dict.fromkeys(paths, len(BOTH))
    assert first == second == third == BOTH and desk.files() == dict.fromkeys(NAMES, BOTH)


def test_the_page_adds_lists_and_removes_a_phone(desk, browser):
    from playwright.sync_api import expect

    from tests.e2e.browser import served

    with served(desk.device) as url, browser.new_page() as page:
        page.goto(f"{url}ops?space={desk.name}")
        page.get_by_role("link", name="Phones").click()
        page.get_by_label("Name").fill("<b>Zoë's</b>")
        page.get_by_role("button", name="Add").click()
        expect(page.locator("#added svg")).to_be_visible()
        expect(page.locator(".phone b")).to_have_text("<b>Zoë's</b>")
        (listed,) = desk.client.phone.list(space=desk.name)["phones"]
        phone = Phone(
            listed | {key: page.locator(f"#{key}").inner_text() for key in ("url", "user", "password")}
        )
        assert phone.ask("PROPFIND", "").status == 207
        phone.close()
        page.get_by_role("button", name="Remove").click()
        expect(page.locator(".empty")).to_contain_text("No phone")
    assert not desk.client.phone.list(space=desk.name)["phones"]
