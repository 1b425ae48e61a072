import subprocess
import sys

START = """
import sys
from pathlib import Path

import trio

from ramet.daemon.control.home import Home
from ramet.daemon.host.config import Config
from ramet.daemon.host.daemon import run_daemon


async def main(root, is_first):
    home = Home.at(root / "home")
    home.create()
    async with trio.open_nursery() as nursery:
        daemon = await nursery.start(run_daemon, home, Config(listen=("127.0.0.1", 0), mdns=False))
        if is_first:
            daemon.spaces.create("notes", "notes", {"path": str(root / "notes")})
        await daemon.spaces.find("notes").kind.flush()
        assert daemon.status()["spaces"][0]["files"] == 1
        print(*sys.modules)
        daemon.stop()


root = Path(sys.argv[1])
trio.run(main, root, not (root / "home").exists())
"""
UNUSED = """
daemon.photos daemon.logs daemon.remotes daemon.web daemon.notes.history daemon.notes.outline
daemon.notes.ignore.stignore daemon.peers.pairing.joining
daemon.engine.relay_kind storage.remotes storage.replica.audit
daemon.phones daemon.webdav daemon.events daemon.peers.internet daemon.peers.discovery.mdns
daemon.engine.stored.founding daemon.peers.pairing.dry_run daemon.peers.links.questions
daemon.peers.blobs.patching daemon.notes.join_plan daemon.notes.review daemon.notes.record.local_changes
daemon.notes.record.basis.stale_saves daemon.notes.scan.restored_files crdt.author.notes.former_paths
crdt.author.outline crdt.author.notes.json_keys crdt.author.notes.text_lines
crdt.format.notes.text crdt.format.notes.versions.json_merge crdt.format.notes.versions.fold
crdt.format.notes.describe crdt.format.page.render.fields crdt.format.page.render.flows
crdt.format.page.render.refit crdt.format.photos crdt.format.logs storage.crypto.phrase
"""
UNUSED_LIBRARIES = "PIL dataclasses difflib h2 httpx iroh jinja2 json mnemonic spake2 starlette zeroconf"


def test_a_daemon_with_plain_notes_loads_no_other_feature(tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes" / "note.md").write_text("words\n")
    for _ in range(2):
        loaded = subprocess.check_output([sys.executable, "-c", START, tmp_path], text=True).split()
    assert "ramet.daemon.notes.engine" in loaded
    assert [name for name in UNUSED.split() if f"ramet.{name}" in loaded] == []
    assert [name for name in UNUSED_LIBRARIES.split() if name in loaded] == []
