"""Shows events on the desktop. Others can see a screen, so it names spaces and never files or their text."""

import trio

from ramet.crdt.errors import RametError
from ramet.daemon.control.shapes.events import Event
from ramet.daemon.control.text import count, safe
from ramet.daemon.events.listener import HOLD, PROBLEM, REVIEW, Listener
from ramet.daemon.platform.services.desktop import notify

NOTIFIED = HOLD, REVIEW, PROBLEM

_BURST, _INTERVAL = 4, 60
"""So many may come at once, and then one in each interval."""
_FIRST_RETRY, _LAST_RETRY = 5, 600


async def show(title: str, body: str, replaces: int = 0) -> int:
    return await trio.to_thread.run_sync(notify, safe(title), body, replaces, abandon_on_cancel=True)


async def keep_notifying(listener: Listener) -> None:
    """A session with no notification service is no problem. What is untold waits, in case one comes."""
    shown: dict[tuple[str, str | None], int] = {}
    retry, rested_at = _FIRST_RETRY, trio.current_time()
    while True:
        try:
            async with listener.next_event() as event:
                subject = event["event"], event["space"]
                shown[subject] = await show(*_wording(event), replaces=shown.get(subject, 0))
        except RametError:
            await trio.sleep(retry)
            retry = min(2 * retry, _LAST_RETRY)
        else:
            retry, rested_at = _FIRST_RETRY, max(rested_at, trio.current_time()) + _INTERVAL
            await trio.sleep_until(rested_at - (_BURST - 1) * _INTERVAL)


def _wording(event: Event) -> tuple[str, str]:
    """The title and body. A peer chose the space's name, so that stays out of the body, which is markup."""
    space = event["space"] or "ramet"
    if event["event"] == HOLD:
        body = "Most of its files changed at once. Nothing is sent until you confirm or undo that."
        return f"{space}: a mass change is held", f"{body} Run ramet status, or ramet web."
    if event["event"] == REVIEW:
        return f"{space}: {count(event['count'], 'new item')} to review", "Run ramet review, or ramet web."
    return f"{space}: {count(event['count'], 'lasting problem')}", "Run ramet status, or ramet web."
