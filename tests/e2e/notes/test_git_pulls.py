"""Two real daemons whose folders are clones of one git history, and pull different commits while apart."""

import os
import shutil
import subprocess

import pytest

from tests.e2e.harness import read_folder

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="needs git")

START = {"list.md": "- tea\n", "back.md": "as it was\n", "old.md": "a note that moves\n", "own.md": "one\n"}
START |= {"away.md": "away and back\n", "logo.png": "\0first", "app.json": '{"a": 1}\n', "d/x.md": "in d\n"}
START |= {"kept.md": "renamed, and then made again\n"}
OLDER = START | {"list.md": "- tea\n- milk\n- jam\n", "back.md": "as it was\nfor a while\n"}
OLDER |= {"old.md": None, "mid.md": START["old.md"], "away.md": None, "tmp/draft.md": "short-lived\n"}
OLDER |= {"logo.png": "\0second", "app.json": '{"a": 2, "b": 1}\n', "new.md": "first words\n", "d/x.md": None}
OLDER |= {"kept.md": None, "copy.md": START["kept.md"]}
NEWER = START | {"list.md": "- tea\n- oat milk\n", "old.md": None, "last.md": START["old.md"]}
NEWER |= {"logo.png": "\0third", "app.json": '{"a": 3}\n', "new.md": "other text\n", "d/y.md": "also in d\n"}
NEWER |= {"copy.md": START["kept.md"] + "and edited\n"}


def git(folder, *words):
    settings = ["-c", "user.name=ramet", "-c", "user.email=ramet@example.org"]
    isolated = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    command = ["git", *settings, *map(str, words)]
    return subprocess.run(command, cwd=folder, env=isolated, capture_output=True, check=True).stdout


def as_bytes(tree):
    return {path: text.encode() for path, text in tree.items() if text is not None}


def work_tree(device):
    return {path: data for path, data in read_folder(device.folder).items() if not path.startswith(".git/")}


def make_history(origin, trees):
    origin.mkdir()
    git(origin, "init")
    for number, tree in enumerate(trees):
        git(origin, "rm", "-rq", "--ignore-unmatch", ".")
        for path, data in as_bytes(tree).items():
            (origin / path).parent.mkdir(exist_ok=True)
            (origin / path).write_bytes(data)
        git(origin, "add", ".")
        git(origin, "commit", "--allow-empty", "-m", number)
        git(origin, "tag", f"c{number}")


def clones(cluster, trees):
    make_history(origin := cluster.root / "origin", trees)
    a, b = cluster.start("a", "b")
    for device in a, b:
        git(cluster.root, "clone", "--branch", "c0", origin, device.folder)
    a.share()
    b.join(a)
    a.wait(), b.wait()
    return a, b


def test_both_end_at_the_newer_commit_and_can_still_go_back(cluster):
    a, b = clones(cluster, [START, OLDER, NEWER])
    a.json("pause")
    git(a.folder, "merge", "c1")
    git(b.folder, "merge", "c2")
    a.wait(local=True), b.wait(local=True)
    a.write("own.md", "one\nby hand\n")
    a.json("resume")
    a.wait(), b.wait()
    assert work_tree(a) == work_tree(b) == as_bytes(NEWER | {"own.md": "one\nby hand\n"})
    assert a.call("review") == []

    git(a.folder, "add", ".")
    git(a.folder, "checkout", "--force", "c1")
    a.wait(), b.wait()
    assert work_tree(a) == work_tree(b) == as_bytes(OLDER)
