"""Finds the library that a call is about."""

from typing import cast

from ramet.daemon.host import Daemon
from ramet.daemon.photos.kind import PhotosKind


def library(daemon: Daemon, space: str | None) -> PhotosKind:
    return cast(PhotosKind, daemon.find(space, "photos").kind)
