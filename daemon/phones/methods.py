"""Control methods: `phone.*` for the user, and `door.*` for the door's process."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from ramet.crdt.errors import RametError
from ramet.daemon.control.method import Method
from ramet.daemon.control.shapes import phones as shapes
from ramet.daemon.engine.spaces import Spaces
from ramet.daemon.phones.door_settings import DoorOptions
from ramet.daemon.phones.phones import KINDS, Phones
from ramet.daemon.phones.registry import Phone
from ramet.daemon.phones.visit import MAX_DEPTH, Visit, check_path

OpenPhones = Callable[[], Phones]


async def add(
    spaces: Spaces,
    open_phones: OpenPhones,
    *,
    name: str,
    space: str | None = None,
    listen: str | None = None,
    host: str | None = None,
    certificate: str | None = None,
    key: str | None = None,
    plain: bool = False,
) -> shapes.AddedPhone:
    fitting = [each for each in spaces.values() if each.kind_name in KINDS]
    found = fitting[0] if space is None and len(fitting) == 1 else spaces.find(space)
    return await open_phones().add(found, name, DoorOptions(listen, host, certificate, key, plain))


async def list_phones(spaces: Spaces, open_phones: OpenPhones, *, space: str | None = None) -> shapes.Phones:
    phones = open_phones()
    return {"phones": list(map(phones.describe, _of(spaces, phones, space)))}


async def remove(
    spaces: Spaces, open_phones: OpenPhones, *, name: str, space: str | None = None
) -> shapes.Phone:
    phones = open_phones()
    found = [each for each in _of(spaces, phones, space) if each.name == name]
    if not found:
        raise RametError(f"there is no phone named {name[:80]!r}; `ramet phone list` shows them")
    if len(found) > 1:
        raise RametError(f"say which space: {', '.join(spaces[each.space].name for each in found)}")
    described = phones.describe(found[0])
    await phones.remove(found[0])
    return described


def _of(spaces: Spaces, phones: Phones, space: str | None) -> list[Phone]:
    ids = {each.id for each in spaces.chosen(space)}
    return [each for each in phones.all() if each.space in ids]


async def _enter(phones: Phones, phone: str, path: bytes, writes: bool = False) -> tuple[Visit, bytes]:
    check_path(path)
    await phones.visit(phone).ready()
    visit = phones.visit(phone, writes)  # It may have been removed meanwhile.
    return visit, visit.resolve(path)


async def list_items(
    open_phones: OpenPhones,
    *,
    phone: str,
    path: bytes,
    depth: int = 0,
    looks: bool = False,
    relists: bool = False,
) -> list[shapes.DoorItem]:
    """`relists` is for an app that lists a folder several times in one run, and must find it alike."""
    visit, path = await _enter(open_phones(), phone, path)
    return visit.items(path, min(depth, MAX_DEPTH), looks, relists)


async def read(
    open_phones: OpenPhones, *, phone: str, path: bytes, etag: str, offset: int, completes: bool = False
) -> bytes:
    visit, path = await _enter(open_phones(), phone, path)
    return await visit.read(path, etag, offset, completes)


async def put(
    open_phones: OpenPhones, *, phone: str, path: bytes, file: str, time: int | None = None
) -> shapes.DoorItem:
    visit, path = await _enter(open_phones(), phone, path, writes=True)
    await visit.put(path, Path(file), time)
    return visit.items(path, 0, looks=False, relists=False)[0]


async def change(
    open_phones: OpenPhones,
    *,
    phone: str,
    do: Literal["make-folder", "delete", "move", "copy", "set-time"],
    path: bytes,
    to: bytes = b"",
    time: int = 0,
) -> None:
    check_path(to)
    visit, path = await _enter(open_phones(), phone, path, writes=True)
    match do:
        case "make-folder":
            await visit.make_folder(path)
        case "delete":
            await visit.delete(path)
        case "move":
            await visit.move(path, visit.resolve(to))
        case "copy":
            await visit.copy(path, visit.resolve(to))
        case "set-time":
            visit.set_time(path, time)


METHODS: dict[str, Method] = {
    "phone.add": add,
    "phone.list": list_phones,
    "phone.remove": remove,
    "door.list": list_items,
    "door.read": read,
    "door.put": put,
    "door.change": change,
}
