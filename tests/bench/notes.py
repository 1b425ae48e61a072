"""ramet beside Syncthing, in a network namespace of its own: python -m tests.bench.notes --help"""

import argparse
import contextlib
import filecmp
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from inotify_simple import INotify, flags

from ramet.crdt.author.notes.draft import Draft
from ramet.crdt.format.notes.content import Content, Form
from ramet.daemon.engine.clock import SystemClock
from ramet.daemon.engine.space import Space
from ramet.daemon.host.kinds import make_kind
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.platform.syncing import sync_file_system
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.identity import load_identity
from tests.bench.rivals import Ramet, Syncthing
from tests.bench.vault import Writer, make_vault

SAVES = 21
IDLE_SECONDS = 30
HISTORY_OPS = 220_000
IN_TURN = 24  # Notes that are edited in turn, so that no note's saves lie together in the log.


def until(check, pause, patience=900):
    deadline = time.monotonic() + patience
    while not check():
        assert time.monotonic() < deadline, "it never finished"
        time.sleep(pause)


def files_in(folder):
    paths = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return [path for path in paths if path.parts[0] not in (".ramet", ".stfolder")]


def size_of(path):
    try:
        return os.stat(path).st_size
    except FileNotFoundError:
        return None


def check_bytes(pair, paths):
    assert not (wrong := sum(filecmp.cmpfiles(*pair.folders, paths, shallow=False)[1:], [])), wrong[:5]


def proc_field(pid, file, name):
    lines = Path(f"/proc/{pid}/{file}").read_text().splitlines()
    return int(next(line for line in lines if line.startswith(f"{name}:")).split()[1])


def memory(pair, name):
    return max(proc_field(pid, "status", name) for pid in pair.pids) / 1024


def cpu_seconds(pair):
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pair.pids)  # as clock_getcpuclockid(3) names it


def wire_bytes():
    """All that crossed this namespace's loopback, both ways, with TCP and IP headers."""
    line = next(line for line in Path("/proc/net/dev").read_text().splitlines() if "lo:" in line)
    return int(line.split(":")[1].split()[0])


def first_sync(pair, source):
    """Seconds from the start of both processes until every file is in the second folder."""
    shutil.copytree(source, pair.folders[0], dirs_exist_ok=True)
    paths = files_in(source)
    return time_arrival(pair, {path: size_of(source / path) for path in paths}, pair.start)


def edit_every_note(pair, source):
    """As a `git pull` or a `sed -i` does."""
    notes = [path for path in files_in(source) if path.suffix == ".md"]
    line = b"\nOne more line.\n"

    def edit():
        for path in notes:
            with (pair.folders[0] / path).open("ab") as note:
                note.write(line)

    return time_arrival(pair, {path: size_of(pair.folders[0] / path) + len(line) for path in notes}, edit)


def await_files(folder, sizes):
    pending = [(str(folder / path), size) for path, size in sizes.items()]

    def arrived():
        while pending and size_of(pending[-1][0]) == pending[-1][1]:
            pending.pop()
        return not pending

    until(arrived, 0.005)


def time_arrival(pair, sizes, cause):
    os.sync()
    began = time.perf_counter()
    cause()
    await_files(pair.folders[1], sizes)
    took = time.perf_counter() - began
    until(pair.in_sync, 0.1)
    check_bytes(pair, list(sizes))
    return took


def timed_save(here, there, data):
    """Sleeps until the peer's folder changes: polling would take a core from the daemons."""
    with INotify() as watcher:
        watcher.add_watch(there.parent, flags.MOVED_TO | flags.CLOSE_WRITE)
        began = time.perf_counter()
        here.write_bytes(data)
        while size_of(there) != len(data):
            assert watcher.read(timeout=60_000), "it never arrived"
        return time.perf_counter() - began


def saves(pair, paths):
    """Median milliseconds and bytes for a new line in the middle of each of `paths`."""
    times, sizes = [], []
    for number, path in enumerate(paths):
        here, there = (folder / path for folder in pair.folders)
        lines = here.read_bytes().splitlines(keepends=True)
        lines.insert(len(lines) // 2, b"One more line, typed by hand, number %d.\n" % number)
        data, sent = b"".join(lines), wire_bytes()
        times.append(timed_save(here, there, data) * 1000)
        assert there.read_bytes() == data
        time.sleep(random.uniform(0.4, 0.6))  # Uneven, so as not to fall in step with any timer.
        sizes.append(wire_bytes() - sent)
    return statistics.median(times), statistics.median(sizes)


def small_notes(source):
    notes = [
        path for path in files_in(source) if path.suffix == ".md" and 500 < size_of(source / path) < 10_000
    ]
    return random.Random(2).sample(notes, SAVES)


def idle(pair):
    def written():
        return sum(proc_field(pid, "io", "write_bytes") for pid in pair.pids)

    time.sleep(15)
    cpu, before = cpu_seconds(pair), written()
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds(pair) - cpu) / 2 / IDLE_SECONDS * 100, written() - before


def write_history(pair, ops):
    """A commit for each save, made straight on the first device's log. The daemons then catch up with it."""
    pair.stop()
    state_dir = pair.devices[0].home.state_dir
    (directory,) = (state_dir / "spaces").iterdir()
    space = Space(
        RealDisk(directory, sync_file_system),
        load_identity(RealDisk(state_dir)),
        SystemClock(),
        1e9,
        make_kind,
    )
    state = space.replica.state
    notes = [entry for entry in state.entries() if entry.path.endswith(b".md") and entry.size < 100_000]
    for first in range(0, len(notes), IN_TURN):
        group = notes[first : first + IN_TURN]
        texts = [state.read(entry.version) for entry in group]
        for start in range(first, ops, len(notes)):
            for at, entry in enumerate(group[: ops - start]):
                text = texts[at] = texts[at] + b"\nentry %d\n" % (start + at)
                content = Content(Form.PAGE, content_hash(text), len(text), entry.mtime_ns, False, text)
                with space.commit() as mint:
                    Draft(state, mint).save(state.entry(entry.path).version, b"note.md", content)
    space.replica.save_snapshot()
    pair.start()
    until(pair.in_sync, 0.5)


def restart(pair):
    """Seconds from process start until both say that they are in sync, and how many files were opened."""
    pair.stop()
    with INotify() as watcher:
        for directory in (path for folder in pair.folders for path in [folder, *folder.rglob("*/")]):
            if not {".ramet", ".stfolder"} & set(directory.parts):
                watcher.add_watch(directory, flags.OPEN)
        began = time.perf_counter()
        pair.start()
        until(pair.in_sync, 0.02)
        took = time.perf_counter() - began
        opened = [event for event in watcher.read(0) if not event.mask & flags.ISDIR]
    return took, len(opened)


def vault_rows(pair, source, parts):
    yield "First sync of the vault, s", first_sync(pair, source)
    yield "  CPU of both daemons, s", cpu_seconds(pair)
    time.sleep(3)
    yield "Memory after it, MiB", memory(pair, "VmRSS")
    if "saves" in parts:
        milliseconds, sent = saves(pair, small_notes(source))
        yield "One-line save, ms", milliseconds
        yield "  bytes on the wire", sent
        large = [Path(f"large {number}.md") for number in range(SAVES)]
        for number, path in enumerate(large):
            (pair.folders[0] / path).write_bytes(Writer(number).note(300_000))
        until(lambda: all(size_of(pair.folders[1] / path) for path in large) and pair.in_sync(), 0.1)
        yield "Start until in sync, s", restart(pair)[0]  # Nothing of these notes is cached now.
        time.sleep(3)
        yield "Memory after that start, MiB", memory(pair, "VmRSS")
        milliseconds, sent = saves(pair, large)
        yield "One-line save in a 300 KB note, ms", milliseconds
        yield "  bytes on the wire for it", sent
    if "idle" in parts:
        cpu, written = idle(pair)
        yield "Idle, % of a core", cpu
        yield "  bytes written", written
    if "bulk" in parts:
        yield "A line added to every note, s", edit_every_note(pair, source)
    if "restart" in parts:
        if pair.name == "ramet":  # Syncthing keeps no history.
            write_history(pair, HISTORY_OPS)
            check_bytes(pair, files_in(source))
        took, opened = min(restart(pair) for _ in range(3))
        yield f"Start until in sync, after {HISTORY_OPS:,} ops, s", took
        yield "  files opened", opened
        time.sleep(3)
        yield "Memory then, MiB", memory(pair, "VmRSS")
        yield "One-line save then, ms", saves(pair, small_notes(source))[0]


def attachment_rows(pair, source, label):
    yield f"1 GiB of attachments, {label}, s", first_sync(pair, source)
    yield f"  peak memory with {label}, MiB", memory(pair, "VmHWM")


def compare(rivals, rows):
    results = []
    for rival in rivals:
        with tempfile.TemporaryDirectory() as root, contextlib.closing(rival(Path(root))) as pair:
            results.append({})
            for label, figure in rows(pair):
                results[-1][label] = figure
                print(f"... {rival.name}: {label.strip()}: {figure:.3f}", file=sys.stderr)
    for label in results[0]:
        ours, *theirs = figures = [result[label] for result in results]
        ratio = f"{min(theirs) / ours:8.1f}x" if theirs and ours else ""
        print(
            f"{label:52}",
            *(f"{figure:17,.{3 if figure < 10 else 1}f}" for figure in figures),
            ratio,
            flush=True,
        )


def enter_namespace():
    if "RAMET_BENCH_NAMESPACE" not in os.environ:
        os.environ["RAMET_BENCH_NAMESPACE"] = "1"
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, *sys.orig_argv[1:]])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def main():
    everything = ["saves", "idle", "bulk", "restart", "attachments"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--syncthing",
        nargs="*",
        default=list(filter(None, [shutil.which("syncthing")])),
        help="each program to race; the ratio is against the best",
    )
    parser.add_argument("--vault", type=Path, help="a folder to copy, instead of a made-up vault")
    parser.add_argument("--files", type=int, default=6500, help="in the made-up vault")
    parser.add_argument(
        "--parts", nargs="*", choices=everything, default=everything, help="after the first sync"
    )
    parser.add_argument("--no-mdns", action="store_true", help="as Syncthing's discovery is off")
    args = parser.parse_args()
    enter_namespace()
    Ramet.mdns = not args.no_mdns
    rivals = [Ramet, *map(Syncthing.at, args.syncthing)]
    with tempfile.TemporaryDirectory() as scratch:
        vault = args.vault or Path(scratch, "vault")
        if not args.vault:
            make_vault(vault, args.files)
        paths = files_in(vault)
        heading = f"{len(paths):,} files, {sum(size_of(vault / path) for path in paths) / 1e6:.1f} MB"
        print(f"{heading:52}", *(f"{rival.name:>17}" for rival in rivals), flush=True)
        compare(rivals, lambda pair: vault_rows(pair, vault, args.parts))
    for count in (4, 256, 2048) if "attachments" in args.parts else ():
        with tempfile.TemporaryDirectory() as scratch:
            for number in range(count):
                Path(scratch, f"{number}.bin").write_bytes(os.urandom((1 << 30) // count))
            compare(
                rivals, lambda pair, count=count: attachment_rows(pair, Path(scratch), f"{count:,} files")
            )


if __name__ == "__main__":
    main()
