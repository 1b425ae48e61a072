from datetime import datetime

import pytest

from ramet.crdt.errors import RametError
from ramet.daemon.notes.history.when import format_time, format_times, parse_time

NOW = datetime(2026, 3, 2, 9, 30).timestamp()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026-03-01 14:00", datetime(2026, 3, 1, 14).timestamp()),
        ("2026-03-01", datetime(2026, 3, 1).timestamp()),
        ("1970-01-01T00:01:00.5Z", 60.5),
        ("1970-01-01 02:00+01:00", 3600),
        ("2 hours ago", NOW - 7200),
        ("an hour ago", NOW - 3600),
        ("1 Month  ago", NOW - 30 * 86400),
        ("1h30m ago", NOW - 5400),
        ("1 day 2 mins ago", NOW - 86520),
        ("0.5 seconds ago", NOW - 0.5),
        ("yesterday", NOW - 86400),
        ("yesterday 18:30", datetime(2026, 3, 1, 18, 30).timestamp()),
        ("8:15", datetime(2026, 3, 2, 8, 15).timestamp()),
        ("now", NOW),
        ("@1000.25", 1000.25),
    ],
)
def test_times_are_understood(text, expected):
    assert parse_time(text, NOW) == expected


@pytest.mark.parametrize("text", ["", "soon", "2", "25:00", "2026-02-30", "ago", "1s" * 5000 + "?", "@nan"])
def test_what_is_not_a_time_is_refused(text):
    with pytest.raises(RametError, match="is not a time"):
        parse_time(text, NOW)


def test_the_time_shown_for_a_version_includes_it():
    assert parse_time(format_time(NOW + 0.2), NOW) == NOW + 1
    assert format_time(2**60) == "(impossible date)"
    for many in [NOW, NOW + 0.2], [NOW, 2**60]:
        assert format_times(many) == list(map(format_time, many))
