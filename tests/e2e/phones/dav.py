"""A small WebDAV client, which sends paths exactly as they are given."""

import base64
import http.client
import ssl
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit
from xml.etree import ElementTree

from tests.e2e.harness import PATIENCE


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Stat(NamedTuple):
    size: int | None
    time: int
    etag: str | None


class Phone:
    def __init__(self, added):
        self.added, self.url = added, urlsplit(added["url"])
        self.login = self.basic(added["password"])
        if added["certificate"]:
            tls = ssl.create_default_context(cafile=added["certificate"])
            tls.verify_flags |= ssl.VERIFY_X509_STRICT
            self.connection = http.client.HTTPSConnection(self.url.netloc, context=tls, timeout=PATIENCE)
        else:
            self.connection = http.client.HTTPConnection(self.url.netloc, timeout=PATIENCE)

    def basic(self, password):
        return {
            "Authorization": "Basic " + base64.b64encode(f"{self.added['user']}:{password}".encode()).decode()
        }

    def close(self):
        self.connection.close()

    def target(self, path):
        return self.url.path + quote(path, errors="surrogateescape")

    def send(self, method, target, body=None, headers=()):
        self.connection.request(method, target, body, self.login | dict(headers))
        answer = self.connection.getresponse()
        return Answer(answer.status, answer.headers, answer.read())

    def ask(self, method, path, body=None, to=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        if to is not None:
            headers["Destination"] = f"{self.url.scheme}://{self.url.netloc}{self.target(to)}"
        return self.send(method, self.target(path), body.encode() if isinstance(body, str) else body, headers)

    def do(self, method, path, body=None, **options):
        answer = self.ask(method, path, body, **options)
        assert 200 <= answer.status < 300, answer
        assert answer.status != 207 or method.startswith("PROP"), answer
        return answer

    def get(self, path):
        return self.do("GET", path).body.decode("latin-1")

    def put(self, path, body, **headers):
        return self.do("PUT", path, body, **headers)

    def listing(self, path="", depth="infinity"):
        found = {}
        for each in ElementTree.fromstring(self.do("PROPFIND", path, Depth=depth).body):
            href = unquote(each.findtext("{DAV:}href"), errors="surrogateescape")
            size, time, etag = (
                each.findtext(f".//{{DAV:}}get{name}") for name in ("contentlength", "lastmodified", "etag")
            )
            stat = Stat(size and int(size), int(parsedate_to_datetime(time).timestamp()), etag)
            found[href.removeprefix(self.url.path)] = stat
        return found

    def files(self):
        return {path: stat for path, stat in self.listing().items() if stat.size is not None}

    def stat(self, path):
        (stat,) = self.listing(path, "0").values()
        return stat
