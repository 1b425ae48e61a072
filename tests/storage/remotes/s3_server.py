"""A real S3 server on loopback, in a thread, that can be told to fail."""

import contextlib
import itertools
import logging
import threading

import pytest

_bucket_numbers = itertools.count()


class S3Server:
    def __init__(self):
        pytest.importorskip("moto", reason="the S3 server comes from the test extra")
        from moto.server import create_backend_app
        from werkzeug.serving import make_server

        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._app = create_backend_app("s3")
        self.failures = []
        """Each of these (status, code) answers one request."""
        self.requests = []
        self._server = make_server("127.0.0.1", 0, self._answer, threaded=True)
        self.endpoint = f"http://127.0.0.1:{self._server.server_port}"
        self.access = {"endpoint": self.endpoint, "key": "test-key", "secret": "test-secret"}
        self.environment = {
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": "test-key",
            "AWS_SECRET_ACCESS_KEY": "test-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @property
    def objects(self):
        """The server's own store, for filling it quickly."""
        from moto.core import DEFAULT_ACCOUNT_ID
        from moto.s3.models import s3_backends

        return s3_backends[DEFAULT_ACCOUNT_ID]["aws"]

    def new_bucket(self):
        name = f"bucket-{next(_bucket_numbers)}"
        self.objects.create_bucket(name, "us-east-1")
        return name

    def new_place(self):
        return f"s3://{self.new_bucket()}/some prefix/é"

    @contextlib.contextmanager
    def running(self):
        thread = threading.Thread(target=self._server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield self
        finally:
            self._server.shutdown()
            thread.join()

    def _answer(self, environ, start_response):
        self.requests.append((environ["REQUEST_METHOD"], environ.get("HTTP_AUTHORIZATION", "")))
        if not self.failures:
            return self._app(environ, start_response)
        status, code = self.failures.pop()
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        start_response(status, [("Content-Type", "application/xml")])
        return [f"<Error><Code>{code}</Code></Error>".encode()]


@pytest.fixture(scope="module")
def s3():
    with S3Server().running() as server:
        yield server
