"""The five WebDAV requests that a remote needs."""

import base64
import posixpath
from collections.abc import Container
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

from ramet.storage.remotes.backend import Access
from ramet.storage.remotes.connections import ADD_AGAIN, Failure, SocketOptions, printable
from ramet.storage.remotes.http import PASSING_STATUSES, Answer, HttpClient, explain_status
from ramet.storage.remotes.servers.address import Address, password_for

_MAX_LISTING = 64 << 20
_LISTING = b'<?xml version="1.0"?><propfind xmlns="DAV:"><prop><resourcetype/></prop></propfind>'
_GONE = (404, 409)
"""The file or its folder is not there."""
_LOCKED = 423


class WebdavServer:
    """A `FileServer`. The password goes to the URL's own host and port, and nowhere else."""

    def __init__(self, address: Address, access: Access, options: SocketOptions) -> None:
        self._address = address
        self._access = access
        self._options = options
        self._http: HttpClient | None = None

    def names(self, folder: str) -> list[str] | None:
        answer = self._propfind(folder, depth=1)
        if answer.status == 404:
            return None
        # Behind a proxy the paths may have another start, so go by depth: the folder itself is the shortest.
        paths = sorted(_paths_in(answer.body), key=len)
        return [posixpath.basename(path) for path in paths[1:]]

    def make_folder(self, folder: str) -> None:
        status = self._request("MKCOL", f"{folder}/", (201, 403, 405, 500, *_GONE)).status
        # Servers differ in how they refuse a folder that is there, or that another request is making.
        if status != 201 and self._propfind(folder, depth=0).status == 404:
            raise Failure(
                f"could not make a folder (HTTP {status}); check that the one above it exists, "
                "and that this user may write there"
            )

    def read(self, path: str, limit: int) -> bytes | None:
        answer = self._request("GET", path, (200, 404), limit=limit)
        if answer.status == 404:
            return None
        if answer.headers.get("content-type", "").startswith("text/html"):
            raise _not_webdav("a web page came")
        return answer.body

    def write(self, path: str, content: bytes) -> None:
        self._request("PUT", path, (200, 201, 204), content, {"content-type": "application/octet-stream"})

    def rename(self, source: str, target: str) -> None:
        headers = {"destination": self._url_of(target), "overwrite": "T"}
        self._request("MOVE", source, (201, 204), headers=headers)

    def remove(self, path: str) -> None:
        self._request("DELETE", path, (200, 204, 404))

    def sync_folder(self, folder: str) -> None:
        """WebDAV has no request for it."""

    def _propfind(self, folder: str, depth: int) -> Answer:
        headers = {"depth": str(depth), "content-type": "application/xml"}
        return self._request("PROPFIND", f"{folder}/", (207, 404), _LISTING, headers)

    def _url_of(self, path: str) -> str:
        return self._address.origin + quote(f"{self._address.path}/{path.lstrip('/')}")

    def _request(
        self,
        method: str,
        path: str,
        expected: Container[int],
        body: bytes = b"",
        headers: dict[str, str] | None = None,
        limit: int = _MAX_LISTING,
    ) -> Answer:
        address, access, headers = self._address, self._access, headers or {}
        if self._http is None:
            self._http = HttpClient(address.origin, access.get("proxy"), self._options, access.get("ca"))
        if address.user:
            # urllib3 long knew only Latin-1 for this.
            login = f"{address.user}:{password_for(access)}".encode()
            headers["authorization"] = f"Basic {base64.b64encode(login).decode()}"
        answer = self._http.send(method, self._url_of(path), headers, body, limit)
        if answer.status not in expected:
            raise _refusal(method, answer)
        return answer


def _paths_in(listing: bytes) -> set[str]:
    if b"<!ENTITY" in listing:
        raise _not_webdav("its listing defines entities")
    try:
        links = ElementTree.fromstring(listing).iterfind("{DAV:}response/{DAV:}href")
        paths = {unquote(urlsplit((link.text or "").strip()).path).rstrip("/") for link in links}
    except (ElementTree.ParseError, LookupError, ValueError):
        paths = set()
    if not paths:
        raise _not_webdav("no whole listing came")
    return paths


def _refusal(method: str, answer: Answer) -> Failure:
    status, cause = answer.status, f"HTTP {answer.status} to {method}"
    if status == 401:
        if "basic" not in answer.headers.get("www-authenticate", "basic").lower():
            return Failure(f"wants a kind of login that ramet lacks ({cause}); let it take Basic")
        return Failure(f"refused the login ({cause}); check the user and the password, and {ADD_AGAIN}")
    if status == 403:
        return Failure(f"refused access ({cause}); this user must be allowed to read, write and delete there")
    if 300 <= status < 400:
        target = printable(answer.headers.get("location", "").partition("?")[0].rpartition("@")[2])
        return Failure(f"redirects to {target!r} ({cause}), which is never followed; give the final URL")
    if status in (*_GONE, _LOCKED) and method in ("PUT", "MOVE", "MKCOL", "DELETE"):
        return Failure(f"refused a write ({cause}); check that it is not read-only", may_pass=True)
    if general := explain_status(status, cause):
        return Failure(general, may_pass=status in PASSING_STATUSES)
    return _not_webdav(cause)


def _not_webdav(cause: str) -> Failure:
    return Failure(
        f"did not answer as WebDAV does ({cause}); check the URL, and whether the network wants a login"
    )
