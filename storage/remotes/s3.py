"""A remote in an S3 bucket."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import Any

import obstore
from obstore.exceptions import BaseError, PermissionDeniedError, UnauthenticatedError
from obstore.store import S3Store

from ramet.storage.errors import DamagedError
from ramet.storage.remotes.backend import MAX_OBJECT_SIZE, RemoteError
from ramet.storage.remotes.location import Access, Credentials, credentials_for

_RETRIES: Any = {
    "max_retries": 6,
    "retry_timeout": timedelta(minutes=2),
    "backoff": {"init_backoff": timedelta(seconds=0.1), "max_backoff": timedelta(seconds=10), "base": 3},
}


class S3Backend:
    parallelism = 8
    poll_interval = 300.0
    retry_interval = 300.0

    def __init__(self, bucket: str, prefix: str, access: Access) -> None:
        self._bucket = bucket
        self._prefix = prefix
        self._access = access
        self._store: S3Store | None = None

    def create(self) -> None:
        """A bucket has no folders to make."""

    def list(self, folder: str) -> list[str]:
        with self._connected() as store:
            return [each["path"] for page in obstore.list(store, folder, chunk_size=1000) for each in page]

    def get(self, name: str) -> bytes | None:
        with self._connected() as store:
            try:
                result = obstore.get(store, name)
            except FileNotFoundError:
                return None
            if result.meta["size"] > MAX_OBJECT_SIZE:
                raise DamagedError("it is larger than any that ramet writes")
            return bytes(result.bytes())

    def put(self, objects: Mapping[str, bytes]) -> None:
        with self._connected() as store:
            for name, data in objects.items():
                obstore.put(store, name, data, use_multipart=False)

    def delete(self, names: Sequence[str]) -> None:
        with self._connected() as store:
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    obstore.delete(store, name)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[S3Store]:
        try:
            self._store = store = self._store or self._connect()
            yield store
        except (BaseError, OSError, ValueError) as error:
            self._store = None  # The credentials file may have been renewed by the next try.
            raise RemoteError(f"s3://{self._bucket}/{self._prefix} {_explain(error)}") from None

    def _connect(self) -> S3Store:
        config: Any = {"region": self._access.get("region", "us-east-1"), "disable_bulk_delete": True}
        if endpoint := self._access.get("endpoint"):
            if not re.fullmatch(r"https?://[\w.:\[\]-]+(/[\w./~%-]*)?", endpoint, re.ASCII):
                raise RemoteError(f"{endpoint!r} is not an endpoint; write it as https://HOST[:PORT]")
            config["endpoint"] = endpoint.rstrip("/")
        return S3Store(
            self._bucket,
            prefix=self._prefix or None,
            config=config,
            # A slow link may need minutes for one object, so only silence counts as a timeout.
            client_options={"allow_http": True, "timeout": "1h", "read_timeout": "5m"},
            retry_config=_RETRIES,
            credential_provider=partial(_provide, credentials_for(self._access)),
        )


def _provide(credentials: Credentials) -> Any:
    key, secret, token = credentials
    return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": None}


def _explain(error: Exception) -> str:
    text = str(error).partition("\n\nDebug source")[0]
    code = re.search(r"<Code>(\w+)</Code>", text)
    cause = code[1] if code else " ".join(text.split())[:300]
    if isinstance(error, PermissionDeniedError | UnauthenticatedError) or "403 Forbidden" in text:
        return f"refused access ({cause}); check the credentials and what they allow"
    if cause == "NoSuchBucket":
        return "is in a bucket that does not exist; create it, or check the name"
    return f"cannot be used ({cause}); check the network, the endpoint and the region"
