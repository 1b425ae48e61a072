"""One generated merge, and how ramet and git do on it."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.crdt.format.page.devices import merges
from tests.crdt.structure import judges


class Case(NamedTuple):
    base: str
    sides: list[str]
    right: list[str]
    """The edits done one after the other, in each order. A merge must mean what one of these does."""
    judge: Callable = judges.markdown
    name: bytes = b"a.md"

    def with_crlf(self):
        base, *sides = (text.replace("\n", "\r\n") for text in (self.base, *self.sides))
        return self._replace(base=base, sides=sides)

    def is_right(self, text):
        return self.judge(text) in map(self.judge, dict.fromkeys(self.right))

    def by_ramet(self):
        """Whether the structure is right in every order of the clocks, and if so with nothing listed."""
        devices = merges(self.base, *self.sides, name=self.name)
        right = all(map(self.is_right, {device.text for device in devices}))
        return right, right and not any(device.page.conflicts() for device in devices)

    def by_git(self, folder: Path):
        """Whether `git merge-file` merges it without a conflict, and to the right structure."""
        (folder / "base").write_bytes(self.base.encode())
        (folder / "ours").write_bytes(self.sides[0].encode())
        for side in self.sides[1:]:
            (folder / "theirs").write_bytes(side.encode())
            if subprocess.run(["git", "merge-file", "-q", "ours", "base", "theirs"], cwd=folder).returncode:
                return False
        return self.is_right((folder / "ours").read_bytes().decode())
