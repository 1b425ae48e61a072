"""A file that comes back may find its name taken by a newer one. It then goes beside that, with a suffix."""

from ramet.crdt.author.notes.forms import IGNORE_FILE
from ramet.crdt.format.notes.entry import Entry, Version, is_recovered, key_of
from ramet.crdt.format.notes.names import join, with_suffix
from ramet.daemon.engine.pace import breathe
from ramet.daemon.engine.space import Space
from ramet.daemon.notes.history.restoring.plan import Step, successor
from ramet.daemon.notes.tracking.log_reading import read_and_cache, state_of


def beside(path: bytes, version: Version) -> bytes:
    """The same for all versions of a file, so that restoring it twice makes one copy."""
    return with_suffix(path, key_of(version))


async def came_back(space: Space, path: bytes, deleted: Version) -> bool:
    """Whether a file that was deleted at `path` is shown again."""
    state = state_of(space)
    if is_recovered(deleted):
        return state.entry(path) is not None
    if successor(state, Entry(path, deleted)) or state.entry(beside(path, deleted)):
        return True
    present = state.entry(path)
    return present is not None and not present.is_folder and await _continues(space, present, deleted)


async def spare_newer_files(space: Space, steps: list[Step]) -> tuple[list[Step], list[bytes]]:
    """The steps, changed so that none takes the place of another file. Also the paths of those files."""
    state = state_of(space)
    leaving = {step.present.path for step in steps if step.present and step.moves}
    folders = {step.path: step.present.path for step in steps if step.present and step.present.is_folder}
    changed, spared = [], []
    for step in steps:
        await breathe()
        above, _, name = step.path.rpartition(b"/")
        # A folder that moves back brings its newer files along, and one that moves away takes them.
        holder = folders.get(above, None if above in leaving else above)
        newer = None if holder is None or step.past.is_folder else state.entry(join(holder, name))
        if newer and newer.path not in leaving and await _is_another_file(space, newer, step):
            spared.append(newer.path)
            path = beside(step.path, step.past.version)
            step = Step(path, step.past, step.present if step.moves else state.entry(path))
        changed.append(step)
    return changed, spared


async def _is_another_file(space: Space, present: Entry, step: Step) -> bool:
    if present.is_folder or step.path == IGNORE_FILE or is_recovered(present.version):
        return False
    if is_recovered(step.past.version) and key_of(step.past.version) == key_of(present.version):
        return False
    if not is_recovered(step.past.version) and (same := successor(state_of(space), step.past)):
        return same.path != present.path
    return present.hash != step.past.hash and not await _continues(space, present, step.past.version)


async def _continues(space: Space, present: Entry, deleted: Version) -> bool:
    """Whether `present` began as a restored version of a deleted file, which gave it that version's time."""
    _, old = await read_and_cache(space, key_of(deleted))
    _, new = await read_and_cache(space, key_of(present.version))
    has_merges = len(old.heads) > 1 or any(len(save.parents) > 1 for save in old.saves.values())
    return any(
        create.mtime_ns == save.mtime_ns and (create.hash == save.hash or has_merges) and create != save
        for create in new.creates
        for save in old.saves.values()
    )
