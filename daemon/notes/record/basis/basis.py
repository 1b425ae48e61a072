"""What the writer of some bytes had seen, and so what their save may delete."""

from typing import NamedTuple, TypeAlias

from ramet.crdt.format.notes.entry import Version


class Sure(NamedTuple):
    """The save may delete what this version had."""

    version: Version


class OneOfSeveral(NamedTuple):
    """The save may delete what the likeliest version had."""

    version: Version
    drops_writing: bool = False
    """It takes back a peer's writing that its writer may never have seen, so `review` must list it."""
    revives_lines: bool = False
    """It brings back lines that a peer deleted, which `review` lists too."""


class Unknown(NamedTuple):
    """The save may delete nothing of any version."""

    near: Version | None = None
    is_default: bool = False
    """An editor wrote these settings by itself."""
    own_copy: bytes = b""
    """The hash of a text that this disk held. Lines of that may go, and `review` lists them."""
    is_same_file: bool = False
    """The bytes are surely of `near`'s file, whichever has its path by now."""


Basis: TypeAlias = Sure | OneOfSeveral | Unknown


def listed(basis: Basis) -> Basis:
    """The same guess, with `review` listing what the save removes."""
    return basis if isinstance(basis, Unknown) else OneOfSeveral(*basis)._replace(drops_writing=True)
