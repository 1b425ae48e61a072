"""A logs space: its store, and the tasks that keep its window, its receiver and its forwards going."""

from __future__ import annotations

import contextlib
import math
from typing import TYPE_CHECKING, Any

import trio

from ramet.crdt.errors import RametError
from ramet.crdt.format.logs.state import LogState
from ramet.crdt.format.logs.window import Budget, Window
from ramet.crdt.state import ReadTopic
from ramet.daemon.control.text import quoted
from ramet.daemon.engine.kind import Peers, Surroundings
from ramet.daemon.engine.signal import Signal
from ramet.daemon.engine.space_kind import SpaceKind
from ramet.daemon.logs.forwarding.forward import Forwarder
from ramet.daemon.logs.reading.index import Index
from ramet.daemon.logs.receiving.gate import Gate
from ramet.daemon.logs.receiving.receiver import Receiver, bind
from ramet.daemon.logs.settings import DEFAULT_ADDRESSES, OFF, Settings, checked
from ramet.daemon.logs.store.ages import step_seconds
from ramet.daemon.logs.store.delivery import SPARE_BYTES
from ramet.daemon.logs.store.intake import Intake
from ramet.daemon.logs.store.store import LogStore

if TYPE_CHECKING:
    from ramet.daemon.engine.space import Space

_RELEASE_SECONDS = 1.0
_INDEX_SECONDS = 0.2
_REBIND_SECONDS = 10.0
_RECEIVER = "logs receiver"
_AGES = "logs ages"


class LogsKind(SpaceKind[LogState]):
    """Owns a logs space's store, index, receiver and forwarders, and runs their tasks.

    The receiver and the forwards follow the settings without a restart. `store`, `index`, `intake` and
    `gate` exist only after `opened`.
    """

    windowed = True

    store: LogStore
    index: Index
    intake: Intake
    gate: Gate

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.receivers: dict[str, Receiver] = {}
        """By the option that names its address."""
        self._forwarders: dict[str, Forwarder] = {}
        self._reconfigured = Signal()

    @classmethod
    def settings_for(cls, options: dict[str, Any], around: Surroundings, joining: bool) -> dict[str, Any]:
        settings = checked(options, Settings())
        with contextlib.ExitStack() as bound:
            for option in DEFAULT_ADDRESSES:
                if settings.get(option, OFF) != OFF:
                    bound.enter_context(bind(settings[option], option))
        return settings

    @property
    def kept_forwards(self) -> dict[str, dict[str, str]]:
        """The headers for each URL that the daemon forwards to by itself."""
        return dict(self.space.settings.get("forwards", {}))

    def new_state(self, read_topic: ReadTopic) -> LogState:
        return LogState(self.space.identity.tag)

    def opened(self) -> None:
        if not hasattr(self, "store"):
            self.store = LogStore(self.space)
            self.index = Index(self.store)
            self.intake = Intake(self.store)
            self.gate = Gate(self.intake)
        self.store.refresh()

    def close(self) -> None:
        for option in DEFAULT_ADDRESSES:
            self._stop_listening(option)
        self.store.close()

    async def serve(self, peers: Peers) -> None:
        async with trio.open_nursery() as nursery:
            for option in DEFAULT_ADDRESSES:
                nursery.start_soon(self._keep_receiving, option)
            nursery.start_soon(self._keep_forwarding, nursery)
            nursery.start_soon(self._keep_expiring)
            nursery.start_soon(self._keep_indexing)
            await self._keep_window()

    def configure(self, options: dict[str, Any]) -> None:
        changes = checked(options, self.store.settings)
        self._reconfigured.fire()
        try:
            for option in DEFAULT_ADDRESSES:
                if option in changes:
                    changes[option] = self._listen(option, changes[option])
            self.store.configure(changes)
        finally:
            # After a failure this goes back to the old ports. A new token may open a wider address.
            for option in DEFAULT_ADDRESSES:
                address = self.store.settings.allowed_address(option)
                if not address.endswith(":0"):  # `_keep_receiving` picks ports, and reports a failure.
                    with contextlib.suppress(RametError):
                        self._listen(option, address)

    def addresses(self) -> dict[str, str | None]:
        return dict.fromkeys(DEFAULT_ADDRESSES) | {key: each.address for key, each in self.receivers.items()}

    def keep_forwards(self, forwards: dict[str, dict[str, str]]) -> None:
        self.store.configure({"forwards": forwards})
        self._reconfigured.fire()

    def forwarder(self, url: str) -> Forwarder:
        if url not in self._forwarders:
            self._forwarders[url] = Forwarder(self.store, url)
        return self._forwarders[url]

    def health(self) -> dict[str, Any]:
        store = self.store
        store.save()
        return {
            **store.counts,
            "own": _usage(store.own, store.settings.own),
            "foreign": _usage(store.foreign, store.settings.foreign),
            "policy": store.settings.policy,
            "max_age": store.settings.max_age,
            **self.addresses(),
            "has_token": store.settings.otlp_token != OFF,
            "forwards": [self.forwarder(url).status() for url in self.kept_forwards],
            "losses": store.delivery.loss_report(),
        }

    def dismiss(self) -> dict[str, Any]:
        """Stop reporting what was lost, and give up the records that a backend keeps refusing."""
        self.store.release()
        losses = self.store.delivery.loss_report()
        given_up = sum(forwarder.give_up_refused() for forwarder in self._forwarders.values())
        self.store.dismiss_losses()
        return {"losses": losses, "given_up": given_up}

    def take_loss(self) -> str | None:
        self.store.release()
        losses = self.store.delivery.take_unreported()
        self.store.save()
        return "; ".join(each["message"] for each in losses) or None

    def status(self) -> dict[str, Any]:
        self.store.refresh()
        records = self.store.own.records + self.store.foreign.records
        addresses = self.addresses()
        where = " and ".join(filter(None, addresses.values()))
        summary = f"{records:,} record{'s' * (records != 1)}" + (f", OTLP at {where}" if where else "")
        if self.store.delivery.loss_report():
            summary += "; `ramet logs health` lists losses"
        return {"summary": summary, "records": records, **addresses}

    def problems(self) -> list[str]:
        kept = self.kept_forwards
        found = [
            f"forwarding to {url}: {f.error}"
            for url, f in self._forwarders.items()
            if f.error and url in kept
        ]
        advice = f"to accept that, run `ramet logs dismiss {quoted(self.space.name)}`"
        found += [f"{each['message']}; {advice}" for each in self.store.delivery.alarming_losses()]
        found += [
            f"other machines cannot send OTLP to {address}, because that now needs a token; run "
            f"`ramet logs set {quoted(self.space.name)} --otlp-token new`, and give it to the senders"
            for address in self.store.settings.unguarded()
        ]
        if self.store.full:
            found.append(
                "the budget is full, so new records are refused; run `ramet logs clear` or `ramet logs set`"
            )
        return found

    async def _keep_window(self) -> None:
        """Drop records over budget as others arrive. Freeing frames costs a sync, so do that in rounds."""
        store, gossiped, next_round = self.store, self.space.gossiped, -math.inf
        held_back = 0
        while True:
            store.refresh()
            store.peer_vectors()
            deadline = next_round
            if trio.current_time() >= next_round or store.spent_size > held_back + SPARE_BYTES:
                store.release()
                held_back = store.spent_size
                deadline, next_round = math.inf, trio.current_time() + _RELEASE_SECONDS
            with trio.move_on_at(deadline):
                await gossiped.wait_past(gossiped.count)

    async def _keep_indexing(self) -> None:
        gossiped = self.space.gossiped
        while True:
            seen = gossiped.count
            await trio.sleep(_INDEX_SECONDS)
            await self.index.update()
            await gossiped.wait_past(seen)

    async def _keep_expiring(self) -> None:
        while True:
            seen, max_age = self._reconfigured.count, self.store.settings.max_age
            try:
                self.store.expire()
                self.space.problems.pop(_AGES, None)
            except OSError as error:
                self.space.problems[_AGES] = f"cannot note the records' ages: {error.strerror}"
            with trio.move_on_after(step_seconds(max_age) if max_age else math.inf):
                await self._reconfigured.wait_past(seen)

    async def _keep_receiving(self, option: str) -> None:
        try:
            while True:
                seen, wanted = self._reconfigured.count, self.store.settings.allowed_address(option)
                try:
                    if (address := self._listen(option, wanted)) != wanted:
                        self.store.configure({option: address})  # Port 0 is chosen once, and then stays.
                except (OSError, RametError) as error:
                    problem = f"{error} (`ramet logs set`); trying again shortly"
                    self.space.problems[f"{_RECEIVER} {option}"] = problem
                if receiver := self.receivers.get(option):
                    await receiver.run()
                else:
                    with trio.move_on_after(math.inf if wanted == OFF else _REBIND_SECONDS):
                        await self._reconfigured.wait_past(seen)
        finally:
            self._stop_listening(option)

    async def _keep_forwarding(self, nursery: trio.Nursery) -> None:
        running: dict[str, tuple[dict[str, str], trio.CancelScope]] = {}
        while True:
            seen, kept = self._reconfigured.count, self.kept_forwards
            for url in [url for url, (headers, _) in running.items() if kept.get(url) != headers]:
                running.pop(url)[1].cancel()
            for url in [url for url in kept if url not in running]:
                running[url] = kept[url], trio.CancelScope()
                nursery.start_soon(self._forward, url, *running[url])
            await self._reconfigured.wait_past(seen)

    async def _forward(self, url: str, headers: dict[str, str], scope: trio.CancelScope) -> None:
        with scope:
            await self.forwarder(url).keep_draining(headers)

    def _listen(self, option: str, address: str) -> str:
        if self.addresses()[option] != address:
            self._stop_listening(option)
            if address != OFF:
                self.receivers[option] = Receiver(self.gate, address, option)
        self.space.problems.pop(f"{_RECEIVER} {option}", None)
        return self.addresses()[option] or OFF

    def _stop_listening(self, option: str) -> None:
        if receiver := self.receivers.pop(option, None):
            receiver.close()


def _usage(window: Window, budget: Budget) -> dict[str, int]:
    return {
        "records": window.records,
        "bytes": window.size,
        "max_records": budget.records,
        "max_bytes": budget.size,
    }
