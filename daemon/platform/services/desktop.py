"""Desktop notifications, over the D-Bus session bus."""

import os

from ramet.crdt.errors import RametError

_TIMEOUT = 10


def session_bus() -> str | None:
    """Its address, or None outside a login session."""
    if (address := os.environ.get("DBUS_SESSION_BUS_ADDRESS")) is not None:
        return address if address.startswith("unix:") else None
    path = os.path.join(os.environ.get("XDG_RUNTIME_DIR", ""), "bus")
    return f"unix:path={path}" if os.path.isabs(path) and os.path.exists(path) else None


def notify(title: str, body: str, replaces: int = 0) -> int:
    """Show a notification, and return its number. It blocks. A desktop reads `body` as markup."""
    if (bus := session_bus()) is None:
        raise RametError("the daemon was not started in a desktop session; `ramet stop`, and start it in one")
    from jeepney import DBusAddress, DBusErrorResponse, new_method_call
    from jeepney.io.blocking import open_dbus_connection
    from jeepney.wrappers import unwrap_msg

    name = "org.freedesktop.Notifications"
    service = DBusAddress("/org/freedesktop/Notifications", name, name)
    arguments: tuple[object, ...] = "ramet", replaces, "folder-remote", title, body, [], {}, -1
    try:
        with open_dbus_connection(bus, auth_timeout=_TIMEOUT) as connection:
            call = new_method_call(service, "Notify", "susssasa{sv}i", arguments)
            return int(unwrap_msg(connection.send_and_get_reply(call, timeout=_TIMEOUT))[0])
    except (DBusErrorResponse, OSError, RuntimeError, ValueError, IndexError) as error:
        raise RametError(f"no notification service answers on the session bus ({error})") from None
