"""The control methods of a photo library."""

from ramet.daemon.control.method import Method
from ramet.daemon.photos.methods import collections, files, finding, items

METHODS: dict[str, Method] = {**finding.METHODS, **items.METHODS, **collections.METHODS, **files.METHODS}
