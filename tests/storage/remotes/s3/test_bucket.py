"""The S3 client, against small servers that misbehave."""

import contextlib
import hashlib
import shutil
import socket
import ssl
import subprocess
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from botocore import auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from ramet.daemon.platform.network.sockets import options_to_limit_unsent
from ramet.storage.remotes import connections
from ramet.storage.remotes.backend import RemoteError
from ramet.storage.remotes.location import access_for, check_access, open_backend
from ramet.storage.remotes.s3.access import access_from

KEYS = {"key": "test-key", "secret": "test-secret"}
LISTING = b"<ListBucketResult><Contents><Key>members/a</Key></Contents></ListBucketResult>"


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        """It would print every request."""

    def do_GET(self):
        self.server.requests.append(self)
        self.seen = self.command, self.path, self.headers
        with contextlib.suppress(OSError):
            self.server.answer(self)

    do_PUT = do_DELETE = do_GET

    def reply(self, status=200, body=b"", **headers):
        self.send_response_only(status)
        for name, value in {"content_length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def serve(short_pauses):
    """`serve(answer)` starts a server that calls `answer(handler)`."""
    with contextlib.ExitStack() as stack:

        def start(answer, tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 << 10)
            server.answer, server.requests, server.ended = answer, [], threading.Event()
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            server.endpoint = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,)).start()
            stack.callback(server.shutdown)
            stack.callback(server.ended.set)
            return server

        yield start


def bucket_at(server, url="s3://bucket", **access):
    return open_backend(
        url, {"endpoint": server.endpoint, **KEYS, **access}, limit_unsent=options_to_limit_unsent
    )


def listing(handler):
    handler.reply(body=LISTING)


def test_what_arrives_is_what_was_signed(serve):
    signer = auth.S3SigV4Auth(Credentials("test-key", "test-secret", "to/ken+="), "s3", "eu-west-1")
    signatures = []

    def check(handler):
        body = handler.rfile.read(int(handler.headers["content-length"] or 0))
        headers = {name.lower(): value for name, value in handler.headers.items() if "amz" in name.lower()}
        # Services other than Amazon's refuse checksum headers and chunked bodies.
        assert headers.keys() == {"x-amz-content-sha256", "x-amz-date", "x-amz-security-token"}
        assert headers["x-amz-content-sha256"] == hashlib.sha256(body).hexdigest()
        request = AWSRequest(handler.command, f"http://{handler.headers['host']}{handler.path}", headers)
        request.context["timestamp"] = headers["x-amz-date"]
        theirs = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
        signatures.append(handler.headers["authorization"].endswith(f"Signature={theirs}"))
        handler.reply(body=LISTING, etag="1")

    server = serve(check)
    backend = bucket_at(server, "s3://bucket/a b+c/é~%2f*", token="to/ken+=", region="eu-west-1")
    backend.put({"members/a": b"content"})
    backend.get("members/a"), backend.list("members"), backend.delete(["members/a"])
    assert signatures == [True] * 4
    assert len(set(server.requests)) == 1  # All on one connection.


def test_no_variable_changes_where_a_request_goes_or_what_it_says(serve, monkeypatch, tmp_path):
    meant, other = serve(listing), serve(listing)
    (tmp_path / ".aws").mkdir()
    (tmp_path / ".aws/config").write_text(f"[default]\nendpoint_url = {other.endpoint}\nregion = true\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", other.endpoint)
    monkeypatch.setenv("AWS_DEFAULTS_MODE", "auto")
    monkeypatch.setenv("AWS_PROFILE", "absent")
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, other.endpoint)
    for name in ("AWS_SESSION_TOKEN", "AWS_REGION", "AWS_SKIP_SIGNATURE", "AWS_REQUEST_PAYER"):
        monkeypatch.setenv(name, "true")
    assert bucket_at(meant).list("members") == ["members/a"]
    _, _, headers = meant.requests[0].seen
    assert other.requests == [] and "true" not in str(headers) and "test-key/" in headers["authorization"]


def test_the_proxy_is_the_one_that_the_remote_was_added_with(serve):
    service, proxy = serve(listing), serve(listing)
    variables = {"HTTP_PROXY": proxy.endpoint.replace("//", "//me:pass%21@")}
    assert "proxy" not in access_from({**variables, "no_proxy": "127.0.0.1"}, endpoint=service.endpoint)
    open_backend("s3://bucket", access_from(variables, endpoint=service.endpoint, **KEYS)).list("members")
    _, path, headers = proxy.requests[0].seen
    assert path.startswith(service.endpoint) and headers["proxy-authorization"] == "Basic bWU6cGFzcyE="


def test_a_redirect_is_not_followed(serve):
    other = serve(listing)
    server = serve(lambda handler: handler.reply(307, location=other.endpoint))
    with pytest.raises(RemoteError, match="served elsewhere"):
        bucket_at(server).list("members")
    assert other.requests == []


@pytest.mark.parametrize(
    ("access", "cause"),
    [
        ({"endpoint": "http://127.0.0.1:99999"}, "port is '99999'"),
        ({"endpoint": "http://127.0.0.1:9x"}, "port is '9x'"),
        ({"endpoint": "http://127.0.0.1:0"}, "port is '0'"),
        ({"endpoint": "http://[::1"}, "not an endpoint"),
        ({"endpoint": "http://[:::]"}, "cannot be reached"),
        ({"endpoint": "http://me:test-secret@127.0.0.1"}, "not an endpoint"),
        ({"key": "test-key\r"}, r"access key id holds '\\r'"),
        ({"secret": "test-secret\n"}, r"secret key holds '\\n'"),
        ({"token": "tökén"}, "session token holds"),
        ({"region": "eu-west-1\r"}, "not a region"),
        ({"proxy": "socks5://127.0.0.1:1"}, "proxy's variable"),
        ({"proxy": "http://127.0.0.1:99999"}, "bad port"),
    ],
)
def test_bad_settings_are_named_and_send_nothing(serve, access, cause):
    server = serve(listing)
    with pytest.raises(RemoteError, match=cause) as raised:
        bucket_at(server, **access).list("members")
    assert server.requests == [] and "test-secret" not in str(raised.value)


@pytest.mark.parametrize("prefix", ["a/../b", "a//b", "a\rb", "\udcff"])
def test_a_prefix_that_servers_would_read_otherwise_is_refused(serve, prefix):
    with pytest.raises(RemoteError, match="plainer prefix"):
        bucket_at(serve(listing), f"s3://bucket/{prefix}").list("members")


def test_a_slip_does_not_fall_back_on_a_default():
    with pytest.raises(RemoteError, match="endpoint that was given is empty"):
        access_for("s3://bucket", {}, {"endpoint": ""})
    with pytest.raises(RemoteError, match="'endpoint_url' is not a setting of a bucket"):
        check_access("s3://bucket", {"endpoint_url": "http://127.0.0.1:1"})
    with pytest.raises(RemoteError, match="set both"):
        check_access("s3://bucket", {"key": "test-key"})


@pytest.mark.parametrize(
    ("status", "code", "headers", "advice"),
    [
        (400, "ExpiredToken", {}, "token that has expired.*renew the credentials"),
        (403, "InvalidToken", {}, "refused the session token"),
        (403, "RequestTimeTooSkewed", {}, "too far from this device's.*set this device's clock"),
        (403, "RequestTimeTooSkewed", {"date": formatdate(0)}, "minutes from this device's"),
        (403, "AccessDenied", {"date": formatdate(0)}, "set this device's clock"),
        (403, "AccessDenied", {"date": "never"}, "allowed to list, get, put and delete"),
        (403, "SignatureDoesNotMatch", {}, "check the secret key"),
        (301, "PermanentRedirect", {"x_amz_bucket_region": "eu-west-1"}, "with --region eu-west-1"),
        (400, "AuthorizationHeaderMalformed", {}, "check --region"),
        (404, "NoSuchBucket", {}, "bucket that does not exist"),
        (403, "QuotaExceeded", {}, "is full"),
        (403, "InvalidObjectState", {}, "archive"),
        (503, "SlowDown", {}, "limiting requests"),
        (502, "", {}, "provider's end"),
        (413, "", {}, "for its size"),
        (400, "Novel", {}, r"Novel: Because \[2J\)"),
        (200, "", {}, "did not answer as S3 does"),
    ],
)
def test_each_refusal_has_its_own_advice(serve, status, code, headers, advice):
    body = f"<Error><Code>{code}</Code><Message>Because\x9b[2J</Message></Error>".encode()
    backend = bucket_at(serve(lambda handler: handler.reply(status, body, **headers)))
    for call, argument in ((backend.list, "members"), (backend.get, "a"), (backend.put, {"a": b""})):
        with pytest.raises(RemoteError, match=advice):
            call(argument)


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html><body>Log in</body></html>",
        b"<html><br>",
        b"<Error/>",
        b"<Error>text</Error>",
        b"<Error><Code><A/></Code></Error>",
        b"<Response><Error>text</Error></Response>",
        b"<?xml version='1.0' encoding='none'?><A/>",
        b"<A>" * 5000 + b"</A>" * 5000,
    ],
    ids=lambda body: body[:30],
)
def test_what_is_not_a_listing_is_not_taken_for_an_empty_one(serve, status, body):
    with pytest.raises(RemoteError, match="did not answer as S3 does"):
        bucket_at(serve(lambda handler: handler.reply(status, body))).list("members")


def test_a_service_that_is_not_reached_is_told_apart(serve):
    server = serve(listing)
    with pytest.raises(RemoteError, match="should start with http://"):
        bucket_at(server, endpoint=server.endpoint.replace("http", "https")).list("members")
    with socket.socket() as closed, pytest.raises(RemoteError, match=r"reached at .*Connection refused"):
        closed.bind(("127.0.0.1", 0))
        bucket_at(server, endpoint=f"http://127.0.0.1:{closed.getsockname()[1]}").list("members")


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_a_certificate_must_be_trusted(serve, tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate", tmp_path / "key"
    making = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=s3 -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*making.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    backend = bucket_at(serve(listing, tls))
    with pytest.raises(RemoteError, match=r"not trusted \(self.signed"):
        backend.list("members")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert backend.list("members") == ["members/a"]


def test_an_answer_that_breaks_off_is_not_taken_for_the_whole(serve):
    def cut(handler):
        handler.reply(body=b"half", content_length=8, etag="1")
        handler.close_connection = True

    with pytest.raises(RemoteError, match="cannot be reached"):
        bucket_at(serve(cut)).get("a")
    endless = b"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>"
    with pytest.raises(RemoteError, match="listing broke off"):
        bucket_at(serve(lambda handler: handler.reply(body=endless))).list("members")


def test_a_slow_transfer_finishes_however_long_it_takes(serve, monkeypatch):
    monkeypatch.setattr(connections, "STALL_SECONDS", 1.0)
    block, count = bytes(32 << 10), 75

    def trickle(handler):
        if handler.command == "GET":
            handler.reply(content_length=len(block) * count, etag="1")
        for _ in range(count):
            time.sleep(0.02)
            handler.wfile.write(block) if handler.command == "GET" else handler.rfile.read(len(block))
        if handler.command == "PUT":
            handler.reply(etag="1")

    backend = bucket_at(server := serve(trickle))
    backend.put({"a": block * count})
    assert backend.get("a") == block * count and len(server.requests) == 2


@pytest.mark.parametrize("when", ["sending", "awaiting the answer", "receiving"])
def test_a_transfer_that_stalls_ends(serve, monkeypatch, when):
    monkeypatch.setattr(connections, "STALL_SECONDS", 0.1)

    def stall(handler):
        if when == "receiving":
            handler.reply(body=b"half", content_length=8, etag="1")
        handler.server.ended.wait()

    backend = bucket_at(serve(stall))
    with pytest.raises(RemoteError, match="stopped answering"):
        backend.put({"a": bytes(4 << 20)}) if when == "sending" else backend.get("a")
