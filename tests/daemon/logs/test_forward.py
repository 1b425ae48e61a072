import gzip
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse as Response

from ramet.crdt.errors import RametError
from ramet.daemon.logs import forward
from tests.daemon.logs.devices import bodies_in, request
from tests.daemon.peers.hosts import until


class Scripted(BaseHTTPRequestHandler):
    """Answers from `server.script`, then with 200, but never takes a record that says "poison"."""

    def do_POST(self):
        bodies = bodies_in(gzip.decompress(self.rfile.read(int(self.headers["Content-Length"]))))
        default = (400 if "poison" in bodies else 200, {}, b"")
        status, headers, body = self.server.script.pop(0) if self.server.script else default
        self.server.requests.append((self.path, self.headers))
        if status is None:
            return
        self.server.taken += bodies * (status == 200 and not headers)
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture
def backend(monkeypatch):
    monkeypatch.setattr(forward, "FIRST_RETRY_SECONDS", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.script, server.taken, server.requests = [], [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


async def drain(a, url, **options):
    return (await a.events("forward", url=url, **options))[0]


async def test_each_record_goes_once_across_restarts(a, serve):
    b = await serve("b")
    url = f"http://{b.kind.receiver.address}"
    await a.export(request([{"typed": [1, 2.5, b"x"]}, "two"]))
    assert (await drain(a, url))["forwarded"] == 2
    await a.host.stop()
    await a.host.start()
    await a.export(request(["three"]))
    assert [(await drain(a, url + path))["forwarded"] for path in ("/v1/logs", "/")] == [1, 0]
    assert (await b.events("show", otlp=True))[1] == (await a.events("show", otlp=True))[1]


async def test_throttling_and_broken_connections_are_retried(a, backend):
    backend.script = [(None, {}, b""), (429, {"Retry-After": "1"}, b"")] + [
        (n, {}, b"") for n in (502, 503, 504)
    ]
    await a.export(request("ab"))
    result, remarks = await a.events("forward", url=backend.url, headers={"Authorization": "Bearer x"})
    assert (backend.taken, result["waiting"], len(remarks)) == (["a", "b"], 0, 5)
    assert {(path, headers["Authorization"]) for path, headers in backend.requests} == {
        ("/v1/logs", "Bearer x")
    }


async def test_a_wrong_url_does_not_move_the_cursor(a, backend):
    await a.export(request("ab"))
    page = (200, {"Content-Type": "text/html"}, b"<p>Log in")
    for answer in [(401, {}, b""), (400, {}, b""), (500, {}, b""), (302, {"Location": "/x"}, b""), page]:
        backend.script, backend.requests = [answer], []
        with pytest.raises(RametError, match="check"):
            await drain(a, backend.url)
        assert len(backend.requests) == 1
    with pytest.raises(RametError, match="2 records wait"):
        await drain(a, backend.url, timeout=0)
    assert (await drain(a, backend.url))["forwarded"] == 2


async def test_a_batch_that_is_refused_does_not_hold_up_the_rest(a, backend):
    for body in ("before", "poison", "after"):
        await a.export(request([body]))
    for _ in range(2):
        with pytest.raises(RametError, match="400 Bad Request to 1 record"):
            await drain(a, backend.url)
    assert backend.taken == ["before", "after"]


async def test_a_partial_success_is_counted_and_not_retried(a, backend):
    backend.script = [(200, {}, Response(partial_success={"rejected_log_records": 1}).SerializeToString())]
    await a.export(request("abc"))
    result = await drain(a, backend.url)
    assert (result["forwarded"], result["rejected"], result["waiting"], len(backend.requests)) == (2, 1, 0, 1)


async def test_a_kept_forward_goes_on_after_a_restart_until_it_is_stopped(a, backend):
    await drain(a, backend.url, keep=True, headers={"X-Token": "t"})
    await a.export(request("a"))
    await until(lambda: a.kind.health()["forwards"][0]["forwarded"])
    await a.host.stop()
    await a.host.start()
    await a.export(request("b"))
    await until(lambda: a.kind.health()["forwards"][0]["forwarded"] == 2)
    assert (backend.taken, backend.requests[-1][1]["X-Token"]) == (["a", "b"], "t")
    backend.script = [(401, {}, b"")]
    await a.export(request("c"))
    assert "401" in (await until(a.host.problems))[0]
    assert (await a.call("stop_forward", url=backend.url))["waiting"] == 1
    assert (a.kind.health()["forwards"], a.host.problems()) == ([], [])


async def test_bad_urls_and_headers_are_refused_at_once(a, backend):
    own = f"http://{a.kind.receiver.address}"
    with_password = backend.url.replace("//", "//user:secret@")
    for url in ("", "file:///x", "127.0.0.1:1", "http://[", backend.url + "/a b", with_password, own):
        with pytest.raises(RametError):
            await drain(a, url)
    with pytest.raises(RametError, match="one line"):
        await drain(a, backend.url, headers={"X": "a\r\nY: b"})
