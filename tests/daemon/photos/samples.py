"""Small media files, built byte by byte where no library writes them."""

import io
import json
import struct
import zlib

from PIL import Image
from PIL.ExifTags import IFD, Base

from ramet.daemon.photos.reading.worker import read_file

LIVE_ID = "570F1469-09C7-4E50-9875-05F21D5BD166"


def facts_of(data, name="x.jpg", side=320):
    return read_file(io.BytesIO(data), name, side)


def tags(date="2020:05:17 10:00:00", *, live_id=None, orientation=1, offset=None, gps=None):
    exif = Image.Exif()
    exif[Base.Orientation] = orientation
    fields = {Base.DateTimeOriginal: date, Base.OffsetTimeOriginal: offset}
    if live_id:
        entry = struct.pack(">HHHII", 1, 0x11, 2, len(live_id) + 1, 32)
        fields[Base.MakerNote] = b"Apple iOS\0\0\1MM" + entry + bytes(4) + live_id.encode() + b"\0"
    exif[IFD.Exif] = {tag: value for tag, value in fields.items() if value}
    if gps:
        exif[IFD.GPSInfo] = gps
    return exif


def picture(seed=0, size=(48, 32)):
    """Its top left corner is white, and the rest is dark."""
    image = Image.new("RGB", size, (seed * 37 % 100, seed * 11 % 100, seed % 100))
    image.paste("white", (0, 0, size[0] // 2, size[1] // 2))
    return image


def encoded(image, format="JPEG", **options):
    image.save(out := io.BytesIO(), format, **options)
    return out.getvalue()


def jpeg(seed=0, *, padding=0, **fields):
    """Higher seeds are newer."""
    fields.setdefault("date", f"{2000 + seed}:05:17 10:00:00")
    return encoded(picture(seed), exif=tags(**fields)) + bytes(padding)


def box(kind, *parts):
    content = b"".join(parts)
    return struct.pack(">I4s", 8 + len(content), kind) + content


def movie(content=b"frames", *, created=1_600_000_000, live_id=None, **apple_keys):
    keys = {"content.identifier": live_id} if live_id else {}
    keys |= {key.replace("_", "."): value for key, value in apple_keys.items()}
    names = (box(b"mdta", b"com.apple.quicktime." + key.encode()) for key in keys)
    values = (
        box(number.to_bytes(4), box(b"data", struct.pack(">II", 1, 0), value.encode()))
        for number, value in enumerate(keys.values(), 1)
    )
    handler = box(b"hdlr", bytes(8), b"mdta", bytes(14))
    meta = box(b"meta", handler, box(b"keys", len(keys).to_bytes(8), *names), box(b"ilst", *values))
    header = box(b"mvhd", struct.pack(">IIIII", 0, created + 2_082_844_800, 0, 600, 1800), bytes(80))
    quarter_turn = struct.pack(">9i", 0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30)
    track = box(b"trak", box(b"tkhd", bytes(40), quarter_turn, struct.pack(">II", 1920 << 16, 1080 << 16)))
    return (
        box(b"ftyp", b"qt  ", bytes(4), b"qt  ") + box(b"mdat", content) + box(b"moov", header, track, meta)
    )


def png_bomb(side):
    """One grey row after another, which shrink a thousandfold."""

    def chunk(kind, data):
        return struct.pack(">I4s", len(data), kind) + data + zlib.crc32(kind + data).to_bytes(4)

    squeezer, row = zlib.compressobj(1), bytes(1 + -(-side // 8))
    rows = b"".join(squeezer.compress(row) for _ in range(side)) + squeezer.flush()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 1, 0, 0, 0, 0))
    exif = chunk(b"eXIf", tags().tobytes()[6:])
    return b"\x89PNG\r\n\x1a\n" + header + exif + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def photo_info(uuid, *albums, **fields):
    """A sidecar as `PhotoInfo.json(shallow=False)` writes it. An album is a path; ids are made from names."""
    infos = []
    for *folders, title in (album.split("/") for album in albums):
        ids = [f"id-{name}" for name in folders]
        infos.append({"uuid": f"id-{title}", "title": title, "folder_names": folders, "folder_list": ids})
    return json.dumps({"uuid": uuid, "cloud_guid": None, "album_info": infos, **fields}).encode()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder
