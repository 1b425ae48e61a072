"""Real folders through real daemons. One pair serves the tests that leave it in sync."""

import os
import random
import re
import shutil
import subprocess
import sys

import pytest

from tests.data import data_file, unpack
from tests.e2e.harness import eventually, read_folder

TEXT = "# Café ☕\n\nnaïve line\n- item\n"
AS_OTHERS_SAVE = {
    "crlf.md": TEXT.replace("\n", "\r\n").encode(),
    "cr.md": TEXT.replace("\n", "\r").encode(),
    "mixed.md": b"one\r\ntwo\nthree\rfour",
    "bom.md": TEXT.encode("utf-8-sig"),
    "controls.md": "form\ffeed\x00nul\x85next\u2028line\n".encode(),
    "latin-1.md": "café crème\n".encode("latin-1"),
    "shift-jis.txt": "メモ\n".encode("shift_jis"),
    "utf-16.md": TEXT.encode("utf-16"),
    "emoji 👩‍👩‍👧.md": "👩‍👩‍👧 🇫🇷\n".encode(),
    "cafe\u0301.md": "cafe\u0301\n".encode(),
    "caf\u00e9.md": "caf\u00e9\n".encode(),
    os.fsdecode(b"caf\xe9.md"): b"a name in Latin-1\n",
    "empty.md": b"",
    "one line.md": b"word " * 2_000_000,
}

APPENDER = """
import random, sys, time
for number in range(500):
    with open(sys.argv[1], "a") as note:
        note.write(f"{sys.argv[2]} {number}\\n")
    time.sleep(random.uniform(0, float(sys.argv[3])))
"""


@pytest.fixture(scope="module")
def pair(module_cluster):
    a, b = module_cluster.device("a"), module_cluster.device("b")
    a.start()
    with pytest.MonkeyPatch.context() as patch:  # b runs in a locale that cannot spell the names.
        for name, value in {"LC_ALL": "POSIX", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
            patch.setenv(name, value)
        b.start()
    a.share()
    b.folder.rmdir()
    b.join(a)
    return a, b


def arrives(source, target, top):
    source.wait()
    assert read_folder(target.folder / top) == read_folder(source.folder / top) != {}


def edit_both_ways(a, b, top, names):
    for source, target in ((a, b), (b, a)):
        for name in names:
            path = source.folder / top / name
            lines = path.read_bytes().splitlines(keepends=True)
            lines.insert(len(lines) // 2, f"typed on {source.name}\n".encode())
            path.write_bytes(b"".join(lines))
        saved = read_folder(source.folder / top)
        source.wait()
        assert read_folder(target.folder / top) == read_folder(source.folder / top) == saved


@pytest.mark.parametrize("vault", ["kepano", "logseq-docs", "public-note"])
def test_a_real_vault_arrives_byte_for_byte_and_edits_flow_both_ways(pair, vault, tmp_path):
    a, b = pair
    unpack(f"vaults/{vault}.tar.xz", tmp_path / vault)
    original = read_folder(tmp_path / vault)
    (tmp_path / vault).rename(a.folder / vault)
    a.wait()
    arrived = read_folder(b.folder / vault)
    assert arrived == {path: data for path, data in original.items() if not re.search(IGNORED, path)}
    for path in original.keys() - arrived.keys():
        (a.folder / vault / path).unlink()
    notes = sorted(path for path in arrived if path.endswith(".md"))
    edit_both_ways(a, b, vault, random.Random(0).sample(notes, 50))


IGNORED = r"\.obsidian/workspace|\.DS_Store|logseq/(bak|\.recycle|version-files)/|\.trash/"


def test_each_commonmark_example_arrives_and_can_be_edited(pair):
    a, b = pair
    spec = data_file("commonmark-spec.txt").read_text(encoding="utf-8")
    examples = re.findall(r"^`{32} example\n(.*?)^\.\n", spec, re.DOTALL | re.MULTILINE)
    assert len(examples) > 600
    for number, example in enumerate(examples):
        a.write(f"spec/{number}.md", example.replace("→", "\t"))
    arrives(a, b, "spec")
    edit_both_ways(a, b, "spec", os.listdir(a.folder / "spec"))


def test_notes_as_other_systems_save_them_arrive_unchanged(pair):
    a, b = pair
    for name, data in AS_OTHERS_SAVE.items():
        a.write(f"other/{name}", data)
    (a.folder / "other/nothing").mkdir()
    (a.folder / "other/crlf.md").chmod(0o755)
    os.utime(a.folder / "other/bom.md", ns=(0, 10**18))
    a.wait()
    assert read_folder(b.folder / "other") == {**AS_OTHERS_SAVE, "nothing": None}
    assert os.access(b.folder / "other/crlf.md", os.X_OK)
    assert (b.folder / "other/bom.md").stat().st_mtime_ns == 10**18
    edit_both_ways(a, b, "other", AS_OTHERS_SAVE)


def test_two_programs_append_to_one_note_at_once(pair, module_cluster):
    a, b = pair
    a.write("log.md", "start\n")
    a.wait()
    pause = os.environ.get("RAMET_APPEND_PAUSE", "0.008")
    commands = ([sys.executable, "-c", APPENDER, each.folder / "log.md", each.name, pause] for each in pair)
    assert [writer.wait() for writer in [subprocess.Popen(command) for command in commands]] == [0, 0]
    eventually(lambda: a.read("log.md") == b.read("log.md") and a.read("log.md").count("\n") > 1000, 30)
    a.wait(), b.wait()
    lines = a.read("log.md").splitlines()
    for name in "ab":
        assert [line for line in lines if line.startswith(name)] == [f"{name} {n}" for n in range(500)]


def test_a_stale_buffer_never_undoes_the_line_that_just_came(pair):
    a, b = pair
    a.write("stale.md", "top\n")
    a.wait()
    for number in range(20):
        buffer = b.read("stale.md")
        a.write("stale.md", a.read("stale.md") + f"line {number} from a\n")
        if number % 2:  # Otherwise the two saves race.
            eventually(lambda buffer=buffer: b.read("stale.md") != buffer)
        b.write("stale.md", f"b types {number}\n" + buffer)
        eventually(
            lambda n=number: (
                a.read("stale.md") == b.read("stale.md") and a.read("stale.md").count("\n") == 2 * n + 3
            ),
            30,
        )
    assert b.read("stale.md").splitlines() == [
        *(f"b types {n}" for n in reversed(range(20))),
        "top",
        *(f"line {n} from a" for n in range(20)),
    ]


def test_edits_made_apart_merge(cluster):
    a, b = cluster.pair(
        {"lines.md": "one\ntwo\n", "dir/moved.md": "m\n", "x/x.md": "x\n", "y/y.md": "y\n", "gone.md": "g\n"}
    )
    with cluster.apart():
        a.write("lines.md", "one!\ntwo\n"), b.write("lines.md", "one\ntwo\nthree\n")
        a.write("today.md", "# Log\n- a\n# End\n"), b.write("today.md", "# Log\n# End\n- b\n")
        (a.folder / "dir").rename(a.folder / "new"), b.write("dir/moved.md", "m\nmore\n")
        (a.folder / "x").rename(a.folder / "y/x"), (b.folder / "y").rename(b.folder / "x/y")
        (a.folder / "gone.md").unlink(), b.write("gone.md", "g\nkept\n")
        a.write("scan.pdf", b"a" * 2_000_000), b.write("scan.pdf", b"b" * 2_000_000)
    files = cluster.converge()
    assert {files.pop(path)[0] for path in ("scan.pdf", "Recovered/scan.pdf")} == set(b"ab")
    assert {files.pop(path) for path in list(files) if path[0] in "xy"} == {b"x\n", b"y\n"}
    assert files == {
        "lines.md": b"one!\ntwo\nthree\n",
        "today.md": b"# Log\n- a\n# End\n- b\n",
        "new/moved.md": b"m\nmore\n",
        "Recovered/gone.md": b"g\nkept\n",
    }


def test_a_joiner_is_told_what_differed_and_accidents_are_held(cluster):
    a, b = cluster.start("a", "b")
    for number in range(20):
        a.write(f"dir/{number}.md", f"note {number}\n")
    a.share()
    b.write("dir/0.md", "note 0\nmine\n")
    assert b.join(a)["differences"] == {"differed, now merged": {"count": 1, "paths": ["dir/0.md"]}}
    files = cluster.converge()

    a.folder.rename(away := a.folder.with_name("away"))
    assert "cannot be used" in a.refusal("wait", "--local")
    away.rename(a.folder)

    shutil.rmtree(a.folder / "dir")
    a.wait()
    assert "20 were deleted" in a.space()["problems"][0]
    assert b.files() == files
    assert a.json("confirm", "notes")["released"] == 21
    assert cluster.converge() == {}

    b.json("leave", "notes")
    assert os.listdir(b.folder) == []


def test_a_note_overtakes_a_large_transfer_which_resumes_when_cut(cluster):
    a, b = cluster.pair({"note.md": "one\n"})
    size = 256 << 20
    with open(a.folder / "film.bin", "wb") as film:
        film.truncate(size)

    def received():
        return sum(part.stat().st_size for part in (b.folder / ".ramet").glob("part *"))

    eventually(received)
    a.write("note.md", "one\ntwo\n")
    eventually(lambda: b.read("note.md") == "one\ntwo\n")
    b.kill()
    if not (b.folder / "film.bin").exists():
        (part,) = (b.folder / ".ramet").glob("part *")
        inode = part.stat().st_ino
        b.start()
        eventually((b.folder / "film.bin").exists)
        assert (b.folder / "film.bin").stat().st_ino == inode
        with open(f"/proc/{b.process.pid}/status") as status:
            assert int(re.search(r"VmHWM:\s*(\d+)", status.read())[1]) << 10 < size // 2
    assert (b.folder / "film.bin").stat().st_size == size


def test_an_attachment_that_is_gone_for_good_can_be_given_up(pair):
    a, b = pair
    b.stop()
    a.write("film.bin", bytes(2 << 20))
    a.wait(local=True)
    (a.folder / "film.bin").unlink()
    (a.folder / "film.bin").symlink_to("elsewhere")  # Neither the file, nor its deletion.
    b.start()
    eventually(lambda: "--lost" in "".join(b.space()["problems"]))
    eventually(lambda: "film.bin is not synced" in a.refusal("wait", "--timeout", 0.2))
    assert b.json("confirm", "--lost")["dropped"] == 1
    a.wait()
    assert b.space()["problems"] == []


def test_folders_that_cannot_be_shared_are_refused_with_the_reason(pair, tmp_path):
    a, _ = pair
    (a.folder / "inner").mkdir()
    (tmp_path / "file").touch()
    assert "does not exist" in a.refusal("share", tmp_path / "missing")
    assert "is not a folder" in a.refusal("share", tmp_path / "file")
    assert "is inside" in a.refusal("share", a.folder / "inner")
    assert "keys must not be synced" in a.refusal("share", a.folder.parent)
    assert not (tmp_path / "missing").exists()
