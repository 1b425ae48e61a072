import os

import pytest

from tests.daemon.notes.desks import converge, rest
from tests.rig import compact


@pytest.mark.parametrize("deleted", ["dir/x.md", "dir"])
def test_a_page_edited_during_a_long_absence_is_recovered_whole(pair, deleted):
    a, b, away = pair({"dir/x.md": "one\ntwo\n", "dir/untouched.md": "gone\n", "y.md": "y\n"}, names="abc")
    a.delete("dir/untouched.md")
    a.delete(deleted)
    converge(a, b)
    assert compact(a.space, 0).gains
    converge(a, b)
    away.write("dir/x.md", "one\nlate\ntwo\n")
    files = {path: text for path, text in rest(a, b, away).items() if text is not None}
    assert files == {"Recovered/dir/x.md": "one\nlate\ntwo\n", "y.md": "y\n"}


def test_a_late_edit_of_a_page_that_became_another_kind_of_file_is_whole(pair):
    a, away = pair({"x.md": "one\ntwo\n"})
    a.move("x.md", "x.rst"), a.run(3)
    os.utime(a.folder / "x.rst", (1e9, 1e9)), a.run(3)
    assert compact(a.space, 0).gains
    away.write("x.md", "one\nlate\ntwo\n")
    assert rest(a, away) == {"x.rst": "one\nlate\ntwo\n"}
