"""Which module holds which control method. Each has `METHODS`, and is imported on first use."""

import importlib

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method

# A key is a whole name, or what comes before the first dot: "photos" covers "photos.list".
MODULES = {
    "status": "host.methods.spaces",
    "subscribe": "host.methods.spaces",
    "create": "host.methods.spaces",
    "wait": "host.methods.wait",
    "leave": "host.methods.spaces",
    "pause": "host.methods.spaces",
    "resume": "host.methods.spaces",
    "move": "host.methods.move",
    "stop": "host.methods.spaces",
    "doctor": "host.methods.doctor",
    "compact": "host.methods.doctor",
    "ops": "host.methods.ops",
    "confirm": "notes.methods",
    "ignore": "notes.device_methods",
    "local": "notes.device_methods",
    "history": "notes.history.methods",
    "restore": "notes.history.methods",
    "review": "notes.review.methods",
    "held": "notes.review.held",
    "purge": "notes.history.methods",
    "outline": "notes.outline.methods",
    "invite": "peers.methods",
    "pair": "peers.methods",
    "internet": "host.methods.internet",
    "device": "host.methods.members",
    "phrase": "host.methods.members",
    "phrase_for_all": "host.methods.members",
    "remote": "remotes.methods",
    "remote.invite": "remotes.inviting",
    "remote.cancel_invitations": "remotes.inviting",
    "remote.join": "remotes.joining",
    "recover": "remotes.joining",
    "photos": "photos.methods",
    "phone": "phones.methods",
    "hook": "events.methods",
    "notifications": "events.methods",
    "door": "phones.methods",
    "logs": "logs.methods",
}


def find_method(name: str) -> Method:
    module = MODULES.get(name) or MODULES.get(name.partition(".")[0])
    methods: dict[str, Method] = importlib.import_module(f"ramet.daemon.{module}").METHODS if module else {}
    if name not in methods:
        raise RametError(
            f"the daemon has no method {name[:80]!r}; if ramet was upgraded, `ramet stop` and start it again"
        )
    return methods[name]
