"""Import speed, a library of 100,000 items, and a large video: python -m tests.bench.photos [GIB]"""

import hashlib
import os
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from ramet.crdt.clock import make_dot
from ramet.crdt.photos.dates import Date
from ramet.crdt.photos.ops import Code, body
from ramet.crdt.photos.record import Media
from ramet.crdt.photos.state import PhotosState
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.daemon.engine.clock import SystemClock
from ramet.daemon.engine.space import Space
from ramet.daemon.photos.reading.pool import THUMBNAIL_SIDE
from ramet.storage.disk import RealDisk
from ramet.storage.identity import load_identity
from tests.data import unpack
from tests.e2e.harness import Cluster, eventually

ITEMS = 100_000


def row(what, value):
    print(f"{what:<78}{value}", flush=True)


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def median_ms(work, runs=30):
    return f"{statistics.median(timed(work) for _ in range(runs)) * 1000:.2f} ms"


def memory(device, field):
    lines = Path(f"/proc/{device.process.pid}/status").read_text().splitlines()
    return f"{next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024:.0f} MiB"


def copies(folder, files, times):
    """Bytes after the end make each a different item, and change no decoder's work."""
    folder.mkdir()
    for number in range(times):
        for index, file in enumerate(files):
            trailer = b"\0\0\0\x0cfree" + number.to_bytes(4)
            (folder / f"{number}-{index}{file.suffix}").write_bytes(file.read_bytes() + trailer)
    return folder


def pillow_loop(folder, out):
    out.mkdir()
    for path in folder.iterdir():
        with Image.open(path) as image:
            image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
            ImageOps.exif_transpose(image).convert("RGB").save(out / f"{path.stem}.jpg", quality=80)


def bench_import(cluster):
    register_heif_opener()
    root = cluster.root
    samples = sorted(path for path in unpack("photos.tar.xz", root / "samples").rglob("*") if path.is_file())
    Image.open(root / "samples/heic/mobile/iphone_13_pro_max.HEIC").save(root / "large.jpg", quality=92)
    sets = {
        "the 40 camera samples": copies(root / "once", samples, 1),
        "those, 10 times": copies(root / "mixed", samples, 10),
        "1,000 small JPEGs": copies(
            root / "small", [path for path in samples if path.suffix == ".jpg"][:25], 40
        ),
        "100 JPEGs of 12 megapixels": copies(root / "large", [root / "large.jpg"], 100),
    }
    (device,) = cluster.start("importer")
    for name, folder in sets.items():
        device.client.create(kind="photos", name=folder.name, options={})
        os.sync()
        ours = timed(lambda f=folder: device.call("photos.import", space=f.name, paths=[str(f)]))
        plain = timed(lambda f=folder: pillow_loop(f, root / f"{f.name}-thumbnails"))
        row(f"Import {name}; a Pillow loop that only makes thumbnails", f"{ours:.2f} s; {plain:.2f} s")
    device.stop()


def library_bodies():
    """A hundred albums, with most items in one. No blobs: these figures are about the state."""
    chance = random.Random(0)
    albums = [chance.randbytes(16) for _ in range(100)]
    yield from (body(Code.AlbumCreation, album, f"album {at}", None) for at, album in enumerate(albums))
    for number in range(ITEMS):
        date = Date(chance.randrange(10**9, 17 * 10**8), 60)
        fields = date, 3_000_000, chance.randbytes(32), date, (48.1, 11.5), (chance.randbytes(32), 15_000)
        media = Media(chance.randbytes(16), f"IMG_{number:05}.JPG", *fields, (4032, 3024))
        yield media.creation()
        if number % 5:
            yield body(Code.AlbumMediaAdd, chance.choice(albums), media.id)


def bench_state(bodies):
    ops = [Op(make_dot(number, bytes(16)), MAIN_TOPIC, each) for number, each in enumerate(bodies)]
    state, last = PhotosState(), [ops.pop() for _ in range(30)]
    seconds = timed(lambda: [state.apply(ops[start : start + 500]) for start in range(0, len(ops), 500)])
    row(f"Apply {len(ops):,} ops for {ITEMS:,} items", f"{seconds:.2f} s")
    row("Apply one more", median_ms(lambda: state.apply([last.pop()])))
    dumped = state.dump()
    dump, load = timed(state.dump), timed(lambda: PhotosState().load(dumped))
    row(f"Dump and load the snapshot ({len(dumped) >> 20} MiB)", f"{dump:.2f} s; {load:.2f} s")


def large_library(cluster, bodies):
    (device,) = cluster.start("large")
    device.client.create(kind="photos", name="large", options={})
    device.stop()
    state_dir = device.home.state_dir
    (directory,) = (state_dir / "spaces").iterdir()
    space = Space(RealDisk(directory), load_identity(RealDisk(state_dir)), SystemClock(), 86400 * 90)
    for start in range(0, len(bodies), 400):
        with space.commit() as mint:
            for each in bodies[start : start + 400]:
                mint(MAIN_TOPIC, each)
    space.close()
    return device


def bench_paging(cluster, bodies):
    device = large_library(cluster, bodies)
    row("Start the daemon with them", f"{timed(device.start):.2f} s")
    row("Then look for every blob, in the background", f"{timed(lambda: device.wait(local=True)):.2f} s")
    row("Memory", memory(device, "VmRSS"))
    for offset in (0, ITEMS // 2):
        work = lambda offset=offset: device.call("photos.list", offset=offset, limit=200)  # noqa: E731
        row(f"A page of 200 from Home over the socket, at {offset:,}", median_ms(work))
    ids = [item["id"] for item in device.call("photos.list")["items"]]
    row("Trash one item, durably", median_ms(lambda: device.call("photos.trash", ids=[ids.pop()])))
    row("Status", median_ms(device.client.status))
    device.stop()


def file_hash(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def bench_video(cluster, gib):
    a, b = cluster.start("a", "b")
    video, block = cluster.root / "video.mp4", os.urandom(1 << 20)
    with video.open("wb") as file:
        file.writelines(number.to_bytes(8) + block[8:] for number in range(int(gib * 1024)))
    a.client.create(kind="photos", name="videos", options={})
    before = memory(a, "VmHWM")
    times = [
        timed(lambda: a.call("photos.import", paths=[str(video)])),
        timed(lambda: (b.join(a), eventually(lambda: b.space()["originals_here"]))),
        timed(lambda: b.call("photos.export", directory=str(b.folder))),
    ]
    assert file_hash(b.folder / "video.mp4") == file_hash(video)
    row(f"A video of {gib:g} GiB: import; sync; export", "; ".join(f"{each:.1f} s" for each in times))
    row("Peak memory: before; importer; receiver", f"{before}; {memory(a, 'VmHWM')}; {memory(b, 'VmHWM')}")


def main():
    with tempfile.TemporaryDirectory() as root, Cluster(root) as cluster:
        bench_import(cluster)
        bodies = list(library_bodies())
        bench_state(bodies)
        bench_paging(cluster, bodies)
        bench_video(cluster, float(sys.argv[1]) if sys.argv[1:] else 2)


if __name__ == "__main__":
    main()
