"""A sync with nothing to do, against the door and against `rclone serve webdav`, side by side.

python -m tests.bench.door [FILES] [ROUNDS]
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ramet.daemon.phones import certificates
from tests.bench.vault import make_vault
from tests.e2e.harness import Cluster, eventually
from tests.e2e.phones.dav import Phone
from tests.e2e.phones.test_door import door_processes, is_closed
from tests.e2e.phones.test_real_clients import rclone_for


def cpu_of(pids):
    """By each process's clock, which also counts the threads that have ended."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids)


def main(files=6500, rounds=5):
    with tempfile.TemporaryDirectory() as scratch, Cluster(root := Path(scratch)) as cluster:
        (device,) = cluster.start("desk")
        make_vault(device.folder, files)
        shutil.copytree(device.folder, local := root / "phone")
        device.share()
        device.wait(local=True)
        door = device.client.phone.add(name="phone", listen="127.0.0.1:0")

        authority, address = certificates.new_authority("rival", []), cluster.device("rival").address
        (trusted := root / "trusted.pem").write_bytes(certificates.without_key(authority))
        (pem := root / "server.pem").write_bytes(
            certificates.server_certificate(authority, ["127.0.0.1"], b"")
        )
        rival = door | {"url": f"https://{address}/", "certificate": str(trusted)}
        options = (
            "--addr",
            address,
            "--cert",
            pem,
            "--key",
            pem,
            "--user",
            door["user"],
            "--pass",
            door["password"],
        )
        served = shutil.copytree(local, root / "served")
        with subprocess.Popen(
            ["rclone", "serve", "webdav", "-q", "--config", "", served, *options]
        ) as server:
            try:
                eventually(lambda: not is_closed(Phone(rival)))
                sides = {
                    "ramet": (door, [device.process.pid, *door_processes(device)]),
                    "rclone serve": (rival, [server.pid]),
                }
                print(f"{files:,} files in {sum(each.is_dir() for each in local.rglob('*')) + 1} folders")
                for pause in "10ms", "0":
                    compare(sides, root, ["sync", local, "door:", "--webdav-pacer-min-sleep", pause], rounds)
            finally:
                server.terminate()


def compare(sides, root, words, rounds):
    taken = {name: [] for name in sides}
    for _ in range(rounds + 1):
        for name, (added, pids) in sides.items():
            rclone = rclone_for(added, root, "other")
            wall, cpu = time.monotonic(), cpu_of(pids)
            rclone(*words)
            taken[name].append((time.monotonic() - wall, cpu_of(pids) - cpu))
    for name, times in taken.items():
        wall, cpu = map(statistics.median, zip(*times[1:], strict=True))
        print(
            f"{words[-1]:>4} between requests  {name:13} {wall:.2f} s, with {cpu:.2f} s of the server's CPU"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
