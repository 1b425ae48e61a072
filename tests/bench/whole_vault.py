"""Commands that touch a whole vault, in CPU time, with their floors: python -m tests.bench.whole_vault --help

Load matters little to these figures. The restore changes the vault that is kept.
"""

import argparse
import gc
import hashlib
import resource
import shutil
import subprocess
import tempfile
import time
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

from ramet.crdt.format.notes.entry import dots_of, key_of
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.crdt.plain import load_plain
from ramet.daemon.control.text import table
from ramet.storage.log.frame import header_of
from tests.bench.commands import SIZES, midway, ramet
from tests.bench.notes import cpu_seconds
from tests.bench.used_vault import UsedVault
from tests.e2e.harness import Cluster


def row(what, work, *devices):
    def of_commands():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    daemons = SimpleNamespace(pids=[device.process.pid for device in devices])
    before = cpu_seconds(daemons), of_commands(), time.perf_counter()
    work()
    after = cpu_seconds(daemons), of_commands(), time.perf_counter()
    return what, *(f"{end - start:.2f}" for start, end in zip(before, after, strict=True))


def listing_floor(replica):
    """Only the library calls: decrypt and decode each frame, hash its id, and format its time."""
    raws = [record.payload for record in replica.log.records(replica.log.index.everything())]
    headers = {raw[2:18]: header_of(raw) for raw in raws}
    decrypt = {w: replica.codec._sealer(h.key_id, w)._cipher.decrypt for w, h in headers.items()}
    raws, space_id = [raw for raw in raws if not raw[1]], replica.keyring.space_id
    began = time.process_time()
    for start in range(0, len(raws), 128):
        some = raws[start : start + 128]
        plains = [decrypt[raw[2:18]](raw[60:72], raw[72:-64], space_id + raw[:60]) for raw in some]
        for raw, body in zip(some, load_plain(b"\x9f%b\xff" % b"".join(plains)), strict=True):
            hashlib.sha256(raw[:24]).hexdigest(), str(datetime.fromtimestamp(body[0] // 1000))
    return time.process_time() - began


def restoring_floor(state):
    """Only building each note's page, from ops that are read and parsed already."""
    taken = 0
    for entry in state.entries():
        if entry.path.endswith(b".md") and not entry.is_folder:
            log = FileLog(state.read_topic(key_of(entry.version)))
            began = time.process_time()
            log.page([log.saves[dot] for dot in dots_of(entry.version)])
            taken += time.process_time() - began
    return taken


def rows(vault):
    def git(*words):
        """To a file. To a pipe it writes each line apart, which takes longer."""
        with tempfile.TemporaryFile() as output:
            subprocess.run(["git", "-C", vault.repository, *words], check=True, stdout=output)

    a = vault.a.start()
    a.wait(local=True)
    yield row("The first review after a start", ramet(a, "review"), a)
    yield row("status", ramet(a, "status"), a)
    for _ in range(2):
        yield row("history . --limit 0", ramet(a, "history", ".", "--limit", "0"), a)
        yield row("git log --oneline", lambda: git("log", "--oneline"))
    yield row("git log", lambda: git("log"))
    yield row("history . --limit 0 --json", ramet(a, "history", ".", "--limit", "0", "--json"), a)
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch) as cluster:
        first, second = cluster.start("first", "second")
        shutil.copytree(a.folder, first.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".ramet"))
        sync = lambda: (first.share(), second.join(first), second.wait())  # noqa: E731
        yield row("A first sync of the same files", sync, first, second)
    a.stop()
    replica = vault.open_space().replica
    gc.freeze()
    yield "The floor of history", f"{listing_floor(replica):.2f}", "", ""
    yield "The floor of restore", f"{restoring_floor(replica.state):.2f}", "", ""
    a.start().wait(local=True)
    yield row("restore . --at", ramet(a, "restore", ".", "--at", midway(vault)), a)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--keep", type=Path, help="as for tests.bench.commands")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        vault = UsedVault((args.keep or Path(scratch)).absolute() / args.size, *SIZES[args.size])
        with vault.cluster:
            list(vault.steps())
            heading = (
                f"{vault.files:,} files, {vault.saves:,} saves",
                "daemons, s",
                "command, s",
                "elapsed, s",
            )
            print(*table([heading, *rows(vault)]), sep="\n")


if __name__ == "__main__":
    main()
