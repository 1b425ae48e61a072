"""Photo libraries on a real daemon, for the tests of the page."""

import hashlib
import itertools
from datetime import datetime, timedelta

from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.record import Media
from tests.bench.photos import large_library
from tests.daemon.photos.samples import jpeg

_numbers = itertools.count()


class Library:
    """A new one, with 0.jpg as its newest item. Calling it calls a `photos.` method."""

    def __init__(self, device, size):
        self.device, self.name = device, f"library{next(_numbers)}"
        device.client.create(kind="photos", name=self.name, options={})
        self.take({f"{at}.jpg": jpeg(at, date=f"{2020 - at}:01:01 10:00:00") for at in range(size)})
        self.ids = self.listed()

    def __call__(self, method, **arguments):
        return self.device.call(f"photos.{method}", space=self.name, **arguments)

    def take(self, files):
        camera = self.device.folder.with_name(self.name)
        camera.mkdir(exist_ok=True)
        for name, content in files.items():
            (camera / name).write_bytes(content)
        self("import", paths=[str(camera)])

    def listed(self, **view):
        return [item["id"] for item in self("list", **view)["items"]]


def many_items(cluster, count):
    """A device whose library `large` has an item for each day up to the end of 2020, and no files."""
    bodies = []
    for number in range(count):
        content = hashlib.sha256(b"%d" % number).digest()
        date = Date.of(datetime(2020, 12, 31) - timedelta(days=number))
        bodies.append(Media(content[:16], f"day{number:04}.jpg", date, 1, content).creation())
    return large_library(cluster, bodies).start()
