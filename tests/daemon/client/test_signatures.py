"""The client's signatures agree with the daemon's, and a type checker understands them."""

import importlib
import inspect
import os
import re
import subprocess
import sys
import types
import typing
from collections.abc import Sequence

import pytest

from ramet.daemon.client import Client
from ramet.daemon.host.methods.table import MODULES
from tests.daemon.client.declared import METHODS, event_and_result_of, hints_of

SERVED = {
    name: method
    for module in MODULES.values()
    for name, method in importlib.import_module(f"ramet.daemon.{module}").METHODS.items()
}


def keywords_of(function):
    every = inspect.signature(function).parameters.values()
    return {each.name: each for each in every if each.kind is each.KEYWORD_ONLY}


def sent_as(hint):
    """The plain types that a value of this type may have on the socket."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return frozenset().union(*map(sent_as, parts))
    if origin in (list, Sequence):
        return frozenset([(list, sent_as(parts[0]))])
    return frozenset(
        [str if origin is os.PathLike else dict if typing.is_typeddict(hint) else origin or hint]
    )


def test_the_client_has_exactly_the_daemons_methods():
    assert METHODS.keys() == SERVED.keys()


@pytest.mark.parametrize("name", SERVED)
def test_a_method_has_the_daemons_arguments_types_and_defaults(name):
    ours, theirs, hints = keywords_of(METHODS[name]), keywords_of(SERVED[name]), hints_of(name)
    event, _ = event_and_result_of(name)
    has_events = theirs.pop("emit", None) is not None
    assert (event is not None) == hasattr(METHODS[name], "events") == has_events
    if has_events:
        del ours["on_event"]
        assert typing.get_args(typing.get_args(hints["on_event"])[0])[0] == [event]
    assert {key: each.default for key, each in ours.items()} == {
        key: each.default for key, each in theirs.items()
    }
    annotated = types.SimpleNamespace(__annotations__={key: each.annotation for key, each in theirs.items()})
    for key, hint in typing.get_type_hints(annotated, inspect.unwrap(SERVED[name]).__globals__).items():
        assert sent_as(hints[key]) == sent_as(hint), key


def test_misuse_fails_before_anything_is_sent(tmp_path):
    client = Client(tmp_path)
    assert not hasattr(client.photos, "lisst")
    with pytest.raises(TypeError, match="positional"):
        client.history("note.md")
    with pytest.raises(TypeError, match="on_event"):
        client.subscribe.events(on_event=print)


def test_status_loads_no_types_and_no_other_subjects_methods():
    program = "import sys, ramet.daemon.cli.spaces.status; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert [name for name in loaded if re.search(r"shapes|client\.methods\.|^trio", name)] == [
        "ramet.daemon.client.methods.top_level"
    ]
    unused = (
        r"ramet\.(storage|protocol|crdt\.[af]|daemon\.(engine|host|notes|peers))|(json|shlex|subprocess)$"
    )
    assert [name for name in loaded if re.match(unused, name)] == []


RIGHT = """
from pathlib import Path
from typing import assert_type

from ramet.daemon.client import AsyncClient, Client
from ramet.daemon.control.shapes.photos import Item

client = Client("/some/home")
client.create(kind="notes", name="notes", options={"path": Path("notes")})
assert_type(client.history(path=Path("a.md"))["versions"][0]["time"], float)
assert_type(client.photos.list(limit=5)["items"], list[Item])
assert_type(client.photos.albums()[0]["count"], int)
assert_type(client.review()[0]["id"], str)
client.review.dismiss(ids=None)
client.photos.album.add(album="Rome", ids=["1f"])
client.photos.import_(paths=[Path("a"), "b"], on_event=lambda progress: print(progress["what"]))
client.outline.apply(page="A", changes=[{"do": "create", "text": "x"}, {"do": "trash", "id": "1"}])
for page in client.outline.subscribe.events(page="A"):
    if "deleted" not in page:
        assert_type(page["blocks"][0]["depth"], int)

async def main() -> None:
    client = AsyncClient(Path("home"))
    assert_type((await client.purge(path="a.md"))["token"], str)
    assert_type((await client.photos.group.create(album="Rome"))["added"], int)
    assert_type((await client.remote.sync())["problems"], list[str])
    async with client.subscribe.events() as statuses:
        async for status in statuses:
            assert_type(status["device"], str)
"""

WRONG = [
    "Client(7)",
    "Client().history()",
    'Client().history(path="a.md", limit="5")',
    'Client().photos.list()["itms"]',
    "Client().photos.lisst()",
    'Client().photos.trash(ids="1f")',
    'Client().review(spaec="notes")',
    'Client().create(kind="notes", name="notes", options={"pth": "a"})',
    'Client().outline.apply(page="A", changes=[{"do": "edit", "id": "1"}])',
    'next(Client().subscribe.events())["spaecs"]',
    'Client().remote.sync(on_event=lambda progress: progress["wat"])',
    "Client().status.events()",
    'AsyncClient().photos.list()["items"]',
]


def test_mypy_accepts_a_right_program_and_finds_each_mistake_in_a_wrong_one(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "right.py").write_text(RIGHT)
    (tmp_path / "wrong.py").write_text(
        "\n".join(["from ramet.daemon.client import AsyncClient, Client", *WRONG])
    )
    command = [sys.executable, "-m", "mypy", "--strict", "right.py", "wrong.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    faulty = set(re.findall(r"^(\S+):(\d+): error", report, re.MULTILINE))
    assert faulty == {("wrong.py", str(line)) for line in range(2, len(WRONG) + 2)}, report
