import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ramet.storage.errors import DamagedError
from ramet.storage.remotes.backend import RemoteError
from ramet.storage.remotes.directory import make_directory
from ramet.storage.remotes.location import normal_url, open_backend
from ramet.storage.remotes.s3.access import access_from, credentials_for


@pytest.fixture(params=["directory", "s3", "seaweed", "openssh", "rclone_sftp", "wsgidav", "rclone_webdav"])
def backend(request, tmp_path):
    if request.param == "directory":
        backend = open_backend(str(tmp_path), {})
    else:
        server = request.getfixturevalue(request.param)
        backend = open_backend(normal_url(server.new_place()), server.access)
    backend.create()
    return backend


def test_what_is_put_can_be_listed_and_read(backend):
    objects = {"operations/a.op1_1": b"one", "blobs/0f/b.1of1": os.urandom(6 << 20), "blobs/a0/c": b""}
    backend.put(objects)
    assert {name: backend.get(name) for name in objects} == objects
    assert sorted(backend.list("blobs")) == ["blobs/0f/b.1of1", "blobs/a0/c"]
    assert backend.list("operations") == ["operations/a.op1_1"]


def test_what_is_not_there_is_no_error(backend):
    assert backend.list("blobs") == []
    assert backend.get("blobs/00/none") is None
    backend.delete(["blobs/00/none", "operations/none"])


def test_a_put_replaces_and_a_delete_removes(backend):
    backend.put({"operations/a": b"a long old value", "operations/b": b"b"})
    backend.put({"operations/a": b"new"})
    backend.delete(["operations/b"])
    assert backend.list("operations") == ["operations/a"] and backend.get("operations/a") == b"new"


def test_an_object_over_the_limit_is_not_read(backend, monkeypatch):
    monkeypatch.setattr(f"{type(backend).__module__}.MAX_OBJECT_SIZE", 10)
    backend.put({"operations/a": bytes(11)})
    with pytest.raises(DamagedError, match="larger than"):
        backend.get("operations/a")


def test_many_threads_may_call_at_once(backend):
    objects = {f"blobs/{number % 5:02x}/{number}": os.urandom(number * 4096) for number in range(16)}
    with ThreadPoolExecutor(backend.parallelism) as pool:
        list(pool.map(backend.put, ({name: content} for name, content in objects.items())))
        assert list(pool.map(backend.get, objects)) == list(objects.values())
        assert sorted(backend.list("blobs")) == sorted(objects)
        list(pool.map(backend.delete, ([name] for name in objects)))
    assert backend.list("blobs") == []


def test_a_server_that_checks_signatures_refuses_a_wrong_secret_and_pages_a_listing(seaweed):
    url, names = seaweed.new_place(), [f"blobs/00/{number:04}" for number in range(1010)]
    with pytest.raises(RemoteError, match="refused the signature"):
        open_backend(url, {**seaweed.access, "secret": "wrong"}).list("members")
    backend = open_backend(url, seaweed.access)
    backend.put(dict.fromkeys(names, b""))
    assert backend.list("blobs") == names


def test_a_long_listing_of_a_bucket_pages(s3):
    bucket, names = s3.new_bucket(), [f"blobs/00/{number:04}" for number in range(1100)]
    for name in [*names, "blobs-of-others/x"]:
        s3.objects.put_object(bucket, name, b"")
    s3.requests.clear()
    assert open_backend(f"s3://{bucket}", s3.access).list("blobs") == names
    assert len(s3.requests) == 2


@pytest.mark.parametrize(
    "failure",
    [("503 Slow Down", "SlowDown"), ("500 Oops", "InternalError"), ("429 Too Many", "TooManyRequests")],
)
def test_throttling_and_server_errors_are_retried(s3, failure, short_pauses):
    backend = open_backend(f"s3://{s3.new_bucket()}", s3.access)
    calls = [(backend.put, {"members/a": b"a"}, None), (backend.get, "members/a", b"a")]
    for call, argument, result in [*calls, (backend.list, "members", ["members/a"])]:
        s3.failures += [failure] * 2
        assert call(argument) == result and not s3.failures


def test_errors_of_a_bucket_give_the_next_step_and_no_secret(s3):
    s3.failures.append(("403 Forbidden", "InvalidAccessKeyId"))
    with pytest.raises(RemoteError, match=r"not know the access key \(InvalidAccessKeyId\); check") as raised:
        open_backend(f"s3://{s3.new_bucket()}", s3.access).list("members")
    assert "test-secret" not in str(raised.value)
    with pytest.raises(RemoteError, match="bucket that does not exist"):
        open_backend("s3://no-such-bucket", s3.access).list("members")


def test_the_given_credentials_are_the_ones_used(s3, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "another-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-secret")
    open_backend(f"s3://{s3.new_bucket()}", s3.access).list("members")
    assert "Credential=test-key/" in s3.requests[-1][1]


def test_with_no_credentials_nothing_is_asked(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    s3.requests.clear()
    with pytest.raises(RemoteError, match="there are no S3 credentials"):
        open_backend("s3://bucket", {"endpoint": s3.endpoint}).list("members")
    assert s3.requests == []


def test_a_credentials_file_must_be_private_and_displaces_the_variables(tmp_path):
    file = tmp_path / "credentials"
    file.write_text("[work]\naws_access_key_id = id\naws_secret_access_key = 100%secret\n")
    variables = {"AWS_ACCESS_KEY_ID": "x", "AWS_SECRET_ACCESS_KEY": "y", "AWS_PROFILE": "work"}
    assert credentials_for(access_from(variables)) == ("x", "y", None)
    file.chmod(0o644)
    with pytest.raises(RemoteError, match="chmod 600"):
        credentials_for(access_from(variables, file=str(file)))
    file.chmod(0o600)
    assert credentials_for(access_from(variables, file=str(file))) == ("id", "100%secret", None)
    with pytest.raises(RemoteError, match=r"needs a \[default\] section"):
        credentials_for(access_from({}, file=str(file)))


def test_urls():
    assert normal_url("s3://bucket/prefix/") == "s3://bucket/prefix"
    assert normal_url("file:///media/my%20disk/") == "/media/my disk"
    assert normal_url("https://me@x.org@Host:443/a b/") == "https://me%40x.org@host/a%20b"
    assert normal_url("sftp://[::1]:2222/~/notes") == "sftp://[::1]:2222/~/notes"
    for bad in ("", "s3://", "ftp://example.com/x", "me@host:notes", "s3:///prefix"):
        with pytest.raises(RemoteError, match="is not a remote"):
            normal_url(bad)


def test_nothing_is_written_to_an_empty_mount_point(tmp_path):
    backend = open_backend(str(tmp_path), {})
    for call, argument in ((backend.put, {"operations/a": b""}), (backend.get, "operations/a")):
        with pytest.raises(RemoteError, match="mount or plug in"):
            call(argument)
    assert backend.list("members") == [] and os.listdir(tmp_path) == []


def test_a_directory_is_not_made_where_its_disk_is_missing(tmp_path):
    point, fstab = tmp_path / "my disk", tmp_path / "fstab"
    point.mkdir()
    fstab.write_text(f"# a comment\n/dev/sda / ext4\n/dev/sdb {tmp_path}/my\\040disk ext4 noauto\n")
    with pytest.raises(RemoteError, match="nothing is mounted on"):
        make_directory(f"{point}/notes", fstab)
    with pytest.raises(RemoteError, match="is its disk mounted"):
        make_directory(f"{tmp_path}/media/notes", fstab)
    make_directory(f"{tmp_path}/notes", fstab)
    assert sorted(os.listdir(tmp_path)) == ["fstab", "my disk", "notes"] and os.listdir(point) == []
