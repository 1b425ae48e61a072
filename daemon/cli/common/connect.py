"""For the verbs that start a daemon if none runs, and those that stop it."""

import contextlib
import time
from collections.abc import Callable

from ramet.daemon.client import Client, DisconnectedError, NotRunningError
from ramet.daemon.control.home import AlreadyRunningError, Home


def running_client(check_input: Callable[[], object] = lambda: None) -> Client:
    """A client of this home's daemon, which is started first if need be.

    `check_input` is called only before a start, so that a typing mistake starts no daemon.
    """
    client = Client()
    while not _answers(client):
        from ramet.daemon.cli.common.launch import Launch
        from ramet.daemon.cli.common.units import start_installed_service

        check_input()
        try:
            if not start_installed_service(client.home):
                Launch(client.home).ready()
            break
        except AlreadyRunningError:
            time.sleep(0.2)  # Another command's daemon is starting or stopping just now.
    return client


def _answers(client: Client) -> bool:
    try:
        client.status()
    except (NotRunningError, DisconnectedError):
        return False
    return True


def stop_daemon(home: Home) -> bool:
    """Stop the daemon and wait for it. False if none was running."""
    from ramet.daemon.cli.common.launch import wait_until_gone

    try:
        with contextlib.suppress(DisconnectedError):
            Client(home).stop()
    except NotRunningError:
        return False
    wait_until_gone(home)
    return True
