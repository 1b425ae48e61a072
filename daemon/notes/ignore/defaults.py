"""What is never synced, what is not unless `.rametignore` says so, and which names look temporary."""

import re

NEVER = (b".git", b".ramet")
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
    # SQLite's side files. Beside a database of another name, they are known by their bytes.
    | .+\.(db|sqlite)3?-(wal|shm|journal)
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


def special_names_in(folder: bytes) -> re.Pattern[bytes] | None:
    return _IN_FOLDERS.get(folder.rpartition(b"/")[2])


def is_ignored_by_default(folder: bytes, name: bytes) -> bool:
    special = special_names_in(folder)
    return bool(_NAMES.fullmatch(name) or (special and special.fullmatch(name)))
