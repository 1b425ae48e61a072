"""Push and recover of a vault, beside `rclone crypt` and restic; and op files over 10,000 pushes.

    python -m tests.bench.remotes [--files N] [--pushes N] [--s3]

Each figure runs from the start of a command until its result is durable, so the rivals' include a `sync -f`.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from ramet.daemon.cli.terminal import table
from tests.bench.vault import make_vault
from tests.daemon.remotes.rig import sharing
from tests.e2e.harness import Cluster, read_folder
from tests.storage.remotes.s3_server import S3Server


def timed(work):
    os.sync()
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


class Ramet:
    """The daemons are running, as they are in use. `first push` includes reading the folder."""

    name = "ramet"

    def __init__(self, root, vault, url, server):
        self.cluster, self.url, self.vault = Cluster(root), url, vault
        self.a, self.b = self.cluster.start("a", "b")
        self.a.folder, self.target = vault, self.b.folder
        for device in (self.a, self.b):
            device.environment |= server.environment if server else {}

    def first_push(self):
        self.a.share()
        self.phrase = self.a.json("remote", "add", "notes", "bench", self.url)["phrase"]
        self.push()

    def push(self):
        self.a.json("remote", "sync", "notes")

    def recover(self):
        self.b.json("recover", self.url, self.target, input=self.phrase)

    def close(self):
        self.cluster.__exit__()


class Rival:
    def __init__(self, root, vault, url, server):
        self.root, self.vault, self.url, self.server = root, vault, url, server
        self.target = root / "recovered"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(root),
            **(server.environment if server else {}),
        }

    def run(self, *words):
        subprocess.run(
            [self.name, *words], env=self.environment, cwd=self.vault, check=True, capture_output=True
        )
        subprocess.run(["sync", "-f", self.root], check=True)

    def close(self):
        pass


class Rclone(Rival):
    name = "rclone"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        password = subprocess.check_output(["rclone", "obscure", "benchmark"], text=True).strip()
        config = {"SEALED_TYPE": "crypt", "SEALED_PASSWORD": password, "SEALED_REMOTE": self.url}
        if self.server:
            access = self.server.access
            config |= {"SEALED_REMOTE": self.url.replace("s3://", "store:"), "STORE_TYPE": "s3"}
            config |= {"STORE_PROVIDER": "Other", "STORE_ENDPOINT": access["endpoint"]}
            config |= {"STORE_ACCESS_KEY_ID": access["key"], "STORE_SECRET_ACCESS_KEY": access["secret"]}
        self.environment |= {f"RCLONE_CONFIG_{key}": value for key, value in config.items()}

    def push(self):
        self.run("sync", ".", "sealed:")

    first_push = push

    def recover(self):
        self.run("copy", "sealed:", self.target)


class Restic(Rival):
    name = "restic"

    def __init__(self, *arguments):
        super().__init__(*arguments)
        repository = self.url.replace("s3://", f"s3:{self.server.endpoint}/") if self.server else self.url
        self.environment |= {"RESTIC_REPOSITORY": repository, "RESTIC_PASSWORD": "benchmark"}
        self.run("init")

    def push(self):
        self.run("backup", ".")

    first_push = push

    def recover(self):
        self.run("restore", "latest", "--no-cache", "--target", self.target)


def race(root, files, server):
    yield ("S3 on loopback" if server else "directory", "first push", "push of one edit", "recover")
    make_vault(root / "vault", files)
    for tool in (Ramet, Rclone, Restic):
        if tool is not Ramet and shutil.which(tool.name) is None:
            yield (tool.name, "not installed", "", "")
            continue
        vault = shutil.copytree(root / "vault", root / tool.name / "vault")
        url = f"s3://{server.new_bucket()}/notes" if server else str(root / tool.name / "remote")
        runner = tool(root / tool.name, vault, url, server)
        try:
            seconds = [timed(runner.first_push)]
            with min(vault.rglob("*.md")).open("a") as note:
                note.write("one more line\n")
            seconds += [timed(runner.push), timed(runner.recover)]
        finally:
            runner.close()
        contents = [
            {p: c for p, c in read_folder(f).items() if c is not None} for f in (vault, runner.target)
        ]
        assert contents[0] == contents[1], f"{tool.name} recovered something else"
        yield (tool.name, *(f"{each:.2f} s" for each in seconds))


def many_pushes(pushes):
    yield ("pushes", "most op files so far", "calls per push")
    (device,), most = sharing("a"), 0
    for number in range(1, pushes + 1):
        device.write(b"topic", number)
        most = max(most, len(device.sync().remote.listing.files))
        if number in (10, 100, 1000, pushes):
            yield (f"{number:,}", most, f"{device.place.calls.total() / number:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--pushes", type=int, default=10_000)
    parser.add_argument("--s3", action="store_true", help="through moto's server instead of a directory")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, S3Server().running() if args.s3 else nullcontext() as server:
        print(*table(race(Path(root), args.files, server)), "", sep="\n")
    print(*table(many_pushes(args.pushes)), sep="\n")


if __name__ == "__main__":
    main()
