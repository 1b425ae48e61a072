"""Which files belong in a library, going by their names."""

import os
import re

RAW = {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mrw"}
RAW |= {".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
RAW |= {".fff", ".gpr", ".mos", ".ori"}
ADJUSTMENTS = ".aae"
MOTION = ".mp"
"""The video of a Pixel's motion photo, which Takeout writes as .MP or .MP~2."""
ALBUM_LIST = "ramet-albums.json"

_IMAGE_TYPES = {
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".heic": "image/heic",
    ".heif": "image/heif",
    ".hif": "image/heif",
    ".jfif": "image/jpeg",
    ".jp2": "image/jp2",
    ".jpe": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".jxl": "image/jxl",
    ".mpo": "image/jpeg",
    ".png": "image/png",
    ".tif": "image/tiff",
    ".tiff": "image/tiff",
    ".webp": "image/webp",
}
_VIDEO_TYPES = {
    ".3g2": "video/3gpp2",
    ".3gp": "video/3gpp",
    ".asf": "video/x-ms-asf",
    ".avi": "video/x-msvideo",
    ".divx": "video/x-msvideo",
    ".dv": "video/dv",
    ".flv": "video/x-flv",
    ".m2t": "video/mp2t",
    ".m2ts": "video/mp2t",
    ".m4v": "video/mp4",
    ".mkv": "video/x-matroska",
    ".mod": "video/mpeg",
    ".mov": "video/quicktime",
    MOTION: "video/mp4",
    ".mp4": "video/mp4",
    ".mpeg": "video/mpeg",
    ".mpg": "video/mpeg",
    ".mts": "video/mp2t",
    ".ogv": "video/ogg",
    ".tod": "video/mp2t",
    ".vob": "video/mpeg",
    ".webm": "video/webm",
    ".wmv": "video/x-ms-wmv",
}


def extension(name: str) -> str:
    ending = os.path.splitext(name)[1].lower()
    return MOTION if "~" in ending and re.fullmatch(r"\.mp~\d+", ending) else ending


def is_video(name: str) -> bool:
    return extension(name) in _VIDEO_TYPES


def is_raw(name: str) -> bool:
    return extension(name) in RAW


def is_image(name: str) -> bool:
    return extension(name) in _IMAGE_TYPES or extension(name) in RAW


def is_adjustments(name: str) -> bool:
    return extension(name) == ADJUSTMENTS


def is_sidecar(name: str) -> bool:
    return extension(name) in (".json", ".xmp", ".moi")


def is_zip(name: str) -> bool:
    return extension(name) == ".zip"


def is_media(name: str) -> bool:
    return is_image(name) or is_video(name) or is_adjustments(name)


def file_name(name: str, original_name: str) -> str:
    """An item's name with the extension of its file, which a rename may have left out."""
    ending = os.path.splitext(original_name)[1]
    return name if extension(name) == extension(original_name) else name + ending


def mime_type(name: str) -> str:
    return _IMAGE_TYPES.get(extension(name)) or _VIDEO_TYPES.get(extension(name), "application/octet-stream")
