"""HTTP requests for S3 and WebDAV, on urllib3. No redirect is followed."""

import io
import re
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import unquote

import urllib3

from ramet.storage.remotes import connections
from ramet.storage.remotes.backend import RemoteError
from ramet.storage.remotes.connections import ADD_AGAIN, BLOCK, Failure, SocketOptions, printable

CONNECTIONS = 8
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


class Answer(NamedTuple):
    status: int
    headers: urllib3.HTTPHeaderDict
    body: bytes


class HttpClient:
    """Keeps connections to one endpoint. A request that gets no whole answer raises `Failure`."""

    def __init__(
        self, endpoint: str, proxy: str | None, options: SocketOptions, ca_file: str | None = None
    ) -> None:
        """`ca_file` holds the certificates to trust in place of the system's."""
        self._endpoint = endpoint
        self._pool = _pool(proxy, socket_options=options, ca_certs=ca_file)

    def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes, limit: int) -> Answer:
        """The answer's body is cut one byte over `limit`."""
        try:
            return self._send(method, url, dict(headers), body, limit)
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            is_final = _is_stall(error) or isinstance(error, ValueError | urllib3.exceptions.SSLError)
            raise Failure(_explain(error, self._endpoint), may_pass=not is_final) from None

    def _send(self, method: str, url: str, headers: dict[str, str], body: bytes, limit: int) -> Answer:
        stream = None
        if body or method == "PUT":
            # As a file it goes block by block, and the timeout starts anew with each.
            stream, headers["content-length"] = io.BytesIO(body), str(len(body))
        response = self._pool.urlopen(
            method,
            url,
            body=stream,
            headers=headers,
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
        try:
            content = response.read(limit + 1)
            if len(content) <= limit:
                content += response.read(1)  # This raises if the connection ended early.
            return Answer(response.status, response.headers, content)
        finally:
            response.close()  # A connection that was read to the end is back in the pool already.
            response.release_conn()


def explain_status(status: int, cause: str) -> str | None:
    """For the refusals that mean the same in any protocol."""
    if status == 407:
        return f"is behind a proxy that wants a password ({cause}); put it in the proxy's URL"
    if status == 413:
        return f"refused an object for its size ({cause}); let the server or its proxy take 48 MiB"
    if status == 507:
        return f"is full ({cause}); make room, or raise its quota"
    if status in PASSING_STATUSES:
        return f"has trouble at the provider's end ({cause}); try again later"
    return None


def _pool(proxy: str | None, **options: Any) -> urllib3.PoolManager:
    options |= {"maxsize": CONNECTIONS, "retries": False, "blocksize": BLOCK}
    options["timeout"] = connections.STALL_SECONDS
    if proxy is None:
        return urllib3.PoolManager(**options)
    if not (match := re.fullmatch(r"(https?://)(?:(.*)@)?([\w.-]+|\[[\w:]+\])(:[0-9]{1,5})?/?", proxy)):
        raise RemoteError("the proxy's variable is not like http://HOST:PORT; correct it, or unset it")
    scheme, login, host, port = match.groups("")
    try:
        headers = urllib3.make_headers(proxy_basic_auth=unquote(login))
        return urllib3.ProxyManager(scheme + host + port, proxy_headers=headers, **options)
    except ValueError:
        raise RemoteError(f"the proxy {host}{port} has a bad port or login; correct its variable") from None


def _is_stall(error: BaseException) -> bool:
    return any(isinstance(each, TimeoutError) for each in _chain(error))


def _explain(error: BaseException, endpoint: str) -> str:
    root = _chain(error)[-1]
    if isinstance(root, ssl.SSLCertVerificationError):
        return (
            f"has a certificate that is not trusted ({root.verify_message}); check the endpoint and this "
            "device's clock, or name the certificate's issuer with --ca FILE"
        )
    cause = printable(root)
    if isinstance(error, urllib3.exceptions.ProxyError):
        return f"cannot be reached through its proxy ({cause}); check that, or {ADD_AGAIN} without it"
    if isinstance(root, ssl.SSLError):
        return f"did not agree on TLS ({root.reason}); check whether {endpoint} should start with http://"
    if _is_stall(error):
        return f"stopped answering at {endpoint}; check the network"
    return f"cannot be reached at {endpoint} ({cause}); check the network and the endpoint"


def _chain(error: BaseException) -> list[BaseException]:
    """The error, then what led to it."""
    chain = [error]
    while (inner := chain[-1].__cause__ or chain[-1].__context__) and inner not in chain:
        chain.append(inner)
    return chain
