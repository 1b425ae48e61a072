"""A file that is staged gets into place, whatever fails on the way."""

import pytest

from ramet.daemon.notes.record.basis import past_arrivals
from tests.daemon.notes.desks import converge
from tests.daemon.notes.record.test_old_buffers import pair


@pytest.mark.parametrize("count", [1, 10], ids=["at once", "in a job"])
def test_edits_are_written_though_the_log_fails_once_as_a_record_is_made(count, monkeypatch):
    a, b = pair(None)
    names = [b"%d.md" % number for number in range(count)]
    for name in names:
        a.folder.save(name, name + b"\n")
    converge(a, b)
    errors, after_write = {b"0.md": OSError("the log cannot be read")}, past_arrivals.after_write

    def failing(state, old, version):
        if error := errors.pop(old.path, None):
            raise error
        return after_write(state, old, version)

    monkeypatch.setattr(past_arrivals, "after_write", failing)
    for name in names:
        a.folder.save(name, name + b"\nmilk\n")
    assert converge(a, b) == {name: name + b"\nmilk\n" for name in names}
    assert not errors and not b.engine.busy() and b.problems == []
