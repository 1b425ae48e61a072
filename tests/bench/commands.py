"""Each command and each view of the page, beside git: python -m tests.bench.commands --help"""

import argparse
import contextlib
import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

from ramet.daemon.cli.common.launch import RAMET
from ramet.daemon.cli.table import VERBS
from tests.bench.notes import proc_field, timed_save
from tests.bench.used_vault import LARGE, LONG, USUAL, UsedVault
from tests.e2e.browser import served
from tests.e2e.harness import Cluster

SIZES = {"small": (200, 2000), "tenth": (650, 22_000), "large": (6500, 220_000)}
COLUMNS = ["first, ms", "again, ms", "git, ms", "status, ms", "edit, ms", "more MiB"]
_SLOW_MS = 2000


def milliseconds(work):
    began = time.perf_counter()
    work()
    return (time.perf_counter() - began) * 1000


def usual_ms(work, between=lambda: None):
    times = []
    while len(times) < 5 and sum(times) < _SLOW_MS:
        times.append(milliseconds(work))
        between()
    return statistics.median(times)


def row(what, *figures):
    print(f"{what:54}", *(f"{'':11}" if each is None else f"{each:11,.0f}" for each in figures), flush=True)


@contextlib.contextmanager
def repeating(work, pause):
    """Yields the list of the times that `work` takes meanwhile."""
    times, over = [], threading.Event()

    def repeat():
        while not times or not over.wait(pause):
            times.append(milliseconds(work))

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield times
    finally:
        over.set()
        thread.join()


def ramet(device, *words):
    options = {"env": device.environment, "cwd": device.folder, "stdout": subprocess.DEVNULL}
    return lambda: subprocess.run([*RAMET, *words], check=True, **options)


class Bench:
    def __init__(self, vault):
        self.vault, self.device = vault, vault.a
        # A new note, which no restore takes back.
        name = f"edited {time.time_ns()}.md"
        self._edited = [device.folder / name for device in (vault.a, vault.b)]
        timed_save(*self._edited, b"typed\n")

    def time(self, what, work, git=None, undo=lambda: None, git_undo=lambda: None, once=False):
        """The first run finds nothing cached, and has `status` calls and note edits going on beside it."""
        pid = self.device.process.pid
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # The peak of memory starts again from here.
        before = proc_field(pid, "status", "VmRSS")
        with repeating(self.device.client.status, 0.005) as statuses, repeating(self._edit, 0.05) as edits:
            first = milliseconds(work)
        more = (proc_field(pid, "status", "VmHWM") - before) / 1024
        undo()
        again = usual_ms(work, undo) if first < _SLOW_MS and not once else None
        row(what, first, again, git and usual_ms(git, git_undo), max(statuses), max(edits), more)

    def command(self, *words, what=None, **options):
        self.time(what or " ".join(words), self.ramet(*words), **options)

    def ramet(self, *words):
        return ramet(self.device, *words)

    def git(self, *words):
        return lambda: self.vault.git(*words)

    def versions(self, path):
        return self.device.call("history", path=path, limit=None)["versions"]

    def forget(self):
        """Whatever setting up has cached."""
        self.device.restart()
        self.vault.settle()

    def _edit(self):
        timed_save(*self._edited, self._edited[0].read_bytes() + b"typed\n")


def start_up(bench):
    row("Python alone", None, usual_ms(lambda: subprocess.run([sys.executable, "-c", ""])))
    times = sorted((usual_ms(bench.ramet(verb, "--help")), verb) for verb in VERBS)
    row("VERB --help, the median verb", None, times[len(times) // 2][0])
    for taken, verb in times[-3:]:
        row(f"{verb} --help", None, taken)
    row("Stop the daemon, and start it until it answers", None, usual_ms(bench.device.restart))


def standing(bench):
    bench.time("status, by the socket", bench.device.client.status)
    bench.command("status")
    bench.command("device", "list")
    bench.command("wait", "--local", git=bench.git("status"))
    bench.command("wait")
    bench.command("review")
    bench.forget()
    bench.command("review", what="review, after a start")


def history(bench):
    oldest = bench.versions(LONG)[-2]["id"]
    bench.forget()
    for path in USUAL, LARGE, LONG, ".":
        bench.command("history", path, git=bench.git("log", "-50", "--oneline", "--", path))
        bench.command("history", path, "--diff", git=bench.git("log", "-50", "-p", "--", path))
    bench.command("history", LONG, "--version", oldest, what=f"history {LONG} --version OLD")
    bench.command("history", LONG, "--limit", "0", git=bench.git("log", "--oneline", "--", LONG))


def search(bench):
    bench.command("history", ".", "--deleted", git=bench.git("log", "--diff-filter=D", "--name-only"))
    bench.command(
        "history", ".", "--name", "usual", git=bench.git("log", "-50", "--oneline", "--", "*usual*")
    )
    bench.command(
        "history", ".", "--search", "entry 777", git=bench.git("log", "-50", "--oneline", "-Sentry 777")
    )


def whole_history(bench):
    bench.command("history", ".", "--limit", "0", git=bench.git("log", "--oneline"))


def restore(bench):
    middle = {path: (found := bench.versions(path))[len(found) // 2]["id"] for path in (USUAL, LARGE, LONG)}
    bench.forget()
    for path, version in middle.items():
        back = bench.ramet("restore", path)
        git = bench.git("restore", "--source", f"main~{bench.vault.saves // 2}", path)
        # Each restore of thousands of lines makes the page's history much heavier, so that one runs once.
        options = {"git": git, "git_undo": bench.git("restore", path), "undo": back, "once": path == LONG}
        bench.command("restore", path, "--version", version, what=f"restore {path} --version OLD", **options)
        bench.command("restore", path, undo=back, once=path == LONG)
    at = f"@{bench.versions(USUAL)[-5]['time']}"
    bench.command(
        "restore", USUAL, "--at", at, what=f"restore {USUAL} --at OLD", undo=bench.ramet("restore", USUAL)
    )


def midway(vault):
    """A time when nearly every note was otherwise, even if an earlier run has restored the vault."""
    newest, *older = vault.a.call("history", path=vault.notes()[0], limit=None)["versions"]
    then = (older[-vault.saves // vault.files * thirds // 3] for thirds in (1, 2))
    return f"@{next(each['time'] for each in then if each['size'] != newest['size'])}"


def plan_all(bench):
    bench.command(
        "restore", ".", "--at", midway(bench.vault), "--dry-run", what="restore . --at MIDWAY --dry-run"
    )


def restore_all(bench):
    git = bench.git("restore", "--source", f"main~{bench.vault.saves // 2}", ".")
    options = {"git": git, "git_undo": bench.git("restore", "."), "once": True}
    bench.command("restore", ".", "--at", midway(bench.vault), what="restore . --at MIDWAY", **options)


def first_sync(bench):
    with tempfile.TemporaryDirectory() as scratch, Cluster(scratch) as cluster:
        (newcomer,) = cluster.start(name := f"newcomer{time.time_ns()}")
        row("A newcomer's first sync", milliseconds(lambda: (newcomer.join(bench.device), newcomer.wait())))
        bench.device.client.device.remove(device=name)


def ops(bench):
    bench.command("ops", "--last", "20", git=bench.git("log", "-20", "--raw"))
    bench.command("ops", git=bench.git("log", "--raw"))


def outline(bench):
    texts = map(str, itertools.count())
    for path in USUAL, LARGE, LONG:
        bench.time(
            f"outline.open {path}, by the socket", lambda p=path: bench.device.call("outline.open", page=p)
        )
        block = bench.device.call("outline.open", page=path)["blocks"][-1]["id"]

        def edit(path=path, block=block):
            bench.device.call(
                "outline.apply", page=path, changes=[{"do": "edit", "id": block, "text": next(texts)}]
            )

        bench.time(f"outline.apply {path}, by the socket", edit)
        bench.command("outline", "show", path)
        bench.command("outline", "add", path, "more")
        bench.command("outline", "trashed", path)


def page(bench):
    began = time.perf_counter()
    with served(bench.device) as url:
        views = ["", "review?", "ops?", "ops?last=12800&", "history?"]
        urllib.request.urlopen(url).read()
        row("web, until its first page", (time.perf_counter() - began) * 1000)
        for view in *views, *(f"history?path={path}&" for path in (USUAL, LARGE, LONG)):
            address = url + view + "space=notes" * bool(view)
            bench.time(f"GET /{view[:-1]}", lambda address=address: urllib.request.urlopen(address).read())


def doctor(bench):
    bench.command("doctor")


def fsck(bench):
    row("git fsck", None, None, usual_ms(bench.git("fsck")))


def repair(bench):
    (snapshot,) = bench.device.home.state_dir.glob("spaces/*/snapshot")

    def damage_and_repair():
        snapshot.write_bytes(b"damaged")
        bench.ramet("doctor", "--repair")()

    bench.time("doctor --repair, with the snapshot damaged", damage_and_repair)


def offline(bench):
    bench.device.stop()
    row("doctor, with no daemon", milliseconds(bench.ramet("doctor")))


PARTS = {
    part.__name__: part
    for part in (
        *(start_up, standing, history, search, whole_history, ops, page, doctor, fsck, repair, offline),
        *(outline, restore, plan_all, first_sync, restore_all),
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="small")
    parser.add_argument("--keep", type=Path, help="make the vault here, or go on with the one that is there")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=list(PARTS))
    args = parser.parse_args()
    assert shutil.which("git"), "git is needed"
    with tempfile.TemporaryDirectory() as scratch:
        vault = UsedVault((args.keep or Path(scratch)).absolute() / args.size, *SIZES[args.size])
        with vault.cluster:
            for number in vault.steps():
                print(f"... making the vault, step {number}", file=sys.stderr)
            print(
                f"{f'{vault.files:,} files, {vault.saves:,} saves':54}", *(f"{each:>11}" for each in COLUMNS)
            )
            for part in args.parts:
                with vault.running():
                    PARTS[part](Bench(vault))


if __name__ == "__main__":
    main()
