"""SQLite files that a program has open. That program is a process of its own, since locks are per process."""

import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from tests import rig
from tests.daemon.notes.desks import rest

PROGRAM = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for line in sys.stdin:
    print(database.execute(line).fetchall(), flush=True)
database.close()
"""
HUNDRED = "with n(i) as (select 1 union select i + 1 from n where i < 100)"
ROWS = f"{HUNDRED} insert into t select randomblob(900) from n"


@contextmanager
def program(path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-S", "-c", PROGRAM, path], **pipes) as process:

        def run(*statements):
            for statement in statements:
                print(statement, file=process.stdin, flush=True)
                assert process.stdout.readline()

        yield run


def rows(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("pragma integrity_check").fetchall() == [("ok",)]
        return database.execute("select count(*) from t").fetchone()[0]


def meet(a, b):
    rig.link(a, b)
    for _ in range(2):
        a.run(3)
        b.run(3)
        rig.settle(a, b)
    rig.unlink(a, b)


@pytest.mark.parametrize("name", ["notes.db", "History"])
@pytest.mark.parametrize("mode", ["wal", "delete", "persist"])
def test_a_peer_only_ever_has_a_whole_database(pair, mode, name):
    a, b = pair({"dream": "x\n", "dream-journal": "words\n", "my-journal/a.md": "more\n"})
    others = set(b.files())
    with program(a.folder / name) as run:
        run(f"pragma journal_mode={mode}", "pragma cache_size=1", "create table t(x)", ROWS)
        run(
            "pragma wal_checkpoint",
            "begin",
            "update t set x = randomblob(1800)",
            "commit",
            "pragma wal_checkpoint",
        )
        meet(a, b)
        assert set(b.files()) == {*others, name} and len(others) == 3
        assert rows(b.folder / name) == 100
        run("begin", "update t set x = randomblob(900)", ROWS)
        meet(a, b)
        assert rows(b.folder / name) == 100
        assert "has this database open" in a.problems[0]
        run("commit")
    meet(a, b)
    assert set(b.files()) == {*others, name}
    assert rows(b.folder / name) == 200
    assert a.problems == b.problems == []


def test_a_checkpoint_that_a_reader_holds_up_is_not_sent(pair):
    a, b = pair()
    with program(a.folder / "x.db") as run, program(a.folder / "x.db") as reader:
        run("pragma journal_mode=wal", "create table t(x)", "pragma wal_checkpoint")
        meet(a, b)
        run(ROWS)
        reader("begin", "select count(*) from t")
        run(ROWS, "pragma wal_checkpoint")
        meet(a, b)
        assert rows(b.folder / "x.db") == 0
    meet(a, b)
    assert rows(b.folder / "x.db") == 200


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_an_open_database_is_not_replaced_under_its_program(pair, mode):
    a, b = pair()
    with program(a.folder / "x.db") as run:
        run(f"pragma journal_mode={mode}", "create table t(x)")
    meet(a, b)
    with program(a.folder / "x.db") as run:
        run("select * from t")
        with program(b.folder / "x.db") as other:
            other(ROWS)
        meet(a, b)
        assert "has this database open" in a.problems[0]
        run(ROWS, ROWS)
    meet(a, b)
    assert sorted(rows(b.folder / path) for path in rest(a, b)) == [100, 200]


def test_wait_fails_while_rows_are_only_in_the_wal(pair):
    a, b = pair()
    with program(a.folder / "x.db") as run:
        run("pragma journal_mode=wal", "create table t(x)", "pragma wal_checkpoint")
        meet(a, b)
        for _ in range(2):
            run(ROWS)
            a.run(0.2)
            assert "x.db is not synced" in a.space.stuck_reason()  # Which fails a peer's `wait`.
            meet(a, b)
            assert "x.db is not synced" in a.space.kind.unrecorded_reason()
            run("pragma wal_checkpoint")
            a.engine.hurry(rescan=True)
            meet(a, b)
            assert a.space.kind.unrecorded_reason() is a.space.stuck_reason() is None
        assert rows(b.folder / "x.db") == 200
