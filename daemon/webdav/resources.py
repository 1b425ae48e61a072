"""Files and folders as WsgiDAV wants them. Each change is one call of the daemon."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from wsgidav import util
from wsgidav.dav_error import HTTP_BAD_REQUEST, HTTP_FORBIDDEN, DAVError
from wsgidav.dav_provider import DAVCollection, DAVNonCollection

from ramet.crdt.errors import RametError
from ramet.daemon.client import Client
from ramet.daemon.control.refusal import status_and_reason
from ramet.daemon.control.shapes.phones import DoorItem
from ramet.daemon.webdav.logins import Login

CONTENT_TYPE = "application/octet-stream"
"""For every file, so that a browser shows and runs none."""
_TIME_PROPERTIES = "{DAV:}lastmodified", "{DAV:}getlastmodified"
_LATEST_TIME = 1 << 32


class Request:
    """The daemon, as one request of one phone calls it. Its paths are percent-encoded, as in a URL."""

    def __init__(self, client: Client, login: Login) -> None:
        self._client = client
        self.login = login
        self._found: dict[bytes, DoorItem | None] = {}

    def items(self, path: str, depth: int, **options: bool) -> list[DoorItem]:
        if (inner := self.login.within_space(path)) is None:
            return []
        with _as_http():
            items = list(self._client.door.list(phone=self.login.phone, path=inner, depth=depth, **options))
        self._found[inner] = items[0] if items else None
        return items

    def item(self, path: str) -> DoorItem | None:
        if (inner := self.login.within_space(path)) is not None and inner not in self._found:
            self.items(path, 0)
        return None if inner is None else self._found[inner]

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        if "to" in arguments:
            arguments["to"] = self._required(arguments["to"])
        self._found.clear()
        with _as_http():
            return self._client.call(method, phone=self.login.phone, path=self._required(path), **arguments)

    def _required(self, path: str) -> bytes:
        if (inner := self.login.within_space(path)) is None:
            raise DAVError(
                HTTP_FORBIDDEN,
                f"the space is the folder /{self.login.folder}/, and nothing goes beside it; "
                f"in Remotely Save, set the remote base directory to {self.login.folder}",
            )
        return inner


@contextlib.contextmanager
def _as_http() -> Iterator[None]:
    try:
        yield
    except RametError as error:
        status, reason = status_and_reason(error)
        raise DAVError(status.value, reason) from None


def _checked_time(text: str | None) -> int:
    """In seconds, or as an HTTP date."""
    seconds = (text or "").strip().partition(".")[0]
    time = int(seconds) if seconds.isdecimal() and len(seconds) < 20 else util.parse_time_string(text or "")
    if time is None or not 0 <= time < _LATEST_TIME:
        raise DAVError(HTTP_BAD_REQUEST, "a file's time is in seconds since 1970, or an HTTP date")
    return int(time)


class _Changeable:
    path: str
    environ: dict[str, Any]

    @property
    def request(self) -> Request:
        request: Request = self.environ["ramet.request"]
        return request

    def get_href(self) -> str:
        return self.path

    def delete(self) -> None:
        self.request.call("door.change", self.path, do="delete")

    def handle_delete(self) -> bool:
        self.delete()
        return True

    def handle_move(self, dest_path: str) -> bool:
        self.request.call("door.change", self.path, do="move", to=dest_path)
        return True


class Folder(_Changeable, DAVCollection):  # type: ignore[misc]
    def get_member_names(self) -> list[str]:
        return [quote(item["path"].rpartition(b"/")[2]) for item in self.request.items(self.path, 1)[1:]]

    def create_empty_resource(self, name: str) -> "File":
        item: DoorItem = {"path": b"", "size": 0, "time": 0, "etag": "", "basis": ""}
        return File(util.join_uri(self.path, name), self.environ, item)

    def create_collection(self, name: str) -> None:
        self.request.call("door.change", util.join_uri(self.path, name), do="make-folder")

    def copy_move_single(self, dest_path: str, *, is_move: bool) -> None:
        if not self.request.item(dest_path):
            self.request.call("door.change", dest_path, do="make-folder")

    def handle_copy(self, dest_path: str, *, depth_infinity: bool) -> bool:
        if not depth_infinity:
            if self.request.item(dest_path):
                self.request.call("door.change", dest_path, do="delete")
            self.copy_move_single(dest_path, is_move=False)
        return not depth_infinity


class File(_Changeable, DAVNonCollection):  # type: ignore[misc]
    def __init__(self, path: str, environ: dict[str, Any], item: DoorItem) -> None:
        super().__init__(path, environ)
        self.item = item

    def get_content_length(self) -> int:
        return self.item["size"] or 0

    def get_content_type(self) -> str:
        return CONTENT_TYPE

    def get_last_modified(self) -> int:
        return self.item["time"]

    def get_etag(self) -> str:
        return self.item["etag"]

    def support_etag(self) -> bool:
        return True

    def support_ranges(self) -> bool:
        return True

    def finalize_headers(self, environ: dict[str, Any], response_headers: list[tuple[str, str]]) -> None:
        response_headers.append(("Content-Disposition", "attachment"))
        self._sends_all = ("Content-Length", str(self.get_content_length())) in response_headers

    def get_content(self) -> "_Download":
        return _Download(self, self._sends_all)

    def begin_write(self, *, content_type: str | None = None) -> io.BytesIO:
        return io.BytesIO()  # The gate has taken the body already.

    def end_write(self, *, with_errors: bool) -> None:
        given = self.environ.get("HTTP_X_OC_MTIME")
        time, file = _checked_time(given) if given else None, self.environ["ramet.upload"]
        self.item = self.request.call("door.put", self.path, file=file, time=time)

    def copy_move_single(self, dest_path: str, *, is_move: bool) -> None:
        self.request.call("door.change", self.path, do="copy", to=dest_path)

    def set_property_value(self, name: str, value: Any, *, dry_run: bool = False) -> None:
        if name not in _TIME_PROPERTIES or value is None:
            raise DAVError(HTTP_FORBIDDEN)
        time = _checked_time(value.text)
        if not dry_run:
            self.request.call("door.change", self.path, do="set-time", time=time)


class _Download:
    """Only a fetch of the whole file becomes the phone's basis."""

    def __init__(self, file: File, is_whole: bool) -> None:
        self._file = file
        self._is_whole = is_whole
        self._offset = 0
        self._ahead = io.BytesIO()

    def seek(self, offset: int) -> None:
        self._offset = offset

    def read(self, size: int) -> bytes:
        if data := self._ahead.read(size):
            return data
        file, options = self._file, {"offset": self._offset, "completes": self._is_whole}
        data = file.request.call("door.read", file.path, etag=file.get_etag(), **options)
        self._offset, self._ahead = self._offset + len(data), io.BytesIO(data)
        return self._ahead.read(size)

    def close(self) -> None:
        self._ahead.close()
