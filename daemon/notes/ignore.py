"""What is never synced, what is not unless `.rametignore` says so, and which names look temporary."""

import contextlib
import os
import re
from typing import TYPE_CHECKING

from ramet.daemon.notes.folder import parent_of

if TYPE_CHECKING:
    from pathspec import RegexPattern

IGNORE_FILE = b".rametignore"
MAX_IGNORE_SIZE = 1 << 20

_NEVER = (b".git", b".ramet")
_NAMES = re.compile(
    rb"""
    # Other version control, and other sync tools
      \.(hg|svn|jj|stfolder|stignore|stversions|dropbox|dropbox\.(cache|attr)|sync|tmp\.drive(down|up)load)
    | \.stfolder\.removed-.* | \.syncthing\..* | ~syncthing~.* | \.unison\..* | \._?sync_[0-9a-f]+\.db.*
    | \.(own|next)cloudsync\.log
    # Trash, and what operating systems leave about
    | \.trash | \.Trash(es|-\d+)? | \.DS_Store | Thumbs\.db | desktop\.ini | lost\+found
    | \.nfs[0-9a-f]{8,} | \.fuse_hidden[0-9a-f]+
    # Editors' swap, backup and lock files
    | \.(.*\.)?sw[a-px] | 4913 | .*~ | \.\#.* | \#.*\# | \.~lock\..*\# | ~\$.* | .*\.(kate-swp|crswap)
    | \.goutputstream-.* | .*___jb_(tmp|old|bak)___
    """,
    re.VERBOSE | re.DOTALL,
)
_IN_FOLDERS = {
    b".obsidian": re.compile(rb"workspace.*\.json|workspace|cache"),
    b"logseq": re.compile(rb"bak|\.recycle|version-files"),
}
_TEMPORARY = re.compile(
    rb"(?is).*\.(te?mp|bak|backup|new|old|orig|save|swp|part|partial|crdownload)|.*[.~]te?mp[-._\d].*"
    rb"|\.?tmp[-.\w]{4,}|sed\w{6}|.+\.(md|markdown|txt|org|json|canvas)[-._~][^/]+|\..+\.\w{6,}"
)


def looks_temporary(name: bytes) -> bool:
    """Whether a program may have made it on its way to a save. Such a file is synced if it stays."""
    return _TEMPORARY.fullmatch(name) is not None


class Ignore:
    def __init__(self, rules: bytes = b"") -> None:
        self.rules = rules
        self._patterns = _compile(rules) if rules.strip() else []
        self._folders: dict[bytes, bool] = {b"": False}

    def covers(self, path: bytes, is_folder: bool) -> bool:
        """Whether the path, or a folder above it, is ignored."""
        folder, _, name = path.rpartition(b"/")
        if self._covers_folder(folder) or name.lower() in _NEVER:
            return True
        for pattern, only_folders in self._patterns:
            found = pattern.match_file(os.fsdecode(path)) if is_folder or not only_folders else None
            # The group is set when only a folder above matches, and that has been decided already.
            if found and not found.match.groupdict().get("ps_d"):
                return bool(pattern.include)
        special = _IN_FOLDERS.get(folder.rpartition(b"/")[2])
        return bool(_NAMES.fullmatch(name) or (special and special.fullmatch(name)))

    def _covers_folder(self, folder: bytes) -> bool:
        unknown = []
        above = folder
        while above not in self._folders:
            unknown.append(above)
            above = parent_of(above)
        for path in reversed(unknown):
            self._folders[path] = self.covers(path, is_folder=True)
        return self._folders[folder]


def _compile(rules: bytes) -> list[tuple["RegexPattern", bool]]:
    """The patterns, last first, each with whether it is only for folders."""
    from pathspec import GitIgnoreSpec  # Slow to import, and most folders have no rules.

    patterns: list[tuple[RegexPattern, bool]] = []
    for line in rules.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n").split("\n"):
        bare = line.rstrip().removesuffix("/") if line.rstrip().endswith("/") else line
        with contextlib.suppress(ValueError, re.error):  # Like git, skip a line that is no pattern.
            patterns += [(each, bare != line) for each in GitIgnoreSpec.from_lines([bare]).patterns]
    return patterns[::-1]
