"""Import speed, every command, bulk work and a large video: python -m tests.bench.photos [PART [SIZE...]]"""

import hashlib
import io
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

from PIL import Image, ImageOps
from pillow_heif import register_heif_opener

from ramet.crdt.clock import make_dot
from ramet.crdt.format.photos.dates import Date
from ramet.crdt.format.photos.ops import Code, body
from ramet.crdt.format.photos.record import Media
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.daemon.engine.clock import SystemClock
from ramet.daemon.engine.space import Space
from ramet.daemon.host.kinds import make_kind
from ramet.daemon.photos.reading.pool import THUMBNAIL_SIDE
from ramet.daemon.platform.syncing import sync_file_system
from ramet.storage.files.disk import RealDisk
from ramet.storage.files.identity import load_identity
from tests.bench.bystander import COLUMNS, Bystander, run_parts, timed
from tests.data import unpack
from tests.e2e.harness import eventually

ITEMS = 100_000


def row(what, value):
    print(f"{what:<78}{value}", flush=True)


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


def imports(cluster, times):
    register_heif_opener()
    root = cluster.root
    samples = sorted(path for path in unpack("photos.tar.xz", root / "samples").rglob("*") if path.is_file())
    Image.open(root / "samples/heic/mobile/iphone_13_pro_max.HEIC").save(root / "large.jpg", quality=92)
    sets = {
        "the 40 camera samples": copies(root / "once", samples, 1),
        f"those, {times} times": copies(root / "mixed", samples, times),
        f"{100 * times:,} small JPEGs": copies(
            root / "small", [path for path in samples if path.suffix == ".jpg"][:25], 4 * times
        ),
        f"{10 * times} JPEGs of 12 megapixels": copies(root / "large", [root / "large.jpg"], 10 * times),
    }
    (device,) = cluster.start("importer")
    yield "Import", "ramet, s", "a Pillow loop that only makes thumbnails, s"
    for name, folder in sets.items():
        device.client.create(kind="photos", name=folder.name, options={})
        os.sync()
        ours = timed(lambda f=folder: device.call("photos.import", space=f.name, paths=[str(f)]))
        plain = timed(lambda f=folder: pillow_loop(f, root / f"{f.name}-thumbnails"))
        yield name, f"{ours:.2f}", f"{plain:.2f}"


def library_bodies(items=ITEMS):
    """A hundred albums, with most items in one. No blobs: these figures are about the state."""
    chance = random.Random(0)
    albums = [chance.randbytes(16) for _ in range(100)]
    yield from (body(Code.AlbumCreation, album, f"album {at}", None) for at, album in enumerate(albums))
    for number in range(items):
        date = Date(chance.randrange(10**9, 17 * 10**8), 60)
        fields = date, 3_000_000, chance.randbytes(32), date, (48.1, 11.5), (chance.randbytes(32), 15_000)
        media = Media(chance.randbytes(16), f"IMG_{number:05}.JPG", *fields, (4032, 3024))
        yield media.creation()
        yield body(Code.MediaFactFound, media.id, "camera", f"Canon EOS {number % 7}")
        if number % 3 == 0:
            yield body(Code.MediaFactFound, media.id, "keywords", [f"word{number % 500}", "holiday"])
            yield body(Code.MediaFactFound, media.id, "rating", str(number % 5))
        if number % 5:
            yield body(Code.AlbumMediaAdd, chance.choice(albums), media.id)


def edited_bodies(items=ITEMS):
    """As after a Takeout and some tidying: most items have a text of their own, a keyword and a rating."""
    for number, each in enumerate(library_bodies(items)):
        yield each
        if each[0] == Code.MediaCreation:
            yield body(Code.MediaFactFound, each[1], "date", each[3])
            if number % 4:
                yield body(Code.MediaFactFound, each[1], "description", f"A day by the sea, number {number}")
                yield body(Code.MediaKeywordSet, each[1], f"tag{number % 50}", True)
                yield body(Code.MediaPropsUpdate, each[1], "rating", str(number % 6))


def state(cluster, items):
    bodies = library_bodies(items)
    ops = [Op(make_dot(number, bytes(16)), MAIN_TOPIC, each) for number, each in enumerate(bodies)]
    state, last = PhotosState(), [ops.pop() for _ in range(30)]
    seconds = timed(lambda: [state.apply(ops[start : start + 500]) for start in range(0, len(ops), 500)])
    yield f"Apply {len(ops):,} ops for {items:,} items", f"{seconds:.2f} s"
    yield "Apply one more", median_ms(lambda: state.apply([last.pop()]))
    dumped = state.dump()
    dump, load = timed(state.dump), timed(lambda: PhotosState().load(dumped))
    yield f"Dump and load the snapshot ({len(dumped) >> 20} MiB)", f"{dump:.2f} s; {load:.2f} s"


def large_library(cluster, bodies, device=None):
    """A stopped device with the space `large`."""
    device = device or cluster.start("large")[0]
    state_dir = device.home.state_dir
    others = set(state_dir.glob("spaces/*"))
    device.client.create(kind="photos", name="large", options={})
    device.stop()
    (directory,) = set(state_dir.glob("spaces/*")) - others
    space = Space(
        RealDisk(directory, sync_file_system),
        load_identity(RealDisk(state_dir)),
        SystemClock(),
        86400 * 90,
        make_kind,
    )
    for start in range(0, len(bodies), 400):
        with space.commit() as mint:
            for each in bodies[start : start + 400]:
                mint(MAIN_TOPIC, each)
    space.close()
    return device


def commands(cluster, items):
    watch = Bystander(cluster)
    device = large_library(cluster, list(library_bodies(items)), watch.device)

    def command(what, *words):
        return watch.command(f"photos {what}", "photos", *words)

    yield f"A library of {items:,} items", *COLUMNS
    yield "start, until it answers", f"{timed(device.start):.2f}", "", ""
    yield watch.row("then look for every blob", lambda: device.wait("large", local=True))
    yield "memory", memory(device, "VmRSS"), "", ""
    page = median_ms(lambda: device.call("photos.list", offset=items // 2, limit=200))
    yield "a page of 200 over the socket", page, "", ""
    ids = [item["id"][:12] for item in device.call("photos.list", limit=min(5000, items // 2))["items"]]
    for what in ("ls --limit 50", "ls", "ls --json", "album ls", "album create all"):
        yield command(what, *what.split())
    yield command("show", "show", ids[0])
    yield command("rename", "rename", ids[0], "name")
    yield command(f"album add, {len(ids):,} items", "album", "add", "all", *ids)
    yield command("album delete", "album", "delete", "all")
    for what in ("trash", "restore", "trash"):
        yield command(f"{what}, {len(ids):,} items", what, *ids)
    yield command("empty-trash", "empty-trash")
    yield watch.row("the second after", lambda: time.sleep(1))


def finding(cluster, items, bodies=library_bodies):
    yield from queries(large_library(cluster, list(bodies(items))).start(), items)


def queries(device, items):
    def used():
        tasks = Path(f"/proc/{device.process.pid}/task").glob("*/schedstat")
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e6

    def cpu(query, runs=1):
        before = used()
        for run in range(runs):  # Another `since` each time, so that no result is reused.
            total = device.call("photos.list", **{"since": f"{1900 + run}", **query})["total"]
        return f"{(used() - before) / runs:.0f} ms for {total:,}"

    yield (
        f"Finding among {items:,} items, in the daemon's CPU time",
        "first",
        "later",
        "200 edits on",
        "memory",
    )
    yield "with no stored index, and the rest of the start", cpu({"search": "word7"}), "", "", ""
    ids = [item["id"] for item in device.call("photos.list", album="album 1", limit=200)["items"]]
    for query in (
        *({"search": text} for text in ("word7", "img", "album holiday jpg", "day sea jpg")),
        {"until": "2010", "months": True},
        {"kind": "video"},
        {"camera": "canon 3"},
        {"rating": 3},
        {"place": "48.1,11.5"},
    ):
        device.restart()
        device.wait("large", local=True)
        first, later = cpu(query), cpu(query, 10)
        device.call("photos.edit", ids=ids, title=os.urandom(4).hex())
        yield str(query), first, later, cpu(query), memory(device, "VmRSS")
    ids = [item["id"] for item in device.call("photos.list", search="word1", limit=5000)["items"]]
    device.call("photos.edit", ids=ids, title=os.urandom(4).hex())
    yield f"one word, straight after {len(ids):,} edits", "", "", cpu({"search": "word7"}), ""


def finding_edited(cluster, items):
    return finding(cluster, items, edited_bodies)


def card(folder, items):
    """Pictures of about 50 KB that are quick to decode, so that the work is the library's."""
    Image.radial_gradient("L").resize((64, 48)).save(picture := io.BytesIO(), "JPEG")
    folder.mkdir()
    for number in range(items):
        (folder / f"IMG_{number:05}.jpg").write_bytes(picture.getvalue() + os.urandom(50_000))
    return folder


def imported(cluster, items):
    watch, folder = Bystander(cluster), card(cluster.root / "card", items)
    watch.device.client.create(kind="photos", name="family", options={})
    return watch, lambda what: watch.command(what, "photos", "import", folder)


def evict(device, keep):
    device.call("photos.settings", changes={"budget": keep * 50_000})
    eventually(lambda: device.space("family")["originals_here"] <= keep)


def files(cluster, items):
    watch, import_row = imported(cluster, items)
    device = watch.device
    yield f"{items:,} pictures of 50 KB", *COLUMNS
    yield import_row("photos import")
    yield import_row("again, with nothing new")
    yield watch.command("photos export", "photos", "export", cluster.root / "out")
    yield watch.command("again, with nothing new", "photos", "export", cluster.root / "out")
    ids = [item["id"] for item in device.call("photos.list", limit=min(items, 5000))["items"]]
    yield "a thumbnail over the socket", median_ms(lambda: device.call("photos.thumbnail", id=ids[0])), "", ""
    yield watch.row("a joiner takes them", lambda: (watch.peer.join(device, "family"), device.wait("family")))
    yield watch.row("evict half, with the peer as witness", lambda: evict(device, items // 2))
    device.call("photos.trash", ids=ids)
    yield watch.command(f"photos empty-trash, {len(ids):,} items", "photos", "empty-trash")


def inbox(cluster, items):
    watch, folder = Bystander(cluster), card(cluster.root / "card", items)
    device = watch.device
    (watched := cluster.root / "inbox").mkdir()
    device.client.create(kind="photos", name="family", options={"inbox": str(watched)})

    def arrive(source, total):
        source.rename(watched / source.name)
        eventually(lambda: device.space("family")["items"] == total)

    yield f"An inbox, with its 2 s of quiet: {items:,} pictures", *COLUMNS
    yield watch.row("they arrive", lambda: arrive(folder, items))
    one = card(cluster.root / "one", 1)
    yield watch.row("one more", lambda: arrive(one, items + 1))
    device.restart()
    yield watch.row("after a start, with nothing new", lambda: device.wait("family", local=True))


def remote(cluster, items):
    watch, import_row = imported(cluster, items)
    device, url = watch.device, cluster.root / "remote"
    import_row("")
    yield f"{items:,} pictures of 50 KB, and a directory", *COLUMNS
    phrase = device.call("remote.add", space="family", name="disk", url=str(url))["phrase"]
    yield watch.command("remote sync", "remote", "sync", "family")
    device.call("photos.album.create", path="one")
    yield watch.command("again, with one new op", "remote", "sync", "family")
    yield watch.command("remote verify", "remote", "verify", "family")
    yield watch.row("evict half, with the remote as witness", lambda: evict(device, items // 2))
    yield watch.command("photos export, fetching that half", "photos", "export", cluster.root / "out")
    device.client.leave(space="family")
    watch.device, watch.peer = watch.peer, device
    yield watch.command("recover", "recover", url, input=phrase.encode(), stderr=subprocess.DEVNULL)


def file_hash(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def video(cluster, gib):
    a, b = cluster.start("a", "b")
    video, block = cluster.root / "video.mp4", os.urandom(1 << 20)
    with video.open("wb") as file:
        file.writelines(number.to_bytes(8) + block[8:] for number in range(gib * 1024))
    a.client.create(kind="photos", name="videos", options={})
    before = memory(a, "VmHWM")
    times = [
        timed(lambda: a.call("photos.import", paths=[str(video)])),
        timed(lambda: (b.join(a), eventually(lambda: b.space()["originals_here"]))),
        timed(lambda: b.call("photos.export", directory=str(b.folder))),
    ]
    assert file_hash(b.folder / "video.mp4") == file_hash(video)
    yield f"A video of {gib} GiB: import; sync; export", "; ".join(f"{each:.1f} s" for each in times)
    received = memory(b, "VmHWM")
    b.stop()
    a.call("remote.add", name="disk", url=str(cluster.root / "remote"))
    times = [timed(lambda: a.call("remote.sync")), timed(lambda: a.call("remote.verify"))]
    yield "To a directory: push; verify", "; ".join(f"{each:.1f} s" for each in times)
    yield "Peak memory: before; importer; receiver", f"{before}; {memory(a, 'VmHWM')}; {received}"


if __name__ == "__main__":
    parts = {imports: [10], state: [ITEMS], commands: [1000, ITEMS], finding: [ITEMS]}
    parts[finding_edited] = [ITEMS]
    run_parts(__doc__, parts | {files: [200, 5000], inbox: [200, 5000], remote: [200, 5000], video: [2]})
