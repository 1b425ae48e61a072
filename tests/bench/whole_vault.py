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
    """Read, decrypt and decode each frame, and print its id and time. No path, action, size or socket."""
    log, space_id = replica.log, replica.keyring.space_id
    headers = {entry.writer: header_of(log.raw(entry)) for entry in log.index.everything()}
    decrypt = {w: replica.codec._sealer(h.key_id, w)._cipher.decrypt for w, h in headers.items()}
    began = time.process_time()
    raws = log.segments.unchecked_payloads(entry[3:] for entry in log.index.everything())
    raws = [raw for raw in reversed(raws) if not raw[1]]  # The few that are compressed are left out.
    with tempfile.TemporaryFile("w") as output:
        for start in range(0, len(raws), 128):
            some = raws[start : start + 128]
            plains = [decrypt[raw[2:18]](raw[60:72], raw[72:-64], space_id + raw[:60]) for raw in some]
            bodies = load_plain(b"\x9f%b\xff" % b"".join(plains))
            ids = [hashlib.sha256(raw[:24]).hexdigest()[:8] for raw in some]
            times = [datetime.fromtimestamp(body[0] // 1000).isoformat() for body in bodies]
            output.write("\n".join(map("  ".join, zip(ids, times, strict=True))))
    return time.process_time() - began


def restoring_floor(replica):
    """Only reading each note's ops and building its page: no past version, difference, commit or file."""
    entries = [each for each in replica.state.entries() if each.path.endswith(b".md") and not each.is_folder]
    began = time.process_time()
    for entry in entries:
        topic = key_of(entry.version)
        batches = replica.log.ops_in(replica.checkout.topic_frames(topic))
        log = FileLog(sorted(op for some in batches for op in some if op.topic == topic))
        log.page([log.saves[dot] for dot in dots_of(entry.version)])
    return time.process_time() - began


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
    yield "The floor of restore", f"{restoring_floor(replica):.2f}", "", ""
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
