"""The page, `doctor` and `ops` on photos and logs: python -m tests.bench.control [PART [SIZE...]]"""

import statistics

from tests.bench.bystander import COLUMNS, run_parts
from tests.bench.logs import filled
from tests.bench.photos import ITEMS, large_library, library_bodies, median_ms
from tests.e2e.browser import chromium, served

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


def grid(cluster, items):
    device = large_library(cluster, list(library_bodies(items))).start()
    with served(device) as url, chromium() as browser:
        page = browser.new_page(viewport={"width": 1400, "height": 900})

        def show(action):
            action()
            page.evaluate("new Promise(requestAnimationFrame)")
            page.wait_for_function(
                "() => document.querySelector('.tile') && !document.querySelector('.tile:not([title])')"
            )

        yield (
            f"Open the grid of {items:,}",
            median_ms(lambda: show(lambda: page.goto(f"{url}photos?space=large")), 3),
        )
        jump = "scrollTo(0, Math.random() * document.body.scrollHeight * 0.99)"
        yield "Jump anywhere, until its items show", median_ms(lambda: show(lambda: page.evaluate(jump)), 15)
        page.evaluate("scrollTo(0, 0)")
        costs = sorted(page.evaluate(_SCROLL))
        yield (
            "Script and layout per frame while scrolling: median; worst",
            f"{statistics.median(costs):.1f} ms; {costs[-1]:.1f} ms",
        )
        yield "Tiles in the document", page.locator(".tile").count()


def tail(cluster, records):
    watch, _ = filled(cluster, records)
    with served(watch.device) as url, chromium() as browser:
        page = browser.new_page()

        def show(filters):
            page.goto(f"{url}logs?space=app&{filters}")
            page.wait_for_selector(".record")

        yield f"The tail of {records:,} records, until some show", *COLUMNS
        for filters in "", "text=in+12.3":
            yield watch.row(filters or "all", lambda filters=filters: show(filters))


def checks(cluster, items):
    watch, _ = filled(cluster, items * 10)
    large_library(cluster, list(library_bodies(items)), watch.device).start()
    watch.device.wait("notes", peer=watch.peer.name)
    for space, what in ("large", f"{items:,} photos"), ("app", f"{items * 10:,} records"):
        yield what, *COLUMNS
        yield watch.row("doctor", lambda space=space: watch.device.call("doctor", space=space))
        yield watch.command("ops --last 20", "ops", space, "--last", 20)
        yield watch.command("ops", "ops", space)


if __name__ == "__main__":
    run_parts(__doc__, {grid: [1000, ITEMS], tail: [10_000, 1_000_000], checks: [ITEMS]})
