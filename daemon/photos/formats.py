"""Which files belong in a library, going by their names."""

import os

RAW = {".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".iiq", ".kdc", ".mef", ".mrw"}
RAW |= {".nef", ".nrw", ".orf", ".pef", ".raf", ".raw", ".rw2", ".rwl", ".sr2", ".srf", ".srw", ".x3f"}
ADJUSTMENTS = ".aae"

_IMAGE_TYPES = {
    ".avif": "image/avif",
    ".bmp": "image/bmp",
    ".gif": "image/gif",
    ".heic": "image/heic",
    ".heif": "image/heif",
    ".hif": "image/heif",
    ".jfif": "image/jpeg",
    ".jpe": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".jpg": "image/jpeg",
    ".png": "image/png",
    ".tif": "image/tiff",
    ".tiff": "image/tiff",
    ".webp": "image/webp",
}
_VIDEO_TYPES = {
    ".3gp": "video/3gpp",
    ".avi": "video/x-msvideo",
    ".m2ts": "video/mp2t",
    ".m4v": "video/mp4",
    ".mkv": "video/x-matroska",
    ".mov": "video/quicktime",
    ".mp4": "video/mp4",
    ".mpeg": "video/mpeg",
    ".mpg": "video/mpeg",
    ".mts": "video/mp2t",
    ".webm": "video/webm",
    ".wmv": "video/x-ms-wmv",
}


def extension(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_video(name: str) -> bool:
    return extension(name) in _VIDEO_TYPES


def is_raw(name: str) -> bool:
    return extension(name) in RAW


def is_image(name: str) -> bool:
    return extension(name) in _IMAGE_TYPES or extension(name) in RAW


def is_adjustments(name: str) -> bool:
    return extension(name) == ADJUSTMENTS


def is_media(name: str) -> bool:
    return is_image(name) or is_video(name) or is_adjustments(name)


def file_name(name: str, original_name: str) -> str:
    """An item's name with the extension of its file, which a rename may have left out."""
    ending = os.path.splitext(original_name)[1]
    return name if extension(name) == ending.lower() else name + ending


def mime_type(name: str) -> str:
    return _IMAGE_TYPES.get(extension(name)) or _VIDEO_TYPES.get(extension(name), "application/octet-stream")
