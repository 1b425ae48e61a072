import cbor2
import pytest

from tests.crdt.format.notes.devices import Device, content_hash, meet, sharing

BLOB = "\0" * 20_000


def stored(device):
    return cbor2.dumps([op.body for op in device.ops])


def compact(device, *others, before=None):
    digest, base = device.state.digest(), device.folded(before)
    for each in (device, *others):
        each.adopt(base)
    assert device.state.digest() == digest


def test_dead_content_goes_and_every_file_stays(a):
    for name in ("page.md", "small.bin", "x.json", "deleted.md", "dir/inner.md", "was a page.md"):
        a.write(name, '{"kept": 1,\n"a": "secret"}\n')
    a.write("page.md", '{"kept": 1,\n')
    a.write("small.bin", "new")
    a.write("x.json", '{"kept": 1}')
    a.write("was a page.md", b"\xff")
    a.write("deleted.md", "secret too\n")
    a.delete("deleted.md")
    a.delete("dir")
    a.write("big.bin", BLOB)
    a.write("big.bin", BLOB + "new")
    files = a.files()
    assert len(a.state.retained_blobs) == 2
    compact(a)
    assert b"secret" not in stored(a) and meet(a) == files
    assert list(a.state.retained_blobs) == [content_hash(BLOB.encode() + b"new")]
    compact(a)
    a.write("page.md", "more\n")
    a.write("deleted.md", "again\n")
    assert meet(a) == files | {"page.md": "more\n", "deleted.md": "again\n"}


@pytest.mark.parametrize("name", ["dir/x.md", "dir/x.bin"])
@pytest.mark.parametrize("then", ["write", "dir/", "file"])
def test_what_recent_history_replaced_can_still_be_read(a, name, then):
    a.write(name, "ancient\n")
    at_the_cut = a.write(name, "current\n")
    a.write(name, "recent\n") if then == "write" else a.delete("dir" if then == "dir/" else name)
    compact(a, before=a.minted[0].dot)
    assert a.state.read(at_the_cut) == b"current\n" and b"ancient" not in stored(a)


def test_a_recovered_file_keeps_text_that_the_deleter_had_removed(a, b):
    sharing(a, b, {"x.md": "one\ntwo\n"})
    a.write("x.md", "one\nsecret\n")
    a.delete("x.md")
    b.write("x.md", "one\ntwo\nthree\n")
    meet(a, b)
    compact(a, b)
    assert meet(a, b) == {"Recovered/x.md": "one\ntwo\nthree\n"} and b"secret" not in stored(a)


def test_late_edits_merge_as_if_nothing_had_been_folded(a, b, c):
    sharing(a, b, {"x.md": "one\ntwo\nthree\n", "x.json": '{"a":0,"b":0}'})
    a.write("x.md", "one\nthree\n")
    a.write("x.json", '{"a":1,"b":0}')
    b.write("x.md", "one\ntwo\nthree\nfour\n")
    b.write("x.json", '{"a":0,"b":1}')
    c.pull(a, b)
    compact(a)
    assert meet(a, b, c) == {"x.md": "one\nthree\nfour\n", "x.json": '{"a":1,"b":1}'}


def test_a_late_edit_of_a_page_long_deleted_keeps_its_own_lines(a, b):
    sharing(a, b, {"x.md": "one\ntwo\n"})
    a.delete("x.md")
    on_disk = b.write("x.md", "one\nlate\ntwo\n")
    compact(a, b)
    assert meet(a, b) == {"Recovered/x.md": "late\n"}
    assert b.state.lacks_text(on_disk)
    b.write("x.md", "one\nlate\ntwo\n", base=on_disk)
    assert meet(a, b) == {"Recovered/x.md": "one\nlate\ntwo\n"}


def test_a_recovered_page_gets_back_lines_that_were_folded_while_it_lived(a, b):
    sharing(a, b, {"x.md": "one\ntwo\n"})
    a.write("x.md", "one\n")
    on_disk = b.write("x.md", "one\ntwo\nlate\n")
    compact(a, b)
    a.delete("x.md")
    assert meet(a, b) == {"Recovered/x.md": "one\nlate\n"} and b.state.lacks_text(on_disk)
    b.write("x.md", "one\ntwo\nlate\n", base=on_disk)
    assert meet(a, b) == {"Recovered/x.md": "one\ntwo\nlate\n"}


@pytest.mark.parametrize("code", ["one\npass\n", "one\ntwo\n"])
@pytest.mark.parametrize("ahead", [-1000, 1000])
def test_a_page_that_lacks_lines_neither_displaces_nor_absorbs_a_whole_file(code, ahead):
    a, b = Device("a"), Device("b", ahead)
    sharing(a, b, {"x.md": "one\ntwo\n"})
    a.write("x.md", "one\n")
    b.write("x.md", "one\ntwo\nlate\n")
    compact(a, b)
    a.now += 100
    a.move("x.md", "x.py")
    a.write("x.py", code)
    assert meet(a, b) == {"x.py": code, "Recovered/x.py": "one\nlate\n"}
