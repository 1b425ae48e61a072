"""The daemon as a process: its log, and what it tells whoever started it."""

import logging
import sys
import traceback
from collections.abc import Callable

import trio

from ramet.daemon.control.home import Home
from ramet.daemon.control.messages import first_leaf, is_bug
from ramet.daemon.control.text import count, safe
from ramet.daemon.host.config import Config
from ramet.daemon.host.daemon import Daemon, run_daemon
from ramet.daemon.platform.memory import tune_heap
from ramet.daemon.platform.services import systemd

log = logging.getLogger(__name__)

_STATUS_PAUSE, _STATUS_REFRESH = 2, 60


def run_supervised(home: Home, config: Config, on_ready: Callable[[], None]) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LogFormatter(journal=systemd.is_journal(sys.stderr.fileno())))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("ramet").setLevel(logging.INFO)
    tune_heap()
    ready = trio.Event()
    try:
        trio.run(_run, home, config, on_ready, ready)
    except Exception as error:
        if is_bug(error) or ready.is_set():  # a refusal to start needs only its message
            log.exception("the daemon failed")
        raise


async def _run(home: Home, config: Config, on_ready: Callable[[], None], ready: trio.Event) -> None:
    async with trio.open_nursery() as reporters:
        async with trio.open_nursery() as nursery:
            daemon = await nursery.start(run_daemon, home, config)
            ready.set()
            on_ready()
            log.info("%s is ready, and listens on port %d", config.name, daemon.network.port)
            if systemd.supervised():
                systemd.notify("READY=1", f"STATUS={_summary(daemon)}")
                reporters.start_soon(_report_status, daemon)
                if interval := systemd.watchdog_interval():
                    reporters.start_soon(_feed_watchdog, interval)
        systemd.notify("STOPPING=1")
        reporters.cancel_scope.cancel()


async def _report_status(daemon: Daemon) -> None:
    seen = daemon.spaces.changed.count
    while True:
        with trio.move_on_after(_STATUS_REFRESH):  # not every problem fires the signal
            await daemon.spaces.changed.wait_past(seen)
        await trio.sleep(_STATUS_PAUSE)
        seen = daemon.spaces.changed.count
        systemd.notify(f"STATUS={_summary(daemon)}")


async def _feed_watchdog(interval: float) -> None:
    # From the event loop itself, so that a loop that hangs is noticed.
    while True:
        systemd.notify("WATCHDOG=1")
        await trio.sleep(interval)


def _summary(daemon: Daemon) -> str:
    """Counts only: other users of the machine can read a unit's status."""
    status = daemon.status()
    spaces = status["spaces"]
    peers = {peer["name"] for space in spaces for peer in space["peers"] if peer["connected"]}
    parts = [count(len(spaces), "space"), f"{count(len(peers), 'peer')} connected"]
    if any(space["busy"] or space["joining"] for space in spaces):
        parts.append("syncing")
    if problems := sum(len(space["problems"]) for space in [status, *spaces]):
        parts.append(f"{count(problems, 'problem')}: see `ramet status`")
    return ", ".join(parts)


class LogFormatter(logging.Formatter):
    """Lines with a priority for the journal, which adds the time, or with the time for anywhere else."""

    def __init__(self, journal: bool) -> None:
        super().__init__(datefmt="%Y-%m-%d %H:%M:%S")
        self._journal = journal

    def format(self, record: logging.LogRecord) -> str:
        lines = [record.getMessage()]
        if record.exc_info and record.exc_info[1]:
            # Without the exception's message, which may quote a note: the log is not encrypted.
            error = first_leaf(record.exc_info[1])
            lines += [*"".join(traceback.format_tb(error.__traceback__)).splitlines(), type(error).__name__]
        if self._journal:
            prefix = (
                f"<{3 if record.levelno >= logging.ERROR else 4 if record.levelno >= logging.WARNING else 6}>"
            )
        else:
            prefix = f"{self.formatTime(record, self.datefmt)} {record.levelname.lower()}: "
        return "\n".join(prefix + safe(line) for line in lines)
