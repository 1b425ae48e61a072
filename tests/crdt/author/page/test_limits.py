"""Which files are pages, and that work grows with the page. Work is counted in lines run, not in time."""

import random
import sys
from textwrap import wrap

import cbor2
import pytest

from ramet.crdt.author.notes.forms import MAX_PAGE_SIZE, is_page
from ramet.crdt.author.page.compare import distance, only_removes
from ramet.crdt.author.page.diff import diff
from ramet.crdt.format.page import Page, has_writing
from ramet.crdt.format.page.ops.describe import describe
from tests.crdt.format.page.devices import Device, merges


@pytest.mark.parametrize(
    ("name", "data", "expected"),
    [
        (b"a.md", b"", True),
        (b"A.MARKDOWN", "\ufeffé\r\n\f".encode(), True),
        (b"a.org", b"x" * MAX_PAGE_SIZE, True),
        (b"a.txt", b"\n" * 199_999, True),
        (b"a.md", b"About excalidraw-plugin: it draws\n", True),
        (b"a.json", b"{}", False),
        (b"a.md", b"caf\xe9", False),
        (b"a.md", "text".encode("utf-16-le"), False),
        (b"a.md", b"x" * (MAX_PAGE_SIZE + 1), False),
        (b"a.md", b"\n" * 200_000, False),
        (b"a.excalidraw.md", b"", False),
        (b"a.md", b"---\r\n\r\nexcalidraw-plugin: parsed\r\n---\r\n", False),
    ],
    ids=lambda value: str(value)[:20] if not isinstance(value, bytes) else str(value[:12]),
)
def test_only_text_within_the_limits_is_a_page(name, data, expected):
    assert is_page(name, data) is expected


def test_bare_bullets_are_not_writing():
    assert [has_writing(text.encode()) for text in ("", "\ufeff- \n\t*\r\n", "- a", "🙂")] == [
        False,
        False,
        True,
        True,
    ]


def test_texts_are_compared_by_their_lines_and_words():
    assert distance(b"a\nb\n", b"b\r\na") == 0 < distance(b"a\nb\n", b"a\n") < distance(b"a\nb\n", b"c\n")
    assert only_removes(b"a b\nc\n", b"a\nc\n") and not only_removes(b"a b\nc\n", b"c\na\n")


@pytest.mark.parametrize("line", ["line 500 edited", "line 500\nnew line"])
def test_a_one_line_save_costs_little_more_than_its_text(line):
    text = "".join(f"line {number}\n" for number in range(1000))
    payload = diff(Device().save(text).page, text.replace("line 500", line).encode())
    assert len(cbor2.dumps(payload)) < len(line) + 40


def work(task):
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1
        return count

    previous = sys.gettrace()
    sys.settrace(count)
    try:
        task()
    finally:
        sys.settrace(previous)
    return steps


def numbered(size, form="- line {} of text"):
    return [form.format(number) for number in range(size)]


def coin(size, seed):
    return random.Random(seed).choices(["heads", "tails"], k=size)


HARD = {
    "shuffled": lambda n: (numbered(n), random.Random(1).sample(numbered(n), n), numbered(n)[::-1]),
    "all edited": lambda n: (numbered(n), numbered(n, "- line {} of prose"), numbered(n, "- row {} of text")),
    "all indented": lambda n: (
        ["- p", *numbered(n)],
        ["- p", *numbered(n, "  - line {} of text")],
        numbered(2 * n),
    ),
    "identical lines": lambda n: (["x"] * n, ["a", *["x"] * (n + 5), "b"], ["x", "y"] * (n // 2)),
    "two kinds of line": lambda n: (coin(n, 1), coin(n, 2), coin(n, 3)),
    "both append": lambda n: (["top"], ["top", *numbered(n)], ["top", *numbered(n, "other {}")]),
    "renumbered": lambda n: ([f"{at % 900 + by}. step {at}" for at in range(n)] for by in (1, 2, 3)),
    "re-padded": lambda n: (numbered(n, f"| row {{}}{' ' * pad}| x |") for pad in (1, 2, 3)),
    "rewrapped": lambda n: (
        [row for at in range(n // 4) for row in [*wrap(f"a{at} b{at} c{at} d{at} " * 4, width), ""]]
        for width in (20, 30, 40)
    ),
    "one huge line": lambda n: ([" ".join(coin(5 * n, seed))] for seed in (1, 2, 3)),
}


@pytest.mark.parametrize("case", HARD)
def test_four_times_the_page_is_about_four_times_the_work(case):
    def merge(size):
        base, a, b = ("\n".join(lines) for lines in HARD[case](size))
        origin = Device().save(base)
        return work(lambda: Device(origin).save(a).pull(Device(origin).save(b)).text)

    assert merge(1200) < 6 * merge(300)


@pytest.mark.parametrize("prepend", [False, True])
def test_long_histories_made_apart_replay_in_proportion(prepend):
    def replay(size):
        base = Device().save("top\n")
        a, b = Device(base), Device(base)
        for number in range(size):
            for device, line in (a, f"a{number}\n"), (b, f"b{number}\n"):
                device.save(device.text.replace("top\n", "top\n" + line) if prepend else device.text + line)
        return work(lambda: Page((a.ops | b.ops).values()).render())

    assert replay(240) < 6 * replay(80)


def test_a_hundred_thousand_lines_merge():
    base = "\n".join(numbered(100_000))
    origin = Device().save(base)
    a, b = (
        Device(origin).save("first\n" + base + "\nlast"),
        Device(origin).save(base.replace("line 777 ", "row 777 ")),
    )
    assert a.pull(b).text == "first\n" + b.text + "\nlast"


def test_a_save_with_too_many_steps_replaces_the_page(monkeypatch):
    monkeypatch.setattr("ramet.crdt.author.page.diff._MAX_STEPS", 10)
    device = Device().save("\n".join(numbered(20))).save("\n".join(numbered(20, "- line {} of prose")))
    assert [step["step"] for step in describe(max(device.ops.values()).payload)] == ["delete", "insert"]


@pytest.mark.parametrize("word", ["w{} ", "same ", "語{}"])
def test_two_edits_of_a_huge_line_cost_no_work_for_each_word(word):
    words = [word.format(number % 9973) for number in range(200_000)]
    a, b = words.copy(), words.copy()
    a[10] = a[150_000] = b[90_000] = "猫 " if word.endswith(" ") else "猫"
    origin, merged = Device().save("".join(words)), Device()
    assert work(lambda: merged.pull(*(Device(origin).save("".join(side)) for side in (a, b))).text) < 100_000
    a[90_000] = b[90_000]
    assert merged.text == "".join(a)


def test_a_save_after_the_merge_of_a_long_line_carries_it_once_and_merges_again():
    base = "start " + " ".join(f"word{number}" for number in range(4000)) + " end\n"
    for device in merges(base, base.replace("start", "first"), base.replace(" end", " last")):
        text = device.text
        assert len(cbor2.dumps(diff(device.page, text.replace("first", "one").encode()))) < len(text) + 200
        both = Device(*(Device(device).save(text.replace(word, "new")) for word in ("first", "last")))
        assert both.text == text.replace("first", "new").replace("last", "new")
        assert Page(both.folded()).render() == both.page.render() and not both.page.conflicts()
