"""Small media files, built byte by byte where no library writes them."""

import io
import json
import struct
import zipfile
import zlib

import av
from PIL import Image
from PIL.ExifTags import IFD, Base

from ramet.daemon.photos.reading.worker import read_file
from ramet.daemon.photos.reading.xmp import NAMESPACES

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


def video(seed=0, format="mp4", codec="mpeg4", *, seconds=1, turn=0, **tags):
    """A real one, of `picture`s."""
    with av.open(
        out := io.BytesIO(),
        "w",
        format,
        options={"movflags": "use_metadata_tags"} if any("." in key for key in tags) else {},
    ) as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, 25 if codec == "mpeg2video" else 2, width=48, height=32)
        if turn:
            stream.set_display_rotation(turn)
        for _ in range(2 * seconds):
            container.mux(stream.encode(av.VideoFrame.from_image(picture(seed))))
        container.mux(stream.encode())
    return out.getvalue()


def xmp(attributes="", elements=""):
    spaces = {
        **NAMESPACES,
        "GCamera": "http://ns.google.com/photos/1.0/camera/",
        "Container": "http://ns.google.com/photos/1.0/container/",
        "Item": "http://ns.google.com/photos/1.0/container/item/",
    }
    declared = " ".join(f'xmlns:{name}="{uri}"' for name, uri in spaces.items())
    described = f"<rdf:RDF><rdf:Description {attributes}>{elements}</rdf:Description></rdf:RDF>"
    return f'<x:xmpmeta xmlns:x="adobe:ns:meta/" {declared}>{described}</x:xmpmeta>'.encode()


def bag(name, *values):
    return f"<{name}><rdf:Bag>{''.join(f'<rdf:li>{value}</rdf:li>' for value in values)}</rdf:Bag></{name}>"


def motion_photo(clip, style):
    if style == "samsung":
        block = struct.pack("<HHI", 0, 0xA30, 16) + b"MotionPhoto_Data" + clip
        directory = b"SEFH" + struct.pack("<IIHHII", 106, 1, 0, 0xA30, len(block), len(block))
        return jpeg() + block + directory + struct.pack("<I", len(directory)) + b"SEFT"
    items = (
        f'<Container:Item Item:Semantic="{semantic}" Item:Length="{length}"/>'
        for semantic, length in (("Primary", 0), ("MotionPhoto", len(clip)))
    )
    packet = (
        xmp(f'GCamera:MicroVideoOffset="{len(clip)}"')
        if style == "old"
        else xmp("", bag("Container:Directory", *items))
    )
    return encoded(picture(), exif=tags(), xmp=packet) + clip


def takeout_json(title, taken=1563105600, **fields):
    """By default, noon UTC on 14 July 2019."""
    nowhere = {"latitude": 0.0, "longitude": 0.0}
    times = {"photoTakenTime": {"timestamp": str(taken)}, "creationTime": {"timestamp": "1700000000"}}
    return json.dumps({"title": title, "description": "", "geoData": nowhere, **times, **fields}).encode()


def zipped(files):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return out.getvalue()
