"""Blobs between two real daemons, and how soon a note gets past them: `python -m tests.bench.transport`."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from tests.e2e.harness import Cluster

MIB = 1 << 20
WORK = [
    ("1 file of 1 GiB", 1, 1024 * MIB),
    ("256 files of 4 MiB", 256, 4 * MIB),
    ("3,000 files of 80 KB", 3000, 80_000),
]


def cpu_seconds(device):
    fields = Path(f"/proc/{device.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mib(device):
    return (
        int(Path(f"/proc/{device.process.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
    )


def fill(folder, count, size):
    block = os.urandom(min(size, MIB))
    for number in range(count):
        with open(folder / f"{number}.bin", "wb") as file:
            for _ in range(size // len(block)):
                file.write(os.urandom(16) + block[16:])


def note_delay(a, b, text):
    start = time.monotonic()
    a.write("note.md", text)
    while b.read("note.md") != text:
        time.sleep(0.001)
    return time.monotonic() - start


def measure(count, size):
    """The sender has recorded the files before the clock starts, so this is the transfer alone."""
    with tempfile.TemporaryDirectory() as root, Cluster(root) as cluster:
        a, b = cluster.pair({"note.md": "start\n"})
        b.stop()
        fill(a.folder, count, size)
        a.wait(local=True)
        os.sync()
        b.start()
        start, before, delays = time.monotonic(), (cpu_seconds(a), cpu_seconds(b)), []
        while not b.space()["peers"][0]["in_sync"]:
            delays.append(note_delay(a, b, f"start\nedit {len(delays)}\n"))
            time.sleep(0.1)
        seconds = time.monotonic() - start
        assert len(list(b.folder.glob("*.bin"))) == count
        cpu = f"{cpu_seconds(a) - before[0]:.2f} + {cpu_seconds(b) - before[1]:.2f}"
        delay = f"{statistics.median(delays) * 1000:.0f} / {max(delays) * 1000:.0f}"
        return f"{seconds:.2f}", cpu, f"{peak_mib(a):.0f}, {peak_mib(b):.0f}", delay


def main():
    row = "{:<24}{:<10}{:<24}{:<12}{}".format
    print(row("", "seconds", "CPU s, send + receive", "peak MiB", "a note, ms, median / worst"))
    for name, count, size in WORK:
        print(row(name, *measure(count, size)), flush=True)


if __name__ == "__main__":
    main()
