"""The phones of this device, with their doors."""

import contextlib
import shutil
import socket
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.refusal import refusal
from ramet.daemon.control.shapes import phones as shapes
from ramet.daemon.engine.space import Space
from ramet.daemon.engine.spaces import LocalDevice, Spaces
from ramet.daemon.peers.transport.addresses import Address
from ramet.daemon.phones import certificates, door_settings
from ramet.daemon.phones.door_process import DoorProcess
from ramet.daemon.phones.registry import DoorSettings, Phone, Registry, check_phone_name, new_phone
from ramet.daemon.phones.visit import Visit

KINDS = "notes", "photos"
_MAX_PHONES = 100
_PROBLEM = "door"


class Phones:
    """Owns the registry, a process for each door that has a phone, and a visit for each phone.

    A phone goes when its space is left. While its space does not open, it stays and is refused.
    """

    def __init__(self, device: LocalDevice, file: Path, spaces: Spaces, nursery: trio.Nursery) -> None:
        self._device = device
        self._folder = file.parent
        self._spaces = spaces
        self._nursery = nursery
        self._registry = Registry(device, file)
        self._lock = trio.Lock()
        self._doors: dict[int, DoorProcess] = {}
        self._visits: dict[str, tuple[Visit, Space, trio.CancelScope]] = {}
        for phone in self.all():
            self._start_visit(phone)
        for door in self._registry.doors.values():
            self._start_door(door, None)
        nursery.start_soon(self._follow_spaces)

    def all(self) -> list[Phone]:
        return [phone for phone in self._registry.phones if phone.space in self._spaces]

    def visit(self, phone_id: str, writes: bool = False) -> Visit:
        if phone_id not in self._visits:
            raise refusal(HTTPStatus.FORBIDDEN, "this phone has no access now; see `ramet phone list`")
        visit, space, _ = self._visits[phone_id]
        if writes and (space.trust.receives_only or space.removed):
            raise refusal(
                HTTPStatus.FORBIDDEN, f"this computer cannot change {space.name}; see `ramet status`"
            )
        return visit

    async def add(self, space: Space, name: str, options: door_settings.DoorOptions) -> shapes.AddedPhone:
        async with self._lock:
            self._check_new(space, name)
            registry = self._registry
            door, host, listening = door_settings.choose_door(
                registry.doors.values(), options, self._device.name
            )
            phone, password = new_phone(space, name, door.port, host)
            registry.save([*registry.phones, phone], door)
            try:
                if listening:
                    self._start_door(door, listening)
                self._start_visit(phone)
                await self._doors[door.port].refresh()
            except BaseException:  # Nobody has learnt the password.
                with trio.CancelScope(shield=True):
                    await self._remove(phone)
                raise
            return {**self.describe(phone), "password": password}

    async def remove(self, phone: Phone) -> None:
        async with self._lock:
            await self._remove(phone)

    def describe(self, phone: Phone) -> shapes.Phone:
        door = self._registry.doors[phone.port]
        address = Address(phone.host or door_settings.present_host(door), door.port)
        file = str(self._trusted_file(door)) if door.authority else door.certificate_file
        fingerprint = None
        with contextlib.suppress(OSError, ValueError):
            fingerprint = certificates.fingerprint(door.authority or Path(file).read_bytes())
        return {
            "space": self._spaces[phone.space].name,
            "id": phone.id,
            "name": phone.name,
            "url": f"{'http' if door.is_plain else 'https'}://{address}/{phone.folder}/",
            "user": phone.user,
            "certificate": file or None,
            "made_certificate": bool(door.authority),
            "fingerprint": fingerprint,
            "listen": str(Address(door.bound, door.port)),
            "added": phone.added,
            "problem": self._doors[door.port].problem,
        }

    def _check_new(self, space: Space, name: str) -> None:
        check_phone_name(name)
        if space.kind_name not in KINDS:
            raise RametError(f"{space.name} holds {space.kind_name}; a phone can reach notes or photos")
        if any((each.space, each.name) == (space.id, name) for each in self.all()):
            raise RametError(
                f"{space.name} has a phone named {name!r}; choose another name, or `ramet phone remove` it"
            )
        if len(self._registry.phones) >= _MAX_PHONES:
            raise RametError(f"a device has at most {_MAX_PHONES} phones; `ramet phone remove` one")

    async def _remove(self, phone: Phone) -> None:
        door = self._registry.doors.get(phone.port)
        if door is None or phone not in self._registry.phones:
            return
        self._registry.save([each for each in self._registry.phones if each != phone])
        if phone.id in self._visits:
            visit, _, scope = self._visits.pop(phone.id)
            scope.cancel()
            with contextlib.suppress(RametError, OSError):
                if phone.space in self._spaces:
                    visit.forget()
        shutil.rmtree(self._folder / phone.id, ignore_errors=True)
        if door.port in self._registry.doors:
            with contextlib.suppress(RametError):  # The visit is gone, so the phone reaches nothing anyway.
                await self._doors[door.port].refresh()
        elif process := self._doors.pop(door.port, None):
            await process.stop()
            self._trusted_file(door).unlink(missing_ok=True)
            shutil.rmtree(self._uploads(door), ignore_errors=True)
        self._report()

    async def _follow_spaces(self) -> None:
        seen = self._spaces.changed.count
        while True:
            seen = await self._spaces.changed.wait_past(seen)
            for phone in self._registry.phones:
                if phone.id not in self._visits:
                    continue
                _, space, scope = self._visits[phone.id]
                if phone.space not in self._spaces:
                    with contextlib.suppress(OSError):
                        await self.remove(phone)
                elif self._spaces[phone.space] is not space:  # It was opened anew, as when its folder moves.
                    scope.cancel()
                    self._start_visit(phone)
                    self._report()

    def _start_visit(self, phone: Phone) -> None:
        space, scope = self._spaces[phone.space], trio.CancelScope()
        visit: Visit
        if space.kind_name == "notes":  # Each kind's code is loaded only if it is used.
            from ramet.daemon.phones.notes.notes_visit import NotesVisit

            visit = NotesVisit(space, phone.id, phone.name)
        else:
            from ramet.daemon.phones.photo_visit import PhotoVisit

            visit = PhotoVisit(space, phone.id, self._folder / phone.id)

        async def run() -> None:
            with scope:
                await visit.run()

        self._visits[phone.id] = visit, space, scope
        self._nursery.start_soon(run)

    def _start_door(self, door: DoorSettings, listening: socket.socket | None) -> None:
        orders = partial(self._orders, door.port)
        process = DoorProcess(Address(door.bound, door.port), listening, orders, self._report)
        self._doors[door.port] = process
        self._nursery.start_soon(process.run, self._device.state_dir, self._uploads(door))

    def _orders(self, port: int) -> dict[str, Any]:
        if not (phones := [each for each in self._registry.phones if each.port == port]):
            raise RametError("it is closing")
        door = door_settings.with_fresh_certificate(
            self._registry.doors[port], (each.host for each in phones)
        )
        if door != self._registry.doors[port]:
            self._registry.save(self._registry.phones, door)
        trusted = door.authority and certificates.without_key(door.authority)
        file = self._trusted_file(door)
        if trusted and not (file.exists() and file.read_bytes() == trusted):
            file.write_bytes(trusted)
        return {
            "logins": [[each.id, each.user, each.password_hash, each.folder] for each in phones],
            "tls": door_settings.own_certificate(door) if door.certificate_file else door.server,
            "trusted": trusted,
        }

    def _report(self) -> None:
        for space in self._spaces.values():
            doors = (self._doors.get(each.port) for each in self.all() if each.space == space.id)
            space.problems.pop(_PROBLEM, None)
            if problem := next((door.problem for door in doors if door and door.problem), None):
                space.problems[_PROBLEM] = problem
            space.settled()

    def _trusted_file(self, door: DoorSettings) -> Path:
        return self._folder / f"certificate-{door.port}.pem"

    def _uploads(self, door: DoorSettings) -> Path:
        return self._folder / f"uploads-{door.port}"
