"""Tells a picture that cannot be imported from the clutter that every card and download has."""

import contextlib
import mimetypes
import re

from ramet.daemon.photos import formats
from ramet.daemon.photos.importing.sources.archive import members
from ramet.daemon.photos.importing.sources.entry import Entry
from ramet.daemon.photos.importing.sources.source_file import RefusedError

# Small copies that cameras make of their own videos, and icons.
_NOT_WORTH_KEEPING = {".thm", ".lrv", ".lrf", ".ico", ".svg", ".thumb", ".scr"}
_UNSUPPORTED = {
    ".psd",
    ".psb",
    ".xcf",
    ".kra",
    ".exr",
    ".hdr",
    ".tga",
    ".pcx",
    ".bpg",
    ".braw",
    ".r3d",
    ".mxf",
}
_UNSUPPORTED |= {".rm", ".rmvb", ".jxr", ".wdp", ".pcd", ".qoi"}
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8|II\*\0|MM\0\*|RIFF....(?:AVI |WEBP)"
    rb"|....ftyp(?!M4[AB])|\x1a\x45\xdf\xa3|\x00\x00\x01\xba|OggS.{24}\x80theora",
    re.DOTALL,
)


def why_not_unpacked(name: str) -> str | None:
    """A tar file can be read only from its start, and a photo's JSON may be anywhere in it."""
    if name.lower().endswith((".tgz", ".tar.gz", ".tar")):
        return "ramet reads zip files, not tar files; unpack it with `tar -xf`, and import the folder"
    return None


def why_it_matters(entry: Entry) -> str | None:
    """None if the file shows no sign of being, or holding, a photo or a video."""
    ending = formats.extension(entry.name)
    if ending in _NOT_WORTH_KEEPING:
        return None
    if entry.name.lower().startswith("takeout") and ending in (".tgz", ".gz", ".tar", ".zip"):
        return why_not_unpacked(entry.name) or "it is a packed Takeout; unpack it, and import the folder"
    with contextlib.suppress(RefusedError):
        if formats.is_zip(entry.name) and not entry.member:
            if any(formats.is_media(member.info.filename) for member in members(entry.path)):
                return "it is a zip file with photos in it; name it in the command to import them"
        elif (
            ending in _UNSUPPORTED
            or mimetypes.types_map.get(ending, "").startswith(("image/", "video/"))
            or _SIGNATURE.match(entry.head(64))
        ):
            return "it looks like a photo or a video, but its extension is not one that ramet reads"
    return None
