import subprocess

import pillow_jxl  # noqa: F401  It teaches Pillow to write JPEG XL.
import pytest
from PIL import Image

from tests.daemon.photos.reading.test_reading import bright_corners, exiftool, shown
from tests.daemon.photos.samples import bag, encoded, facts_of, picture, tags, video, xmp


@pytest.mark.parametrize(
    ("format", "codec"),
    [("mp4", "h264"), ("avi", "mpeg4"), ("matroska", "mpeg4"), ("mpegts", "h264"), ("mpeg", "mpeg2video")],
)
def test_a_video_gets_a_thumbnail(format, codec):
    facts = facts_of(video(0, format, codec, seconds=3), "x.mp4")
    assert (facts.codec, facts.dimensions, bright_corners(facts)) == (codec, (48, 32), [(0, 0)])


def test_a_phone_held_upright_gives_an_upright_frame():
    facts = facts_of(video(turn=-90), "x.mp4")
    assert (facts.dimensions, shown(facts).size, bright_corners(facts)) == ((32, 48), (32, 48), [(1, 0)])


def test_a_playlist_that_is_named_like_a_video_opens_no_other_file(tmp_path, monkeypatch):
    (tmp_path / "private.mp4").write_bytes(video())
    monkeypatch.chdir(tmp_path)
    assert facts_of(b"ffconcat version 1.0\nfile private.mp4\n", "x.mp4").codec == ""


@pytest.mark.parametrize("group", ["ItemList", "UserData", "Keys", "loci"])
def test_places_agree_with_exiftool(tmp_path, group):
    path = tmp_path / "x.mp4"
    path.write_bytes(video(location="-33.8568+151.2153/") if group == "loci" else video())
    if group != "loci":
        exiftool(path)
        subprocess.run(["exiftool", "-q", f"-{group}:GPSCoordinates=-33.8568, 151.2153", path], check=True)
    (row,) = exiftool(path)
    assert facts_of(path.read_bytes(), "x.mp4").gps == pytest.approx((-33.8568, 151.2153), abs=1e-4)
    assert (row["GPSLatitude"], row["GPSLongitude"]) == pytest.approx((-33.8568, 151.2153), abs=1e-4)


def test_an_avchd_date_is_read_across_two_packets():
    block = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66 4d44504d 03 182a201307 1904000003 01 e001080000")
    payload = (bytes(160) + block).ljust(2 * 184, b"\xff")
    facts = facts_of(
        b"".join(bytes(4) + b"G\x10\x11\x10" + payload[at : at + 184] for at in (0, 184)), "x.mts"
    )
    assert (facts.date.iso(), facts.camera) == ("2013-07-04T00:00:01-05:00", "Sony")


@pytest.mark.parametrize("from_jpeg", [False, True])
def test_jpeg_xl(from_jpeg, tmp_path):
    packet = xmp("", bag("dc:subject", "sea"))
    if from_jpeg:
        sideways = picture().transpose(Image.Transpose.ROTATE_90)
        sideways.save(tmp_path / "x.jpg", exif=tags(orientation=6).tobytes(), xmp=packet)
        data = encoded(Image.open(tmp_path / "x.jpg"), "JXL", lossless_jpeg=True)
    else:
        data = encoded(picture(), "JXL", exif=tags().tobytes(), xmp=packet, compress_metadata=True)
    facts = facts_of(data, "x.jxl")
    assert (facts.date.iso(), facts.keywords) == ("2020-05-17T10:00:00", ("sea",))
    assert (facts.dimensions, bright_corners(facts)) == ((48, 32), [(0, 0)])


def test_tags_that_are_not_utf8_become_text():
    apple = {"com.apple.quicktime.make": "Caf??", "com.apple.quicktime.content.identifier": "id??"}
    data = video(**apple).replace(b"Caf??", b"Caf\xe9s").replace(b"id??", b"id\xff1")
    facts = facts_of(data, "x.mp4")
    assert (facts.camera, facts.live_id) == ("Caf\ufffds", "id\ufffd1")
