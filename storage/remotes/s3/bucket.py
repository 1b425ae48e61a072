"""A remote in an S3 bucket.

botocore signs each request and parses each answer, and urllib3 carries them. No botocore session is made:
one reads the process's variables and ~/.aws, and its client cannot tell a slow upload from a stalled one.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.model import ShapeResolver
from botocore.parsers import ResponseParserError, RestXMLParser
from botocore.utils import percent_encode_sequence

from ramet.storage.errors import DamagedError
from ramet.storage.remotes.backend import MAX_OBJECT_SIZE, Access, RemoteError
from ramet.storage.remotes.connections import Failure, SocketOptions, retrying
from ramet.storage.remotes.http import CONNECTIONS, Answer, HttpClient
from ramet.storage.remotes.s3.access import credentials_for, endpoint_of, region_of
from ramet.storage.remotes.s3.errors import Refusal, not_s3

_MAX_PAGE_SIZE = 16 << 20
_ODD_PART = re.compile(r"(^|/)\.{0,2}/|[\0-\x1f\x7f\ud800-\udfff]")
# The fields of a listing that are used. botocore's whole model of S3 would take megabytes.
_TEXT = {"shape": "Text"}
_LISTING = ShapeResolver(
    {
        "Text": {"type": "string"},
        "Object": {"type": "structure", "members": {"Key": _TEXT}},
        "Objects": {"type": "list", "member": {"shape": "Object"}, "flattened": True},
        "Listing": {
            "type": "structure",
            "members": {
                "Contents": {"shape": "Objects"},
                **dict.fromkeys(("IsTruncated", "KeyCount", "NextContinuationToken"), _TEXT),
            },
        },
    }
).get_shape_by_name("Listing")


class _Client(NamedTuple):
    http: HttpClient
    endpoint: str
    signer: S3SigV4Auth


def _parsed(answer: Answer, shape: Any = None) -> dict[str, Any]:
    """The fields of `shape`, or `Error` for a refusal. Nothing if the body is not S3's XML."""
    response = {"status_code": answer.status, "headers": answer.headers, "body": answer.body}
    try:
        return dict(RestXMLParser().parse(response, shape))
    except (ResponseParserError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
        return {}


class S3Backend:
    """A `Backend` under one prefix of a bucket. It retries passing failures, and explains the others."""

    parallelism = CONNECTIONS
    poll_interval = 300.0
    retry_interval = 300.0

    def __init__(self, bucket: str, prefix: str, access: Access, socket_options: SocketOptions) -> None:
        self._bucket = bucket
        self._prefix = f"{prefix.strip('/')}/".lstrip("/")
        self._url = f"s3://{bucket}/{prefix}"
        self._access = access
        self._client: _Client | None = None
        self._socket_options = socket_options

    def create(self) -> None:
        """A bucket has no folders to make."""

    def list(self, folder: str) -> list[str]:
        query = {"list-type": "2", "prefix": self._key_of(folder) + "/"}
        names = []
        while True:
            page = self._page(query)
            keys = (each.get("Key", "") for each in page.get("Contents", ()))
            names += [key.removeprefix(self._prefix) for key in keys if not key.endswith("/")]
            token = page.get("NextContinuationToken")
            if not token and page.get("IsTruncated") != "true":
                return names
            if not token or token == query.get("continuation-token"):
                raise self._failure(not_s3("a listing broke off"))
            query["continuation-token"] = token

    def get(self, name: str) -> bytes | None:
        answer = self._request("GET", self._path_of(name), MAX_OBJECT_SIZE, may_be_absent=True)
        if answer.status == 404:
            return None
        if len(answer.body) > MAX_OBJECT_SIZE:
            raise DamagedError("it is larger than any that ramet writes")
        self._require_object(answer)
        return answer.body

    def put(self, objects: Mapping[str, bytes]) -> None:
        for name, data in objects.items():
            self._require_object(self._request("PUT", self._path_of(name), body=data))

    def delete(self, names: Sequence[str]) -> None:
        for name in names:
            self._request("DELETE", self._path_of(name), may_be_absent=True)

    def _path_of(self, name: str) -> str:
        return "/" + quote(self._key_of(name))

    def _key_of(self, name: str) -> str:
        if _ODD_PART.search(key := self._prefix + name):
            raise RemoteError(f"{self._url!r} has an empty, dotted or unprintable part; use a plainer prefix")
        return key

    def _page(self, query: Mapping[str, str]) -> dict[str, Any]:
        page = _parsed(self._request("GET", "?" + percent_encode_sequence(query)), _LISTING)
        if page.keys().isdisjoint(_LISTING.members):
            raise self._failure(not_s3("no listing came"))
        return page

    def _require_object(self, answer: Answer) -> None:
        """Check that the answer came from S3, since a captive portal also answers 200."""
        if "etag" not in answer.headers:
            raise self._failure(not_s3("no ETag came"))

    def _request(
        self,
        method: str,
        target: str,
        limit: int = _MAX_PAGE_SIZE,
        body: bytes = b"",
        may_be_absent: bool = False,
    ) -> Answer:
        """A success, or an absence if that is allowed. The answer's body is cut one byte over `limit`."""
        self._client = client = self._client or self._connect()
        url = f"{client.endpoint}/{self._bucket}{target}"

        def attempt() -> Answer:
            request = AWSRequest(method, url, data=body)
            client.signer.add_auth(request)
            answer = client.http.send(method, url, dict(request.headers), body, limit)
            if not 200 <= answer.status < 300:
                refusal = Refusal(answer.status, answer.headers, _parsed(answer).get("Error"))
                if not (may_be_absent and refusal.is_absence):
                    raise Failure(refusal.explain(), refusal.may_pass)
            return answer

        try:
            return retrying(attempt)
        except Failure as failure:
            raise self._failure(str(failure)) from None
        except ValueError as error:  # The signer could not parse the URL.
            raise self._failure(f"cannot be reached at {client.endpoint} ({error}); check it") from None

    def _failure(self, cause: str) -> RemoteError:
        self._client = None  # The credentials file may have been renewed by the next try.
        return RemoteError(f"{self._url} {cause}")

    def _connect(self) -> _Client:
        access = self._access
        endpoint, region = endpoint_of(access), region_of(access)
        signer = S3SigV4Auth(Credentials(*credentials_for(access)), "s3", region)
        http = HttpClient(endpoint, access.get("proxy"), self._socket_options, access.get("ca"))
        return _Client(http, endpoint, signer)
