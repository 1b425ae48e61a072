"""CPU time of a save, from the sender's diff to the receiver's bytes. Run: python -m tests.bench.page"""

import gzip
import json
import lzma
import random
import time
from functools import partial
from statistics import mean, median

import cbor2

from ramet.crdt.author.page.diff import diff
from ramet.crdt.clock import make_dot
from ramet.crdt.format.page import Page, PageOp, first_text, fold
from tests.data import data_file


def dot(clock):
    return make_dot(clock, bytes(16))


def cpu_ms(work):
    start = time.process_time()
    result = work()
    return (time.process_time() - start) * 1000, result


def note(size):
    words = [f"word{number}" for number in range(500)]
    pick = random.Random(size)
    lines = [
        pick.choice(["", "\t", "\t\t"]) + "- " + " ".join(pick.sample(words, 4)) for _ in range(size // 35)
    ]
    return [line.encode() for line in lines]


def one_line_saves(lines, warm):
    ops = [PageOp(dot(1), first_text(b"\n".join(lines)))]
    sender, receiver = Page(ops), Page(ops)
    times, sizes = [], []
    for number in range(2, 42):
        at = number * 7919 % len(lines)
        edited = [*lines[:at], lines[at] + b" more", *lines[at + 1 :]]
        data = b"\n".join(edited)

        def save(number=number, data=data):
            here, there = (sender, receiver) if warm else (Page(ops), Page(ops))
            op = PageOp(dot(number), diff(here, data))
            here.apply([op])
            there.apply([op])
            assert there.render() == data
            return len(cbor2.dumps(op[1])) - len(edited[at].lstrip())  # noqa: B023

        spent, size = cpu_ms(save)
        times.append(spent)
        sizes.append(size)
        lines = edited if warm else lines
    return median(times), median(sizes)


def typing_trace(every=20):
    """The texts of a real document as it was typed."""
    trace = json.loads(gzip.decompress(data_file("seph-blog1.json.gz").read_bytes()))
    text = trace["startContent"]
    for number, step in enumerate(trace["txns"], 1):
        for at, dropped, added in step["patches"]:
            text = text[:at] + added + text[at + dropped :]
        if number % every == 0 or number == len(trace["txns"]):
            yield text.encode()
    assert text == trace["endContent"]


def trace_rows():
    page, ops, costs = Page(), [], []
    for data in typing_trace():

        def save(data=data):
            if (payload := diff(page, data)) is not None:
                ops.append(PageOp(dot(len(ops) + 1), payload))
                page.apply(ops[-1:])
            assert page.render() == data

        costs.append((cpu_ms(save)[0], len(data)))
    for name, part in ("first", costs[:500]), ("last", costs[-500:]):
        spent, size = map(sum, zip(*part, strict=True))
        yield (
            f"typing trace, {name} 500 saves",
            f"{spent / 500:.2f} ms each, {spent / size * 1e6:.0f} ns a byte",
        )
    yield f"cold build and render of its {len(ops)} ops", f"{cpu_ms(lambda: Page(ops).render())[0]:.0f} ms"
    sizes = [sum(len(cbor2.dumps(op.payload)) for op in form) for form in (ops, fold(ops, []))]
    yield "its ops, uncompressed", f"{sizes[0]:,} bytes; folded {sizes[1]:,}; the text {costs[-1][1]:,}"


def real_edit_rows():
    with lzma.open(data_file("merges.jsonl.xz")) as lines:
        cases = [case for case in map(json.loads, lines) if case["base"]][::4]
    times = []
    for case in cases:
        page, data = Page([PageOp(dot(1), first_text(case["base"].encode()))]), case["a"].encode()
        times.append(min(cpu_ms(partial(diff, page, data))[0] for _ in range(3)))
    yield (
        f"the difference of {len(times)} real edits",
        f"median {median(times):.2f} ms, mean {mean(times):.1f} ms",
    )


def main():
    rows = []
    for size in 3_000, 300_000:
        for warm in False, True:
            spent, overhead = one_line_saves(note(size), warm)
            name = f"one-line save, {size // 1000} KB page, {'cached' if warm else 'not cached'}"
            rows.append((name, f"{spent:.2f} ms, {overhead:.0f} bytes besides the line"))
    for name, result in [*rows, *trace_rows(), *real_edit_rows()]:
        print(f"{name:48}{result}")


if __name__ == "__main__":
    main()
