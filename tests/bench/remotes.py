"""Push and recover of a vault, beside `rclone crypt` and restic; and op files over 10,000 pushes.

    python -m tests.bench.remotes [PART [SIZE...]]

Each figure runs from the start of a command until its result is durable, so the rivals' include a `sync -f`.
"""

import os
import shutil
import subprocess

from tests.bench.bystander import COLUMNS, Bystander, run_parts, timed
from tests.bench.vault import make_vault
from tests.daemon.remotes.rig import sharing
from tests.e2e.harness import Cluster, read_folder
from tests.storage.remotes.s3_server import S3Server


def settled(work):
    os.sync()
    return timed(work)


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


def race(cluster, files, server=None):
    root = cluster.root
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
            seconds = [settled(runner.first_push)]
            with min(vault.rglob("*.md")).open("a") as note:
                note.write("one more line\n")
            seconds += [settled(runner.push), settled(runner.recover)]
        finally:
            runner.close()
        contents = [
            {p: c for p, c in read_folder(f).items() if c is not None} for f in (vault, runner.target)
        ]
        assert contents[0] == contents[1], f"{tool.name} recovered something else"
        yield (tool.name, *(f"{each:.2f} s" for each in seconds))


def s3(cluster, files):
    """The race, through moto's server instead of a directory."""
    with S3Server().running() as server:
        yield from race(cluster, files, server)


def commands(cluster, files):
    watch, vault, url = Bystander(cluster), cluster.root / "vault", cluster.root / "remote"
    device, (other,) = watch.device, cluster.start("other")
    make_vault(vault, files)
    other.client.create(kind="notes", name="vault", options={"path": str(vault)})
    phrase = other.call("remote.add", name="disk", url=str(url))["phrase"]
    other.call("remote.sync")
    yield f"A vault of {files:,} files", *COLUMNS
    yield watch.command("recover", "recover", url, cluster.root / "recovered", input=phrase.encode())
    yield watch.command("remote list", "remote", "list", "vault")
    yield watch.command("remote sync, with nothing to do", "remote", "sync", "vault")
    yield watch.command("remote verify", "remote", "verify", "vault")
    for path in vault.rglob("*.md"):
        with path.open("a") as note:
            note.write("one more line\n")
    other.call("remote.sync")
    other.stop()
    yield watch.command("remote sync, fetching an edit of each note", "remote", "sync", "vault")
    device.call("remote.remove", space="vault", name="origin")
    yield watch.command("remote add", "remote", "add", "vault", "second", cluster.root / "second")
    yield watch.command("remote sync, until it has all", "remote", "sync", "vault")
    shutil.rmtree(cluster.root / "second" / "blobs")
    yield watch.command("remote verify --repair, of every blob", "remote", "verify", "vault", "--repair")


def op_files(cluster, pushes):
    yield ("pushes", "most op files so far", "calls per push")
    (device,), most = sharing("a"), 0
    for number in range(1, pushes + 1):
        device.write(b"topic", number)
        most = max(most, len(device.sync().remote.listing.files))
        if number in (10, 100, 1000, pushes):
            yield (f"{number:,}", most, f"{device.place.calls.total() / number:.1f}")


if __name__ == "__main__":
    run_parts(__doc__, {race: [5000], commands: [500, 20_000], op_files: [10_000], s3: []})
