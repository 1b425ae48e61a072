"""Edits of one very long line."""

from ramet.daemon.notes.record.basis.long_lines import cut_like, long_lines_of
from tests.daemon.notes.desks import converge

LINE = " ".join(f"w{number}" for number in range(100_000)) + "\n"


def test_only_the_pieces_with_a_change_differ():
    edited = "first " + LINE.replace("w20000 ", "").replace("w99999", "last one")
    old, new = (cut_like(text.encode().splitlines(), long_lines_of(LINE.encode())) for text in (LINE, edited))
    assert b"".join(new) == edited.strip().encode()
    assert len(set(new) - set(old)) == 3 < len(new) / 20


def test_two_edits_of_it_merge(pair):
    a, b = pair({"x.md": LINE})
    for desk, text in (a, "first " + LINE), (b, LINE.replace("\n", " last\n")):
        desk.write("x.md", text)
        desk.run(3)
    converge(a, b)
    assert a.read("x.md") == "first " + LINE.replace("\n", " last\n")
