"""Laws that hold for any text and any history."""

from copy import deepcopy
from random import Random

import cbor2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ramet.crdt.author.page.diff import diff
from ramet.crdt.format.page import Page, PageOp, first_text, fold
from ramet.crdt.format.page.ops.describe import describe
from tests.crdt.format.page.devices import Device, merged
from tests.crdt.format.page.typist import Typist, typed_words
from tests.crdt.structure.typist import StructureTypist

pieces = st.sampled_from(
    ["\n", "\r\n", "\r", " ", "\t", "\ufeff", "- ", "---\n", "a: b", "a:: b", "```", "é", "中", "\f"]
)
texts = st.lists(pieces | st.text(max_size=4), max_size=12).map("".join)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), texts), max_size=8))
def test_any_text_that_is_saved_renders_back(saves):
    devices = [Device(), Device(), Device()]
    for author, peer, text in saves:
        assert devices[author].pull(devices[peer]).save(text).text == text


@settings(max_examples=40)
@given(st.randoms(use_true_random=True))
def test_scattered_changes_to_a_long_page_render_back(random):
    check_long_page(random)


def test_a_new_row_that_slides_within_a_moved_block_renders_back():
    check_long_page(Random(4000202))


def check_long_page(random):
    typist = Typist(random)
    lines = [typist.line() for _ in range(random.choice([3, 900]))]
    device = Device().save("\n".join((lines * 300)[:900]))
    text = device.text
    for _ in range(random.randint(2, 5)):
        text = typist.edit(text, False)
    assert device.save(text).text == text


def check_long_page_of_structure(random):
    """Changes lie far apart, so the page is matched in parts. Some move blocks from one part to another."""
    typist = StructureTypist(random)
    pages = [typist.page() for _ in range(60)]
    device = Device()
    device.name = typist.name
    device.save("\n".join(pages))
    for _ in range(3):
        for at in random.sample(range(len(pages)), random.randint(1, 8)):
            pages[at] = typist.edit(typist.edit(pages[at], False), False)
        for _ in range(random.randrange(3)):
            pages.insert(random.randrange(len(pages)), pages.pop(random.randrange(len(pages))))
        device.save("\n".join(pages))


def test_structured_changes_to_a_long_page_render_back():
    for seed in range(15):
        check_long_page_of_structure(Random(seed))


def visible_words(device):
    lost = [text for conflict in device.page.conflicts() for text in conflict.lost]
    return typed_words("\n".join([device.text, *lost]))


def by_dot(ops):
    return {op[0]: PageOp(*op) for op in ops}


def play(random, rule_sets=(Device.rules,), new_typist=Typist):
    """Three devices edit and sync at random. Returns them, the words typed, and those knowingly deleted."""
    typist = new_typist(random)
    devices = [Device(), Device(), Device()]
    if random.randrange(4):
        devices[0].save(typist.page(), clock=0)
        devices[1:] = Device(devices[0]), Device(devices[0])
    typed, deleted = typed_words(devices[0].text), set()
    gentle = random.randrange(2)
    for _ in range(random.randint(2, 25)):
        device = random.choice(devices)
        if random.randrange(3) == 0:
            device.pull(random.choice(devices))
            continue
        before, text = visible_words(device), device.text if device.ops else typist.page()
        for _ in range(random.randint(1, 3)):
            text = typist.edit(text, gentle and random.randrange(4))
        device.rules = random.choice(rule_sets) if len(rule_sets) > 1 else rule_sets[0]
        device.name = typist.name
        device.save(text, clock=random.randrange(50))
        typed |= typed_words(text)
        deleted |= before - visible_words(device)
    return devices, typed, deleted


def check_convergence(random, *how):
    devices, typed, deleted = play(random, *how)
    for device in devices * 2:
        device.pull(*random.sample(devices, 3))
    replayed = Page(devices[0].ops.values())
    for device in devices:
        assert device.page.render() == replayed.render()
        assert device.page.conflicts() == replayed.conflicts()
    assert typed - deleted <= visible_words(devices[0]) <= typed


def check_compaction(random, *how):
    devices, _, _ = play(random, *how)
    whole = Device(*devices)
    bases = [whole.ops, *(by_dot(cbor2.loads(cbor2.dumps(device.folded()))) for device in devices)]
    mixed = Page(random.choice([base[dot] for base in bases if dot in base]) for dot in whole.ops)
    assert mixed.render() == whole.page.render()
    assert mixed.conflicts() == whole.page.conflicts()

    old = sorted(devices[0].ops.values())
    folded = whole.ops | by_dot(
        fold(old, sorted(op for op in whole.ops.values() if op.dot not in devices[0].ops))
    )
    for device in devices:
        if device is devices[0] or device.ops.keys() - devices[0].ops.keys():
            assert Page(folded[dot] for dot in device.ops).render() == device.page.render()


@settings(max_examples=200)
@given(st.randoms(use_true_random=True))
def test_devices_converge_on_every_word_typed_and_not_deleted_and_no_other(random):
    check_convergence(random)


@settings(max_examples=100)
@given(st.randoms(use_true_random=True))
def test_any_mix_of_folded_and_unfolded_ops_gives_the_same_page(random):
    check_compaction(random)


def test_random_histories_reach_every_step_and_every_kind_of_conflict():
    devices = [Device(*play(Random(seed))[0]) for seed in range(60)]
    devices += [Device(*play(Random(seed), new_typist=StructureTypist)[0]) for seed in range(10)]
    ops = [op for device in devices for op in device.ops.values()]
    steps = {step["step"] for op in ops for step in describe(op.payload)}
    assert steps == {"insert", "edit", "delete", "move", "indent", "style", "set", "flow", "syntax"}
    assert {found.kind for device in devices for found in device.page.conflicts()} == {
        "overlap",
        "value",
        "kept",
    }


@given(st.randoms(use_true_random=True))
def test_plain_lines_keep_the_order_that_any_device_saw_them_in(random):
    first = Device().save("top\n")
    devices, seen = [first, Device(first), Device(first)], []
    for number in range(25):
        device = random.choice(devices)
        if random.randrange(3) == 0:
            device.pull(random.choice(devices))
        lines = device.text.split()
        lines.insert(random.choice([len(lines), random.randint(0, len(lines))]), f"w{number}")
        device.save("\n".join(lines), clock=random.randrange(50))
        seen.append(lines)
    final = Device(*devices).text.split()
    for lines in seen:
        assert [line for line in final if line in lines] == lines


def check_damage(random, *how):
    whole = Device(*play(random, *how)[0])
    ops = by_dot(whole.folded()) if random.randrange(2) else deepcopy(whole.ops)
    lists = [op.payload for op in ops.values() if isinstance(op.payload, list)]
    for found in lists:
        lists += [item for item in found if isinstance(item, list)]
    values = [item for found in lists for item in found if not isinstance(item, list)]
    for found in random.sample(lists, min(len(lists), 6)):
        junk = [None, -1, 0, 1, 2, 3, 7, 2**70, 1.0, True, "", b"", b"\xff\n ", [], [[]], {}, *values[:20]]
        at = random.randint(0, len(found))
        found[at : at + random.randrange(2)] = [random.choice(junk)] * random.randrange(2)
    device = Device()
    for op in random.sample(sorted(ops.values()), len(ops)):
        device.page.apply([op])
        describe(op.payload)
    assert (
        device.page.render() == Page(ops.values()).render() == Page(fold(sorted(ops.values()), [])).render()
    )
    device.page.conflicts()
    device.ops = ops
    device.save("- mended\n", clock=0)


@settings(max_examples=100)
@given(st.randoms(use_true_random=True))
def test_damaged_ops_never_raise_and_leave_the_same_page_everywhere(random):
    check_damage(random)


@pytest.mark.parametrize(
    "payload", [None, 5, "text", {}, [], [[], [9]], [[], [0, [b"unknown", 0, 1], b"x", 0, 0]]]
)
def test_a_malformed_op_does_nothing(payload):
    assert Page([PageOp(b"1", first_text(b"text\n")), PageOp(b"2", payload)]).render() == b"text\n"


def check_joiner(random):
    devices, _, _ = play(random)
    whole = Device(*devices)
    before = visible_words(whole)
    lines = random.choice([whole, *devices]).text.split("\n")
    lines = [line for line in lines if random.randrange(4)]
    for number in range(random.randint(1, 3)):
        at = random.randint(0, len(lines))
        lines[at : at + 1] = [" ".join([*lines[at : at + 1] * random.randrange(2), f"fresh{number}word"])]
    copy = "\n".join(lines)
    whole.mint(diff(whole.page, copy.encode(), additive=True), clock=0)
    shown = "\n".join([whole.text, *(text for conflict in whole.page.conflicts() for text in conflict.lost)])
    assert [word for word in copy.split() if word.startswith("fresh") and word not in shown] == []
    assert before <= visible_words(whole)


@settings(max_examples=300)
@given(st.randoms(use_true_random=True))
def test_a_joiners_copy_keeps_its_own_words_and_the_pages(random):
    check_joiner(random)


def test_a_joiners_line_takes_no_kept_bullet_away():
    check_joiner(Random(300407))


def test_a_joiners_first_line_goes_below_the_front_matter():
    device = Device().save("---\na: 1\n---\ntext\n")
    device.mint(diff(device.page, b"mine\ntext\n", additive=True))
    assert device.text == "---\na: 1\n---\nmine\ntext\n"
    check_joiner(Random(502531))


def check_save_on_a_compacted_version(random):
    """A device that was away saves on a version whose dead text is gone. It must do so in small steps."""
    devices, _, _ = play(random)
    whole, typist = Device(*devices), Typist(random)
    for _ in range(3):
        whole.save(typist.edit(whole.text, False), clock=0)
    folded = by_dot(whole.folded())
    for device in devices:
        if device.text.strip() and device.text.endswith("\n") and not device.page.view.merged_rows:
            stale = Page(folded[dot] for dot in device.ops)
            steps = describe(diff(stale, device.text.encode() + b"appended\n"))
            assert "delete" not in {step["step"] for step in steps} or not typed_words(device.text)


@settings(max_examples=100)
@given(st.randoms(use_true_random=True))
def test_an_append_to_a_compacted_version_deletes_nothing(random):
    check_save_on_a_compacted_version(random)


@pytest.mark.parametrize("seed", [239, 278, 280, 745, 838, 1061, 4665])
def test_an_append_deletes_nothing_beside_merged_wordings_and_mixed_line_ends(seed):
    check_save_on_a_compacted_version(Random(seed))


def test_an_append_with_other_line_ends_saves_no_line_from_a_delete():
    assert merged("a\r\nb\r\n", "b\r\n", "a\r\nb\r\nx\ny\nz\n") == {"b\r\nx\ny\nz\n"}


def test_a_row_in_the_place_of_a_compacted_fence_is_not_hidden_by_a_new_fence():
    base = Device().save("---\ntags: a\n---\n")
    peer = Device(base).save("tags: a\n---\n")
    late = PageOp(b"\xfe", diff(Page(peer.folded()[:1]), b"- new words\n"))
    again = PageOp(b"\xff", diff(peer.page, b"---\ntags: b\n---\n"))
    assert b"- new words" in Page([*peer.folded(), late, again]).render()
