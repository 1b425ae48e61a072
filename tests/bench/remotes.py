"""Push and recover of a vault, beside `rclone crypt` and restic; and op files over 10,000 pushes.

    python -m tests.bench.remotes [PART [SIZE...]]

Each figure runs from the start of a command until its result is durable, so the rivals' include a `sync -f`.
"""

import getpass
import os
import shutil
import subprocess
from statistics import median
from typing import NamedTuple

from tests.bench import remote_floor
from tests.bench.bystander import COLUMNS, Bystander, run_parts, timed
from tests.bench.logs import cpu_seconds
from tests.bench.vault import make_vault
from tests.daemon.remotes.rig import sharing
from tests.e2e.harness import Cluster, read_folder
from tests.storage.remotes import real_servers
from tests.storage.remotes.s3_server import S3Server


class Place(NamedTuple):
    url: str
    options: tuple = ()
    environment: dict = {}
    rclone: tuple = ()
    """The path within rclone's remote `store`, and that remote's settings."""
    restic: str | None = None


class Runner:
    def __init__(self, root, vault, place):
        self.root, self.vault, self.place, self.target = root, vault, place, root / "recovered"

    def processor_seconds(self):
        """Of the commands that have ended. A server that is a process of its own is not counted."""
        return sum(os.times()[2:4])

    def measure(self, work):
        os.sync()
        before = self.processor_seconds()
        return timed(work), self.processor_seconds() - before

    def first_push(self):
        self.push()

    def close(self):
        pass


class Ramet(Runner):
    """The daemons are running, as they are in use. `first push` includes reading the folder."""

    name = "ramet"

    def __init__(self, root, vault, place):
        super().__init__(root, vault, place)
        self.cluster = Cluster(root)
        self.a, self.b = self.cluster.start("a", "b")
        self.a.folder, self.target = vault, self.b.folder
        for device in (self.a, self.b):
            device.environment |= place.environment

    def processor_seconds(self):
        return super().processor_seconds() + sum(cpu_seconds(each.process.pid) for each in (self.a, self.b))

    def first_push(self):
        self.a.share()
        self.added = self.a.json("remote", "add", "notes", "bench", self.place.url, *self.place.options)
        self.push()

    def push(self):
        self.a.json("remote", "sync", "notes")

    def recover(self):
        self.b.json("recover", self.place.url, self.target, *self.place.options, input=self.added["phrase"])

    def close(self):
        self.cluster.__exit__()


class Floor(Runner):
    """Like ramet's daemon it is already running, and a command sets it going."""

    name = "bare Python"

    def __init__(self, root, vault, place):
        super().__init__(root, vault, place)
        self.ledger = {}

    def processor_seconds(self):
        return sum(os.times()[:4])

    def push(self):
        subprocess.run(remote_floor.COMMAND, check=True)
        remote_floor.push(str(self.vault), self.ledger, self.place.url)

    def recover(self):
        subprocess.run(remote_floor.COMMAND, check=True)
        remote_floor.recover(self.place.url, str(self.target))


class Rival(Runner):
    settings = {}

    def run(self, *words):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.root), **self.place.environment}
        subprocess.run(
            [self.name, *words],
            env=environment | self.settings,
            cwd=self.vault,
            check=True,
            capture_output=True,
        )
        remote_floor.sync(self.root)


def obscured(password):
    return subprocess.check_output(["rclone", "obscure", password], text=True).strip()


class Rclone(Rival):
    name = "rclone"

    def __init__(self, root, vault, place):
        super().__init__(root, vault, place)
        path, store = place.rclone or (place.url, {"type": "local"})
        config = {"sealed_type": "crypt", "sealed_password": obscured("benchmark")}
        config |= {"sealed_remote": f"store:{path}", **{f"store_{key}": store[key] for key in store}}
        self.settings = {f"RCLONE_CONFIG_{key.upper()}": str(value) for key, value in config.items()}

    def push(self):
        self.run("sync", ".", "sealed:")

    def recover(self):
        self.run("copy", "sealed:", self.target)


class Restic(Rival):
    name = "restic"

    def __init__(self, root, vault, place):
        super().__init__(root, vault, place)
        self.settings = {"RESTIC_REPOSITORY": place.restic, "RESTIC_PASSWORD": "benchmark"}
        self.run("init")

    def push(self):
        self.run("backup", ".")

    def recover(self):
        self.run("restore", "latest", "--no-cache", "--target", self.target)


def one_round(tool, root, vault, place):
    runner = tool(root, vault := shutil.copytree(vault, root / "vault"), place)
    try:
        figures = [runner.measure(runner.first_push)]
        with min(vault.rglob("*.md")).open("a") as note:
            note.write("one more line\n")
        figures += [runner.measure(runner.push), runner.measure(runner.recover)]
    finally:
        runner.close()
    contents = [{p: c for p, c in read_folder(f).items() if c is not None} for f in (vault, runner.target)]
    assert contents[0] == contents[1], f"{tool.name} recovered something else"
    return figures


def summary(measured):
    elapsed, processor = zip(*measured, strict=True)
    return f"{median(elapsed):.2f} s, {min(elapsed):.2f} to {max(elapsed):.2f} ({median(processor):.2f})"


def compare(root, files, title, tools, place_for, rounds=3):
    """The tools take turns, since a disk's speed drifts. Deleting would slow it, so that waits."""
    yield (
        f"{title}; medians of {rounds}, processor seconds in brackets",
        "first push",
        "push of one edit",
        "recover",
    )
    make_vault(root / "vault", files)
    results = {tool: [] for tool in tools if not issubclass(tool, Rival) or shutil.which(tool.name)}
    for number in range(rounds):
        for tool, figures in results.items():
            name = f"{tool.__name__}{number}"
            figures.append(one_round(tool, root / name, root / "vault", place_for(name)))
    for tool in tools:
        columns = zip(*results[tool], strict=True) if tool in results else None
        yield (tool.name, *(map(summary, columns) if columns else ("not installed", "", "")))


def race(cluster, files):
    def place_for(name):
        url = str(cluster.root / name / "remote")
        return Place(url, restic=url)

    yield from compare(cluster.root, files, "Directory", (Ramet, Rclone, Restic, Floor), place_for, rounds=7)


def s3(cluster, files):
    def place_for(_):
        path, access = f"{server.new_bucket()}/notes", server.access
        store = {"type": "s3", "provider": "Other", "endpoint": server.endpoint}
        store |= {"access_key_id": access["key"], "secret_access_key": access["secret"]}
        return Place(f"s3://{path}", (), server.environment, (path, store), f"s3:{server.endpoint}/{path}")

    with S3Server().running() as server:
        yield from compare(cluster.root, files, "moto on loopback", (Ramet, Rclone, Restic), place_for)


def sftp(cluster, files):
    def place_for(name):
        key, known = server.access["identity"], server.access["known_hosts"]
        store = {"type": "sftp", "host": "127.0.0.1", "port": server.port, "user": getpass.getuser()}
        store |= {"key_file": key, "shell_type": "none"}
        return Place(f"{server.base}/{name}", ("--identity", key, "--known-hosts", known), {}, (name, store))

    with real_servers.OpenSsh(cluster.root) as server:
        yield from compare(cluster.root, files, "OpenSSH on loopback", (Ramet, Rclone), place_for)


def webdav(cluster, files):
    def place_for(name):
        store = {"type": "webdav", "url": f"https://127.0.0.1:{server.port}", "user": real_servers.USER}
        store["pass"] = obscured(real_servers.PASSWORD)
        variables = {"RAMET_REMOTE_PASSWORD": real_servers.PASSWORD, "RCLONE_CA_CERT": server.access["ca"]}
        return Place(f"{server.base}/{name}", ("--ca", server.access["ca"]), variables, (name, store))

    with real_servers.RcloneWebdav(cluster.root) as server:
        yield from compare(cluster.root, files, "rclone's WebDAV on loopback", (Ramet, Rclone), place_for)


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
    run_parts(
        __doc__, {race: [5000], commands: [500, 20_000], op_files: [10_000], s3: [], sftp: [], webdav: []}
    )
