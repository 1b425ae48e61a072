from ramet.daemon.client.wording import remote_state


def test_a_failing_remote_is_not_called_up_to_date():
    remote = {"behind": {"frames": 0, "blobs": 0}, "synced_at": 0, "syncing": False, "error": None}
    assert remote_state(remote).startswith("up to date")
    assert remote_state({**remote, "error": "the disk is away"}).startswith("cannot sync")
