"""The labels of Markdown's footnotes and reference links, and of Org's footnotes."""

import re
from typing import Final
from zlib import crc32

_LINK_NAME = rb"(?<=\]\[)[\w-]{1,60}|(?<=^\[)[\w-]{1,60}(?=\]:)"
LABEL: Final = re.compile(rb"\[(?:\^[^\s\[\]]{1,60}|fn:[\w-]{1,60}|\d{1,4}|%b)\]" % _LINK_NAME)
NUMBER: Final = re.compile(rb"(?:(?<=\[\^)|(?<=\[fn:))\w{1,4}(?=\])")
"""What renumbering changes in a footnote's label."""


def label_name(label: bytes) -> str:
    """A checksum, since a key outlives the text that compaction drops."""
    return f"{crc32(label):08x}"


def defined_label(body: bytes) -> bytes | None:
    """The label, with its brackets, if the row starts the note or link that it stands for."""
    found = LABEL.match(body)
    return found[0] if found and (body.startswith(b"[fn:") or body.startswith(b":", found.end())) else None
