"""Bulk work in a folder of notes, and how prompt a device stays meanwhile."""

import os
import shutil

from tests.bench.bystander import COLUMNS, Bystander, run_parts
from tests.bench.notes import files_in
from tests.bench.vault import make_vault


def rows(bystander, what, change):
    """`change` acts on a folder: first that of the device that is watched, then that of its peer."""
    for role, worker in ("sends", bystander.device), ("receives", bystander.peer):

        def work(role=role, worker=worker):
            change(worker.folder / role)
            for device in worker, bystander.device, bystander.peer:
                device.client.wait()

        yield bystander.row(f"{what}; it {role}", work)


def notes(cluster, files):
    bystander, vault = Bystander(cluster), cluster.root / "vault"
    make_vault(vault, files)
    pages = [path for path in files_in(vault) if path.suffix == ".md"]

    def edit(folder):
        for path in pages:
            with (folder / "new" / path).open("ab") as page:
                page.write(b"\nOne more line.\n")

    yield f"{files:,} files", *COLUMNS
    yield from rows(bystander, "Adding them", lambda folder: shutil.copytree(vault, folder / "new"))
    yield from rows(bystander, "A line added to each", edit)
    yield from rows(bystander, "Renaming their folder", lambda f: (f / "new").rename(f / "old"))
    shutil.copytree(vault, bystander.device.folder / "kept")  # So that the deletions are not held.
    shutil.copytree(vault, bystander.device.folder / "kept too")
    bystander.device.client.wait()
    yield from rows(bystander, "Deleting it, with 2.5 s of grace", shutil.rmtree)


def attachments(cluster, count):
    bystander = Bystander(cluster)
    for role in "sends", "receives":
        (cluster.root / role).mkdir()
        for number in range(count):
            (cluster.root / role / f"{number}.bin").write_bytes(os.urandom((256 << 20) // count))
    yield f"256 MiB in {count:,} files", *COLUMNS
    yield from rows(bystander, "Adding them", lambda folder: (cluster.root / folder.name).rename(folder))


if __name__ == "__main__":
    run_parts(__doc__, {notes: [6500], attachments: [1, 3000]})
