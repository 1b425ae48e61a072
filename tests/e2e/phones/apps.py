"""Models of how two phone apps decide what to send and fetch. docs/phones.md describes both."""

import time


class RemotelySave:
    """Compares each side's size and time with those of its last sync. If both changed, the newer wins."""

    def __init__(self, phone, clock_error=0):
        self.phone = phone
        self._clock_error = clock_error
        self._local = {}
        self._synced = {}

    @property
    def files(self):
        return {path: text for path, (text, _) in self._local.items()}

    def edit(self, path, text):
        self._local[path] = text, time.time() + self._clock_error

    def delete(self, path):
        del self._local[path]

    def sync(self):
        listed = {path: stat[:2] for path, stat in self.phone.files().items()}
        # Deletes go first.
        for path in sorted({*listed, *self._local}, key=lambda each: (each in self._local, each)):
            here, there = self._local.get(path), listed.get(path)
            was_here, was_there = self._synced.get(path, (None, None))
            if here == was_here and there == was_there:
                continue
            if here == was_here and not there:
                del self._local[path], self._synced[path]
            elif there == was_there and not here:
                self.phone.do("DELETE", path)
                del self._synced[path]
            elif here and here != was_here and (there in (None, was_there) or here[1] >= there[1]):
                self.phone.put(path, here[0])
                self._synced[path] = here, self.phone.stat(path)[:2]
            else:
                self._local[path] = self.phone.get(path), there[1]
                self._synced[path] = self._local[path], there


class Orgzly:
    """A file's time is its revision. If that changed and the notebook did too, it does neither."""

    def __init__(self, phone):
        self.phone = phone
        self.files = {}
        self.conflicts = set()
        self._revisions = {}
        self._edited = set()

    def edit(self, path, text):
        self.files[path] = text
        self._edited.add(path)

    def sync(self):
        self.conflicts = set()
        listed = {
            path: stat.time for path, stat in self.phone.listing("", "1").items() if path.endswith(".org")
        }
        for path in sorted({*listed, *self._edited}):
            is_changed = listed.get(path) != self._revisions.get(path)
            if is_changed and path in self._edited:
                self.conflicts.add(path)
            elif is_changed or path in self._edited:
                if is_changed:
                    self.files[path] = self.phone.get(path)
                else:
                    self.phone.put(path, self.files[path])
                self._revisions[path] = self.phone.stat(path).time
                self._edited.discard(path)
