import io
import os

from PIL import Image

from tests.daemon.photos.samples import jpeg, movie, write_files
from tests.data import unpack
from tests.e2e.harness import eventually, read_folder


def peak_memory(device):
    with open(f"/proc/{device.process.pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def test_camera_files_imported_on_one_device_come_out_the_same_on_another(cluster, tmp_path, monkeypatch):
    source = unpack("photos.tar.xz", tmp_path / "source")
    monkeypatch.setenv("TZ", "AAA-14")
    (a,) = cluster.start("a")
    monkeypatch.setenv("TZ", "BBB+11")
    (b,) = cluster.start("b")
    a.json("photos", "init", "family")
    assert a.json("photos", "import", "family", "--albums", source)["imported"] == 40
    b.join(a)
    assert b.json("photos", "export", "family", b.folder, "--no-sidecars")["written"] == 40
    assert b.files() == {os.path.basename(path): content for path, content in read_folder(source).items()}

    items = {item["name"]: item for item in b.json("photos", "ls", "family")}
    assert list(items.values()) == a.call("photos.list")["items"]
    assert items["IMG_5195.HEIC"]["date"] == "2021-04-11T15:47:53-05:00"
    assert items["Canon_40D.jpg"]["date"] == "2008-05-30T15:56:01"
    thumbnail = b.call("photos.thumbnail", id=items["landscape_6.jpg"]["id"])
    assert Image.open(io.BytesIO(thumbnail)).size == (320, 240)
    stored = b"".join(filter(None, read_folder(b.home.state_dir).values()))
    assert not any(plain in stored for plain in (b"Canon_40D", b"Exif\0\0", thumbnail[-100:]))


def test_every_edit_can_be_made_from_the_command_line(cluster, tmp_path):
    (a,) = cluster.start("a")
    write_files(tmp_path / "card", {"1.jpg": jpeg(1), "2\x1b[2J.jpg": jpeg(2), "empty.jpg": b""})
    a.json("photos", "init", "family", "--budget", "1.5k")

    def photos(line):
        done = a.run("photos", *line.split(), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert "empty.jpg: it is empty" in a.refusal("photos", "import", tmp_path / "card", "--into", "Old")
    listing = photos("ls")
    two, one = (line.split()[0] for line in listing.splitlines())
    assert "\x1b" not in listing
    photos(f"rename family {one} Sunrise")
    assert "title = Dawn" in photos(f"set {one} title Dawn")
    photos("album create New/Inner")
    photos(f"album add New/Inner {one} {two}")
    photos(f"album remove New/Inner {two}")
    photos(f"album cover New/Inner {one}")
    photos("album rename New/Inner Best")
    photos("album move family New/Best")
    photos("album delete Old")
    group = photos(f"group create New {one}").split()[0]
    photos(f"group add {group} {two}")
    photos(f"group remove {group} {one}")
    assert photos("group ls").split() == [group, "1", "item", "New"]
    photos(f"group delete {group}")
    assert photos("ls --album Best family").split()[-1] == "Sunrise"
    assert photos("ls --orphans").split()[0] == two
    photos(f"date 2019-07-14T15:30+02:00 {one} {two}")
    photos(f"shift family -1d2h {one}")
    photos(f"place -33.9,151.2 {one}")
    photos(f"rate 4 {one}")
    photos(f"keyword add harbour {one} {two}")
    found = photos("ls --search harbour --place -33.9,151.2,1 --rating 4")
    assert found == f"{one}  2019-07-13 13:30:00  Sunrise\n"
    assert photos("months").split() == ["2019-07", "2"]
    photos(f"trash {one} {two}")
    photos(f"restore {one}")
    photos(f"delete {two}")
    assert (photos("budget all"), photos("inbox")) == (
        "This device keeps all originals.\n",
        "There is no inbox.\n",
    )
    # All but the two that an Apple export makes, and the one for a late thumbnail.
    assert len({op["kind"] for op in a.json("ops", "family")}) == 20
    assert "[SPACE] ID..." in a.refusal("photos", "trash", "family")


def test_a_directory_remote_backs_a_budget_and_forgets_what_is_deleted(cluster, tmp_path):
    a, fresh = cluster.start("a", "fresh")
    files = {f"{seed}.jpg": jpeg(seed, padding=200_000) for seed in range(3)}
    (usb := tmp_path / "usb").mkdir()
    a.client.create(kind="photos", name="family", options={"budget": 0})
    a.call("photos.import", paths=[str(write_files(tmp_path / "card", files))])
    assert (a.space()["only_one_copy"], a.space()["originals_here"]) == (3, 3)
    phrase = a.json("remote", "add", "family", "usb", usb)["phrase"]
    a.json("remote", "sync", "family")
    eventually(lambda: a.space()["originals_here"] == 0)
    ids = {item["name"]: item["id"] for item in a.call("photos.list")["items"]}
    assert a.call("photos.read", id=ids["1.jpg"]) == files["1.jpg"]

    a.call("photos.trash", ids=[ids["0.jpg"]])
    a.call("photos.empty_trash")
    a.json("remote", "sync", "family")
    a.kill()
    del files["0.jpg"]
    assert sum(len(content or b"") > 200_000 for content in read_folder(usb).values()) == 2
    fresh.json("recover", usb, input=phrase)
    fresh.call("photos.export", directory=str(fresh.folder), sidecars=False)
    assert fresh.files() == files
    eventually(lambda: fresh.space()["only_one_copy"] == 0)


def test_a_large_video_passes_through_in_flat_memory(cluster, tmp_path):
    a, b = cluster.start("a", "b")
    video = movie(os.urandom(1 << 20) * 128)
    a.client.create(kind="photos", name="family", options={})
    b.join(a)
    before = [peak_memory(a), peak_memory(b)]
    a.call("photos.import", paths=[str(write_files(tmp_path / "card", {"long.mov": video}))])
    a.wait()
    assert b.space()["originals_here"] == 1
    b.call("photos.export", directory=str(b.folder), sidecars=False)
    assert b.files() == {"long.mov": video}
    assert max(peak_memory(a) - before[0], peak_memory(b) - before[1]) < len(video) / 2
