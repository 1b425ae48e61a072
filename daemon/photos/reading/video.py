"""Videos, read with PyAV: their tags, and an upright frame."""

import contextlib
import re
from itertools import islice
from typing import BinaryIO

import av
from av.container import InputContainer
from PIL import Image

from ramet.crdt.format.photos.ops import MAX_FILE_SIZE
from ramet.daemon.photos.reading.facts import (
    MAX_DECODED_PIXELS,
    Facts,
    as_text,
    camera_name,
    parse_date,
    place,
)
from ramet.daemon.photos.reading.picture import shrink
from ramet.daemon.photos.reading.video_headers import read_headers
from ramet.daemon.photos.reading.xmp import embedded_facts

_ISO_6709 = re.compile(r"([-+]\d{1,3}(?:\.\d+)?)([-+]\d{1,3}(?:\.\d+)?)", re.ASCII)
_APPLE = "com.apple.quicktime."
# FFmpeg also reads playlists, which would make it open other files and addresses.
_OPTIONS = {
    "format_whitelist": "mov,avi,matroska,mpeg,mpegts,mpegvideo,asf,flv,ogg,dv",
    "protocol_whitelist": "none",
    "max_pixels": str(MAX_DECODED_PIXELS),
    "export_xmp": "1",
}
# These cameras put their own clock's reading where the format asks for UTC.
_LOCAL_CLOCKS = re.compile("caep|canon|niko|pana|pent|olym|fuji|casio|kodak|gopro|digital camera", re.I)
_MAX_PACKETS = 300
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}


def read_video(file: BinaryIO, side: int, facts: Facts) -> None:
    """`side` bounds the frame; 0 asks for none. Whatever this raises, `facts` keeps what was found before."""
    read_headers(file, facts)
    file.seek(0)
    options = _OPTIONS if side else {**_OPTIONS, "codec_whitelist": "none"}
    with av.open(file, "r", options=options) as container:
        _read_tags(container, facts)
        if container.streams.video and (decoder := container.streams.video[0].codec_context):
            facts.codec = decoder.codec.canonical_name
            if decoder.width and not facts.dimensions:
                facts.dimensions = decoder.width, decoder.height
            if side:
                _draw(container, side, facts)


def _read_tags(container: InputContainer, facts: Facts) -> None:
    tags = {key.lower(): as_text(value) for key, value in container.metadata.items()}

    def tag(*names: str) -> str:
        return next(filter(None, map(tags.get, names)), "")

    facts.live_id = tag(_APPLE + "content.identifier")[:200] or None
    facts.camera = facts.camera or camera_name(
        tag(_APPLE + "make", "com.android.manufacturer", "make"),
        tag(_APPLE + "model", "com.android.model", "model"),
    )
    if match := _ISO_6709.match(tag(_APPLE + "location.iso6709", "location")):
        facts.gps = place(float(match[1]), float(match[2]))
    if container.duration and 0 < container.duration < MAX_FILE_SIZE:
        facts.milliseconds = container.duration // 1000
    facts.date = facts.date or parse_date(tag(_APPLE + "creationdate"))
    if not facts.date and (created := parse_date(tag("creation_time"))):
        makers = [facts.camera, tag("compatible_brands"), tag("original_format")]
        makers += (each.metadata.get("handler_name", "") for each in container.streams)
        zone = parse_date("2000-01-01", tag("com.samsung.android.utc_offset"))
        if created.offset is None or _LOCAL_CLOCKS.search(" ".join(makers)):
            facts.date = created._replace(offset=None)
        elif zone and zone.offset is not None:
            facts.date = created.in_zone(zone.offset)
        else:
            facts.date, facts.is_utc = created, True
    facts.fill(embedded_facts(tag("xmp"), needs_date=not facts.date))
    facts.date = facts.date or parse_date(tag("date"))


def _draw(container: InputContainer, side: int, facts: Facts) -> None:
    stream = container.streams.video[0]
    stream.codec_context.thread_count = 1  # Each core already has a process.
    for packet in islice(container.demux(stream), _MAX_PACKETS):
        with contextlib.suppress(av.InvalidDataError):  # A recording may start between two key frames.
            for frame in packet.decode():
                width, height = round(frame.width * (stream.sample_aspect_ratio or 1)), frame.height
                scale = min(1.0, side / max(width, height))
                size = {"width": max(1, round(width * scale)), "height": max(1, round(height * scale))}
                image: Image.Image = frame.to_image(**size, interpolation="AREA")
                turn = round(frame.rotation) % 360
                shrink(image, _ORIENTATIONS.get(turn, 1), side, facts)
                facts.dimensions = (height, width) if turn in (90, 270) else (width, height)
                return
