"""Still images: their tags, and a small upright copy."""

import contextlib
import io
import os
from typing import BinaryIO

from PIL import Image

from ramet.daemon.photos.reading import raw
from ramet.daemon.photos.reading.boxes import Box
from ramet.daemon.photos.reading.exif import Tags, parse_tiff, read_tags
from ramet.daemon.photos.reading.facts import MAX_DECODED_PIXELS, Facts
from ramet.daemon.photos.reading.motion import read_motion

_QUALITY = 80
# Pillow reads more formats, but runs other programs for some of them.
_FORMATS = ("JPEG", "PNG", "GIF", "BMP", "WEBP", "TIFF", "AVIF", "JPEG2000")
_JXL = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

# MAX_DECODED_PIXELS replaces Pillow's limit, which refuses to open a huge image at all. We still want its
# tags, and a huge JPEG can be decoded at an eighth of its size.
Image.MAX_IMAGE_PIXELS = None


def read_picture(file: BinaryIO, side: int, facts: Facts) -> None:
    """`side` bounds the copy; 0 asks for none. Whatever this raises, `facts` keeps what was found before."""
    file.seek(0)
    head = file.read(12)
    facts.cut_short = facts.cut_short or _is_cut_short(file, head)
    if head[4:8] == b"ftyp" and head[8:12] not in (b"avif", b"avis"):
        from pillow_heif import HeifImageFile

        file.seek(0)
        image: Image.Image = HeifImageFile(file)  # type: ignore[no-untyped-call]
    elif head.startswith(_JXL):
        image = _open_jxl(file, facts)
    else:
        image = Image.open(file, formats=_FORMATS)
    tags = _tags(image)
    read_tags(tags, image.info.get("xmp"), facts)
    read_motion(file, facts)
    # Pillow's TIFF reader and libjxl turn the image themselves, and libheif resets the tag when it does.
    is_upright = image.format == "TIFF" or (image.format == "JXL" and not getattr(image, "jpeg", False))
    shrink(image, 1 if is_upright else tags.orientation, side, facts)


def _open_jxl(file: BinaryIO, facts: Facts) -> Image.Image:
    """The plugin gives no XMP, and no tags that are compressed, as the reference encoder's are."""
    import brotli
    from pillow_jxl import JpegXLImagePlugin

    found = {}
    for box in Box(file, b"", 0, file.seek(0, os.SEEK_END)).children():
        with contextlib.suppress(brotli.error):
            if box.type == b"brob":
                found[box.read(4)] = brotli.decompress(box.skip(4).read())
            elif box.type in (b"Exif", b"xml "):
                found[box.type] = box.read()
    exif = found.get(b"Exif", b"")
    # It should start with the offset of the tags, but some programs leave that out.
    exif = exif if exif[:2] in (b"II", b"MM") else exif[4 + int.from_bytes(exif[:4]) :]
    read_tags(Tags.of(parse_tiff(exif)), found.get(b"xml "), facts)
    JpegXLImagePlugin.DECODE_THREADS = 0
    file.seek(0)
    image: Image.Image = JpegXLImagePlugin.JXLImageFile(file)
    return image


def read_raw(file: BinaryIO, side: int, facts: Facts) -> None:
    head = raw.read_head(file)
    tags = raw.raw_tags(head)
    if tags:
        read_tags(tags, raw.xmp(head), facts)
    is_drawn = False
    for preview in raw.previews(head):
        with contextlib.suppress(Exception):  # It may be the sensor's data, in a lossless JPEG.
            image = Image.open(io.BytesIO(preview), formats=["JPEG"])
            own_tags = _tags(image)
            read_tags(own_tags, image.info.get("xmp"), facts)
            if not is_drawn:
                shrink(image, (tags or own_tags).orientation, side, facts)
                is_drawn = True
            if facts.date:
                return


def _tags(image: Image.Image) -> Tags:
    with contextlib.suppress(Exception):
        # A PNG's tags may follow its pixels, so `getexif` decodes those.
        if image.format != "PNG" or image.width * image.height <= MAX_DECODED_PIXELS:
            return Tags.of(image.getexif())
    return Tags.of(parse_tiff(image.info.get("exif", b"")))


def _is_cut_short(file: BinaryIO, head: bytes) -> bool:
    size = file.seek(0, os.SEEK_END)
    if head.startswith(b"\x89PNG"):
        file.seek(max(0, size - (1 << 20)))
        return b"IEND\xaeB`\x82" not in file.read()
    if head.startswith(b"RIFF"):
        return size < 8 + int.from_bytes(head[4:8], "little")
    return head.startswith(b"\xff\xd8") and not _jpeg_ends(file)


def _jpeg_ends(file: BinaryIO) -> bool:
    """Whether an end marker follows the headers, which may hold a whole JPEG of their own."""
    at = 2
    while True:
        file.seek(at)
        marker = file.read(4)
        if len(marker) < 4 or marker[0] != 0xFF or marker[1] == 0xDA:
            break
        at += 1 if marker[1] == 0xFF else 2 + int.from_bytes(marker[2:])
    last = b""
    while block := file.read(1 << 20):
        if block.rfind(b"\xff\xd9") >= 0 or last + block[:1] == b"\xff\xd9":
            return True
        last = block[-1:]
    return False


def shrink(image: Image.Image, orientation: int, side: int, facts: Facts) -> None:
    width, height = image.size
    facts.dimensions = (height, width) if orientation in (5, 6, 7, 8) else (width, height)
    if not side:
        return
    scale = min(1.0, side / max(width, height))
    image.draft(None, (max(1, round(width * scale)), max(1, round(height * scale))))
    if image.width * image.height > MAX_DECODED_PIXELS:
        return
    # Without its profile, a picture in a wide gamut looks dull.
    profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
    if image.mode.startswith("I"):
        image = image.convert("I").point(lambda level: level / 256).convert("L")
    elif image.mode not in ("RGB", "L"):
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((side, side))
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    if orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[orientation])
    image.info = {}
    out = io.BytesIO()
    image.save(out, "JPEG", quality=_QUALITY, icc_profile=profile if len(profile or b"") <= 4096 else None)
    facts.picture = out.getvalue()
