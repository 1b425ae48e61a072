"""Results put into words, where the command line and the local page must say the same."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ramet.daemon.control.text import count, first_few, quoted

if TYPE_CHECKING:
    from ramet.daemon.control.shapes.choices import FolderMoved
    from ramet.daemon.control.shapes.events import ListedHook, Notifications
    from ramet.daemon.control.shapes.remotes import RemoteInvitation, RemoteStatus
    from ramet.daemon.control.shapes.spaces import Internet, Invitation, PeerStatus, Status

REVIEW_KINDS = {
    "overlap": "two devices changed the same words, and both wordings are there",
    "value": "two devices set different values, and one won",
    "kept": "one device deleted or moved this while another edited it",
    "deleted": "one device deleted this while another moved it to another page, where it stays",
    "snoozed": "one device changed this block's snooze while another moved it to another page; set it there",
    "moved": "two devices moved this block to different pages or places; if it shows twice, delete one",
    "dropped": "a save removed lines from another device, which its editor may not have shown",
    "revived": "a save brought back what another device deleted, which its editor may not have shown",
    "recovered": "writing that a delete or a rival version had not seen",
}

JOIN_OUTCOMES = {
    "added": "would be added here",
    "updated": "out of date here, would be updated",
    "removed": "deleted or renamed on the other device, would be here too",
    "merged": "different on the two, would be merged",
    "sent": "only here, would be sent",
    "kept": "different or only here, would stay as local changes",
    "ignored": "covered by an ignore rule, would not be written here",
    "skipped": "linked or unreadable, would not be synced",
}


def settled_item(was: str, now: str | None) -> str:
    """What `review.settle` did to the file `was`. `now` has the chosen text."""
    if now is None:
        return f"Discarded {was}. The history still has it."
    return f"Settled the item in {now}." if now == was else f"{was} is now {now}."


def peer_state(peer: PeerStatus) -> str:
    if not peer["connected"]:
        return "not connected"
    if peer.get("paused"):
        return "paused"
    if peer.get("paused_here"):
        return "not syncing"
    if peer.get("stuck"):
        return "stuck"
    if peer.get("holding") or peer.get("holding_here"):
        return "change held"
    return "in sync" if peer["in_sync"] else "syncing"


def peer_lag(peer: PeerStatus) -> str:
    """What a peer lacks and, if it is away, when it was last seen."""
    lacks, seen = peer.get("lacks"), peer.get("last_seen")
    bound = "" if peer["connected"] else "at most "  # It may have got them by another way since.
    lacking = f"lacks {bound}{count(lacks, 'change')}" if lacks else ""
    if peer["connected"] or "last_seen" not in peer:
        return lacking
    if seen and lacks is None:  # This device is still reading its own history.
        return f"last seen {local_minute(seen)}"
    return f"{lacking or 'lacks nothing'}, last seen {local_minute(seen)}" if seen else "not seen yet"


def internet_state(internet: Internet) -> str:
    if not internet["on"]:
        return "internet: off"
    return f"internet: on, through {internet['relay'] or 'the public relays of iroh'}"


def internet_command(internet: Internet) -> str:
    """What makes another device meet this one. A relay's URL needs no quotes, but for an IPv6 address."""
    relay = internet["relay"] or ""
    return "ramet internet on" + (f" --relay '{relay}'" if "[" in relay else relay and f" --relay {relay}")


def remote_state(remote: RemoteStatus) -> str:
    if remote["error"]:
        return "cannot sync"
    if remote["synced_at"] is None:
        return "first sync under way" if remote["syncing"] else "not synced yet"
    return "behind" if any(remote["behind"].values()) else "up to date"


def remote_lag(remote: RemoteStatus) -> str:
    """What a remote lacks, and when it was last reached."""
    changes, blobs = remote.get("lacks", remote["behind"]["frames"]), remote["behind"]["blobs"]
    lacking = [count(changes, "change")] * bool(changes)
    lacking += [count(blobs, "attachment or photo", "attachments or photos")] * bool(blobs)
    parts = [f"lacks {' and '.join(lacking)}"] if lacking else []
    return ", ".join([*parts, f"synced {local_minute(at)}"] if (at := remote["synced_at"]) else parts)


def remote_summary(remote: RemoteStatus) -> str:
    return ", ".join(filter(None, [remote_state(remote), remote_lag(remote)]))


def local_minute(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def hook_occasion(hook: ListedHook) -> str:
    return f"on {' and '.join(hook['events'])} in {hook['space'] or 'any space'}"


def hook_command(hook: ListedHook) -> str:
    return " ".join(map(quoted, hook["command"]))


def notifications_state(state: Notifications) -> str:
    if state["on"] and not state["desktop"]:
        return "Notifications are on, but the daemon runs outside a desktop session, so it shows none."
    return f"Notifications are {'on' if state['on'] else 'off'}."


def join_command(invited: Invitation | RemoteInvitation, status: Status) -> str:
    is_notes = any(each["name"] == invited["space"] and each["kind"] == "notes" for each in status["spaces"])
    # A peer may have chosen the name, so it must not make the folder hidden or put it elsewhere.
    folder = " ~/" + quoted(re.sub(r"^\.|/", "_", invited["space"])) if is_notes else ""
    return f"ramet join {invited['code']}{folder}"


def emptied_trash(result: Mapping[str, Any]) -> str:
    """What `photos.empty_trash` did."""
    companions = f" and {count(result['companions'], 'companion')}" if result["companions"] else ""
    report = f"Deleted {count(result['deleted'], 'item')}{companions}."
    if skipped := result.get("skipped"):
        report += f" Skipped {skipped:,} that had left the trash meanwhile."
    if left := result.get("left"):
        report += f" Kept {left:,} that reached the trash meanwhile."
    return report


def moved_folder(result: FolderMoved) -> str:
    former = result["former_path"]
    report = f"{result['space']} is now synced in {result['path']}."
    if left := result["left_behind"]:
        return f"{report} Still in {former}, and perhaps newer there: {first_few(left)}."
    if result["moved_files"]:
        return f"{report} Its files were moved there from {former}."
    is_still_there = os.path.isdir(former) and os.path.realpath(former) != result["path"]
    return report + f" What is in {former} is no longer synced." * is_still_there
