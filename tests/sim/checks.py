"""What must hold once the faults have ended."""

import itertools
import re
from collections import Counter

from ramet.crdt.format.notes.entry import dots_of, key_of
from ramet.crdt.format.notes.versions.file_log import FileLog
from ramet.daemon.engine.sync_status import problems_of
from ramet.daemon.notes.content.reader import content_hash
from ramet.daemon.notes.disk.folder import is_within
from ramet.daemon.notes.disk.modes import bits_of
from ramet.daemon.notes.status.purges import pending_devices
from ramet.daemon.notes.status.review_items import items_of
from ramet.storage.replica.checkout import Checkout
from ramet.storage.steps import finish
from tests.sim.words import count_words, words_in, words_of

_SUFFIX = re.compile(rb" \([0-9a-f]+\)")


def check_logs(hosts, replayed):
    first = hosts[0].space
    for host in hosts:
        space = host.space
        assert not any("differed" in repair for repair in space.repairs), space.repairs
        assert space.replica.vector == first.replica.vector, f"{host.name} holds other frames"
        assert space.digest() == first.digest(), f"{host.name} has another state"
        assert not space.busy() and not space.joining, f"{host.name} never settles"
        assert not space.kind.state.holds_purged_ops, f"{host.name} holds ops of a purged file"
        if all(each.space.knows_all_history for each in hosts):
            assert not pending_devices(host.engine), pending_devices(host.engine)
    for host in replayed:
        space = host.space
        checkout = Checkout(space.replica.log, space.replica.rules)
        finish(checkout.replaying())
        assert checkout.state.digest() == space.digest(), f"{host.name} differs from its own replay"


def check_checkpoints(host):
    """A page from a checkpoint has the rows of the whole log's, and their names unless they are pinned."""
    state = host.space.kind.state
    for topic in () if host.space.replica.needs_replay else list(state.short_logs.edited):
        if (version := state.sole_version(topic)) and (short := state.short_logs.holding(version)):
            logs = short, FileLog(state.read_topic(topic))
            pages = [log.page([log.saves[dots_of(version)[0]]]) for log in logs]
            assert pages[0].render() == pages[1].render(), f"{host.name} has a wrong checkpoint"
            ours, whole = (page.lines for page in pages)
            for line, same in zip(pages[0].view.slots, pages[1].view.slots, strict=True):
                names = ours.refs([line, *ours.heads(line)]), whole.refs([same, *whole.heads(same)])
                # Only a merge pins a row, and then none of its versions may have a name.
                is_pinned = pages[1].view.has_merges and all(map(ours.is_pinned, [line, *ours.heads(line)]))
                assert is_pinned or names[0] == names[1], f"{host.name} has a wrong checkpoint"


def check_folders(hosts, may_lack_attachments):
    # An attachment that was overwritten before any peer had it is gone, and everyone says so.
    gone = {path for host in hosts for path in host.engine.attachments.missing_paths()}
    entries = {entry.path: entry for entry in hosts[0].space.kind.state.entries()}
    limited = any(host.folder.traits.abilities.limits_names for host in hosts)
    assert not gone or may_lack_attachments or limited, problems_of(hosts[0].space)
    for host in hosts:
        files, abilities = host.folder.files(), host.folder.traits.abilities
        left_out = _left_out(host, entries)
        for path, entry in entries.items():
            if path not in gone and path not in left_out:
                assert path in files, f"{host.name} lacks {path}"
                data = files[path]
                assert entry.is_folder if data is None else content_hash(data) == entry.hash, (
                    f"{host.name} differs in {path}"
                )
                is_open = host.folder.mode(path) & bits_of(entry.closed)
                assert not (is_open and abilities.keeps_modes), f"{host.name} opens {entry}"
        # What was renamed to a name that is left out stays under its old one.
        hashes = {entries[path].hash for path in left_out}
        for path in files.keys() - entries.keys() - gone:
            is_left_out = left_out and (files[path] is None or content_hash(files[path]) in hashes or gone)
            holds_a_backup = any(is_within(each, path) for each in host.folder.backups())
            assert is_left_out or holds_a_backup, f"{host.name} alone has {path}"


def _left_out(host, entries):
    """The paths that its file system cannot hold. `status` must list them."""
    folder, problems = host.folder, host.engine.problems
    if not folder.traits.abilities.limits_names:
        return set()
    tops = [
        path
        for path in entries
        if folder.traits.abilities.refusal(path) or (folder.spelled(path) != path and folder.inode_at(path))
    ]
    listed = [*problems.unheld, *problems.unwritable]
    assert all(any(is_within(path, each) for each in listed) for path in tops), f"{host.name} hides {tops}"
    return {path for path in entries if any(is_within(path, top) for top in tops)}


def review(state):
    """What `ramet review` lists."""
    for path, view in list(state.projection.flagged.items()):
        yield from items_of(state, path, view, {})


def words_of_item(state, item, files):
    """Those that it points at in the folder, and those that only it has."""
    shown = "\n".join(item.shown).encode()
    if item.kind == "recovered":  # The file that won over it is in question too.
        paths = {item.path, item.path.partition(b"/")[2]}
        paths |= {_SUFFIX.sub(b"", path) for path in paths}
        rivals = (path for path in files if path in paths or _SUFFIX.sub(b"", path) in paths)
        views = state.wanted(key_of(state.entry(item.path).version))
        unseen = (state.read(view.version) for path, view in views if path not in files)  # It has just moved.
        shown = b" ".join(filter(None, [*map(files.get, rivals), *unseen]))
    elif item.kind == "kept" and item.line:
        shown = b" ".join([shown, *_owners((files.get(item.path) or b"").split(b"\n")[: item.line])])
    return count_words(shown), words_of("\n".join(item.lost).encode())


def _owners(rows):
    """The lines just above the last one that it is indented under. They are kept with it, as one item."""
    for row, above in itertools.pairwise(rows[::-1]):
        if len(above) - len(above.lstrip()) >= len(row) - len(row.lstrip()):
            return
        yield above


def check_words(hosts, words, once_listed):
    state = hosts[0].space.kind.state
    # The folders hold the same, but for names that some cannot have.
    files = {entry.path: _bytes_of(entry, hosts) for entry in state.entries() if not entry.is_folder}
    unlisted, surviving = Counter(), once_listed | words_in(files)
    for data in files.values():
        unlisted.update(count_words(data))
    for item in review(state):
        shown, lost = words_of_item(state, item, files)
        unlisted -= shown
        surviving |= lost
    words.check(unlisted, surviving.union(*(words_in(host.folder.files()) for host in hosts)))


def _bytes_of(entry, hosts):
    found = (host.folder.files().get(entry.path) for host in hosts)
    held = next((data for data in found if data is not None and content_hash(data) == entry.hash), None)
    return hosts[0].space.kind.state.read(entry.version) if held is None else held
