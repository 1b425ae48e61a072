"""Start-up, `status`, and the page with 100,000 photos: python -m tests.bench.control"""

import resource
import statistics
import subprocess
import sys
import tempfile

from tests.bench.photos import ITEMS, large_library, library_bodies, median_ms, row
from tests.e2e.browser import chromium, served
from tests.e2e.harness import Cluster

# Scrolls by a third of the window per frame, and returns the time that the page's own code took for each.
_SCROLL = """async () => {
    const costs = [];
    for (let frame = 0; frame < 300; frame++) {
        await new Promise(requestAnimationFrame);
        const began = performance.now();
        scrollBy(0, innerHeight / 3);
        dispatchEvent(new Event("scroll"));
        document.body.offsetHeight;
        costs.push(performance.now() - began);
    }
    return costs;
}"""


def command(what, work, runs=15):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    wall = median_ms(work, runs)
    cpu = (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / runs
    row(what, f"{wall} ({cpu * 1000:.0f} ms of CPU)")


def bench_commands(cluster):
    (device,) = cluster.start("small")
    device.write("note.md", "one\n")
    device.share()
    command("Python alone, for comparison", lambda: subprocess.run([sys.executable, "-c", ""]))
    command("ramet status", lambda: device.run("status"))
    row("status through the Python client", median_ms(device.client.status))
    command("Stop the daemon, and start it until it answers", device.restart, runs=5)


def bench_grid(cluster):
    device = large_library(cluster, list(library_bodies())).start()
    with served(device) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})

        def show(action):
            action()
            page.wait_for_function("() => document.elementFromPoint(800, 450)?.closest('.tile')?.title")

        row(
            f"Open the grid of {ITEMS:,}",
            median_ms(lambda: show(lambda: page.goto(f"{url}photos?space=large")), 3),
        )
        jump = "scrollTo(0, Math.random() * document.body.scrollHeight * 0.99)"
        row("Jump anywhere, until its items show", median_ms(lambda: show(lambda: page.evaluate(jump)), 15))
        page.evaluate("scrollTo(0, 0)")
        costs = sorted(page.evaluate(_SCROLL))
        row(
            "Script and layout per frame while scrolling: median; worst",
            f"{statistics.median(costs):.1f} ms; {costs[-1]:.1f} ms",
        )
        row("Tiles in the document", page.locator(".tile").count())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as root, Cluster(root) as cluster:
        bench_commands(cluster)
        bench_grid(cluster)
