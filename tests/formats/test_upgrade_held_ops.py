"""A device that meets ops or a kind of a later release: it relays them, harms nothing, and says so."""

import random

import pytest

from ramet.crdt.errors import RametError
from ramet.crdt.format.logs.state import LogState
from ramet.crdt.format.notes import ops
from ramet.crdt.format.notes.entry import KEY_SIZE, dots_of, key_of
from ramet.crdt.format.notes.state import NotesState
from ramet.crdt.format.photos.state import PhotosState
from ramet.crdt.state import MAIN_TOPIC, Op
from ramet.daemon.engine.sync_status import status_of
from tests import rig
from tests.daemon.logs.devices import founder, joiner
from tests.daemon.notes.desks import Desk, connect, rest, texts
from tests.daemon.notes.history.test_restore import restore
from tests.later_release import TRIAL, NotesOfRelease, trial_rules

TOPIC, DOT, HASH = bytes(KEY_SIZE), bytes(24), bytes(32)


def save(flags=0, data=b"", *extra):
    return [ops.SAVE, DOT, flags, HASH, 0, 0, data, None, *extra]


def page(*step):
    return save(ops.CONTINUES, [[], list(step)])


@pytest.mark.parametrize(
    "topic, body, rules",
    [
        pytest.param(TOPIC, save(), 99, id="rules"),
        pytest.param(TOPIC, [40, DOT], 1, id="code"),
        pytest.param(TOPIC, save(1 << 30), 1, id="flag"),
        pytest.param(TOPIC, save(0, b"", "more"), 1, id="field"),
        pytest.param(TOPIC, [ops.DELETE, DOT, "more"], 1, id="field of a delete"),
        pytest.param(TOPIC, page(40), 1, id="step"),
        pytest.param(TOPIC, page(0, [], b"line", 40, 0), 1, id="mode"),
        pytest.param(TOPIC, page(3, [b"", 0, 1], [], 40, 0), 1, id="reach"),
        pytest.param(TOPIC, page(5, 40, True), 1, id="style"),
        pytest.param(TOPIC, page(2, [], "more"), 1, id="field of a step"),
        pytest.param(MAIN_TOPIC, [40], 1, id="code on folders"),
        pytest.param(b"other", [0], 1, id="topic"),
    ],
)
def test_what_notes_do_not_understand(topic, body, rules):
    state = NotesState(lambda topic: [], bytes)
    assert not state.understands(Op(DOT, topic, body, rules=rules))
    assert state.understands(Op(DOT, TOPIC, page(0, [], b"line", 0, 0)))


@pytest.mark.parametrize("state", [PhotosState(), LogState(b"device")], ids=["photos", "logs"])
def test_what_photos_and_logs_do_not_understand(state):
    later = [Op(DOT, MAIN_TOPIC, [1], rules=99), Op(DOT, MAIN_TOPIC, [99]), Op(DOT, MAIN_TOPIC, [1] * 20)]
    assert not any(map(state.understands, later))
    assert all(state.understands(Op(DOT, MAIN_TOPIC, malformed)) for malformed in (None, [], ["1"], [1]))


@pytest.fixture
def desks(tmp_path):
    """`new` and `far` know the trial rules, and meet only through `old`."""
    clock = rig.FakeClock()
    new, old, far = desks = [Desk(tmp_path, name, clock) for name in ("new", "old", "far")]
    with trial_rules():
        for desk in desks:
            desk.newest_rules = TRIAL - 1
            desk.make_kind = lambda space, desk=desk: NotesOfRelease(space, desk.newest_rules)
        new.write("plan.md", "one\ntwo\nthree\n")
        new.write("other.md", "other\n")
        connect(new, old, far)
        upgrade(new)
        upgrade(far)
        yield desks
    for desk in desks:
        desk.unwatch()


def upgrade(desk):
    desk.stop()
    desk.newest_rules = TRIAL
    desk.start()


def chain(new, old, far):
    for desk in new, old, far:
        desk.run(3)
    for pair in (new, old), (old, far):
        if pair[1].id not in pair[0].peers:
            rig.link(*pair)
    rig.settle(new, old, far)


def part(new, old, far):
    rig.unlink(new, old)
    rig.unlink(old, far)


def test_it_relays_leaves_the_file_alone_keeps_its_own_save_and_catches_up_once_upgraded(desks):
    new, old, far = desks
    before = old.stamps()
    new.replace("plan.md", "one", "one, from new")
    new.write("fresh.md", "fresh\n")
    new.write("data.bin", b"\0data")
    chain(*desks)
    assert far.files() == new.files()
    assert texts(old.files()) == {"plan.md": "one\ntwo\nthree\n", "other.md": "other\n", "data.bin": "\0data"}
    assert before.items() <= old.stamps().items()

    advice = (
        "old stores and passes on some changes from new, but is too old to apply them; upgrade ramet on old"
    )
    here, there = status_of(old.space), status_of(new.space)
    assert (here["stuck"], here["problems"]) == (advice, [advice])
    assert not any(peer["in_sync"] for peer in here["peers"])
    assert there["problems"] == [f"old is not in sync: {advice}"]
    assert [(peer["in_sync"], peer["stuck"]) for peer in there["peers"] if peer["connected"]] == [
        (False, advice)
    ]

    old.replace("plan.md", "three", "three, from old")
    old.write("fresh.md", "also fresh\n")
    old.replace("other.md", "other", "changed")
    chain(*desks)
    assert old.read("plan.md") == "one\ntwo\nthree, from old\n"
    assert far.read("plan.md") == new.read("plan.md") == "one, from new\ntwo\nthree, from old\n"

    old.stop()
    old.start()
    chain(*desks)
    assert status_of(old.space)["stuck"] == advice and old.read("fresh.md") == "also fresh\n"
    upgrade(old)
    files = rest(*desks)
    assert files["plan.md"] == "one, from new\ntwo\nthree, from old\n" and files["other.md"] == "changed\n"
    assert sorted(files["fresh.md"].splitlines()) == ["also fresh", "fresh"]
    assert not old.space.repairs and not new.space.repairs


@pytest.mark.parametrize("change", [("move", "plan.md", "moved.md"), ("delete", "plan.md")], ids=str)
def test_known_ops_do_not_touch_a_file_that_also_has_unknown_ones(desks, change):
    new, old, _ = desks
    new.replace("plan.md", "one", "first")
    new.run(3)
    getattr(new, change[0])(*change[1:])
    before = old.stamps()
    chain(*desks)
    assert old.stamps() == before
    upgrade(old)
    assert "plan.md" not in rest(*desks)


def test_a_base_keeps_the_rules_of_its_ops_and_an_old_device_folds_nothing(desks):
    new, old, far = desks
    new.write("plan.md", "one\nthree\nmilk\n")
    far.append("plan.md", "milk\n")
    chain(*desks)
    assert new.read("plan.md") == "one\nthree\nmilk\nmilk\n"
    with pytest.raises(RametError, match="upgrade ramet on old"):
        rig.compact(old.space, 0)
    assert rig.compact(new.space, 0).gains
    chain(*desks)
    assert old.space.replica.checkout.bases and old.read("plan.md") == "one\ntwo\nthree\n"
    assert "from far, new" in old.space.stuck_reason()
    upgrade(old)
    part(*desks)
    assert rest(*desks)["plan.md"] == "one\nthree\nmilk\nmilk\n"


def test_an_unknown_flag_holds_the_file_and_is_not_voided_in_silence(desks):
    new, old, _ = desks
    version = new.space.kind.state.entry(b"plan.md").version
    new.delete("other.md")
    with new.space.commit() as mint:
        mint(key_of(version), [ops.SAVE, dots_of(version)[0], 1 << 30, HASH, 0, 0, b"", None])
    chain(*desks)
    assert texts(old.files()) == {"plan.md": "one\ntwo\nthree\n"}
    assert "upgrade ramet on old" in old.space.stuck_reason()
    with pytest.raises(RametError, match="upgrade ramet on old"), old.space.kind.drafting() as draft:
        draft.delete(version)


def test_an_unknown_op_on_folders_holds_all_writing_but_no_recording(desks):
    new, old, far = desks
    with new.space.commit() as mint:
        mint(MAIN_TOPIC, [40])
    new.write("data.bin", b"\0data")
    old.write("own.md", "own\n")
    chain(*desks)
    assert sorted(old.files()) == ["other.md", "own.md", "plan.md"]
    assert far.space.kind.state.entry(b"own.md") and not old.space.knows_all_history


@pytest.mark.parametrize("knows_a_file", [True, False])
def test_a_joiners_own_copy_brings_back_no_note_that_it_cannot_read_of(desks, tmp_path, knows_a_file):
    new = desks[0]
    late = Desk(tmp_path, "late", new.clock)
    desks.append(late)
    late.newest_rules = TRIAL - 1
    late.make_kind = lambda space: NotesOfRelease(space, late.newest_rules)
    for name in "gone.md", "renamed.md":
        new.write(name, f"{name}\n")
        late.write(name, f"{name}\n")
    late.write("own.md", "own\n")
    new.run(3)
    for name in ["gone.md"] if knows_a_file else ["gone.md", "plan.md", "other.md"]:
        new.delete(name)
    new.move("renamed.md", "now.md")
    new.run(5)
    expected = texts(new.files()) | {"since.md": "since\n"}

    late.join(new, late.settings)
    rig.meet(new, late)
    late.stop()
    late.start()
    late.write("since.md", "since\n")
    rig.meet(new, late)
    assert texts(new.files()) == expected
    assert [problem.split()[0] for problem in late.problems] == ["gone.md", "own.md", "renamed.md"]
    assert "once this device is upgraded" in late.space.kind.unrecorded_reason()
    upgrade(late)
    assert rest(new, late) == expected | {"own.md": "own\n"}


def test_an_unknown_kind_is_relayed_and_opens_once_it_is_known():
    new = rig.Device("new").found("causal")
    old, far = rig.Device("old"), rig.Device("far").join(new)
    with pytest.MonkeyPatch.context() as patch:
        patch.delitem(rig.TEST_KINDS, "causal")
        old.join(new)
    new.write(b"topic", "first")
    new.write(b"topic", "second")
    rig.meet(new, old)
    rig.meet(old, far)
    assert far.values == {b"topic": "second"}
    assert "spaces of the kind 'causal'" in status_of(old.space)["stuck"]
    old.make_kind = rig.CausalKind
    assert old.restart().values == far.values and not old.space.repairs


def test_log_records_that_it_cannot_read_count_against_its_budget():
    new = founder("new")
    old = joiner(new, "old", max_foreign_bytes=1 << 20)
    for seed in range(40):
        with new.space.commit() as mint:
            mint(MAIN_TOPIC, [99, random.Random(seed).randbytes(100_000)])
    rig.meet(new, old)
    old.store.release()
    assert 1 << 19 < old.space.replica.log.record_bytes <= 1 << 20


async def test_a_folder_restore_that_meets_such_a_file_changes_nothing(desks):
    new, old, _ = desks
    then = int(old.clock.wall() * 1000)
    old.run(3)
    old.move("other.md", "moved.md")
    old.replace("plan.md", "two", "two, from old")
    chain(*desks)
    new.replace("plan.md", "one", "one, from new")
    chain(*desks)
    before = dict(old.space.replica.vector)
    with pytest.raises(RametError, match=r"nothing was restored, as plan\.md"):
        await restore(old, "", then)
    assert old.space.replica.vector == before
