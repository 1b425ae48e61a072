"""Real servers on loopback. Each has `new_place()`, which gives a URL, and the `access` to use it."""

import base64
import contextlib
import getpass
import hashlib
import itertools
import json
import os
import shutil
import socket
import subprocess
import threading

import pytest

from ramet.storage.remotes.backend import RemoteError
from ramet.storage.remotes.s3.bucket import S3Backend
from tests.e2e.harness import eventually

USER, PASSWORD = "me@example.com", "pass wörd:1%"
_numbers = itertools.count()


def program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return found or pytest.skip(f"{name} is not installed")


def reserve_port(stack):
    """Bound and not listening: a server may listen there, and the kernel gives the port to nobody else."""
    reservation = stack.enter_context(socket.socket())
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", 0))
    return reservation.getsockname()[1]


def new_key(path, kind="ed25519", passphrase=""):
    """Returns the public key, as `type base64`."""
    subprocess.run(
        [program("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-C", "", "-f", path], check=True
    )
    return path.with_suffix(".pub").read_text().strip()


def fingerprint(public_key):
    digest = hashlib.sha256(base64.b64decode(public_key.split()[1])).digest()
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def new_certificate(folder):
    files = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    names = "-addext", "subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), *names, "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, check=True, capture_output=True)
    return files


def command_line_for(access):
    """The options and the variables that give `access` to the `ramet` command."""
    names = {
        "key": "AWS_ACCESS_KEY_ID",
        "secret": "AWS_SECRET_ACCESS_KEY",
        "password": "RAMET_REMOTE_PASSWORD",
    }
    options = [f"--{name.replace('_', '-')}={value}" for name, value in access.items() if name not in names]
    return options, {names[name]: value for name, value in access.items() if name in names}


class Server(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.files, self.log = folder, folder / "files", folder / "log"
        self.files.mkdir()
        self.port = reserve_port(self)

    def new_place(self):
        name = f"some folder é {next(_numbers)}"
        self.latest = self.files / name
        return f"{self.base}/{name}"

    def launch(self, *command):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder)}
        with self.log.open("w") as log:
            process = subprocess.Popen(
                list(map(str, command)), stdout=log, stderr=log, cwd=self.folder, env=environment
            )
        self.callback(process.wait)
        self.callback(process.kill)

        def listens():
            if process.poll() is not None:
                raise RuntimeError(self.log.read_text())
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        eventually(listens)


class OpenSsh(Server):
    def __init__(self, folder, *settings, sftp_options=""):
        sshd = program("sshd")
        super().__init__(folder)
        self.host_keys = {kind: new_key(folder / kind, kind) for kind in ("ed25519", "ecdsa")}
        self.authorized = folder / "authorized"
        self.authorized.write_text(new_key(folder / "user") + "\n")
        self.name = f"[127.0.0.1]:{self.port}"
        (folder / "known").write_text(f"{self.name} {self.host_keys['ed25519']}\n")
        self.access = {"identity": str(folder / "user"), "known_hosts": str(folder / "known")}
        self.origin = f"sftp://{getpass.getuser()}@127.0.0.1:{self.port}"
        self.base = f"{self.origin}{self.files}"
        lines = [
            *settings,
            f"ListenAddress 127.0.0.1:{self.port}",
            *(f"HostKey {folder / kind}" for kind in self.host_keys),
            f"AuthorizedKeysFile {self.authorized}",
            f"Subsystem sftp internal-sftp -d {self.files} {sftp_options}",
            "ForceCommand internal-sftp -d " + f"{self.files} {sftp_options}",
            "PidFile none\nStrictModes no\nPasswordAuthentication no\nKbdInteractiveAuthentication no",
            "DisableForwarding yes\nPermitUserRC no\nLogLevel VERBOSE\n",
        ]
        (folder / "config").write_text("\n".join(lines))
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)  # Run by root, it does not start without this.
        self.launch(sshd, "-D", "-e", "-f", folder / "config")


class RcloneSftp(Server):
    """It takes a password, which OpenSSH does only for an account of the system. It has no fsync."""

    def __init__(self, folder):
        rclone = program("rclone")
        super().__init__(folder)
        self.access = {"password": PASSWORD, "host_key": fingerprint(new_key(folder / "host"))}
        self.base = f"sftp://{USER}@127.0.0.1:{self.port}"
        login = "--user", USER, "--pass", PASSWORD, "--authorized-keys", "", "--key", folder / "host"
        self.launch(rclone, "serve", "sftp", self.files, "--addr", f"127.0.0.1:{self.port}", *login)


class RcloneWebdav(Server):
    def __init__(self, folder):
        rclone = program("rclone")
        super().__init__(folder)
        certificate, key = new_certificate(folder)
        self.access = {"password": PASSWORD, "ca": str(certificate)}
        self.base = f"https://{USER}@127.0.0.1:{self.port}"
        login = "--user", USER, "--pass", PASSWORD, "--cert", certificate, "--key", key
        self.launch(rclone, "serve", "webdav", self.files, "--addr", f"127.0.0.1:{self.port}", *login)


class Wsgidav(Server):
    """In a thread. `intercept(environ, start_response)` may answer in its place."""

    def __init__(self, folder):
        from cheroot import wsgi
        from wsgidav.wsgidav_app import WsgiDAVApp

        super().__init__(folder)
        self.access, self.base = {"password": PASSWORD}, f"http://{USER}@127.0.0.1:{self.port}/dav"
        self.app = WsgiDAVApp(
            {
                "provider_mapping": {"/dav": str(self.files)},
                "simple_dc": {"user_mapping": {"*": {USER: {"password": PASSWORD}}}},
                "http_authenticator": {"accept_digest": False, "default_to_digest": False},
                "logging": {"enable": False},
                "verbose": 0,
            }
        )
        self.intercept = None
        server = wsgi.Server(("127.0.0.1", self.port), self._answer, request_queue_size=64)
        server.expiration_interval = 0.02
        server.prepare()
        threading.Thread(target=server.serve, daemon=True).start()
        self.callback(server.stop)

    def _answer(self, environ, start_response):
        answer = self.intercept and self.intercept(environ, start_response)
        return self.app(environ, start_response) if answer is None else answer


class Seaweed(Server):
    """An S3 server that checks signatures."""

    def __init__(self, folder):
        weed = program("weed")
        super().__init__(folder)
        self.access = {
            "endpoint": f"http://127.0.0.1:{self.port}",
            "key": "test-key",
            "secret": "test-secret",
        }
        keys = {"accessKey": "test-key", "secretKey": "test-secret"}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = [f"{part}.port{end}" for part in ("master", "volume", "filer") for end in ("", ".grpc")]
        self.launch(
            *(weed, "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *(f"-{name}={reserve_port(self)}" for name in (*ports, "s3.port.grpc")),
            *("-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=32", "-dir=files"),
            *("-s3", f"-s3.port={self.port}", "-s3.port.iceberg=0", "-s3.config=s3.json"),
            *("-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock", "-volume.minFreeSpace=0"),
        )
        bucket = S3Backend("bucket", "", self.access, [])

        def takes_writes():
            """It listens some seconds before it has a volume."""
            with contextlib.suppress(RemoteError):
                bucket._request("PUT", "")
            with contextlib.suppress(RemoteError):
                bucket.put({"members/first": b"content"})
                return True

        eventually(takes_writes)

    def new_place(self):
        return f"s3://bucket/some prefix/é{next(_numbers)}"


def _fixture(kind, name):
    @pytest.fixture(scope="session", name=name)
    def running(tmp_path_factory):
        with kind(tmp_path_factory.mktemp(name)) as server:
            yield server

    return running


openssh = _fixture(OpenSsh, "openssh")
rclone_sftp = _fixture(RcloneSftp, "rclone_sftp")
rclone_webdav = _fixture(RcloneWebdav, "rclone_webdav")
wsgidav = _fixture(Wsgidav, "wsgidav")
seaweed = _fixture(Seaweed, "seaweed")
