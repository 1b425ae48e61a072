"""What only Linux has stays in daemon/platform, which needs no other part of the daemon."""

import ast
import re
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[3]
PLATFORM = PROJECT / "daemon/platform"
SYSTEM_MODULES = {"ctypes", "fcntl", "inotify_simple", "resource", "select", "termios"}
SYSTEM_PATH = re.compile(r"/(proc|sys|run|etc/systemd|var/lib/systemd)(/|$)")
# The constants that every POSIX system has. Any other counts as particular to one system.
PORTABLE_CONSTANTS = {
    "os": "[FRWX]_OK|SEEK_(SET|CUR|END)|O_(RDONLY|WRONLY|RDWR|APPEND|CREAT|EXCL|TRUNC|CLOEXEC)"
    "|O_(DIRECTORY|NOCTTY|NOFOLLOW|NONBLOCK)",
    "socket": "AF_(INET6?|UNIX)|SOCK_(STREAM|DGRAM)|SOL_SOCKET|SO_(REUSEADDR|KEEPALIVE|LINGER|RCVBUF|SNDBUF)"
    "|IPPROTO_TCP|TCP_NODELAY|SHUT_(RD|WR|RDWR)|MSG_PEEK",
    "time": "CLOCK_(MONOTONIC|REALTIME)",
}
LINUX_FUNCTIONS = re.compile(
    r"\w+xattr|memfd_create|eventfd\w*|timerfd_\w+|pidfd_\w+|sched_\w+|posix_f\w+|pipe2|getrandom"
    r"|copy_file_range|sendfile|splice|unshare|setns"
)


def imports_of(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return []


def is_particular(module, name):
    if module in PORTABLE_CONSTANTS and name.isupper():
        return not re.fullmatch(PORTABLE_CONSTANTS[module], name)
    return module in SYSTEM_MODULES or (module == "os" and bool(LINUX_FUNCTIONS.fullmatch(name)))


def particular_uses(source):
    for node in ast.walk(ast.parse(source)):
        yield from (name for name in imports_of(node) if is_particular(*name.partition(".")[::2]))
        if isinstance(node, ast.Attribute):
            module = ast.unparse(node.value).removeprefix("trio.")
            if module in PORTABLE_CONSTANTS and is_particular(module, node.attr):
                yield f"{module}.{node.attr}"
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | bytes):
            text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
            if SYSTEM_PATH.match(text):
                yield text


def test_nothing_outside_it_uses_what_only_linux_has():
    files = [
        path for top in ("crdt", "storage", "protocol", "daemon") for path in (PROJECT / top).rglob("*.py")
    ]
    outside = [path for path in files if PLATFORM not in path.parents]
    assert outside and [(path, use) for path in outside for use in particular_uses(path.read_text())] == []


def test_it_imports_no_other_part():
    nodes = [node for path in PLATFORM.rglob("*.py") for node in ast.walk(ast.parse(path.read_text()))]
    own = {name for node in nodes for name in imports_of(node) if name.startswith("ramet.")}
    assert {name for name in own if not name.startswith("ramet.daemon.platform.")} == {
        "ramet.crdt.errors.RametError"
    }


@pytest.mark.parametrize(
    "source",
    [
        "import ctypes",
        "from fcntl import flock",
        "from os import O_PATH",
        "os.memfd_create('x')",
        "trio.socket.AF_NETLINK",
        "time.CLOCK_BOOTTIME",
        "f'/proc/self/fd/{fd}'",
        "b'/proc/self/fd/%d'",
    ],
)
def test_the_check_sees_each_kind_of_use(source):
    assert list(particular_uses(source))
